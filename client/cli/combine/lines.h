/* Reads lines of text as people and their programs save them: UTF-8 or marked UTF-16, with any line ends.
 * Functions return an exit status, and have said why if it is not 0. Main thread only. */
#ifndef CLIENT_CLI_COMBINE_LINES_H
#define CLIENT_CLI_COMBINE_LINES_H

#include "client/cli/reader.h"

enum {
    LINES_BYTES = 1 << 17
};

/* The caller zeroes it, and opens and closes its reader. */
struct lines {
    struct reader reader;
    bool after_return, ended;
    size_t number;
    char text[LINES_BYTES + READER_CHARACTER_BYTES];
};

/* Gives the next line that is not blank, as UTF-8 that the caller may change, or NULL at the end. */
int lines_next(struct lines *lines, char **line);

/* Says what is wrong with the present line. */
int lines_refuse(const struct lines *lines, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
