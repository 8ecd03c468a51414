/* Checks what clients saw of keys, sequences and locks against what one correct server could have shown them.
 * The simulator links it, and `trib-history` runs it on files. One thread for each history.
 *
 * A history is lines in any order, with times in any one unit on one clock:
 *
 *     START END CLIENT VERB NAME [ARGUMENT...] = RESULT...
 *
 *     read KEY = VALUE                          A VALUE is `nil`, a 64-bit integer, or any other word
 *     write KEY VALUE = ok
 *     delete KEY = yes|no                       whether it existed
 *     cas KEY EXPECTED VALUE = yes|no OLD
 *     faa KEY N = OLD                           also fasub, faor, faand, fanand, faxor
 *     caadd KEY N eq|ge|le BOUND = yes|no OLD   also casub. Signed; a missing key counts as 0
 *     next SEQUENCE COUNT = FIRST
 *     advance SEQUENCE FLOOR = ok               no later number is below FLOOR
 *     lock LOCK shared|exclusive = TOKEN UNTIL  the client believed that it held the lock from END to UNTIL
 *     crash SWITCH = ok                         it died after START and was back by END
 *
 * The result `?` means that the operation took effect once between START and END, or never. Its END may be
 * `-`, for no bound. An expiry is such a `delete`. An integer operator that met another kind of value has the
 * result `type`. Operations that surely had no effect are left out. `#` starts a comment line. */
#ifndef TEST_HISTORY_HISTORY_H
#define TEST_HISTORY_HISTORY_H

#include <stddef.h>
#include <stdio.h>

struct history;

/* Aborts when memory runs out, as do the others. */
struct history *history_new(void);
void history_free(struct history *history);

/* Adds one line. A malformed one makes history_check() fail. */
void history_add(struct history *history, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* NULL if the history is correct. Otherwise the first fault, valid until history_free(): one of "malformed",
 * "not linearizable", "undecided", "issued twice", "went back", "gap", "mutual exclusion" or "token order",
 * then a colon and the lines that show it. */
const char *history_check(struct history *history);

size_t history_length(const struct history *history);
void history_print(const struct history *history, FILE *out);

#endif
