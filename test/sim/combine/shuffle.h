/* Simulated combines: ranks that send seeded records through the shipping combiner, and check what arrives
 * against plain arithmetic. */
#ifndef TEST_SIM_COMBINE_SHUFFLE_H
#define TEST_SIM_COMBINE_SHUFFLE_H

#include "proto/combine/combiner.h"
#include "test/sim/scenario.h"

enum {
    SHUFFLES_MAX = 3,
    SHUFFLE_RANKS_MAX = 12
};

union total {
    __int128 integer;
    double real;
};

/* By key: how many records, and a total for each field. */
struct ledger {
    uint64_t *counts;
    union total *totals;
};

enum vice {
    VICE_NONE,
    VICE_ABORTS,
    VICE_GARBLES, /* it overwrites bytes of a chunk that it is about to send */
};

struct shuffler {
    struct shuffle *shuffle;
    struct process *process;
    struct membership membership;
    struct combiner combiner;
    bool joined;
    unsigned unsent, key; /* the next record waits in `key` and `values` while there is no room */
    uint64_t values[RECIPE_FIELDS_MAX];
    uint64_t longest_pause, sends_at, receives_at;
    enum vice vice;
    unsigned vice_at; /* as `unsent` */
};

struct shuffle {
    struct world *world;
    struct recipe recipe;
    unsigned size, key_count, longest_key;
    bool skewed, huge_values, long_keys, by_hash, garbled;
    struct ledger sent, received;
    struct shuffler ranks[SHUFFLE_RANKS_MAX];
};

struct yard {
    struct cluster cluster;
    struct shuffle shuffles[SHUFFLES_MAX];
    unsigned count;
};

/* shuffler.c: what a process runs in place of collectives. Its cluster is a yard's. */
extern const struct node_ops shuffler_ops;

/* ledger.c. Keys are numbered. `bytes` has room for ITEM_LONG_KEY_MAX. */
size_t ledger_key(const struct shuffle *shuffle, unsigned key, uint8_t *bytes);
unsigned ledger_receiver(const struct shuffle *shuffle, unsigned key);
void ledger_draw(struct shuffler *rank);
void ledger_init(struct shuffle *shuffle);
void ledger_free(struct shuffle *shuffle);
void ledger_sent(struct shuffler *rank);
void ledger_received(struct shuffler *rank, const struct item *record);

/* For a rank whose combiner says that it is complete. Returns how many keys it has. */
unsigned ledger_check(const struct shuffler *rank);

#endif
