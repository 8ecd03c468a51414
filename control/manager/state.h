/* The manager's state, and what its files ask of each other. manager.c hands each message to the folder that
 * it concerns. In group/ a join goes one way: claim.c files the offer, formation.c sums it with the others
 * and passes it up, root.c plans the tree, seal.c opens the lanes, and group.c ends them. Control thread
 * only. */
#ifndef CONTROL_MANAGER_STATE_H
#define CONTROL_MANAGER_STATE_H

#include "control/manager/connection/peers.h"
#include "control/manager/connection/rollcall.h"
#include "control/manager/group/archive.h"
#include "control/manager/pool/pool.h"
#include "control/manager/show/figures.h"
#include "control/manager/space/hosting.h"
#include "control/manager/usage.h"
#include "proto/agenda.h"
#include "proto/channel.h"
#include "proto/clock.h"
#include "proto/dialer.h"

enum {
    MANAGER_BUCKETS = 1024, /* in each index; after a restart all groups form at once */
};

enum connection_kind {
    CONNECTION_HOST,
    CONNECTION_CHILD,
    CONNECTION_PARENT
};

struct connection {
    struct channel channel;
    enum connection_kind kind;
    uint16_t slot;
    char name[LIMIT_NAME + 1]; /* a host's tenant, or a switch's name */
    struct usage *usage;       /* a host's */
    uint32_t switch_id;
    uint64_t nonce, timeout;
    uint32_t receive_buffer;
    struct access_terms terms;               /* that it was made on */
    uint8_t their_proof[KEY_SIZE];           /* tells a repeated CONNECT from another */
    uint8_t half[KEY_SIZE], proof[KEY_SIZE]; /* of the WELCOME, to repeat it */
    struct list node;
    struct list peers; /* on the manager's `unconfirmed`, `children` or `parents` */
    bool confirmed;
    struct list claims, seats, visits;
    unsigned claim_count;

    struct shard_path *paths[LIMIT_SHARDS];
    unsigned lanes; /* the most that any of its groups has had */
    uint32_t next_stream;
    struct peer_record *record; /* from its first path on */
    struct reading reading;     /* the latest */
    struct gauge gauge;

    uint32_t leaves_below; /* a child's */
    bool has_routes;       /* from a parent, or sent to a child */
    struct routes routes;
};

/* An offer that has come from below. */
struct claim {
    struct list in_formation, in_connection, by_id;
    struct formation *formation;
    struct connection *connection;
    uint64_t deadline;
    bool counted;                    /* a host's: it is part of `local` */
    struct operator_holds operators; /* of a group that is between two epochs */
    struct offer offer;
};

/* The offers for one incarnation of a group that has no epoch at the moment. */
struct formation {
    struct list node, due, claims, by_key, by_ticket;
    struct group_key key;
    struct usage *usage;
    uint64_t key_hash, roster;
    struct offer local; /* this switch's own hosts together; no ranks if there are none */
    uint64_t local_digest;
    uint32_t hosts_version; /* the first version of `local` with the hosts that it has now */
    uint32_t view_version;
    bool offered;
    struct failure conflict;
    uint64_t conflict_since;
    uint64_t sealed_digest, sealed_at;
};

/* A connection's part in a group. */
struct seat {
    struct list in_connection, by_stream;
    struct group *group;
    struct connection *connection;
    uint32_t stream;
    uint16_t lowest_rank, rank_count;
    struct lag *lag; /* what that switch last said, if anything; owned */
};

/* What differs between the engines that serve groups. */
struct group_kind {
    size_t (*cell_size)(const struct seal *seal, unsigned child_count);
    /* Optional; see struct instance. */
    struct appetite (*appetite)(const struct seal *seal, unsigned child_count);
    /* One block from the heap, or NULL. */
    struct instance *(*create)(struct manager *manager, const struct seal *seal,
                               const struct lane_place *place);
    /* Why the instance raised NEWS_FAULT. */
    struct failure (*explain)(const struct group *group, const struct instance *instance);
};

extern const struct group_kind collective_kind, combine_kind;

/* One epoch of a group, on this switch. */
struct group {
    struct list node;
    const struct group_kind *kind;
    struct summary summary;
    struct usage *usage;
    size_t heap_bytes;
    char *outline;
    bool spans_switches;
    struct lag told_up, told_down;
    struct account *lanes[LIMIT_SHARDS];
    struct seat parent; /* no connection at the root */
    unsigned child_count;
    struct seat children[];
};

struct manager {
    struct manager_config config;
    struct manager_env env;
    struct awake_clock clock;
    uint64_t now, tick_at, ticked_at;
    uint32_t id;
    uint64_t random_count;
    struct counter drops[WIRE_DROP_COUNT];

    struct agenda agenda;
    struct connection **slots; /* the first LIMIT_PARENTS are the uplinks */
    unsigned next_slot, connection_count;
    struct list connections, unconfirmed, children, parents;
    struct list paths;

    struct dialer dialers[LIMIT_PARENTS];
    struct view view;
    uint32_t view_version, told_below;
    struct routes told_routes;
    bool fabric_changed, parents_changed;
    struct rollcall rollcall;

    struct list formations, due;
    uint64_t due_at;
    unsigned claim_count;
    uint32_t next_ticket;

    struct list usages;
    struct usage common_usage;
    struct pool pool;
    struct hosting hosting;
    struct list groups;
    struct list formations_by_key[MANAGER_BUCKETS], formations_by_ticket[MANAGER_BUCKETS];
    struct list claims_by_id[MANAGER_BUCKETS], seats_by_stream[MANAGER_BUCKETS];
    struct archive archive;
    struct peers peers;
};

