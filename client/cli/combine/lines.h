/* Reads lines of text as people and their programs save them: UTF-8 or marked UTF-16, with any line ends.
 * Main thread only. */
#ifndef CLIENT_CLI_COMBINE_LINES_H
#define CLIENT_CLI_COMBINE_LINES_H

#include <stdbool.h>
#include <stdio.h>

enum {
    LINES_BYTES = 1 << 17
};

struct lines {
    FILE *file;
    const char *name;
    bool wide, big_endian; /* UTF-16 */
    int ahead[2];          /* the bytes that told the encoding, the next one last */
    int ahead_count;
    bool after_return, ended;
    size_t number;
    char text[LINES_BYTES + 8];
};

/* These return an exit status, and have said why if it is not 0. `path` may be NULL or "-" for stdin. */
int lines_open(struct lines *lines, const char *path);
void lines_close(struct lines *lines);

/* Gives the next line that is not blank, as UTF-8 that the caller may change, or NULL at the end. */
int lines_next(struct lines *lines, char **line);

/* Says what is wrong with the present line. */
int lines_refuse(const struct lines *lines, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
