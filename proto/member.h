/* One rank's data in one group: it plans operations as chunks, deals them to lanes, places the results,
 * and keeps every input until it is stable, so that a new epoch can replay it. Owned by a session. */
#ifndef PROTO_MEMBER_H
#define PROTO_MEMBER_H

#include "proto/collective/stage.h"
#include "proto/message.h"
#include "proto/path.h"

/* The caller zeroes it, fills the fields up to `finish` with valid arguments, and keeps it and all that it
 * points to in place until `finish` is called. The member frees whatever it adds. Buffers mean what they do
 * in trib.h, and a broadcast has its buffer as both. */
struct operation {
    struct call call;
    const struct reducer *program; /* if the call's type is OPERATOR_TYPE */
    const uint8_t *input;
    uint8_t *output;
    /* One for each rank. A scatterv's root has the first, a gatherv's root and an allgatherv the second, and
     * an alltoallv both, which are equal if its buffers are the same. */
    const struct block *input_blocks, *output_blocks;
    const size_t *counts; /* of a reduce_scatterv */
    /* `failure` is NULL for success. It must not call into the session. */
    void (*finish)(struct operation *operation, const struct failure *failure);

    struct list queue;
    struct buffer_view views[DIRECTIONS];
    void *table; /* what the plan keeps for each rank */
    struct stage stage;
    uint64_t start[LIMIT_SHARDS], end[LIMIT_SHARDS]; /* the stage's offsets in each lane */
};

struct kept;

/* Offsets count every chunk of the lane, also those that this rank neither sends nor receives. Its mark is
 * the lesser of `next` and `lacking`, and stable <= mark <= wanted. The rings cover a window from `stable`.
 */
struct lane {
    struct stream stream;
    struct member *member;
    unsigned index;
    uint64_t stable;
    uint64_t next, lacking; /* the first chunk to send, and to receive, in this epoch; `wanted` if none */
    uint64_t have;          /* the greatest mark of any epoch */
    uint64_t wanted;        /* the end of the planned work */
    unsigned awaited;       /* chunks sent to a fold whose result has not arrived */
    uint64_t early[LIMIT_WINDOW_MAX / 64];    /* arrived in this epoch, after `lacking` */
    uint64_t received[LIMIT_WINDOW_MAX / 64]; /* arrived in any */
    struct kept *kept[LIMIT_WINDOW_MAX];
    struct kept *unplanned[LIMIT_WINDOW_MIN]; /* arrived before their operation was planned */
};

struct member {
    unsigned rank, size;
    struct layout layout;
    struct terms terms;
    struct lane *lanes;
    bool bound;   /* all ranks have had this layout, so it can no longer change */
    bool hurried; /* it is leaving, so marks do not wait for data to ride on */
    struct list operations;
    struct list waiting; /* behind an operation with stages to come, whose length is not known yet */
    struct kept *spare;
    struct failure trouble; /* found in a stream's callback, for the session to act on */
};

void member_init(struct member *member);

/* Begins an epoch, with one path for each lane. On failure it sets `trouble`. */
void member_start(struct member *member, const struct seal *seal, struct path *const *paths);

/* Ends the epoch. Operations stay queued for the next. */
void member_stop(struct member *member);

/* Stops, finishes every operation with the failure, and frees all memory. */
void member_abandon(struct member *member, const struct failure *failure);

/* Only after the first member_start(). */
void member_submit(struct member *member, struct operation *operation);
void member_hurry(struct member *member);

/* Whether every rank has the results of everything submitted. */
bool member_settled(const struct member *member);

/* Frees memory that only an operation in progress needs. */
void member_trim(struct member *member);

#endif
