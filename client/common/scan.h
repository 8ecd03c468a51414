/* The numbers, times, sizes and truth values that users write in options and settings. It ignores the locale.
 * Any thread. */
#ifndef CLIENT_COMMON_SCAN_H
#define CLIENT_COMMON_SCAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Decimal digits only. A value past UINT32_MAX becomes UINT32_MAX. */
bool scan_unsigned(const char *text, uint32_t *value);

/* "10" or "0.5". A value past UINT32_MAX becomes UINT32_MAX. */
bool scan_seconds(const char *text, uint32_t *ms);

/* Reads "8", "64K" or "16MiB". Returns where that ends, or NULL if it is no size or above SIZE_MAX / 4. */
const char *scan_size(const char *text, size_t *bytes);

/* 1 or 0, true or false, yes or no, on or off. */
bool scan_truth(const char *text, bool *truth);

#endif
