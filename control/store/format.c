#include "control/store/format.h"

#include <stdarg.h>
#include <stdlib.h>

#define MAGIC "tributary state "

enum {
    MAIN_DBI = 1,
    MAGIC_SIZE = 24,
    SUMMARY_WORDS = 6,
    SUMMARY_SIZE = MAGIC_SIZE + 8 * SUMMARY_WORDS + 8,
    KEY_MAX = LIMIT_NAME + 1 + LIMIT_SPACE_NAME + 1 + 1 + SPACE_NAME_MAX,
    VALUE_FIXED = 16, /* the checksum and the number */
};

/* No tenant's name is empty, so no record's key starts like this. */
static const uint8_t summary_key[] = {0};

bool store_fail(struct phrase *why, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(why->text, sizeof why->text, format, arguments);
    va_end(arguments);
    return false;
}

static uint64_t load_word(const void *bytes, size_t offset)
{
    uint64_t word;

    memcpy(&word, (const uint8_t *)bytes + offset, sizeof word);
    return le64toh(word);
}

static void store_word(uint8_t *bytes, uint64_t word)
{
    word = htole64(word);
    memcpy(bytes, &word, sizeof word);
}

int format_open(MDB_env **env, const char *path, unsigned flags, size_t map_bytes)
{
    int error = mdb_env_create(env);

    if (!error && map_bytes)
        error = mdb_env_set_mapsize(*env, map_bytes);
    if (!error)
        error = mdb_env_open(*env, path, flags | MDB_NOTLS, 0600);
    if (error && *env) {
        mdb_env_close(*env);
        *env = NULL;
    }
    return error;
}

int format_begin(MDB_env *env, unsigned flags, MDB_txn **txn)
{
    MDB_dbi dbi;
    int error = mdb_txn_begin(env, NULL, flags, txn);

    if (!error && (error = mdb_dbi_open(*txn, NULL, 0, &dbi)))
        mdb_txn_abort(*txn);
    return error;
}

int format_end(MDB_txn *txn, int error)
{
    if (!error)
        return mdb_txn_commit(txn);
    mdb_txn_abort(txn);
    return error;
}

int format_read_summary(MDB_txn *txn, struct store_summary *summary, unsigned *version)
{
    MDB_val key = {sizeof summary_key, (void *)summary_key}, value;
    uint64_t *words[SUMMARY_WORDS] = {&summary->records,     &summary->checksums,    &summary->floor,
                                      &summary->restored_at, &summary->backed_up_at, &summary->transaction};
    char magic[MAGIC_SIZE + 1] = "";

    if (mdb_get(txn, MAIN_DBI, &key, &value) != 0 || value.mv_size < MAGIC_SIZE ||
        memcmp(value.mv_data, MAGIC, strlen(MAGIC)) != 0)
        return MDB_CORRUPTED;
    memcpy(magic, value.mv_data, MAGIC_SIZE);
    *version = (unsigned)strtoul(magic + strlen(MAGIC), NULL, 10);
    if (*version > STORE_FORMAT)
        return MDB_VERSION_MISMATCH;
    if (value.mv_size != SUMMARY_SIZE ||
        load_word(value.mv_data, SUMMARY_SIZE - 8) != XXH3_64bits(value.mv_data, SUMMARY_SIZE - 8))
        return MDB_CORRUPTED;
    for (size_t i = 0; i < SUMMARY_WORDS; i++)
        *words[i] = load_word(value.mv_data, MAGIC_SIZE + 8 * i);
    return 0;
}

int format_write_summary(MDB_txn *txn, const struct store_summary *summary)
{
    uint64_t words[SUMMARY_WORDS] = {summary->records,     summary->checksums,    summary->floor,
                                     summary->restored_at, summary->backed_up_at, mdb_txn_id(txn)};
    uint8_t bytes[SUMMARY_SIZE] = {0};
    MDB_val key = {sizeof summary_key, (void *)summary_key}, value = {sizeof bytes, bytes};

    snprintf((char *)bytes, MAGIC_SIZE, MAGIC "%d", STORE_FORMAT);
    for (size_t i = 0; i < SUMMARY_WORDS; i++)
        store_word(bytes + MAGIC_SIZE + 8 * i, words[i]);
    store_word(bytes + SUMMARY_SIZE - 8, XXH3_64bits(bytes, SUMMARY_SIZE - 8));
    return mdb_put(txn, MAIN_DBI, &key, &value, 0);
}

static uint64_t checksum_of(const MDB_val *key, const MDB_val *value)
{
    return XXH3_64bits_withSeed((const uint8_t *)value->mv_data + 8, value->mv_size - 8,
                                XXH3_64bits(key->mv_data, key->mv_size));
}

