/* The TRIB_MPI_ settings: which calls go to the switch, and how the library behaves. It calls nothing of MPI.
 * Any thread. */
#ifndef CLIENT_MPI_POLICY_H
#define CLIENT_MPI_POLICY_H

#include "client/mpi/kind.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ANY_SIZE INT64_MAX

/* The defaults differ with the number of hosts that a communicator spans. */
enum tier {
    TIER_ONE_HOST,
    TIER_4_HOSTS,
    TIER_8_HOSTS,
    TIER_16_HOSTS,
    TIER_COUNT
};

/* Calls of `least` bytes or more, and fewer than `end`, are offloaded. All zero: none are. */
struct range {
    int64_t least, end;
};

/* Only int64_t, so that ranks can compare policies with one reduction. */
struct policy {
    struct range ranges[KIND_COUNT][TIER_COUNT];
    int64_t report, require, debugger, shared_memory, join_after;
};

extern const struct range policy_defaults[KIND_COUNT][TIER_COUNT];

/* Reads the environment. If that is not valid, returns false and says why in `error`. */
bool policy_read(struct policy *policy, char *error, size_t room);

/* Settles what ranks set differently, from the least and the greatest of each field. */
struct policy policy_settle(const struct policy *least, const struct policy *greatest);

/* OUTCOME_OFFLOADED, or why not. `bytes` is ignored for a kind whose size the ranks do not share. */
enum outcome policy_decide(const struct policy *policy, enum kind kind, int hosts, size_t bytes);

#endif
