/* The hosts and switches that exchange data with this switch, and the condition of the link to each. All
 * connections from one address through one port share a record, which outlasts them. Control thread only. */
#ifndef CONTROL_MANAGER_CONNECTION_PEERS_H
#define CONTROL_MANAGER_CONNECTION_PEERS_H

#include "control/manager/connection/gauge.h"
#include "proto/message.h"

enum {
    PEERS_IDLE_MAX = 1024, /* records kept without a connection */
    PEERS_BUCKETS = 1024,
};

struct peer_record {
    struct list node, idle, by_address;
    uint32_t ip;
    uint16_t port;
    unsigned kind;             /* enum connection_kind */
    char name[LIMIT_NAME + 1]; /* a switch's */
    unsigned connections;
    struct gauge gauge;
    uint64_t usual_round_trip; /* of the other links, when this one was last judged; 0 without any */
    enum link_condition condition;
};

struct peers {
    struct list records, idle, by_address[PEERS_BUCKETS];
    unsigned idle_count;
    uint64_t judged_at;
};

void peers_init(struct peers *peers);
void peers_destroy(struct peers *peers);

/* Counts one more connection. NULL if memory is short. */
struct peer_record *peers_hold(struct peers *peers, const struct peer *address);
void peers_release(struct peers *peers, struct peer_record *record);

/* Sets the condition of those whose gauges have been fed since the last call. */
void peers_judge(struct peers *peers, uint64_t now);

const char *link_condition_name(enum link_condition condition);

#endif
