/* Reads a list of numbers as people and their programs save it. Main thread only. */
#ifndef CLIENT_CLI_NUMBERS_INPUT_H
#define CLIENT_CLI_NUMBERS_INPUT_H

#include "trib.h"

struct numbers {
    trib_type type;
    char *values; /* the caller frees them, after a failure too */
    size_t count, capacity;
};

/* Appends the numbers in the file, or on stdin if `path` is NULL or "-". Returns an exit status, and has said
 * why if it is not 0. */
int input_read(const char *path, struct numbers *numbers);

#endif
