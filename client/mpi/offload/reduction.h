/* A reduction, ready to run. Counts are of libtrib's elements. One thread for each communicator. */
#ifndef CLIENT_MPI_OFFLOAD_REDUCTION_H
#define CLIENT_MPI_OFFLOAD_REDUCTION_H

#include "client/mpi/call.h"
#include "client/mpi/comm.h"
#include "client/mpi/offload/element.h"

struct reduction {
    enum kind kind;
    int root;
    struct element element;
    const char *input;
    char *output;   /* it may be the input */
    size_t count;   /* of the input */
    size_t wanted;  /* of the output */
    size_t *counts; /* of a reduce-scatter, for each rank; NULL for equal ones */
};

/* Straight on the communicator's group, whose ranks the counts and the root must then count. */
bool reduction_on_switch(struct comm *comm, const struct reduction *reduction);

/* Through each host's segment and leader. */
bool reduction_shared(struct comm *comm, const struct reduction *reduction);

#endif
