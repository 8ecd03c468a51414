/* Text that people write and read: sizes, addresses, escapes, lists and spelling suggestions.
 * Shared by tribd and tribctl. Any thread. */
#ifndef CONTROL_COMMON_TEXT_H
#define CONTROL_COMMON_TEXT_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Returned by value so that a call can stand in a printf argument list. */
struct phrase {
    char text[512];
};

/* Appends, and ends with "..." when the phrase is full. */
void phrase_add(struct phrase *phrase, const char *format, ...) __attribute__((format(printf, 2, 3)));

struct phrase phrase_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Appends one item of a comma-separated list. */
void phrase_list(struct phrase *phrase, const char *item);

/* "1536 B" is "1.5 KiB". */
struct phrase text_size(uint64_t bytes);

/* Addresses, from numbers in this machine's byte order. */
struct phrase text_ip(uint32_t ip);
struct phrase text_mac(uint64_t mac);

/* Reads "4096", "256M", "1.5G" or "64 MiB". Every unit is a power of 1024. */
bool text_parse_size(const char *text, uint64_t *bytes);

/* Writes text with control characters and bytes that are not UTF-8 as escapes. Returns the terminal
 * columns that this takes; with a NULL stream it only measures. */
size_t text_write(FILE *stream, const char *text);

/* Whether text_write() would leave it as it is. */
bool text_is_plain(const char *text);

/* A new string, escaped by text_write() if it is not UTF-8. JSON's null for NULL or empty text. */
json_t *text_json(const char *text);

/* Prints "PROGRAM: message" as one escaped line on stderr. Returns false, for `return complain(...)`. */
bool complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Flushes stdout and returns `status`, or complains and returns 1 if the output was lost. */
int finish_output(int status);

/* Collects the valid words, to tell someone who wrote `written` what they may have meant. */
struct suggestion {
    const char *written;
    const char *best;
    size_t distance;
    struct phrase all;
};

void suggestion_offer(struct suggestion *suggestion, const char *word);

/* `did you mean "x"?` if a word is close, else the list of them all. */
struct phrase suggestion_text(const struct suggestion *suggestion);

#endif
