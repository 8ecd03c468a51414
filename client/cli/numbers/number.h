/* One element as text, in both directions. Any thread; the locale must be "C". */
#ifndef CLIENT_CLI_NUMBERS_NUMBER_H
#define CLIENT_CLI_NUMBERS_NUMBER_H

#include "trib.h"

#include <stdbool.h>

enum {
    NUMBER_TEXT_BYTES = 48,
};

enum number_fault {
    NUMBER_OK,
    NUMBER_UNREADABLE,
    NUMBER_COMMA,
    NUMBER_FRACTION, /* for an integer type */
    NUMBER_RANGE,
};

/* Turns a typeset minus at the start of `text` into a hyphen. Returns where the text now starts. */
char *number_with_hyphen(char *text);

/* `element` needs no alignment. Integer types also take "5.0" and "1e3", exactly. */
enum number_fault number_parse(trib_type type, const char *text, void *element);

/* A float gets the fewest digits that read back as the same value, and no exponent if it is a whole number
 * below 10^16. */
void number_format(trib_type type, const void *element, char text[NUMBER_TEXT_BYTES]);

static inline bool number_is_paired(trib_op op)
{
    return op == TRIB_MINLOC || op == TRIB_MAXLOC;
}

/* Spreads the values at the start of `elements` out into pairs. The i-th gets indexes[i * step]. */
void number_make_pairs(trib_type type, char *elements, size_t count, const int32_t *indexes, size_t step);
int32_t number_index(trib_type type, const char *pair);

#endif
