/* The control messages that form, recover and end groups, and open spaces. They travel in order on a channel.
 * "Up" is from a host to its leaf or from a switch to a parent. Any thread. */
#ifndef PROTO_MESSAGE_H
#define PROTO_MESSAGE_H

#include "proto/combine/recipe.h"
#include "proto/failure.h"
#include "proto/ranks.h"

#include <stdbool.h>

enum {
    MESSAGE_SIZE_MAX = 24576
};

enum message_kind {
    MESSAGE_OFFER = 1, /* up: these ranks want this group. Replaces the same offer's earlier version */
    MESSAGE_WITHDRAW,  /* up: no longer. With a fault, the forming group fails */
    MESSAGE_REJECT,    /* down: the forming group has failed. Without a fault: offer again, with `roster` */
    MESSAGE_SEAL,      /* down: an epoch begins */
    MESSAGE_END,       /* either way: the epoch is over. Without a fault, members offer again */
    MESSAGE_ROUTES,    /* down: what lies above this parent */
    MESSAGE_BELOW,     /* up: how many leaves this child reaches downwards */
    MESSAGE_OPEN,      /* from a host: it wants to use this space */
    MESSAGE_OPENED,    /* to a host: its pipes are open, or it must ask the home, or it is refused */
    MESSAGE_CLOSE,     /* from a host: it has done with the space, and holds none of its locks */

    MESSAGE_OPTIONAL = 128, /* from here on, a reader passes over a kind that it does not know */
    MESSAGE_ROLLCALL =
        MESSAGE_OPTIONAL, /* between switches, either way: describe yourself, and pass this on */
    MESSAGE_REPORT,       /* back towards the switch that called */
    MESSAGE_LAG, /* between switches. Up: who is habitually last below the sender. Down: in the group */
};

struct group_key {
    char tenant[LIMIT_NAME + 1], job[LIMIT_NAME + 1], name[LIMIT_NAME + 1];
};

/* What must stay the same in every epoch for a replay to give the same bits. */
struct layout {
    uint64_t shape; /* a hash of how the tree nests the ranks */
    uint16_t chunk_size;
    uint16_t lanes; /* 0 in an offer: nothing is fixed yet */
};

/* What a tree can carry. */
struct capacity {
    uint16_t chunk_size, shards, workers;
};

struct switch_ids {
    uint16_t count;
    uint32_t ids[LIMIT_PARENTS];
};

/* A leaf's live parents, and theirs. */
struct view {
    struct switch_ids parents, grandparents[LIMIT_PARENTS];
    struct capacity capacity; /* of all of them */
    uint32_t pod;             /* the same for leaves that are configured with the same parents */
};

/* Which offer. A host's has leaf 0. */
struct offer_id {
    uint32_t leaf, ticket;
};

struct offer {
    struct offer_id id;
    char leaf_name[LIMIT_NAME + 1];
    uint32_t version;
    struct group_key key;
    uint64_t roster; /* which incarnation of the group; 0 before it has been sealed */
    uint64_t nonces; /* the sum of its ranks' random numbers, which all together make the roster */
    uint16_t size;
    struct ranks ranks;
    uint32_t epoch; /* the last one */
    uint32_t patience_ms;
    struct capacity capacity;
    struct layout layout;
    uint64_t have[LIMIT_SHARDS];   /* in each lane, the first result that one of its ranks lacks */
    uint64_t stable[LIMIT_SHARDS]; /* and the first input that all of them still have */
    struct view view;
    struct recipe recipe;
};

struct verdict {
    struct offer_id id;
    struct group_key key; /* with `roster`, which group a switch's WITHDRAW fails */
    uint64_t roster;
    struct failure failure;
};

/* One leaf's place in a tree. */
struct branch {
    struct offer_id id;
    uint32_t version;
    uint32_t via; /* the switch between it and the root, or 0 */
    uint16_t lowest_rank, rank_count;
};

enum {
    SEAL_BRANCHES_MAX = 512,
    SEAL_OUTLINE_SIZE = 4096
};

struct seal {
    uint32_t stream;
    struct group_key key;
    char root[LIMIT_NAME + 1];
    char outline[SEAL_OUTLINE_SIZE]; /* the whole tree as JSON, for people to see; empty for a host */
    uint64_t roster;
    uint32_t epoch;
    uint16_t size;
    struct layout layout;
    struct recipe recipe;
    uint8_t encrypted;    /* the tenant requires it, according to the root */
    uint16_t first_shard; /* lane l uses shard (first_shard + l) % lanes */
    uint64_t start[LIMIT_SHARDS];
    uint16_t widest;       /* the most ranks below one child of the root */
    uint16_t branch_count; /* those at or below the receiver; for a host, its own offer */
    struct branch branches[SEAL_BRANCHES_MAX];
    uint16_t branch_of[LIMIT_RANKS]; /* by rank, the lowest rank of its branch; not sent to a host */
};

struct end {
    uint32_t stream;
    uint32_t silence_ms; /* if a switch was lost, how long ago it was last heard */
    struct failure failure;
    uint8_t complete; /* down: every receiver of the combine has all its records */
};
#define COMBINE_INTERRUPTED "%s, and a combine cannot be replayed; run it again"

enum link_condition {
    LINK_GOOD,
    LINK_LOSSY,
    LINK_THROTTLED
};

/* A rank that is habitually last, or a switch whose ranks are late together. */
struct lag {
    uint32_t stream;
    uint16_t rank, rank_count;        /* the lowest, and how many; none if nobody is */
    uint32_t ip;                      /* the rank's host; 0 for a switch */
    char switch_name[LIMIT_NAME + 1]; /* that switch, or the rank's leaf */
    uint32_t late_us;                 /* 0 from a switch that only says who its one child is */
    uint8_t percent;                  /* of the group's time that goes on waiting for it */
    uint8_t link;                     /* the enum link_condition of its link upwards */
};

struct routes {
    struct switch_ids parents;
    struct capacity capacity; /* of the sender and its parents */
    uint32_t reach;           /* greater for a parent that reaches more leaves */
};

struct opening {
    uint32_t ticket;
    char space[LIMIT_SPACE_NAME + 1];
    uint32_t lease_ms; /* 0: the default */
};

struct opened {
    uint32_t ticket;
    struct failure failure;
    uint32_t home_ip; /* not 0: the space lives there, and what follows means nothing */
    uint16_t home_udp_port;
    uint32_t stream, lease_ms;
    uint16_t shards;
    uint8_t durable, emptied;
    uint64_t generation;
};

enum {
    REPORT_SIZE_MAX = 16384
};

struct rollcall_note {
    uint64_t call; /* random, and never 0 */
    uint8_t hops;
    uint16_t length; /* in a REPORT only, as is what follows */
    uint8_t report[REPORT_SIZE_MAX];
};

struct message {
    uint8_t kind;
    union {
        struct offer offer;
        struct verdict verdict; /* WITHDRAW, REJECT */
        struct seal seal;
        struct end end;
        struct lag lag;
        struct routes routes;
        uint32_t below;
        struct opening opening; /* OPEN, CLOSE */
        struct opened opened;
        struct rollcall_note rollcall; /* ROLLCALL, REPORT */
    };
};

/* Returns the length. Every valid message fits. */
size_t message_write(struct message *message, uint8_t out[MESSAGE_SIZE_MAX]);

/* Ignores bytes after the fields that it knows, so that messages can grow. */
bool message_read(struct message *message, const uint8_t *data, size_t length);

static inline unsigned seal_shard(const struct seal *seal, unsigned lane)
{
    return (seal->first_shard + lane) % seal->layout.lanes;
}

#endif
