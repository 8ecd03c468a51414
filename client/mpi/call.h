/* One collective call as the application made it, whatever its language and the width of its counts. Any
 * thread. */
#ifndef CLIENT_MPI_CALL_H
#define CLIENT_MPI_CALL_H

#include "client/mpi/kind.h"

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

/* An array of int, MPI_Count or MPI_Aint, with an entry for each rank. */
struct numbers {
    const void *values;
    size_t width; /* 0: the call has no such array */
};
#define NUMBERS(array) ((struct numbers){array, sizeof *(array)})

static inline int64_t numbers_at(struct numbers numbers, int index)
{
    return numbers.width == sizeof(int32_t) ? ((const int32_t *)numbers.values)[index]
                                            : ((const int64_t *)numbers.values)[index];
}

/* A buffer argument, with either `count` or `counts`. */
struct side {
    const void *base;
    MPI_Datatype type;
    MPI_Count count;
    struct numbers counts, displacements;
    bool typed; /* MPI_Alltoallw: `types` replaces `type`, and displacements are in bytes */
    const MPI_Datatype *types;
};

static inline int64_t side_count(const struct side *side, int rank)
{
    return side->counts.width ? numbers_at(side->counts, rank) : side->count;
}

/* A broadcast has its buffer on both sides. A reduction has its type and counts on the receiving side. */
struct call {
    enum kind kind;
    MPI_Comm comm;
    struct side send, receive;
    MPI_Op op;
    int root;
};

/* False if the host's MPI must make the call. Otherwise it is done, and `result` is its MPI error code. */
bool call_offload(const struct call *call, int *result);

#endif
