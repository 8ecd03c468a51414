/* Counts the bytes that this rank sends to each rank of MPI_COMM_WORLD, for TRIB_MPI_MATRIX. Any thread,
 * except that traffic_start() and traffic_stop() belong to MPI_Init and MPI_Finalize. */
#ifndef CLIENT_MPI_MATRIX_TRAFFIC_H
#define CLIENT_MPI_MATRIX_TRAFFIC_H

#include "client/mpi/call.h"

enum reach {
    REACH_ONE,
    REACH_ALL,
    REACH_NEIGHBOURS,
};

/* What one call sends. `side` has an entry for each rank that it reaches. */
struct flow {
    enum reach reach;
    MPI_Comm comm;
    struct side side;
    int destination; /* of REACH_ONE */
};

/* Bytes by rank of MPI_COMM_WORLD. NULL while nothing is counted. */
extern __attribute__((visibility("hidden"))) uint64_t *traffic_sent;

void traffic_start(void);
/* Returns what traffic_sent was, which the caller frees. */
uint64_t *traffic_stop(void);

/* With a persistent request the flow is counted at each start of that, and otherwise now. */
void traffic_note(const struct flow *flow, const MPI_Request *persistent);

/* PMPI_Start and PMPI_Request_free, for while traffic is counted. */
int traffic_request_start(MPI_Request *request);
int traffic_request_free(MPI_Request *request);

/* How many ranks a neighbourhood collective receives from and sends to. */
void traffic_degrees(MPI_Comm comm, int *sources, int *destinations);

/* Only a call that succeeded is counted, so the host's MPI has checked its arguments by then. */
static inline bool traffic_counts(int result)
{
    return __builtin_expect(traffic_sent != NULL, 0) && result == MPI_SUCCESS;
}

/* An all-to-all in place sends what it receives. */
static inline struct flow flow_to_all(MPI_Comm comm, struct side send, struct side receive)
{
    return (struct flow){REACH_ALL, comm, .side = send.base == MPI_IN_PLACE ? receive : send};
}

#endif
