#include "client/lib/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ESCAPE_BYTES = 4, /* \xNN, and also the longest character */
};

/* The bytes in the first character of `text`; 0 at its end or where it is not valid UTF-8. */
static size_t character_bytes(const char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    if (bytes[0] < 0x80)
        return bytes[0] != 0;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;

    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> length);

    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

size_t text_valid_prefix(const char *text, size_t limit)
{
    size_t valid = 0;

    for (;;) {
        size_t length = character_bytes(text + valid);

        if (length == 0 || valid + length > limit)
            return valid;
        valid += length;
    }
}

static bool is_control(const char *character)
{
    const unsigned char *bytes = (const unsigned char *)character;

    return bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

void text_escape(char *out, size_t room, const char *text)
{
    size_t used = 0;

    while (*text && used + ESCAPE_BYTES < room) {
        size_t length = character_bytes(text);

        if (length == 0 || is_control(text)) {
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
