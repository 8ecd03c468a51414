#include "dataplane/bridge/fdb.h"

#include <rte_hash.h>
#include <rte_malloc.h>
#include <stdlib.h>

/* The port is the entry's data pointer, so that a reader sees both or neither. */
static void *data_of(unsigned port)
{
    return (void *)(uintptr_t)port; // NOLINT(performance-no-int-to-ptr)
}

static unsigned port_of(const void *data)
{
    return (unsigned)(uintptr_t)data;
}

bool fdb_create(struct fdb *fdb, unsigned workers)
{
    const struct rte_hash_parameters parameters = {
        .name = "fdb",
        .entries = DATAPLANE_FDB_ENTRIES,
        .key_len = sizeof(uint64_t),
        .socket_id = SOCKET_ID_ANY,
        .extra_flag = RTE_HASH_EXTRA_FLAGS_RW_CONCURRENCY_LF | RTE_HASH_EXTRA_FLAGS_EXT_TABLE,
    };

    fdb->table = rte_hash_create(&parameters);
    fdb->readers = rte_zmalloc("fdb readers", rte_rcu_qsbr_get_memsize(workers), RTE_CACHE_LINE_SIZE);
    fdb->heard = calloc(DATAPLANE_FDB_ENTRIES, sizeof *fdb->heard);
    if (!fdb->table || !fdb->readers || !fdb->heard || rte_rcu_qsbr_init(fdb->readers, workers) != 0)
        return false;
    for (unsigned worker = 0; worker < workers; worker++)
        rte_rcu_qsbr_thread_register(fdb->readers, worker);
    return rte_hash_rcu_qsbr_add(fdb->table, &(struct rte_hash_rcu_config){.v = fdb->readers}) == 0;
}

void fdb_destroy(struct fdb *fdb)
{
    rte_hash_free(fdb->table);
    rte_free(fdb->readers);
    free(fdb->heard);
}

void fdb_learn(struct fdb *fdb, uint64_t mac, unsigned port, uint64_t now)
{
    if (fdb_refresh(fdb, mac, port, now) || rte_hash_add_key_data(fdb->table, &mac, data_of(port)) != 0)
        return;
    fdb_refresh(fdb, mac, port, now);
    counter_add(&fdb->changes, 1);
}

void fdb_expire(struct fdb *fdb, uint64_t cutoff, uint64_t down)
{
    struct fdb_entry entry;
    uint32_t cursor = 0;

    /* Deleting may move an entry behind the cursor. The next sweep gets it. */
    while (fdb_next(fdb, &cursor, &entry)) {
        if (entry.heard < cutoff || (entry.port != FDB_UPLINKS && down >> entry.port & 1)) {
            rte_hash_del_key(fdb->table, &entry.mac);
            counter_add(&fdb->changes, 1);
        }
    }
}

bool fdb_next(const struct fdb *fdb, uint32_t *cursor, struct fdb_entry *entry)
{
    const void *key;
    void *data;
    int position = rte_hash_iterate(fdb->table, &key, &data, cursor);

    if (position < 0)
        return false;
    memcpy(&entry->mac, key, sizeof entry->mac);
    entry->heard = counter_get(&fdb->heard[position]);
    entry->port = port_of(data);
    return true;
}

unsigned fdb_find(const struct fdb *fdb, uint64_t mac)
{
    void *data;
    return rte_hash_lookup_data(fdb->table, &mac, &data) < 0 ? FDB_UNKNOWN : port_of(data);
}

bool fdb_refresh(const struct fdb *fdb, uint64_t mac, unsigned port, uint64_t now)
{
    void *data;
    int position = rte_hash_lookup_data(fdb->table, &mac, &data);

    if (position < 0 || port_of(data) != port)
        return false;
    counter_set(&fdb->heard[position], now);
    return true;
}
