#include "dataplane/bridge/fdb.h"

#include <rte_hash.h>
#include <stdlib.h>

enum {
    /* During a reload, the old static entries and the new are both there. */
    CAPACITY = DATAPLANE_FDB_ENTRIES + 2 * DATAPLANE_STATIC_MACS,
    STATIC_FLAG = 0x100,
};

/* The port is the entry's data pointer, so that a reader sees both or neither. */
static void *data_of(unsigned port)
{
    return (void *)(uintptr_t)port; // NOLINT(performance-no-int-to-ptr)
}

static unsigned port_of(const void *data)
{
    return (unsigned)(uintptr_t)data & ~(unsigned)STATIC_FLAG;
}

static bool is_static(const void *data)
{
    return (uintptr_t)data & STATIC_FLAG;
}

bool fdb_create(struct fdb *fdb, struct rte_rcu_qsbr *readers)
{
    const struct rte_hash_parameters parameters = {
        .name = "fdb",
        .entries = CAPACITY,
        .key_len = sizeof(uint64_t),
        .socket_id = SOCKET_ID_ANY,
        .extra_flag = RTE_HASH_EXTRA_FLAGS_RW_CONCURRENCY_LF | RTE_HASH_EXTRA_FLAGS_EXT_TABLE,
    };

    fdb->table = rte_hash_create(&parameters);
    fdb->readers = readers;
    fdb->heard = calloc(CAPACITY, sizeof *fdb->heard);
    return fdb->table && fdb->heard &&
           rte_hash_rcu_qsbr_add(fdb->table, &(struct rte_hash_rcu_config){.v = readers}) == 0;
}

void fdb_destroy(struct fdb *fdb)
{
    rte_hash_free(fdb->table);
    free(fdb->heard);
}

unsigned fdb_learn(struct fdb *fdb, uint64_t station, unsigned port, uint64_t now)
{
    unsigned before = fdb_find(fdb, station);

    if (fdb_refresh(fdb, station, port, now) ||
        (before == FDB_UNKNOWN && fdb->learnt == DATAPLANE_FDB_ENTRIES) ||
        rte_hash_add_key_data(fdb->table, &station, data_of(port)) != 0)
        return FDB_UNKNOWN;
    fdb->learnt += before == FDB_UNKNOWN;
    fdb_refresh(fdb, station, port, now);
    fdb_touch(fdb);
    return before;
}

static void forget(struct fdb *fdb, const struct fdb_entry *entry)
{
    rte_hash_del_key(fdb->table, &entry->station);
    fdb->learnt -= !entry->is_static;
    fdb_touch(fdb);
}

/* Deleting may move an entry behind the cursor, so both of these go round until nothing is left to do. */
void fdb_expire(struct fdb *fdb, uint64_t cutoff, uint64_t down)
{
    struct fdb_entry entry;

    for (unsigned before = 0; before != fdb->learnt && fdb->learnt;) {
        before = fdb->learnt;
        for (uint32_t cursor = 0; fdb_next(fdb, &cursor, &entry);)
            if (!entry.is_static &&
                (entry.heard < cutoff || (entry.port != FDB_UPLINKS && down >> entry.port & 1)))
                forget(fdb, &entry);
    }
}

static void unpin_others(struct fdb *fdb, const struct fdb_entry *kept, unsigned count)
{
    struct fdb_entry entry;

    for (bool again = true; again;) {
        again = false;
        for (uint32_t cursor = 0; fdb_next(fdb, &cursor, &entry);) {
            unsigned i = 0;

            while (entry.is_static && i < count && kept[i].station != entry.station)
                i++;
            if (entry.is_static && i == count) {
                forget(fdb, &entry);
                again = true;
            }
        }
    }
}

void fdb_pin(struct fdb *fdb, const struct fdb_entry *entries, unsigned count)
{
    readers_wait(fdb->readers); /* so that the room of deleted entries can be had */
    for (const struct fdb_entry *entry = entries; entry < entries + count; entry++) {
        void *data;

        if (rte_hash_lookup_data(fdb->table, &entry->station, &data) >= 0 && !is_static(data))
            fdb->learnt--;
        rte_hash_add_key_data(fdb->table, &entry->station, data_of(entry->port | STATIC_FLAG));
    }
    unpin_others(fdb, entries, count);
    fdb_touch(fdb);
}

bool fdb_next(const struct fdb *fdb, uint32_t *cursor, struct fdb_entry *entry)
{
    const void *key;
    void *data;
    int position = rte_hash_iterate(fdb->table, &key, &data, cursor);

    if (position < 0)
        return false;
    memcpy(&entry->station, key, sizeof entry->station);
    entry->heard = counter_get(&fdb->heard[position]);
    entry->port = port_of(data);
    entry->is_static = is_static(data);
    return true;
}

unsigned fdb_find(const struct fdb *fdb, uint64_t station)
{
    void *data;
    return rte_hash_lookup_data(fdb->table, &station, &data) < 0 ? FDB_UNKNOWN : port_of(data);
}

bool fdb_refresh(const struct fdb *fdb, uint64_t station, unsigned port, uint64_t now)
{
    void *data;
    int position = rte_hash_lookup_data(fdb->table, &station, &data);

    if (position < 0 || (port_of(data) != port && !is_static(data)))
        return false;
    counter_set(&fdb->heard[position], now);
    return true;
}
