/* The aggregation engine's state, shared by fold.c (the data) and window.c (marks, credit and life).
 *
 * stable <= answered <= folded <= credit, and a chunk has a slot from its first contribution until it
 * is stable. */
#ifndef DATAPLANE_ENGINE_AGGREGATE_LANE_H
#define DATAPLANE_ENGINE_AGGREGATE_LANE_H

#include "dataplane/engine/aggregate/aggregate.h"
#include "proto/reduce.h"

enum slot_state {
    SLOT_FOLDING,
    SLOT_PARTIAL,
    SLOT_RESULT
};

/* Followed, at `buffers_at`, by one buffer for each child. The first is the accumulator and then the
 * result; the others hold chunks that came before their turn. */
struct slot {
    struct cell cell;
    uint16_t length, code;
    uint16_t first_child; /* whose length, code and descriptor the others must match */
    uint16_t folded;      /* how many children */
    uint8_t state;
    uint8_t descriptor[CALL_DESCRIPTOR_SIZE];
    uint64_t arrived[];
};

/* Chunks in the order in which they became ready. Sending in that order, not by offset, keeps one
 * child's lost datagram from idling every link. */
struct ready_log {
    uint64_t end;
    struct piece pieces[LIMIT_WINDOW_MAX];
};

/* A stream to a child or to the parent. */
struct link {
    struct stream stream;
    struct aggregate *lane;
    struct path *path;
    unsigned index;
    bool heard;
    uint64_t cursor;            /* in the log that it sends from */
    struct counter contributed; /* chunks that it has sent us */
    struct counter confirmed;   /* a child's mark */
};

struct aggregate {
    struct instance instance;
    bool first_lane, faulted;
    unsigned chunk_size, child_count;
    size_t buffers_at, buffer_stride;
    uint64_t start, stable, answered, folded, credit;
    uint64_t confirmed, wanted;             /* the least of the children's marks, and of their credit */
    unsigned least_confirmed, least_wanted; /* a child that had each */
    uint64_t announced_end;                 /* of `down`, when the children were last woken */
    bool newcomer;

    uint16_t reducer_code;
    const struct reducer *reducer;
    uint64_t disputed; /* the lowest offset at which children disagree */
    struct dispute dispute;

    struct counter operations, partials, bytes_in, bytes_out, bytes_up;
    struct slot *slots[LIMIT_WINDOW_MAX];
    struct ready_log up, down;
    struct link parent;
    struct link children[];
};

extern const struct stream_ops aggregate_child_ops, aggregate_parent_ops;

static inline struct link *link_of(struct stream *stream)
{
    return container_of(stream, struct link, stream);
}

static inline bool is_root(const struct aggregate *lane)
{
    return !lane->parent.path;
}

/* The link broke the protocol. */
void aggregate_blame(struct link *link);
void aggregate_heard(struct stream *stream);

#endif
