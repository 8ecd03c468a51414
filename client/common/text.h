/* Small parsers for text that users write. They ignore the locale and keep no state, so
 * the `trib` command compiles its own copy. Any thread. */
#ifndef CLIENT_COMMON_TEXT_H
#define CLIENT_COMMON_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Decimal digits only. A value past UINT32_MAX becomes UINT32_MAX. */
bool text_to_unsigned(const char *text, uint32_t *value);

/* "10" or "0.5". A value past UINT32_MAX becomes UINT32_MAX. */
bool text_seconds_to_ms(const char *text, uint32_t *ms);

/* The variable's value; NULL if it is unset or empty, or the program runs with raised privileges. */
const char *text_from_environment(const char *variable);

#endif
