/* Times a collective at one size and checks every result. It calls nothing of libtrib, so that an MPI library
 * is measured by the very same loop. One thread for each peer. */
#ifndef CLIENT_CLI_PERF_MEASURE_H
#define CLIENT_CLI_PERF_MEASURE_H

#include "proto/call.h"
#include "trib.h"

#include <stdbool.h>

enum {
    MEASURE_MAX_SIZES = 64,
    MEASURE_MAX_ITERATIONS = 10000000,
};

#define MEASURE_COLLECTIVES                                                                \
    "barrier|broadcast|reduce|allreduce|gather|scatter|allgather|reduce-scatter|alltoall|" \
    "gatherv|scatterv|allgatherv|reduce-scatterv|alltoallv"

/* As the command line spells it; NULL for a number that names nothing. */
const char *measure_name(unsigned collective);

/* The buffers are as trib.h wants them, and a broadcast has its buffer as both. */
struct measure_call {
    enum collective collective;
    const void *input;
    void *output;
    size_t count, bytes; /* of one block */
    trib_type type;
    trib_op op;
    int root;
    bool in_place; /* on this rank. A reduce-scatter's result then starts where its input does */
    /* For the forms with a size for each rank, which are measured with equal blocks one after another. */
    const trib_block *blocks;
    const size_t *counts;
};

/* One rank of the library to measure. */
struct measure_peer {
    void *context;
    int rank, size;
    bool (*run)(void *context, const struct measure_call *call); /* if it fails, it says why */
};

struct measure_plan {
    enum collective collective;
    int root;
    trib_type type;
    trib_op op;
    size_t element_size;
    size_t sizes[MEASURE_MAX_SIZES]; /* of one block */
    size_t size_count;
    int iterations; /* 0: by size */
    int warmup;     /* negative: a tenth of the iterations */
    bool in_place;
    bool json;
};

struct measure_result {
    size_t bytes;
    size_t buffer_bytes; /* of the root's larger buffer */
    size_t iterations;
    double p50_us, p99_us, mean_us;
    bool wrong; /* on any rank, in any iteration */
};

/* All ranks call it alike and get the same result. False if it could not finish, which it has explained. */
bool measure(const struct measure_peer *peer, const struct measure_plan *plan, size_t bytes,
             struct measure_result *result);

/* time = latency + bytes * cost */
struct measure_fit {
    double latency_us, ns_per_byte;
    double error; /* the largest, as a share of the measured time */
};

/* Fits the median times by least squares of the relative errors, so that small sizes count as much as large
 * ones. Neither term is negative. False without two different sizes. */
bool measure_fit(const struct measure_result *results, size_t count, struct measure_fit *fit);

#endif
