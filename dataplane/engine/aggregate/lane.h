/* The aggregation engine's state, shared by fold.c, tile.c and relay.c (one for each kind of chunk), link.c
 * (what arrives and leaves) and window.c (marks, credit and life).
 *
 * An offset has a slot from its first datagram until it is stable, and none if nothing of it crosses this
 * switch. A link carries at most one datagram of a slot each way. Links are numbered as the children are, and
 * the parent's comes last. */
#ifndef DATAPLANE_ENGINE_AGGREGATE_LANE_H
#define DATAPLANE_ENGINE_AGGREGATE_LANE_H

#include "dataplane/engine/aggregate/aggregate.h"
#include "proto/collective/tile.h"
#include "proto/operator.h"

enum slot_state {
    SLOT_OPEN,    /* children have yet to send */
    SLOT_PARTIAL, /* their part is ready for the parent */
    SLOT_RESULT
};

enum {
    PARCELS_MAX = 2, /* the two halves of an exchange */
    EVERY_LINK = UINT16_MAX,
};

/* A chunk that is passed on as it is. */
struct parcel {
    uint16_t length, code, from, to;
};

/* Followed by a tile's length for each link, and at `buffers_at` by one buffer for each link. The first holds
 * the accumulator, which may run on into the second, and what goes to the parent. A child's own holds a chunk
 * that came before its turn, or its part of a tile. */
struct slot {
    struct cell cell;
    uint16_t length, code; /* the code without CODE_DECLINES */
    uint16_t first_link;   /* whose length, code and prefix the others must match */
    uint16_t count;        /* children folded, senders that a tile still lacks, or parcels */
    uint16_t declined;     /* children that do not want a fold's result */
    uint16_t wanting;      /* the sum of the others' indexes, so the index if there is one */
    uint8_t state;
    bool awaits_parent;
    union {
        uint8_t prefix[PREFIX_MAX];
        struct parcel parcels[PARCELS_MAX];
    };
    uint64_t arrived[];
};

/* Chunks leave in the order in which they became ready. Sending in that order, not by offset, keeps one
 * child's lost datagram from idling every link. This holds the results that all children get. */
struct ready_log {
    uint64_t end;
    struct piece pieces[LIMIT_WINDOW_MAX];
};

/* A stream to a child or to the parent. */
struct link {
    struct stream stream;
    struct list turn;
    struct aggregate *lane;
    struct path *path;
    unsigned index, ranks;
    bool host;
    uint64_t cursor; /* in the log */
    unsigned queued, dequeued;
    struct counter heard;
    struct counter contributed; /* the chunks that it has sent us, of those that every rank sends */
    struct counter confirmed;   /* a child's mark */
    uint16_t *queue;            /* a ring of the offsets at which something is ready for it alone */
};

/* stable <= credit <= room. */
struct aggregate {
    struct instance instance;
    bool first_lane, faulted;
    unsigned chunk_size, child_count, size;
    size_t lengths_at, buffers_at, buffer_stride;
    uint64_t stable;
    uint64_t room;                          /* it has cells for the offsets before this */
    uint64_t credit;                        /* and so has every switch of the tree */
    uint64_t confirmed, wanted;             /* the least of the children's marks, and of their credit */
    unsigned least_confirmed, least_wanted; /* a child that had each */
    uint64_t announced_end;                 /* of the log, when the children were last woken */

    uint16_t reducer_code;
    const struct reducer *reducer;
    uint64_t disputed; /* the lowest offset at which links disagree */
    struct dispute dispute;

    struct counter operations, partials, bytes_in, bytes_out, bytes_up;
    struct counter bytes_folded, bytes_shared; /* that every child sent alike, and that every child got */
    struct counter bytes_copied;               /* in further copies of what one rank sent */
    struct list turns; /* of the children, in the order in which they last began an operation */
    struct pace pace;
    uint16_t *link_of_rank;
    struct slot *slots[LIMIT_WINDOW_MAX];
    struct ready_log log;
    struct reducer programs[OPERATORS_MAX];
    struct link links[];
};

/* One datagram that has arrived. */
struct contribution {
    const struct reducer *reducer; /* if its code names one */
    const uint8_t *payload;
    uint64_t offset;
    unsigned link;
    /* Not 16 bits each, which would be stored apart and read back as one, with a stall. */
    unsigned length, code;
    bool declines;
};

extern const struct stream_ops aggregate_link_ops;

static inline struct link *link_of(struct stream *stream)
{
    return container_of(stream, struct link, stream);
}

