/* What an engine is, and what its host gives it. An instance is one lane of one group: the control thread
 * makes it, mails it to a worker, and frees it when the worker says that it has closed. In between only
 * that worker touches it, `describe` aside.
 *
 * An instance's memory is cells from the pool. It may promise its senders only as many as it holds, and
 * gives back what is over its limit as the promises are met. */
#ifndef DATAPLANE_ENGINE_ENGINE_H
#define DATAPLANE_ENGINE_ENGINE_H

#include "dataplane/engine/host.h"
#include "dataplane/engine/pace.h"
#include "proto/path.h"

struct cell {
    _Alignas(64) struct list account; /* the control thread's */
    struct cell *next;                /* its holder's */
};

struct engine_status {
    uint64_t operations, bytes_in, bytes_out, bytes_up;
    uint64_t bytes_saved;      /* merged away, or added as copies */
    uint64_t resent, repaired; /* see struct stream */
    struct pace_status pace;
    uint64_t late[LIMIT_CHILDREN / 64]; /* children that the others are waiting for */
    bool parent_late;
    uint64_t records_in, records_out, records_merged; /* the rest is a combine's */
    bool begun;                                       /* its ranks may have sent records */
};

static inline void status_add_stream(struct engine_status *status, const struct stream *stream)
{
    status->resent += counter_get(&stream->resent);
    status->repaired += counter_get(&stream->repaired);
}

/* How many cells an instance can use. */
struct appetite {
    unsigned least, most; /* admission reserves the least */
    /* What it holds cannot be replayed, so it gives cells back only as fast as their contents can leave. The
     * pool answers each of its requests, so that it may wait for that. */
    bool lasting;
};
#define APPETITE_OF_A_WINDOW ((struct appetite){.least = LIMIT_WINDOW_MIN, .most = LIMIT_WINDOW_MAX})

struct lane_link {
    struct path *path;
    uint32_t stream;
    bool host; /* a rank, not a switch */
};

/* Where one lane of a group stands in its tree. The arrays last only while its instance is being made. */
struct lane_place {
    unsigned lane, chunk_size;
    uint64_t start;
    struct lane_link parent;          /* no path at the root */
    const struct lane_link *children; /* in the order of their lowest ranks */
    unsigned child_count;
    unsigned size;            /* of the whole group */
    const uint16_t *child_of; /* by rank; child_count for one that is not below this switch */
};

struct instance;

/* Datagrams reach an engine through the stream_ops of the streams that it opens. */
struct engine {
    void (*open)(struct instance *instance);
    /* After instance_wake(), or a change in its memory: once for a whole batch of arrivals. */
    void (*settle)(struct instance *instance);
    void (*close)(struct instance *instance);
    /* Adds its counters to `status`. Any thread. */
    void (*describe)(const struct instance *instance, struct engine_status *status);
};

enum instance_news {
    NEWS_STALLED = 1,
    NEWS_FAULT = 2,
    NEWS_COMPLETE = 4
};

struct instance {
    const struct engine *engine;
    void *owner; /* the control thread's */
    struct host *host;
    struct list woken, watched, outbox;
    struct pace *pace; /* NULL unless it times operations */

    struct appetite appetite; /* left zero, it is APPETITE_OF_A_WINDOW */
    struct cell *idle, *surplus;
    unsigned held, limit, promised, surplus_count;
    unsigned demand, peak, asked, answered;
    uint64_t progress, watched_progress; /* the engine raises `progress` whenever cells come free */
    unsigned quiet_ticks;
    unsigned doubt_ticks; /* until a doubt becomes a fault; 0 without one */
    unsigned news;
    bool closed;
};

/* A connection's path on one shard, as the control thread hands it to a worker. */
struct shard_path {
    struct path path;
    uint16_t slot, shard;
    uint64_t patience; /* how long it may make no progress */
    struct list owner; /* the control thread's */
    uint64_t alive_at;
    struct flight flights[PATH_DATA_SPAN];
};

enum mail_kind {
    MAIL_ATTACH = 1, /* to a worker; subject: shard_path */
    MAIL_WINDOW,     /* shard_path; a: its new window */
    MAIL_DETACH,     /* shard_path, whose streams have closed */
    MAIL_OPEN,       /* instance */
    MAIL_GRANT,      /* instance; cells, a: how many; b: its limit; c: the request that this answers */
    MAIL_CLOSE,      /* instance */

    MAIL_DETACHED, /* to the manager; subject: shard_path */
    MAIL_ALIVE,    /* a: slot; b: tag */
    MAIL_STUCK,    /* a: slot; b: tag; c: shard */
    MAIL_REPORT,   /* instance; cells given back, a: how many; b: cells wanted; c: instance_news */
    MAIL_CLOSED,   /* instance; all its cells are free */

    MAIL_TABLE_OPEN, /* from here on about spaces. To a worker; subject: table */
    MAIL_LINK_OPEN,  /* link */
    MAIL_LINK_CLOSE, /* link; a: whether its client has given up its locks */
    MAIL_PAGES,      /* table; cells, a: how many. The reply to a MAIL_STOCK that asked */
    MAIL_COMMITTED,  /* table; a: the outcome of its batch; b: whether the disk is tight */
    MAIL_SURVEY,     /* table; cells: survey */

    MAIL_LINK_CLOSED, /* to the manager; subject: table; cells: link */
    MAIL_STOCK,       /* table; cells given back; a: pages wanted; b: how many of them are its reserve */
    MAIL_COMMIT,      /* table; cells: batch */
    MAIL_SURVEYED,    /* table; cells: survey */
};

void instance_wake(struct instance *instance);

/* For an instance with a pace: a child has opened its next operation, or data has left. */
void instance_time_opening(struct instance *instance, unsigned child);
void instance_time_data(struct instance *instance);

/* Says how many cells it could use now, and returns how many it may promise. */
unsigned instance_allowance(struct instance *instance, unsigned demand);

/* Says how many cells are in use or promised. */
void instance_promise(struct instance *instance, unsigned promised);

/* Tells the control thread that the instance cannot go on. The engine has recorded why. */
void instance_fault(struct instance *instance);

/* The same after a second, in which another lane of the group may give a better reason. */
void instance_doubt(struct instance *instance);

/* Tells the control thread that the group has done all that it was formed for. */
void instance_complete(struct instance *instance);

/* Only for a cell that was promised. */
static inline struct cell *instance_take_cell(struct instance *instance)
{
    struct cell *cell = instance->idle;

    instance->idle = cell->next;
    return cell;
}

static inline void instance_put_cell(struct instance *instance, struct cell *cell)
{
    cell->next = instance->idle;
    instance->idle = cell;
}

#endif
