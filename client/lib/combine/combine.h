/* What stands behind a trib_combine. The client's lock guards it, except the merger once it has all its
 * records: from then on that belongs to the thread that receives. */
#ifndef CLIENT_LIB_COMBINE_COMBINE_H
#define CLIENT_LIB_COMBINE_COMBINE_H

#include "client/lib/client.h"
#include "client/lib/combine/merger.h"
#include "proto/combine/combiner.h"

enum {
    COMBINE_BATCH_VALUES = 16384 /* the most that one trib_combine_receive() of a partial receiver gives */
};

struct trib_combine {
    trib_client *client;
    struct list node;
    struct membership membership;
    struct combiner combiner;
    bool partial, aborted;
    bool receiving;          /* a thread is in trib_combine_receive() */
    bool drained;            /* the application has got all its records */
    uint64_t chunks_offered; /* to the socket */
    struct merger merger;
    uint64_t *values; /* of a partial receiver's last records */
};

/* With the lock held. Closes those that the application has left open, and returns the first failure. */
trib_status combines_close(trib_client *client);

/* An interruption makes the combine fail. */
void combine_wait(trib_combine *combine, bool (*done)(const void *subject), const void *subject);

/* Acts on the combiner's trouble. Sets the last error if the combine has failed. */
trib_status combine_status(trib_combine *combine);

/* Sets the last error. */
trib_status combine_error(const trib_combine *combine, const struct failure *failure);

/* records.c: a merging receiver's combiner.arrived. */
void combine_merge_arrivals(struct combiner *combiner);

static inline bool combine_is_over(const trib_combine *combine)
{
    return combine->membership.state == MEMBERSHIP_OVER || combine->membership.member.trouble.fault;
}

static inline bool combine_receives(const trib_combine *combine)
{
    return combine->membership.rank < combine->combiner.recipe.receivers;
}

#endif
