/* The forwarding database: which port each station, a MAC address in a VLAN, lies behind. Workers read it
 * without locks, as RCU readers; the control thread alone writes it. */
#ifndef DATAPLANE_BRIDGE_FDB_H
#define DATAPLANE_BRIDGE_FDB_H

#include "dataplane/dataplane.h"
#include "dataplane/readers.h"
#include "proto/counter.h"

enum {
    FDB_UPLINKS = DATAPLANE_PORTS, /* in place of a port: any of the uplinks */
    FDB_UNKNOWN,
    STATION_VLAN_SHIFT = 48,
};

static inline uint64_t station_of(unsigned vlan, uint64_t mac)
{
    return (uint64_t)vlan << STATION_VLAN_SHIFT | mac;
}

static inline unsigned station_vlan(uint64_t station)
{
    return (unsigned)(station >> STATION_VLAN_SHIFT);
}

struct fdb {
    struct rte_hash *table;
    struct rte_rcu_qsbr *readers;
    struct counter changes;
    struct counter *heard; /* when each entry's address last sent a frame, by its position in the table */
    unsigned learnt;
};

struct fdb_entry {
    uint64_t station, heard;
    unsigned port;
    bool is_static;
};

bool fdb_create(struct fdb *fdb, struct rte_rcu_qsbr *readers);
void fdb_destroy(struct fdb *fdb);

/* Returns the port that the station has moved from, or FDB_UNKNOWN. A full table learns nothing new until
 * entries age out, and frames for the addresses that it lacks are flooded. */
unsigned fdb_learn(struct fdb *fdb, uint64_t station, unsigned port, uint64_t now);

/* Forgets the learnt addresses last heard before `cutoff`, and those behind the ports in the mask `down`. */
void fdb_expire(struct fdb *fdb, uint64_t cutoff, uint64_t down);

/* Replaces the static entries, which neither age nor move. Up to DATAPLANE_STATIC_MACS always fit. */
void fdb_pin(struct fdb *fdb, const struct fdb_entry *entries, unsigned count);

/* Makes the workers forget what they have cached. */
static inline void fdb_touch(struct fdb *fdb)
{
    atomic_fetch_add_explicit(&fdb->changes.value, 1, memory_order_release);
}

bool fdb_next(const struct fdb *fdb, uint32_t *cursor, struct fdb_entry *entry);

/* For workers. */

unsigned fdb_find(const struct fdb *fdb, uint64_t station);

/* Notes that the station is alive. False if there is something to learn. */
bool fdb_refresh(const struct fdb *fdb, uint64_t station, unsigned port, uint64_t now);

#endif
