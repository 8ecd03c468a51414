#include "test/fuzz/state.h"

#include "control/manager/manager.h"
#include "control/store/format.h"
#include "proto/failure.h"

#include <stdlib.h>

enum {
    MAIN_DBI = 1,
    SIZES = 3,
    CHECKSUM = 8,
};

static void post(void *context, unsigned worker, const struct mail *mail)
{
    (void)context, (void)worker, (void)mail;
}

static void *allocate(void *context, size_t bytes)
{
    (void)context;
    return aligned_alloc(64, (bytes + 63) / 64 * 64);
}

static void release(void *context, void *memory)
{
    (void)context;
    free(memory);
}

static int load(void *manager, const struct store_record *record)
{
    struct failure why;

    return !manager_load(manager, record->tenant, record->space, &record->stored, &why);
}

/* With a right checksum, or no input would get further than that. */
static void put(MDB_txn *txn, struct store_summary *summary, MDB_val key, MDB_val value)
{
    uint64_t checksum =
        XXH3_64bits_withSeed(value.mv_data, value.mv_size, XXH3_64bits(key.mv_data, key.mv_size));
    MDB_val whole = {CHECKSUM + value.mv_size, NULL};

    if (key.mv_size == 1 && *(uint8_t *)key.mv_data == 0) {
        mdb_put(txn, MAIN_DBI, &key, &value, 0);
    } else if (mdb_put(txn, MAIN_DBI, &key, &whole, MDB_RESERVE | MDB_NOOVERWRITE) == 0) {
        memcpy(mempcpy(whole.mv_data, &(uint64_t){htole64(checksum)}, CHECKSUM), value.mv_data,
               value.mv_size);
        summary->records++;
        summary->checksums += checksum;
    }
}

void fuzz_state(const uint8_t *data, size_t size)
{
    static const struct manager_env around = {.post = post, .allocate = allocate, .release = release};
    static const struct manager_config config = {.workers = 2, .max_connections = 1, .pool_bytes = 16 << 20};
    static MDB_env *env;
    struct store_summary summary = {0};
    unsigned version;
    MDB_txn *txn = NULL;

    fuzz_require((env || format_open(&env, fuzz_file(data, 0), MDB_NOSUBDIR | MDB_NOLOCK, 16 << 20) == 0) &&
                     format_begin(env, 0, &txn) == 0 && format_write_summary(txn, &summary) == 0,
                 "there is a database");
    for (size_t at = 0; at + SIZES <= size;) {
        MDB_val key = {data[at], (void *)(data + at + SIZES)};
        size_t value_size = data[at + 1] | data[at + 2] << 8;

        at += SIZES + key.mv_size + value_size;
        if (at <= size)
            put(txn, &summary, key, (MDB_val){value_size, (void *)(data + at - value_size)});
    }
    format_read_summary(txn, &(struct store_summary){0}, &version);
    struct manager *manager = manager_create(&config, &around, SECOND);
    format_each(txn, &summary, load, manager);
    manager_destroy(manager);
    mdb_txn_abort(txn);
}
