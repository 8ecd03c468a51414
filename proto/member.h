/* One rank's data in one group: it cuts operations into chunks, deals them to lanes, places the results,
 * and keeps every input until it is stable, so that a new epoch can replay it. Owned by a session.
 *
 * In each lane: stable <= confirmed <= next <= credit, and wanted is the end of the queued work. */
#ifndef PROTO_MEMBER_H
#define PROTO_MEMBER_H

#include "proto/call.h"
#include "proto/message.h"
#include "proto/path.h"

/* Where one rank's bytes lie in a buffer. */
struct block {
    size_t offset, size;
};

/* The caller zeroes it, fills the fields up to `finish` with valid arguments, and keeps it and all that it
 * points to in place until `finish` is called. The member frees whatever it adds. Buffers mean what they do
 * in trib.h, and a broadcast has its buffer as both. */
struct operation {
    struct call call;
    const uint8_t *input;
    uint8_t *output;
    /* One for each rank. A scatterv's root has the first, a gatherv's root and an allgatherv the second, and
     * an alltoallv both, which are equal if its buffers are the same. */
    const struct block *input_blocks, *output_blocks;
    const size_t *counts; /* of a reduce_scatterv */
    /* `failure` is NULL for success. It must not call into the session. */
    void (*finish)(struct operation *operation, const struct failure *failure);

    struct list queue;
    uint64_t bytes;
    uint64_t start[LIMIT_SHARDS], end[LIMIT_SHARDS];
};

struct kept;

struct lane {
    struct stream stream;
    struct member *member;
    unsigned index;
    uint64_t stable, next, wanted;
    uint64_t confirmed; /* results before this have arrived in this epoch */
    uint64_t have;      /* or in any epoch */
    unsigned awaited;   /* chunks sent whose result has not arrived */
    uint64_t early[LIMIT_WINDOW_MAX / 64];
    struct kept *kept[LIMIT_WINDOW_MAX];
};

struct member {
    unsigned rank, size;
    struct layout layout;
    struct lane *lanes;
    unsigned burst;
    bool bound;   /* a result has arrived, so the layout can no longer change */
    bool hurried; /* it is leaving, so marks do not wait for data to ride on */
    struct list operations;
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