static inline struct link *parent_of(struct aggregate *lane)
{
    return &lane->links[lane->child_count];
}

static inline bool is_root(const struct aggregate *lane)
{
    return !lane->links[lane->child_count].path;
}

static inline struct slot *slot_at(const struct aggregate *lane, uint64_t offset)
{
    return lane->slots[offset % LIMIT_WINDOW_MAX];
}

static inline uint8_t *buffer_at(const struct aggregate *lane, struct slot *slot, unsigned index)
{
    return (uint8_t *)slot + lane->buffers_at + index * lane->buffer_stride;
}

static inline uint8_t *buffer_of(const struct aggregate *lane, struct slot *slot, unsigned link)
{
    return buffer_at(lane, slot, link == lane->child_count ? 0 : link + 1);
}

static inline uint16_t *lengths_of(const struct aggregate *lane, struct slot *slot)
{
    return (uint16_t *)((uint8_t *)slot + lane->lengths_at);
}

static inline void link_enqueue(struct link *link, uint64_t offset)
{
    link->queue[link->queued++ % LIMIT_WINDOW_MAX] = (uint16_t)offset;
    stream_wake(&link->stream);
}

/* Once the slot has all its children. */
static inline void count_operation(struct aggregate *lane, const struct slot *slot)
{
    if (slot->code & CODE_OPENS && call_stage(slot->prefix) == 0)
        counter_add(&lane->operations, 1);
}

/* The CPU's own prefetcher needs several misses to notice each new packet. The headers are loaded already. */
static inline void prefetch_next(const struct incoming *run, unsigned index, unsigned count)
{
    enum {
        LINE = 64,
        LINES = 10
    };

    for (unsigned line = 1; line <= LINES && index + 1 < count; line++)
        __builtin_prefetch(run[index + 1].data + WIRE_HEADER_SIZE + line * LINE);
}

/* The slot starts with the chunk's length, code and prefix. */
static inline struct slot *slot_open(struct aggregate *lane, const struct contribution *chunk)
{
    struct slot *slot = container_of(instance_take_cell(&lane->instance), struct slot, cell);

    slot->length = chunk->length;
    slot->code = chunk->code;
    slot->first_link = chunk->link;
    slot->count = slot->declined = 0;
    slot->state = SLOT_OPEN;
    slot->awaits_parent = false;
    slot->arrived[0] = 0;
    for (unsigned word = 1; word * 64 <= lane->child_count; word++)
        slot->arrived[word] = 0;
    if (prefix_of(chunk->code))
        memcpy(slot->prefix, chunk->payload, prefix_of(chunk->code));
    return lane->slots[chunk->offset % LIMIT_WINDOW_MAX] = slot;
}

/* link.c. Whether the chunk has the slot's code and prefix. */
bool slot_agrees(const struct slot *slot, const struct contribution *chunk);

/* The chunk does not fit the slot, as happens when ranks disagree, and is left out. */
void slot_dispute(struct aggregate *lane, const struct slot *slot, const struct contribution *chunk);

/* Each of these takes one chunk within the window, and returns false if its link broke the protocol. */
bool fold_contribute(struct aggregate *lane, const struct contribution *chunk);
bool fold_take_result(struct aggregate *lane, const struct contribution *chunk);
bool tile_contribute(struct aggregate *lane, const struct contribution *chunk);
bool relay_parcel(struct aggregate *lane, const struct contribution *chunk);

/* NULL unless the low bits of a code name one that the group may use. */
const struct reducer *fold_reducer(const struct aggregate *lane, uint16_t code);

/* Folds as many of a run as the common case covers, and returns how many. */
unsigned fold_run(struct aggregate *lane, const struct contribution *first, const struct incoming *run,
                  unsigned count);

/* False unless the prefix of a fold's tile describes the chunk. */
bool tile_is_foldable(const struct aggregate *lane, const struct contribution *chunk);

/* The bytes of a folded tile that are for ranks below this switch. */
unsigned tile_bytes_below(const struct aggregate *lane, const struct slot *slot);

/* Deals those bytes out to the children. */
void tile_split(struct aggregate *lane, struct slot *slot, uint64_t offset, const uint8_t *blocks);

/* False if the slot has none for the link. */
bool relay_piece(const struct aggregate *lane, struct slot *slot, unsigned link, struct piece *piece);

/* window.c. The link broke the protocol. */
void aggregate_blame(struct link *link);
void aggregate_heard(struct stream *stream);

#endif
