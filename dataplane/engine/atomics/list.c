/* Lists keys by prefix, a bounded step at a time. The order is by bucket and then by hash. Splits move keys
 * only to later buckets, so a key that stays is seen at least once. */
#include "dataplane/engine/atomics/key.h"

enum {
    STEP_BUCKETS = 4096
};

struct listing {
    struct table *table;
    const struct name *prefix;
    size_t size;
    uint8_t names[RECORD_DATA_MAX]; /* each after its size */
};

static bool matches(const struct listing *listing, const struct entry *entry)
{
    return entry->name_size >= listing->prefix->size &&
           memcmp(entry_name(entry), listing->prefix->bytes, listing->prefix->size) == 0 &&
           key_is_live(listing->table, (const struct key *)entry);
}

/* The lowest hash of a match that is not below `from`, or NEVER. */
static uint64_t next_hash(const struct listing *listing, const struct entry *chain, uint64_t from)
{
    uint64_t lowest = NEVER;

    for (const struct entry *entry = chain; entry; entry = entry->next) {
        if (entry->hash >= from && entry->hash < lowest && matches(listing, entry))
            lowest = entry->hash;
    }
    return lowest;
}

/* Adds all the matches with this hash, or none. */
static bool add_matches(struct listing *listing, const struct entry *chain, uint64_t hash)
{
    size_t size = listing->size;

    for (const struct entry *entry = chain; entry; entry = entry->next) {
        if (entry->hash != hash || !matches(listing, entry))
            continue;
        if (size + 1 + entry->name_size > sizeof listing->names)
            return false;
        listing->names[size] = entry->name_size;
        memcpy(listing->names + size + 1, entry_name(entry), entry->name_size);
        size += 1 + entry->name_size;
    }
    listing->size = size;
    return true;
}

bool atomics_list(struct link *link, const struct request *request)
{
    struct table *table = link->config.table;
    const struct index *keys = &table->atomics.keys;
    struct listing listing = {.table = table, .prefix = &request->name};
    uint64_t bucket = min_u64(request->record.words[0], keys->size), hash = request->record.words[1];

    for (uint64_t end = min_u64(bucket + STEP_BUCKETS, keys->size); bucket < end;) {
        const struct entry *chain = *index_bucket(keys, (uint32_t)bucket);

        table->effort++;
        hash = next_hash(&listing, chain, hash);
        if (hash == NEVER) {
            bucket++;
            hash = 0;
        } else if (add_matches(&listing, chain, hash)) {
            hash++;
        } else {
            break;
        }
    }
    bool done = bucket == keys->size;
    struct record answer = {.words = {done ? 0 : bucket, done ? 0 : hash},
                            .data = listing.names,
                            .data_size = (uint16_t)listing.size};
    return link_answer(link, &answer, journal_pending(&table->journal, table->atomics.changed_in));
}