int format_write(MDB_txn *txn, struct store_summary *summary, const char *tenant, const char *space,
                 const struct stored *stored)
{
    uint8_t key_bytes[KEY_MAX], value_bytes[VALUE_FIXED + SPACE_VALUE_MAX];
    uint8_t *end = mempcpy(mempcpy(key_bytes, tenant, strlen(tenant) + 1), space, strlen(space) + 1);

    *end++ = stored->kind;
    end = mempcpy(end, stored->name, stored->name_size);
    MDB_val key = {end - key_bytes, key_bytes}, value = {VALUE_FIXED + stored->value_size, value_bytes}, old;
    bool existed = mdb_get(txn, MAIN_DBI, &key, &old) == 0;
    if (existed) {
        summary->records--;
        summary->growth -= (int64_t)(key.mv_size + old.mv_size);
        summary->checksums -= load_word(old.mv_data, 0);
    }
    if (stored->erased)
        return existed ? mdb_del(txn, MAIN_DBI, &key, NULL) : 0;

    store_word(value_bytes + 8, stored->number);
    short_copy(value_bytes + VALUE_FIXED, stored->value, stored->value_size);
    store_word(value_bytes, checksum_of(&key, &value));
    summary->records++;
    summary->growth += (int64_t)(key.mv_size + value.mv_size);
    summary->checksums += load_word(value_bytes, 0);
    return mdb_put(txn, MAIN_DBI, &key, &value, 0);
}

/* Returns what follows the text, or NULL. */
static const uint8_t *take_text(char *text, size_t room, const uint8_t *from, const uint8_t *end)
{
    const uint8_t *nul = from ? memchr(from, 0, min_u64(room, end - from)) : NULL;

    if (!nul)
        return NULL;
    memcpy(text, from, nul + 1 - from);
    return nul + 1;
}

static bool is_kind(uint8_t kind)
{
    return kind == STORED_KEY || kind == STORED_SEQUENCE || kind == STORED_TOPIC || kind == STORED_LOCKS ||
           kind == STORED_VOLATILE;
}

static bool decode(struct store_record *record, const MDB_val *key, const MDB_val *value)
{
    const uint8_t *at = key->mv_data, *end = at + key->mv_size;

    if (key->mv_size > KEY_MAX || value->mv_size < VALUE_FIXED ||
        value->mv_size > VALUE_FIXED + SPACE_VALUE_MAX ||
        load_word(value->mv_data, 0) != checksum_of(key, value))
        return false;
    at = take_text(record->space, sizeof record->space,
                   take_text(record->tenant, sizeof record->tenant, at, end), end);
    if (!at || end - at < 2 || end - at > 1 + SPACE_NAME_MAX || !is_kind(*at))
        return false;
    record->stored = (struct stored){.kind = *at,
                                     .name = at + 1,
                                     .name_size = (uint8_t)(end - at - 1),
                                     .number = load_word(value->mv_data, 8),
                                     .value = (const uint8_t *)value->mv_data + VALUE_FIXED,
                                     .value_size = (uint16_t)(value->mv_size - VALUE_FIXED)};
    return true;
}

int format_each(MDB_txn *txn, const struct store_summary *summary,
                int (*visit)(void *context, const struct store_record *record), void *context)
{
    struct store_record record;
    uint64_t records = 0, checksums = 0;
    MDB_cursor *cursor;
    MDB_val key, value, found;
    int error = mdb_cursor_open(txn, MAIN_DBI, &cursor);

    if (error)
        return error;
    error = mdb_cursor_get(cursor, &key, &value, MDB_FIRST);
    while (!error && !(error = mdb_cursor_get(cursor, &key, &value, MDB_NEXT))) {
        /* Without a visitor it is a check, and looking each key up checks the pages that lead to it. */
        bool good = ++records <= summary->records && decode(&record, &key, &value) &&
                    (visit || mdb_get(txn, MAIN_DBI, &key, &found) == 0);

        checksums += good ? load_word(value.mv_data, 0) : 0;
        error = !good ? MDB_CORRUPTED : visit ? visit(context, &record) : 0;
    }
    mdb_cursor_close(cursor);
    if (error != MDB_NOTFOUND)
        return error;
    return records == summary->records && checksums == summary->checksums ? 0 : MDB_CORRUPTED;
}

uint64_t format_used_bytes(MDB_txn *txn)
{
    MDB_stat stat = {0};

    mdb_stat(txn, MAIN_DBI, &stat);
    return (uint64_t)stat.ms_psize * (stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages);
}
