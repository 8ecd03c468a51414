/* UTF-8, for the switch and the client alike: names that users chose, and the messages that quote them.
 * Nothing here depends on the locale. Any thread. */
#ifndef PROTO_TEXT_H
#define PROTO_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TEXT_ESCAPE_BYTES = 4, /* \xNN, and also the longest character */
};

/* The length of the character at `text`, or 0 if it is not well formed. */
size_t text_decode(const char *text, uint32_t *point);
bool text_is_utf8(const char *text);

/* The bytes in the longest start of `text` that is valid UTF-8 and no longer than `limit`. */
size_t text_valid_prefix(const char *text, size_t limit);

/* As text_decode(), and also 0 for a character that is unsafe to show: one that controls a terminal, or
 * changes the order in which the rest of the line is displayed. */
size_t text_decode_safe(const char *text, uint32_t *point);

/* Copies as much of `text` as fits, with each unsafe byte as \xNN. */
void text_escape(char *out, size_t room, const char *text);

/* Like vsnprintf, but control characters and broken UTF-8 become '?'. The result travels as data, so
 * characters that only reorder a line stay, for whoever shows it to escape. */
void text_vformat(char *out, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
void text_format(char *out, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* How many edits `written` is from `word`, or SIZE_MAX if its writer cannot have meant that. */
size_t text_misspelling(const char *written, const char *word);

#define TEXT_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* UTF-16 grows by half at most as UTF-8. */
#define TEXT_ROOM(bytes) ((bytes) + (bytes) / 2 + 1)

/* Makes a string of a file's bytes, in TEXT_ROOM(length) at `out`. UTF-16 becomes UTF-8, and a byte-order
 * mark stays. False if they are not text. */
bool text_from_file(char *out, char *bytes, size_t length);

enum {
    TEXT_ADDRESS_SIZE = 24
};
const char *text_address(char out[TEXT_ADDRESS_SIZE], uint32_t ip, uint16_t udp_port);

#endif
