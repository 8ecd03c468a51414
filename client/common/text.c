#include "client/common/text.h"

#include <stdlib.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static uint32_t saturate(uint64_t value)
{
    return value > UINT32_MAX ? UINT32_MAX : (uint32_t)value;
}

static const char *read_digits(const char *text, uint32_t *value)
{
    for (*value = 0; is_digit(*text); text++)
        *value = saturate((uint64_t)*value * 10 + (uint64_t)(*text - '0'));
    return text;
}

bool text_to_unsigned(const char *text, uint32_t *value)
{
    return is_digit(*text) && *read_digits(text, value) == '\0';
}

bool text_seconds_to_ms(const char *text, uint32_t *ms)
{
    uint32_t seconds, fraction_ms = 0;

    if (!is_digit(text[*text == '.']))
        return false;
    text = read_digits(text, &seconds);
    if (*text == '.') {
        for (uint32_t weight = 100; is_digit(*++text); weight /= 10)
            fraction_ms += weight * (uint32_t)(*text - '0');
    }
    *ms = saturate((uint64_t)seconds * 1000 + fraction_ms);
    return *text == '\0';
}

const char *text_from_environment(const char *variable)
{
    const char *value = secure_getenv(variable);

    return value && *value ? value : NULL;
}
