/* What the library keeps for a communicator: how its ranks lie on hosts, and its group on the switch. A group
 * has one member for each host, the host's lowest rank, called its leader. MPI allows one collective at a
 * time on a communicator, so one thread uses each. */
#ifndef CLIENT_MPI_COMM_H
#define CLIENT_MPI_COMM_H

#include "client/mpi/segment.h"
#include "client/mpi/world.h"
#include "proto/list.h"

struct comm {
    struct list node;
    MPI_Comm handle;     /* MPI_COMM_NULL once MPI has freed it */
    enum outcome barred; /* why all its calls are passed on; OUTCOME_OFFLOADED if they need not be */
    int rank, size;

    /* Hosts are numbered by their lowest ranks. Host h has the ranks order[first[h]] to order[first[h+1]-1].
     */
    int hosts, *order, *first, *host_of;
    int host, local_rank, local_size;
    bool even; /* all hosts have equally many ranks */

    int64_t calls; /* that could have been offloaded, until it joins */
    bool joined;
    trib_group *group;      /* a leader's */
    struct segment segment; /* if comm_is_shared() */

    int error; /* an MPI error code. Once it is set, every offloaded call fails */
    char why[WHY_BYTES];
};

/* Whether any host has several ranks. */
static inline bool comm_is_shared(const struct comm *comm)
{
    return comm->hosts < comm->size;
}

/* comm.c. comm_start() is collective over MPI_COMM_WORLD, and returns whether the switch answered. */
bool comm_start(void);
void comm_finish(void);
/* NULL if the handle is no communicator. */
struct comm *comm_of(MPI_Comm handle);
/* Whether this thread is within comm_free() of it. */
bool comm_is_being_freed(MPI_Comm handle);
/* Leaves the group, and then calls PMPI_Comm_free or PMPI_Comm_disconnect. */
int comm_free(MPI_Comm *handle, int (*host_free)(MPI_Comm *));

/* What all ranks know of a call. */
struct outline {
    enum kind kind;
    size_t bytes; /* ignored unless kind_is_sized() */
    int root;
    trib_type type;
    trib_op op;
};

/* join.c. comm_admit() applies the policy to a call, and joins for the first one that passes. */
enum outcome comm_admit(struct comm *comm, const struct outline *call);
enum outcome comm_join(struct comm *comm);
void comm_release(struct comm *comm);

/* These return false after a failure, which they record. The other ranks then fail too, rather than wait. */
bool comm_fail(struct comm *comm, int error, const char *format, ...) __attribute__((format(printf, 3, 4)));
bool comm_check(struct comm *comm, trib_status status);
/* Waits for the other ranks of this host. */
bool comm_meet(struct comm *comm);

#endif
