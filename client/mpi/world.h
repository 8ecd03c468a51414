/* What a process keeps from MPI_Init to MPI_Finalize: the settings that all ranks agreed on, where the ranks
 * are, and its connection to the switch. The fields change only within those two calls. Any thread. */
#ifndef CLIENT_MPI_WORLD_H
#define CLIENT_MPI_WORLD_H

#include "client/mpi/policy.h"
#include "trib.h"

#include <mpi.h>

enum {
    WHY_BYTES = 512,
    /* Longer than a small collective takes even on a crowded host, where a probe costs a turn of the CPU. */
    PROGRESS_EVERY_US = 2000,
};

struct world {
    bool running;
    bool switch_found;
    struct policy policy;
    int rank, size;
    MPI_Group group;
    int *host_of;       /* for each rank, the lowest rank on its host */
    MPI_Comm all, self; /* private, so that the library's messages never meet the application's */
    char job[128];
};

extern struct world world;

/* To be called by every rank once the host's MPI has started. It arranges for its own end. */
void world_start(void);

/* Connects at the first call. NULL, with the cause in `why`, if that failed or the switch was given up. */
trib_client *world_client(char why[WHY_BYTES]);

/* Spares later communicators the wait for a switch that is gone. */
void world_give_up(const char *why);

/* Lets the host's MPI move messages, which a rank that has not come to the collective may be waiting for. */
void world_progress(void);

/* One line on stderr. */
void world_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed memory for bookkeeping. Without it this rank could not even tell the others, so it ends the job. */
void *world_allocate(size_t count, size_t size);
_Noreturn void world_out_of_memory(void);

#endif
