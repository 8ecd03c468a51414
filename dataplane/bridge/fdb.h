/* The forwarding database: which port each MAC address lies behind. Workers read it without locks, between
 * fdb_online() and fdb_offline(); the control thread alone writes it. */
#ifndef DATAPLANE_BRIDGE_FDB_H
#define DATAPLANE_BRIDGE_FDB_H

#include "dataplane/dataplane.h"
#include "proto/counter.h"

#include <rte_rcu_qsbr.h>

enum {
    FDB_UPLINKS = DATAPLANE_PORTS, /* in place of a port: any of the uplinks */
    FDB_UNKNOWN,
};

struct fdb {
    struct rte_hash *table;
    struct rte_rcu_qsbr *readers;
    struct counter changes;
    struct counter *heard; /* when each entry's address last sent a frame, by its position in the table */
};

struct fdb_entry {
    uint64_t mac, heard;
    unsigned port;
};

bool fdb_create(struct fdb *fdb, unsigned workers);
void fdb_destroy(struct fdb *fdb);

/* A full table learns nothing new until entries age out. Frames for the addresses that it lacks are flooded.
 */
void fdb_learn(struct fdb *fdb, uint64_t mac, unsigned port, uint64_t now);

/* Forgets the addresses last heard before `cutoff`, and those behind the ports in the mask `down`. */
void fdb_expire(struct fdb *fdb, uint64_t cutoff, uint64_t down);

bool fdb_next(const struct fdb *fdb, uint32_t *cursor, struct fdb_entry *entry);

/* For workers. */

unsigned fdb_find(const struct fdb *fdb, uint64_t mac);

/* Notes that the address is alive. False if the table does not have it on this port. */
bool fdb_refresh(const struct fdb *fdb, uint64_t mac, unsigned port, uint64_t now);

static inline void fdb_online(const struct fdb *fdb, unsigned worker)
{
    rte_rcu_qsbr_thread_online(fdb->readers, worker);
}

static inline void fdb_offline(const struct fdb *fdb, unsigned worker)
{
    rte_rcu_qsbr_thread_offline(fdb->readers, worker);
}

static inline void fdb_quiescent(const struct fdb *fdb, unsigned worker)
{
    rte_rcu_qsbr_quiescent(fdb->readers, worker);
}

#endif
