#include "dataplane/engine/combine/table.h"

enum {
    FILLER = UINT16_MAX, /* as a receiver: these bytes hold nothing */
    BUCKET_LOAD = 6,     /* entries, on average, from which buckets begin to split; all have at one more */
};

static unsigned size_for(const struct records *records, unsigned key_size)
{
    return sizeof(struct held) + records->recipe->field_count * sizeof(uint64_t) +
           (key_size + RECORDS_WORD - 1) / RECORDS_WORD * RECORDS_WORD;
}

static unsigned size_of(const struct records *records, const struct held *held)
{
    return held->receiver == FILLER ? held->hash : size_for(records, held->key_size);
}

static uint32_t place_of(unsigned page, unsigned byte)
{
    return page * PAGE_WORDS + byte / RECORDS_WORD;
}

static void fill(struct records *records, unsigned page, unsigned start, unsigned end)
{
    if (start < end)
        *records_at(records, place_of(page, start)) = (struct held){.hash = end - start, .receiver = FILLER};
}

static void move_hand(struct records *records, unsigned page)
{
    fill(records, records->hand, records->gap_start, records->gap_end);
    records->hand = page;
    records->gap_start = records->gap_end = 0;
}

static bool bucket_add(struct bucket *bucket, uint32_t hash, uint32_t place)
{
    unsigned free_slots = bucket_match(bucket, 0);

    if (!free_slots)
        return false;
    bucket->hashes[__builtin_ctz(free_slots)] = hash;
    bucket->places[__builtin_ctz(free_slots)] = place;
    return true;
}

/* NULL if the index has lost the entry, as it may when it shrinks. */
static struct bucket *find_slot(const struct records *records, uint32_t hash, uint32_t place, unsigned *slot)
{
    struct bucket *bucket = records_bucket(records, hash);
    unsigned slots = bucket ? bucket_match(bucket, hash) : 0;

    *slot = slots ? __builtin_ctz(slots) : 0;
    return slots && bucket->places[*slot] == place ? bucket : NULL;
}

static void forget(struct records *records, const struct held *held, uint32_t place)
{
    unsigned slot;
    struct bucket *bucket = find_slot(records, held->hash, place, &slot);

    if (bucket)
        bucket->hashes[slot] = 0;
    records->count--;
}

/* The entries that an index of so many pages is good for. Splits are spread out, so that none waits long. */
static uint64_t index_capacity(unsigned pages)
{
    unsigned whole = pages ? 1U << (31 - __builtin_clz(pages)) : 0;

    return (uint64_t)(BUCKET_LOAD * whole + pages - whole) * PAGE_BUCKETS;
}

static bool index_is_short(const struct records *records)
{
    return records->count >= index_capacity(records->index_count) && records->index_count < RECORDS_INDEX_MAX;
}

/* Moves the slots of a page that no longer belong there. */
static void redistribute(struct records *records, struct page *page)
{
    for (struct bucket *old = (struct bucket *)page->bytes, *end = old + PAGE_BUCKETS; old < end; old++) {
        for (unsigned used = ~bucket_match(old, 0) & ((1U << BUCKET_SLOTS) - 1); used; used &= used - 1) {
            unsigned slot = __builtin_ctz(used);
            struct bucket *bucket = records_bucket(records, old->hashes[slot]);

            if (bucket != old) {
                bucket_add(bucket, old->hashes[slot], old->places[slot]);
                old->hashes[slot] = 0;
            }
        }
    }
}

static void set_index_count(struct records *records, unsigned count)
{
    records->index_count = count;
    records->index_mask = count > 1 ? UINT32_MAX >> __builtin_clz(count - 1) : 0;
}

bool records_fits(const struct records *records, const struct item *record)
{
    return records->gap_end - records->gap_start >= size_for(records, record->key_size);
}

bool records_hungry(const struct records *records, const struct item *record)
{
    return index_is_short(records) ||
           (!records_fits(records, record) && records->log_count < RECORDS_LOG_MAX);
}

void records_feed(struct records *records, struct page *page)
{
    if (index_is_short(records)) {
        unsigned number = records->index_count;

        memset(page->bytes, 0, sizeof page->bytes);
        records->index[number] = page;
        set_index_count(records, number + 1);
        if (number)
            redistribute(records, records->index[number & records->index_mask / 2]);
    } else {
        move_hand(records, records->log_count);
        records->log[records->log_count++] = page;
        records->gap_end = COMBINE_PAGE;
    }
}

bool records_add(struct records *records, const struct item *record, uint32_t hash)
{
    struct bucket *bucket = records_bucket(records, hash);
    uint32_t place = place_of(records->hand, records->gap_start);

    if (!bucket || !bucket_add(bucket, hash, place))
        return false;
    struct held *held = records_at(records, place);
    unsigned field_count = records->recipe->field_count;
    *held = (struct held){.hash = hash, .receiver = record->receiver, .key_size = record->key_size};
    for (unsigned i = 0; i < field_count; i++)
        held->values[i] = record->values[i];
    short_copy((uint8_t *)&held->values[field_count], record->key, record->key_size);
    records->gap_start += size_for(records, record->key_size);
    records->count++;
    return true;
}

struct held *records_turn(struct records *records)
{
    if (!records->log_count)
        return NULL;
    if (records->gap_end == COMBINE_PAGE)
        move_hand(records, (records->hand + 1) % records->log_count);

    uint32_t from = place_of(records->hand, records->gap_end),
             to = place_of(records->hand, records->gap_start);
    struct held *held = records_at(records, from);
    unsigned size = size_of(records, held), slot;
    if (held->receiver != FILLER) {
        if (!held->heat)
            return held;
        held->heat--;
        struct bucket *bucket = find_slot(records, held->hash, from, &slot);
        if (bucket)
            bucket->places[slot] = to;
        memmove(records_at(records, to), held, size);
        records->gap_start += size;
    }
    records->gap_end += size;
    return NULL;
}

void records_evict(struct records *records, const struct held *held)
{
    forget(records, held, place_of(records->hand, records->gap_end));
    records->gap_end += size_of(records, held);
}

/* The last page empties from its start, where one filler covers all that has left. */
static unsigned emptied(struct records *records)
{
    unsigned page = records->log_count - 1, at = 0;

    if (records->hand == page)
        move_hand(records, 0);
    while (at < COMBINE_PAGE && records_at(records, place_of(page, at))->receiver == FILLER)
        at += records_at(records, place_of(page, at))->hash;
    fill(records, page, 0, at);
    return at;
}

struct held *records_last(struct records *records)
{
    return records_at(records, place_of(records->log_count - 1, emptied(records)));
}

void records_drop_last(struct records *records, const struct held *held)
{
    unsigned page = records->log_count - 1, at = (const uint8_t *)held - records->log[page]->bytes;

    forget(records, held, place_of(page, at));
    fill(records, page, 0, at + size_of(records, held));
}

struct page *records_shed(struct records *records, bool closing)
{
    unsigned pages = records->index_count;

    if (pages && (closing || !records->log_count || records->count < index_capacity(pages - 1) / 4 * 3)) {
        set_index_count(records, pages - 1);
        if (!closing && records->log_count)
            redistribute(records, records->index[pages - 1]);
        return records->index[pages - 1];
    }
    return emptied(records) == COMBINE_PAGE ? records->log[--records->log_count] : NULL;
}
