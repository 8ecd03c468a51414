/* One shard of one tenant's space, and the links by which clients reach it. The control thread makes both and
 * mails them to a worker. A link comes back when its leases have ended; a table stays. Each of the four
 * engines keeps its entries in the table and serves its share of the requests. Worker only, unless noted. */
#ifndef DATAPLANE_ENGINE_SPACE_TABLE_H
#define DATAPLANE_ENGINE_SPACE_TABLE_H

#include "dataplane/engine/atomics/atomics.h"
#include "dataplane/engine/calls/calls.h"
#include "dataplane/engine/locks/locks.h"
#include "dataplane/engine/sequencer/sequencer.h"
#include "dataplane/engine/space/survey.h"
#include "proto/space/pipe.h"

struct table_config {
    const char *tenant, *space;
    const struct program_table *programs; /* may be NULL */
    unsigned shard, shards;
    bool durable;
    uint64_t hash_seed;
    uint64_t wall_offset;                  /* added to the time, it gives nanoseconds since 1970 */
    uint64_t floor;                        /* numbers up to this count as used, for every name */
    size_t history_bytes, histories_bytes; /* of each topic, and of all together */
    uint64_t started_at;
    uint64_t grace_until; /* no lock is granted before this, whatever the stored records say */
};

struct table {
    struct table_config config;
    struct host *host;
    struct list woken, timed;
    uint64_t now, timer_at;
    uint64_t requests;

    struct list links;
    struct list ready, stalled; /* links to serve; links that wait for memory or a commit */
    struct list postponed;      /* links that have had their share of this round */
    size_t effort;              /* steps that the link being served has cost in walks of queues and buckets */
    struct list finished;       /* links to give back */
    struct survey *survey;      /* to give back */

    struct heap heap;
    struct cell *surplus;
    bool asking;
    uint64_t refused_until;
    struct journal journal;
    bool disk_tight; /* or not yet known to have room */
    uint64_t committed_at, gather_until;
    unsigned gather_count;

    struct atomics atomics;
    struct sequencer sequencer;
    struct locks locks;
    struct calls calls;
};

struct link_config {
    struct table *table;
    struct path *path;
    uint32_t stream, lease_ms;
};

struct link {
    struct cell cell;
    struct link_config config;
    struct list node, waiting;
    uint32_t ip;
    uint16_t udp_port;
    bool closed;

    uint64_t gate;              /* the batch that what has been written waits for */
    uint64_t gates[PIPE_SLOTS]; /* the same for each sealed datagram */
    uint64_t awaited;           /* the batch that the next request waits for */
    enum outcome refusal;       /* of the next request, because that batch failed */
    bool probing;               /* or because the disk is still tight after it */

    struct holder holder;
    struct listener listener;
    struct pipe pipe;
};

struct request {
    struct record record;
    struct name name;
};

/* The control thread calls these before it mails their subject. table_load() is false if it needs pages. */
void table_init(struct table *table, const struct table_config *config);
bool table_load(struct table *table, const struct stored *stored);
void link_init(struct link *link, const struct link_config *config);

static inline struct name table_name(const struct table *table, const uint8_t *bytes, uint8_t size)
{
    return (struct name){bytes, (uint32_t)XXH3_64bits_withSeed(bytes, size, table->config.hash_seed), size};
}

/* Whether a new name belongs here. A client that erred could otherwise make one name two. */
static inline bool table_owns(const struct table *table, const struct name *name)
{
    return record_shard(name->bytes, name->size, table->config.shards) == table->config.shard;
}

void table_wake(struct table *table);
void link_wake(struct link *link);

/* An engine serves a request by calling one of the functions below and returning what it returns: true if the
 * request has been answered, false if it has changed nothing and is to be served again later. */

/* The answer leaves once batch `gate` is on disk, or at once for 0. If that fails it becomes the error. */
static inline bool link_answer(struct link *link, struct record *answer, uint64_t gate)
{
    answer->code = gate ? REPLY_GATED | (uint8_t)gate : REPLY_ANSWER;
    link->gate = max_u64(link->gate, gate);
    pipe_write(&link->pipe, answer);
    return true;
}

static inline bool link_say(struct link *link, enum outcome outcome, uint64_t word)
{
    return link_answer(link, &(struct record){.outcome = outcome, .words = {word}}, 0);
}

/* The heap or the journal had no room. */
bool link_short(struct link *link);

/* The request needs batch `number` on disk first, and fails if that fails. */
bool link_await(struct link *link, uint64_t number);

/* The request needs more of a disk that is tight. It fails unless the store says that there is room again.
 * Letting it try would fail the changes that share its batch. */
bool link_probe(struct link *link);

/* For table.c. */
void link_open(struct link *link);
void link_close(struct link *link, bool release);
void link_serve(struct link *link);
void link_settle(struct link *link, enum outcome outcome);

#endif
