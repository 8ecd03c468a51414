#include "proto/text.h"

#include <stdio.h>
#include <string.h>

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

bool text_is_utf8(const char *text)
{
    uint32_t point;

    for (size_t length; *text; text += length) {
        length = text_decode(text, &point);
        if (!length)
            return false;
    }
    return true;
}

void text_vformat(char *out, size_t size, const char *format, va_list arguments)
{
    uint32_t point;

    vsnprintf(out, size, format, arguments);
    while (*out) {
        size_t length = text_decode(out, &point);

        if (!length || point < 0x20 || (point >= 0x7F && point < 0xA0))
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
