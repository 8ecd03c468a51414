/* The offloaded collectives. Each returns OUTCOME_OFFLOADED if it took the call, with any failure left in the
 * communicator, or else why the host's MPI must take it. One thread for each communicator. */
#ifndef CLIENT_MPI_OFFLOAD_COLLECTIVES_H
#define CLIENT_MPI_OFFLOAD_COLLECTIVES_H

#include "client/mpi/call.h"
#include "client/mpi/comm.h"

enum outcome barrier_run(struct comm *comm);
enum outcome reduction_run(struct comm *comm, const struct call *call);
enum outcome movement_run(struct comm *comm, const struct call *call);

#endif
