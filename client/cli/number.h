/* One element as text, in both directions. Any thread; the locale must be "C". */
#ifndef CLIENT_CLI_NUMBER_H
#define CLIENT_CLI_NUMBER_H

#include "trib.h"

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

/* `element` needs no alignment. Integer types also take "5.0" and "1e3", exactly. */
enum number_fault number_parse(trib_type type, const char *text, void *element);

/* A float gets the fewest digits that read back as the same value, and no exponent if it is a whole number
 * below 10^16. */
void number_format(trib_type type, const void *element, char text[NUMBER_TEXT_BYTES]);

#endif
