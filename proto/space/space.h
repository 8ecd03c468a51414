/* A client's side of one space: it finds the home, keeps a pipe to each of its shards, pairs answers with
 * requests, and opens the space again when the connection is remade. lock.c and subscription.c build on it.
 * Time here is real time, because a lease runs on while its holder is stopped. One thread at a time. */
#ifndef PROTO_SPACE_SPACE_H
#define PROTO_SPACE_SPACE_H

#include "proto/session.h"
#include "proto/space/pipe.h"

/* One request and its answer. The caller fills `request` and `finish`, and keeps it and the bytes that it
 * points to in place until `finish` is called, with an answer or with a failure. */
struct exchange {
    struct list queue;
    void (*finish)(struct exchange *exchange, const struct record *answer, const struct failure *failure);
    uint64_t sent_at;
    struct record request;
};

struct space_lane {
    struct space *space;
    struct list unsent, sent;

    unsigned locks, held; /* that the home may know of; that it has granted */
    uint64_t valid_until, renew_at;
    struct exchange renewal;

    struct pipe pipe;
};

enum space_state {
    SPACE_CLOSED, /* it will ask as soon as it can */
    SPACE_ASKED,
    SPACE_OPEN,
};

/* Small numbers by which the home's news names locks or subscriptions. */
struct id_table {
    union id_slot *slots;
    uint32_t size, first_free;
};

/* The caller fills the first three fields of a zeroed one. */
struct space {
    char name[LIMIT_SPACE_NAME + 1];
    uint32_t wanted_lease_ms;
    uint64_t accepted_generation; /* of a volatile space, the one whose keys the caller expects; 0: any */

    struct homes *homes;
    struct session *session; /* the leaf's, until that names another home */
    struct rider rider;
    struct list node;
    enum space_state state;
    uint32_t ticket;
    struct opened opened;   /* the last success; its generation is 0 before the first */
    struct failure trouble; /* why it cannot be opened at present */
    uint64_t retry_at;
    struct list unrouted; /* requests that wait for it to open */
    struct space_lane *lanes;

    struct list locks, timed_locks, subscriptions;
    struct id_table lock_ids, subscription_ids;
    uint64_t timeout_at, reclaim_by;
};

/* A host's spaces, and its connections to those of their homes that are not its leaf. */
struct homes {
    struct session *leaf;
    struct list spaces, sessions;
};

void homes_init(struct homes *homes, struct session *leaf);

/* Says goodbye to the homes. No space may remain. */
void homes_close(struct homes *homes);

/* These take the place of session_receive() and session_flush() for the leaf's session. The datagrams of one
 * call have one source. */
void homes_receive(struct homes *homes, const struct incoming *datagrams, unsigned count, uint64_t now);
uint64_t homes_flush(struct homes *homes, uint64_t now);

/* Whether every switch that is still connected, the leaf too, has had all its messages. */
bool homes_drained(const struct homes *homes);

/* The datagrams of all sessions, the leaf's too. `connections` is the leaf's alone. */
struct session_totals homes_totals(const struct homes *homes);

/* It is done when the state is SPACE_OPEN or `trouble` is set. */
void space_open(struct space *space, struct homes *homes);

/* Cancels waits for locks, fails what is unanswered, and frees the locks and subscriptions. */
void space_close(struct space *space);

void space_submit(struct space *space, struct exchange *exchange);

/* For a request that concerns a shard instead of a name. Only while it is open. */
void space_submit_to(struct space_lane *lane, struct exchange *exchange);

/* Whether a restart has emptied it since the caller last accepted that. */
static inline bool space_lost(const struct space *space)
{
    return !space->opened.durable && space->accepted_generation != space->opened.generation;
}

/* Only while it is open. */
static inline struct space_lane *space_lane_of(struct space *space, const struct record *request)
{
    return &space->lanes[record_shard(request->name, request->name_size, space->opened.shards)];
}

/* Submits a request about a key, a sequence or a message by writing it straight into its pipe, if nothing is
 * in the way. Of the exchange's own `request` it then needs only the code. */
static inline bool space_submit_now(struct space *space, struct exchange *exchange,
                                    const struct record *request)
{
    if (space->state != SPACE_OPEN || request->code == REQUEST_LIST || space_lost(space))
        return false;
    struct space_lane *lane = space_lane_of(space, request);
    if (!list_empty(&lane->unsent) || !pipe_has_room(&lane->pipe))
        return false;
    pipe_write(&lane->pipe, request);
    list_push(&lane->sent, &exchange->queue);
    return true;
}

/* Between the files of this folder. */
struct session *homes_session(struct homes *homes, uint32_t ip, uint16_t udp_port);
uint64_t space_flush(struct space *space, uint64_t now);
bool id_take(struct id_table *table, void *item, uint32_t *id);
void id_give_back(struct id_table *table, uint32_t id);
void *id_find(const struct id_table *table, uint64_t id);

#endif
