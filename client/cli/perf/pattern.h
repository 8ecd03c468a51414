/* Inputs for a reduction that differ by rank, position and call, and whose result each rank can work out
 * alone, at a cost that does not grow with the ranks unless the operator is a program's. Any thread. */
#ifndef CLIENT_CLI_PERF_PATTERN_H
#define CLIENT_CLI_PERF_PATTERN_H

#include "trib.h"

struct pattern {
    trib_type type;
    trib_op op;
    size_t element_size, count;
    int rank, size;
    uint32_t origin; /* the position of the first element */
};

/* Buffers are aligned for the type. No result has all its bits set. */
void pattern_fill(const struct pattern *pattern, size_t call, void *input);

/* The first element that is not the exact result; `count` if all are. */
size_t pattern_first_wrong(const struct pattern *pattern, size_t call, const void *output);

#endif
