/* The values that options and operands take, read from their text. Main thread only. */
#ifndef CLIENT_CLI_VALUES_H
#define CLIENT_CLI_VALUES_H

#include "trib.h"

#include <stdbool.h>

/* Stores `text` in `field`. Returns NULL, or what the value should have been. A flag's text is NULL. */
typedef const char *parse_fn(const char *text, void *field);

/* By the type of their field. */
parse_fn parse_text, parse_counts;                  /* const char * */
parse_fn parse_flag;                                /* bool */
parse_fn parse_int_flag, parse_int, parse_positive; /* int */
parse_fn parse_seconds, parse_wait, parse_lease;    /* uint32_t, in milliseconds */
parse_fn parse_ttl;                                 /* uint64_t, in milliseconds */
parse_fn parse_count;                               /* uint64_t */
parse_fn parse_bytes;                               /* size_t */
parse_fn parse_sizes;                               /* struct measure_plan */
parse_fn parse_type;                                /* trib_type */
parse_fn parse_op;                                  /* trib_op */

/* "one of i32, i64, ...". The text lasts until the next call of either. */
const char *values_of_type(void);
const char *values_of_op(void);

/* Set by a program that links libtrib, so that --op takes programs' operators. Returns NULL, or why not. */
extern const char *(*values_load_op)(const char *source, trib_op *op);

/* Decimal digits, or 0x and hexadecimal ones, that fit 64 bits. */
bool values_number(const char *text, uint64_t *number);

/* Reads "3,0,5". Returns how many counts it lists, of which it stores up to `room`; 0 if it is no such list.
 */
size_t values_counts(const char *text, size_t *counts, size_t room);

#endif
