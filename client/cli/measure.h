/* Times a collective at one size and checks every result. It calls nothing of libtrib, so that an MPI library
 * is measured by the very same loop. One thread for each peer. */
#ifndef CLIENT_CLI_MEASURE_H
#define CLIENT_CLI_MEASURE_H

#include "trib.h"

#include <stdbool.h>

enum {
    MEASURE_MAX_SIZES = 64,
    MEASURE_MAX_ITERATIONS = 10000000,
};

/* One rank of the library to measure. A callback that fails says why and returns false. */
struct measure_peer {
    void *context;
    int rank, size;
    bool (*allreduce)(void *context, const void *input, void *output, size_t count, trib_type type,
                      trib_op op);
    bool (*barrier)(void *context);
};

struct measure_plan {
    bool barrier; /* instead of allreduce */
    trib_type type;
    trib_op op;
    size_t element_size;
    size_t sizes[MEASURE_MAX_SIZES];
    size_t size_count;
    int iterations; /* 0: by size */
    int warmup;     /* negative: a tenth of the iterations */
    bool in_place;
    bool json;
};

struct measure_result {
    size_t bytes;
    size_t iterations;
    double p50_us, p99_us, mean_us;
    bool wrong; /* on any rank, in any iteration */
};

/* All ranks call it alike and get the same result. False if it could not finish, which it has explained. */
bool measure(const struct measure_peer *peer, const struct measure_plan *plan, size_t bytes,
             struct measure_result *result);

#endif
