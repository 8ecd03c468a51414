/* The collectives that the library can offload, and what can become of a call. Any thread. */
#ifndef CLIENT_MPI_KIND_H
#define CLIENT_MPI_KIND_H

#include <stdbool.h>

/* X(identifier, name in settings and reports, whether every rank knows its size) */
#define KINDS(X)                              \
    X(BARRIER, "barrier", false)              \
    X(BCAST, "bcast", true)                   \
    X(REDUCE, "reduce", true)                 \
    X(ALLREDUCE, "allreduce", true)           \
    X(REDUCE_SCATTER, "reduce_scatter", true) \
    X(GATHER, "gather", true)                 \
    X(SCATTER, "scatter", true)               \
    X(ALLGATHER, "allgather", true)           \
    X(ALLTOALL, "alltoall", true)             \
    X(GATHERV, "gatherv", false)              \
    X(SCATTERV, "scatterv", false)            \
    X(ALLGATHERV, "allgatherv", true)         \
    X(ALLTOALLV, "alltoallv", false)

enum kind {
#define X(identifier, name, sized) KIND_##identifier,
    KINDS(X)
#undef X
    KIND_COUNT
};

/* What became of a call. X(identifier, why it was passed on) */
#define OUTCOMES(X)                                   \
    X(OFFLOADED, "")                                  \
    X(NO_SWITCH, "no switch")                         \
    X(SETTING, "set to stay on the host")             \
    X(SIZE, "size set to stay on the host")           \
    X(ONE_HOST, "all ranks on one host")              \
    X(ONE_RANK, "one rank")                           \
    X(EMPTY, "no data")                               \
    X(OPERATOR, "user-defined operator")              \
    X(TYPE, "type not offloaded with this operator")  \
    X(INTERCOMMUNICATOR, "intercommunicator")         \
    X(FOREIGN, "ranks from outside MPI_COMM_WORLD")   \
    X(YOUNG, "before TRIB_MPI_JOIN_AFTER")            \
    X(REFUSED, "the switch refused the communicator") \
    X(NO_SEGMENT, "no shared memory")                 \
    X(FREED, "communicator being freed")              \
    X(INVALID, "invalid arguments")

enum outcome {
#define X(identifier, why) OUTCOME_##identifier,
    OUTCOMES(X)
#undef X
    OUTCOME_COUNT
};

const char *kind_name(enum kind kind);
bool kind_is_sized(enum kind kind);

#endif