/* For a number that counts up on one connection. */
static inline unsigned connection_bucket(const struct connection *connection, uint32_t number)
{
    return (connection->channel.path.config.tag + number) % MANAGER_BUCKETS;
}

/* manager.c */
void manager_log(struct manager *manager, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Puts the switch's name before a reason that was worded to follow it. */
struct failure manager_refusal(const struct manager *manager, const struct failure *reason);
void manager_drop(struct manager *manager, enum wire_drop reason);
uint64_t manager_random(struct manager *manager);

/* connection/accept.c */
void accept_handshake(struct manager *manager, const struct peer *from, const struct handshake *request,
                      size_t length);
void accept_confirm(struct manager *manager, struct connection *connection);

/* connection/access.c. Refusals are worded to follow the switch's name. */
struct access_terms access_for_switches(const struct manager *manager);
bool access_admits(const struct manager *manager, const struct handshake *request, struct access_terms *terms,
                   struct failure *refusal);
bool access_encrypts(const struct manager *manager, const char *tenant);
/* Every switch of a tree must agree on encryption, or part of it would carry the data in the clear. */
bool access_agrees(const struct manager *manager, const struct seal *seal, struct failure *refusal);
/* After a reload: ends the connections whose terms no longer hold. */
void access_review(struct manager *manager);

/* connection/connection.c */
struct connection *connection_open(struct manager *manager, enum connection_kind kind, uint16_t slot,
                                   const struct path_config *config, const char *name);
/* `why` follows the peer's name: "restarted". */
void connection_close(struct manager *manager, struct connection *connection, const char *why);
bool connection_close_if_ended(struct manager *manager, struct connection *connection);
/* Feeds its gauge, and its link's, with what has happened since the last tick. */
void connection_measure(struct manager *manager, struct connection *connection);
const char *connection_kind_name(enum connection_kind kind);
void connection_inspect(struct manager *manager, struct connection *connection);
struct path *connection_path(struct manager *manager, struct connection *connection, unsigned shard,
                             unsigned lanes);
unsigned connection_chunk_size(const struct connection *connection);
struct connection *connection_to_child(const struct manager *manager, uint32_t switch_id);

/* connection/fabric.c */
void fabric_init(struct manager *manager);
void fabric_handshake(struct manager *manager, const struct peer *from, const struct handshake *answer,
                      size_t length);
void fabric_message(struct manager *manager, struct connection *connection, const struct message *message);
void fabric_lost(struct manager *manager, const struct connection *connection);
void fabric_send_up(struct manager *manager, struct message *message);
uint64_t fabric_flush(struct manager *manager);

/* group/claim.c */
void claim_offer(struct manager *manager, struct connection *connection, const struct offer *received);
void claim_withdraw(struct manager *manager, struct connection *connection, const struct verdict *verdict);
void claim_rejected(struct manager *manager, const struct verdict *verdict);
void claim_remove(struct manager *manager, struct claim *claim);
void claim_lost(struct manager *manager, struct connection *connection, const char *why);
void claim_repeat(struct manager *manager, struct connection *parent);
/* Rejects all its claims, and tells the switches above. */
void claim_fail_all(struct manager *manager, struct formation *formation, const struct failure *failure);
/* Asks all its ranks to offer again under `roster`. */
void claim_adopt_all(struct manager *manager, struct formation *formation, uint64_t roster);

/* group/formation.c */
struct formation *formation_find(const struct manager *manager, const struct group_key *key, uint64_t roster);
struct formation *formation_create(struct manager *manager, const struct group_key *key, uint64_t roster);
struct formation *formation_by_ticket(const struct manager *manager, uint32_t ticket);
void formation_touch(struct manager *manager, struct formation *formation);
void formation_touch_all(struct manager *manager);
/* Brings `local` up to date, and the parents with it. */
void formation_refresh(struct manager *manager, struct formation *formation);
uint64_t formation_flush(struct manager *manager);

/* group/seal.c. Without a `parent` this switch is the root. */
void seal_group(struct manager *manager, struct connection *parent, const struct seal *seal);

/* group/root.c: seals the group if this switch is its root. `total` is the sum of `leaves`. */
void root_try(struct manager *manager, struct formation *formation, const struct offer *total,
              const struct offer **leaves, unsigned count);

/* group/group.c */
void group_end(struct manager *manager, struct group *group, const struct end *end,
               const struct seat *source);
void group_message(struct manager *manager, struct connection *connection, const struct end *end);
void group_news(struct manager *manager, struct account *account, unsigned news);
void group_lost(struct manager *manager, struct connection *connection, const char *why);
void group_stuck(struct manager *manager, struct connection *connection, unsigned shard);
void group_free(struct group *group);
struct seat *group_find_seat(const struct manager *manager, const struct connection *connection,
                             uint32_t stream);
/* With the figures of this moment. */
struct summary group_summary(const struct manager *manager, const struct group *group);
/* "rank 3" or "switch leaf1". */
const char *group_seat_text(char out[FAILURE_TEXT_SIZE], const struct seat *seat);
void summary_keep(struct manager *manager, struct summary *summary);

/* group/lag.c */
struct lag lag_verdict(const struct manager *manager, const struct group *group,
                       const struct engine_status *status);
/* Tells the neighbouring switches what has changed. */
void lag_spread(struct manager *manager, struct group *group);
void lag_message(struct manager *manager, struct connection *connection, const struct lag *lag);

/* show/figures.c: only loss, round trip and rates. */
struct peer_figures figures_of_gauge(const struct gauge *gauge);

#endif
