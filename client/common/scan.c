#include "client/common/scan.h"

#include <stdlib.h>
#include <string.h>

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

bool scan_unsigned(const char *text, uint32_t *value)
{
    return is_digit(*text) && *read_digits(text, value) == '\0';
}

bool scan_seconds(const char *text, uint32_t *ms)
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

const char *scan_size(const char *text, size_t *bytes)
{
    static const char units[] = "KMGkmg";
    char *end;

    if (!is_digit(*text))
        return NULL;

    unsigned long long number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    unsigned shift = unit ? 10 * (unsigned)((unit - units) % 3 + 1) : 0;
    if (number > (SIZE_MAX / 4) >> shift)
        return NULL;
    *bytes = (size_t)number << shift;
    if (unit)
        end += strncmp(end + 1, "iB", 2) == 0 ? 3 : 1;
    return end;
}

bool scan_truth(const char *text, bool *truth)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};

    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *truth = i % 2;
            return true;
        }
    }
    return false;
}
