/* What TRIB_MPI_REPORT prints. */
#ifndef CLIENT_MPI_REPORT_H
#define CLIENT_MPI_REPORT_H

#include "client/mpi/kind.h"

/* Any thread. Only rank 0 of the call's communicator counts it, so that it counts once. */
void report_count(enum kind kind, enum outcome outcome);

/* Collective over all ranks. Rank 0 prints. */
void report_print(void);

#endif
