/* The combine engine's state, shared by route.c (records), memory.c (cells) and life.c (start and end).
 *
 * Each link's chunks are read in order, and reading stops at a record whose way out is full. What comes from
 * the parent only goes down, and hosts take what is theirs, so nothing waits in a circle. */
#ifndef DATAPLANE_ENGINE_COMBINE_JUNCTION_H
#define DATAPLANE_ENGINE_COMBINE_JUNCTION_H

#include "dataplane/engine/combine/combine.h"
#include "dataplane/engine/combine/table.h"
#include "proto/combine/duct.h"

enum {
    SHEETS_LEAST = 2 /* for each way of each link */
};

/* A link to a child or to the parent. */
struct arm {
    struct duct duct;
    struct junction *junction;
    struct path *path;
    unsigned receivers;  /* beyond it */
    unsigned in_allowed; /* chunks of credit that are backed by memory */
    unsigned read_at;    /* in the first chunk that is not consumed */
    bool heard, end_read, end_sent, done_read;
    struct counter late;
};

/* The records that leave upwards, or downwards. Those that go up must all have left before the parent's can
 * end, so each way has its own table. */
struct way {
    struct records records;
    unsigned seen, hits, added; /* since the last look at whether merging pays */
    bool sparing;               /* it does not, so only a sample of keys is held back */
    unsigned tallied;
    bool ended;
};

enum {
    WAY_DOWN,
    WAY_UP,
    WAYS
};

struct receiver {
    struct arm *arm;
    struct way *way;
    uint64_t sent, merged;
};

struct junction {
    struct instance instance;
    struct recipe recipe;
    uint64_t seed, chance;
    unsigned chunk_size, child_count, arm_count;
    unsigned culprit, first_turn;
    unsigned children_heard, children_ended, children_undone;
    bool faulted, done_sent;

    struct stock stock;
    struct cell *sheet_cells;
    unsigned sheet_cell_count, sheet_cells_due; /* how many it has, and should have */
    unsigned sheet_cells_wanted;

    uint64_t records_in, records_out, records_merged, bytes_in, bytes_merged;
    struct {
        struct counter records_in, records_out, records_merged, bytes_in, bytes_out, bytes_up, bytes_merged,
            begun;
    } shown;
    struct arm *parent; /* NULL at the root */
    struct receiver *receivers;
    struct way ways[WAYS];
    struct arm arms[]; /* the children, then the parent */
};

extern const struct engine combine_engine;
extern const struct stream_ops junction_ops;

/* life.c. The link broke the protocol. */
void junction_blame(struct arm *arm);

/* route.c. Reads a chunk from arm->read_at on. False if it had to stop, and then that says where. */
bool junction_read(struct arm *arm, const uint8_t *chunk, size_t length);

/* Passes on entries until the table gives a page. NULL if the way out is full. */
struct page *junction_shed(struct junction *junction, struct way *way, bool closing);

/* memory.c. A page for a table, or NULL. */
struct page *junction_page(struct junction *junction);

/* Divides the cells between sheets and tables, and the sheets among the links. */
void junction_budget(struct junction *junction);

/* Whether the pool has yet to answer its last request. */
static inline bool junction_awaits_cells(const struct junction *junction)
{
    return junction->instance.asked != junction->instance.answered;
}

#endif
