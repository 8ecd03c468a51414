/* The records that a switch holds back to merge, in pages from the pool. One thread at a time.
 *
 * Entries lie one after another in the log's pages. The index is only a cache of where: a lookup reads one
 * bucket and nothing more, so keys that collide are passed on and cost no time. When no more pages come, a
 * clock's hand goes round the log, closes up the entries that have been hit and gives up the others. New
 * entries go into the gap behind the hand. */
#ifndef DATAPLANE_ENGINE_COMBINE_TABLE_H
#define DATAPLANE_ENGINE_COMBINE_TABLE_H

#include "dataplane/engine/engine.h"
#include "proto/combine/item.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    COMBINE_PAGE = 1 << 16,
    RECORDS_LOG_MAX = 8192, /* pages */
    RECORDS_INDEX_MAX = 4096,
    RECORDS_WORD = 8, /* entries are aligned to this */
    BUCKET_SLOTS = 16,
    HEAT_MAX = 2, /* turns of the hand that an entry survives after a hit */
};

struct page {
    struct cell cell;
    uint8_t bytes[COMBINE_PAGE];
};

/* The key follows the values. */
struct held {
    uint32_t hash; /* in a filler, its size */
    uint16_t receiver;
    uint8_t key_size, heat;
    uint64_t values[];
};

struct bucket {
    uint32_t hashes[BUCKET_SLOTS]; /* 0: free */
    uint32_t places[BUCKET_SLOTS]; /* in words of the log */
};

enum {
    PAGE_BUCKETS = COMBINE_PAGE / sizeof(struct bucket),
    PAGE_WORDS = COMBINE_PAGE / RECORDS_WORD,
};

/* All zero is empty, but for the recipe. */
struct records {
    const struct recipe *recipe;
    uint64_t count;
    unsigned log_count, index_count;
    unsigned index_mask;               /* the index grows a page at a time, towards one more than this */
    unsigned hand, gap_start, gap_end; /* a page of the log, and bytes in it */
    struct page *index[RECORDS_INDEX_MAX], *log[RECORDS_LOG_MAX];
};

/* Whether it needs another page before it takes this record. */
bool records_hungry(const struct records *records, const struct item *record);
void records_feed(struct records *records, struct page *page);

/* Whether the gap has room for it. */
bool records_fits(const struct records *records, const struct item *record);

/* For a record that fits. False if its bucket is full. */
bool records_add(struct records *records, const struct item *record, uint32_t hash);

/* Moves the hand on by one entry. Returns that instead if it is cold, for records_evict() or for later. */
struct held *records_turn(struct records *records);
void records_evict(struct records *records, const struct held *held);

/* Shrinking. records_shed() gives a page, or NULL if the entry that records_last() names must leave first.
 * A table that is `closing` is not searched again, so its index goes first. */
struct page *records_shed(struct records *records, bool closing);
struct held *records_last(struct records *records);
void records_drop_last(struct records *records, const struct held *held);

static inline unsigned records_pages(const struct records *records)
{
    return records->log_count + records->index_count;
}

static inline const uint8_t *held_key(const struct records *records, const struct held *held)
{
    return (const uint8_t *)&held->values[records->recipe->field_count];
}

/* Never 0. */
static inline uint32_t records_hash(const struct item *record, uint64_t seed)
{
    return (uint32_t)XXH3_64bits_withSeed(record->key, record->key_size, seed + record->receiver) | 1U << 31;
}

/* NULL while there is no index. */
static inline struct bucket *records_bucket(const struct records *records, uint32_t hash)
{
    unsigned page = hash / PAGE_BUCKETS & records->index_mask;

    if (!records->index_count)
        return NULL;
    page = page < records->index_count ? page : page & records->index_mask / 2;
    return (struct bucket *)records->index[page]->bytes + hash % PAGE_BUCKETS;
}

/* A bit for each slot that has this hash. */
static inline unsigned bucket_match(const struct bucket *bucket, uint32_t hash)
{
#ifdef __SSE2__
    const __m128i *hashes = (const __m128i *)bucket->hashes, wanted = _mm_set1_epi32((int)hash);

    return _mm_movemask_epi8(_mm_packs_epi16(
        _mm_packs_epi32(_mm_cmpeq_epi32(hashes[0], wanted), _mm_cmpeq_epi32(hashes[1], wanted)),
        _mm_packs_epi32(_mm_cmpeq_epi32(hashes[2], wanted), _mm_cmpeq_epi32(hashes[3], wanted))));
#else
    unsigned slots = 0;

    for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++)
        slots |= (unsigned)(bucket->hashes[slot] == hash) << slot;
    return slots;
#endif
}

static inline struct held *records_at(const struct records *records, uint32_t place)
{
    return (struct held *)(records->log[place / PAGE_WORDS]->bytes +
                           (size_t)place % PAGE_WORDS * RECORDS_WORD);
}

/* The one entry that may be the record's, without looking at it. A bucket holds no hash twice. */
static inline struct held *records_guess(const struct records *records, const struct bucket *bucket,
                                         uint32_t hash)
{
    unsigned slots = bucket ? bucket_match(bucket, hash) : 0;

    return slots ? records_at(records, bucket->places[__builtin_ctz(slots)]) : NULL;
}

/* False, with nothing changed, if the entry has another key or a sum would overflow. */
static inline bool records_merge(const struct records *records, struct held *held, const struct item *record)
{
    const struct recipe *recipe = records->recipe;

    if (held->key_size != record->key_size || held->receiver != record->receiver ||
        !key_equal(held_key(records, held), record->key, record->key_size))
        return false;
    for (unsigned i = 0, count = recipe->field_count; i < count; i++) {
        int64_t sum;

        if (field_can_overflow(recipe->fields[i]) &&
            __builtin_add_overflow((int64_t)held->values[i], (int64_t)record->values[i], &sum))
            return false;
    }
    for (unsigned i = 0, count = recipe->field_count; i < count; i++)
        field_merge(recipe->fields[i], held->values[i], record->values[i], &held->values[i]);
    if (__builtin_expect(recipe->operators.count, 0))
        recipe_merge_programs(recipe, held->values, record->values);
    held->heat = HEAT_MAX;
    return true;
}

#endif
