/* Names that users chose, and the reasons that quote them. Any thread. */
#ifndef PROTO_TEXT_H
#define PROTO_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the character at `text`, or 0 if it is not well formed. */
size_t text_decode(const char *text, uint32_t *point);
bool text_is_utf8(const char *text);

/* Like vsnprintf, but control characters and broken UTF-8 become '?', so the result is safe to show. */
void text_vformat(char *out, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
void text_format(char *out, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));

enum {
    TEXT_ADDRESS_SIZE = 24
};
const char *text_address(char out[TEXT_ADDRESS_SIZE], uint32_t ip, uint16_t udp_port);

#endif
