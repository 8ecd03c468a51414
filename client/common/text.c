#include "client/common/text.h"

#include "proto/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ESCAPE_BYTES = 4, /* \xNN, and also the longest character */
};

size_t text_valid_prefix(const char *text, size_t limit)
{
    size_t valid = 0;
    uint32_t point;

    for (;;) {
        size_t length = text[valid] ? text_decode(text + valid, &point) : 0;

        if (length == 0 || valid + length > limit)
            return valid;
        valid += length;
    }
}

void text_escape(char *out, size_t room, const char *text)
{
    size_t used = 0;

    while (*text && used + ESCAPE_BYTES < room) {
        uint32_t point;
        size_t length = text_decode(text, &point);

        if (length == 0 || point < 0x20 || (point >= 0x7f && point < 0xa0)) {
            used += (size_t)snprintf(out + used, ESCAPE_BYTES + 1, "\\x%02x", (unsigned char)*text++);
        } else {
            memcpy(out + used, text, length);
            used += length;
            text += length;
        }
    }
    out[used] = '\0';
}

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
