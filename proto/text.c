#include "proto/text.h"

#include <iconv.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

size_t text_decode(const char *text, uint32_t *point)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    size_t length = __builtin_clz(~((uint32_t)bytes[0] << 24));

    *point = bytes[0] & 0x7F >> length;
    if (length == 0)
        return 1;
    if (length == 1 || length > 4)
        return 0;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3F);
    }
    bool surrogate = *point >= 0xD800 && *point <= 0xDFFF;
    return *point >= lowest[length] && *point <= 0x10FFFF && !surrogate ? length : 0;
}

size_t text_valid_prefix(const char *text, size_t limit)
{
    uint32_t point;

    for (size_t valid = 0, length;; valid += length) {
        length = text[valid] ? text_decode(text + valid, &point) : 0;
        if (length == 0 || valid + length > limit)
            return valid;
    }
}

bool text_is_utf8(const char *text)
{
    return !text[text_valid_prefix(text, SIZE_MAX)];
}

static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7F && point < 0xA0);
}

size_t text_decode_safe(const char *text, uint32_t *point)
{
    size_t length = text_decode(text, point);
    bool reorders = (*point >= 0x202A && *point <= 0x202E) || (*point >= 0x2066 && *point <= 0x2069);

    return is_control(*point) || reorders ? 0 : length;
}

void text_escape(char *out, size_t room, const char *text)
{
    size_t used = 0;
    uint32_t point;

    while (*text && used + TEXT_ESCAPE_BYTES < room) {
        size_t length = text_decode_safe(text, &point);

        if (length == 0) {
            used += (size_t)snprintf(out + used, TEXT_ESCAPE_BYTES + 1, "\\x%02x", (unsigned char)*text++);
        } else {
            memcpy(out + used, text, length);
            used += length;
            text += length;
        }
    }
    out[used] = '\0';
}

void text_vformat(char *out, size_t size, const char *format, va_list arguments)
{
    uint32_t point;

    vsnprintf(out, size, format, arguments);
    while (*out) {
        size_t length = text_decode(out, &point);

        if (!length || is_control(point))
            *out++ = '?';
        else
            out += length;
    }
}

void text_format(char *out, size_t size, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    text_vformat(out, size, format, arguments);
    va_end(arguments);
}

const char *text_address(char out[TEXT_ADDRESS_SIZE], uint32_t ip, uint16_t udp_port)
{
    snprintf(out, TEXT_ADDRESS_SIZE, "%u.%u.%u.%u:%u", ip >> 24, ip >> 16 & 0xFF, ip >> 8 & 0xFF, ip & 0xFF,
             udp_port);
    return out;
}

/* Edits between two words, ignoring case; swapping two neighbours is one edit. */
static size_t edit_distance(const char *a, const char *b)
{
    enum {
        LONGEST = 40
    };
    size_t rows = strlen(a);
    size_t columns = strlen(b);
    size_t cost[LONGEST + 1][LONGEST + 1];

    if (rows > LONGEST || columns > LONGEST)
        return SIZE_MAX;
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = cost[i - 1][j - 1] + (strncasecmp(&a[i - 1], &b[j - 1], 1) != 0);
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

size_t text_misspelling(const char *written, const char *word)
{
    size_t distance = edit_distance(written, word);
    bool close = distance <= (strlen(word) + 1) / 3;
    bool part = strlen(written) >= 4 && strcasestr(word, written);

    return close || part ? distance : SIZE_MAX;
}

/* A file starts with a byte-order mark or with ASCII, and either gives UTF-16 away. */
static const char *wide_encoding(const uint8_t *start, size_t length)
{
    if (length < 2)
        return NULL;
    if ((start[0] == 0xff && start[1] == 0xfe) || (start[0] && !start[1]))
        return "UTF-16LE";
    if ((start[0] == 0xfe && start[1] == 0xff) || (!start[0] && start[1]))
        return "UTF-16BE";
    return NULL;
}

bool text_from_file(char *out, char *bytes, size_t length)
{
    const char *encoding = wide_encoding((const uint8_t *)bytes, length);
    size_t room = TEXT_ROOM(length) - 1;
    char *end = out;

    if (encoding) {
        iconv_t converter = iconv_open("UTF-8", encoding);

        if ((intptr_t)converter == -1)
            return false;
        iconv(converter, &bytes, &length, &end, &room);
        iconv_close(converter);
        if (length)
            return false;
    } else {
        end = mempcpy(out, bytes, length);
    }
    *end = '\0';
    return out + strlen(out) == end;
}
