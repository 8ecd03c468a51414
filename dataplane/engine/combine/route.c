/* A record's way through the switch: merged into its table, held back there, or passed on. */
#include "dataplane/engine/combine/junction.h"

enum {
    BATCH = 32,          /* records whose cache misses overlap */
    TRIAL = 1 << 15,     /* records between two looks at whether merging pays */
    PAYS = 32,           /* it does with a hit for every so many new entries */
    SAMPLE = 32,         /* otherwise one key in so many is held back, and one record in so many */
    ADMIT_WHEN_FULL = 8, /* so that a run of new keys cannot flush a full table, while hot ones soon get in */
    TURNS_MAX = 32,
};

struct arrival {
    struct item item;
    struct bucket *bucket;
    struct held *guess;
    uint32_t hash;
    uint16_t at, size; /* in its chunk */
};

static bool one_in(struct junction *junction, unsigned count)
{
    junction->chance = junction->chance * UINT64_C(6364136223846793005) + 1;
    return (junction->chance >> 32) % count == 0;
}

static inline bool pass_on(struct junction *junction, const struct item *record)
{
    bool passed = duct_put(&junction->receivers[record->receiver].arm->duct, record);

    junction->records_out += passed;
    return passed;
}

static bool pass_held(struct junction *junction, const struct records *records, struct held *held)
{
    return pass_on(junction, &(struct item){held_key(records, held), held->values, held->key_size,
                                            held->receiver, held->key_size});
}

struct page *junction_shed(struct junction *junction, struct way *way, bool closing)
{
    struct page *page;

    while (!(page = records_shed(&way->records, closing))) {
        struct held *held = records_last(&way->records);

        if (!pass_held(junction, &way->records, held))
            return NULL;
        records_drop_last(&way->records, held);
    }
    return page;
}

/* An entry that cannot leave now stays, so a record only ever waits for its own way out. */
static void make_room(struct junction *junction, struct records *records, const struct item *record)
{
    for (unsigned turns = 0; turns < TURNS_MAX && !records_fits(records, record); turns++) {
        struct held *cold = records_turn(records);

        if (cold && !pass_held(junction, records, cold))
            return;
        if (cold)
            records_evict(records, cold);
    }
}

/* Sampling by key shows whether keys repeat from afar, and sampling by chance finds a few hot ones. */
static bool is_worth_holding(struct junction *junction, struct way *way, uint32_t hash)
{
    if (++way->seen == TRIAL) {
        way->sparing = way->hits < way->added / PAYS;
        way->seen = way->hits = way->added = 0;
    }
    return !way->sparing || (hash >> 24) % SAMPLE == 0 || one_in(junction, SAMPLE);
}

/* For a record that is in no table. False if it must wait. */
static bool place(struct junction *junction, struct way *way, const struct item *record, uint32_t hash)
{
    struct records *records = &way->records;

    if (!is_worth_holding(junction, way, hash))
        return pass_on(junction, record);
    while (records_hungry(records, record)) {
        struct page *page = junction_page(junction);

        if (page)
            records_feed(records, page);
        else if (junction_awaits_cells(junction))
            return false;
        else
            break;
    }
    if (!records_fits(records, record) && one_in(junction, ADMIT_WHEN_FULL))
        make_room(junction, records, record);
    if (!records_fits(records, record) || !records_add(records, record, hash))
        return pass_on(junction, record);
    way->added++;
    return true;
}

/* Returns how many it has dealt with. Lookups are done ahead, and again once a table has changed. */
static inline unsigned take_records(struct junction *junction, struct arrival *batch, unsigned count)
{
    bool changed = false;
    unsigned merged = 0, merged_bytes = 0, i;

    for (struct arrival *arrival = batch; arrival < batch + count; arrival++) {
        arrival->guess = records_guess(&junction->receivers[arrival->item.receiver].way->records,
                                       arrival->bucket, arrival->hash);
        __builtin_prefetch(arrival->guess, 1);
    }
    for (i = 0; i < count; i++) {
        const struct arrival *arrival = &batch[i];
        struct receiver *receiver = &junction->receivers[arrival->item.receiver];
        struct records *records = &receiver->way->records;
        struct held *held =
            changed ? records_guess(records, records_bucket(records, arrival->hash), arrival->hash)
                    : arrival->guess;

        if (held && records_merge(records, held, &arrival->item)) {
            receiver->merged++;
            receiver->way->hits++;
            merged++;
            merged_bytes += arrival->size;
            continue;
        }
        if (held ? !pass_on(junction, &arrival->item)
                 : !place(junction, receiver->way, &arrival->item, arrival->hash))
            break;
        changed = true;
    }
    junction->records_merged += merged;
    junction->bytes_merged += merged_bytes;
    junction->records_in += i;
    return i;
}

static bool refuse(struct arm *arm)
{
    junction_blame(arm);
    return false;
}

static bool may_carry(const struct arm *arm, const struct item *item)
{
    const struct junction *junction = arm->junction;

    return !arm->end_read && (arm != junction->parent || junction->receivers[item->receiver].arm != arm);
}

/* False if it must wait, or is not valid. */
static bool take_other(struct arm *arm, const struct item *item)
{
    struct junction *junction = arm->junction;
    struct receiver *receiver = &junction->receivers[item->receiver];
    bool from_child = arm != junction->parent;

    if (item->head == ITEM_DONE) {
        if (!from_child || !arm->end_sent || arm->done_read)
            return refuse(arm);
        arm->done_read = true;
        junction->children_undone--;
    } else if (item->head == ITEM_END) {
        if (arm->end_read)
            return refuse(arm);
        arm->end_read = true;
        junction->children_ended += from_child;
    } else if (!may_carry(arm, item)) {
        return refuse(arm);
    } else if (item->head == ITEM_TALLY) {
        receiver->sent += item->values[0];
        receiver->merged += item->values[1];
    } else {
        if (!duct_put(&receiver->arm->duct, item))
            return false;
        junction->records_in += item->values[0] % 2;
        junction->records_out += item->values[0] % 2;
    }
    return true;
}

/* Reads records up to anything else, and starts to load their buckets. Leaves *at NULL at one that is not
 * valid. */
static inline unsigned read_records(struct arm *arm, const uint8_t *chunk, const uint8_t **at,
                                    const uint8_t *end, struct arrival *batch, uint64_t *values)
{
    const struct junction *junction = arm->junction;
    const struct addressing addressing = arm->duct.inward;
    const uint8_t *next = *at;
    unsigned count = 0;

    for (; count < BATCH && next < end && *next <= ITEM_KEY_MAX; count++) {
        struct arrival *arrival = &batch[count];

        arrival->at = next - chunk;
        arrival->item.values = values + (size_t)count * junction->recipe.field_count;
        next = item_read(next, end, &arrival->item, &junction->recipe, addressing);
        if (!next || !may_carry(arm, &arrival->item)) {
            next = NULL;
            break;
        }
        arrival->size = next - chunk - arrival->at;
        arrival->hash = records_hash(&arrival->item, junction->seed);
        arrival->bucket =
            records_bucket(&junction->receivers[arrival->item.receiver].way->records, arrival->hash);
        if (arrival->bucket) {
            __builtin_prefetch(arrival->bucket->hashes);
            __builtin_prefetch(arrival->bucket->places);
        }
    }
    *at = next;
    return count;
}

bool junction_read(struct arm *arm, const uint8_t *chunk, size_t length)
{
    struct arrival batch[BATCH];
    uint64_t values[BATCH * RECIPE_WORDS_MAX];
    const uint8_t *at = chunk + arm->read_at, *end = chunk + length;

    while (at < end && *at != ITEM_PAD) {
        arm->read_at = at - chunk;
        if (*at > ITEM_KEY_MAX) {
            struct item item = {.values = values};

            at = item_read(at, end, &item, &arm->junction->recipe, arm->duct.inward);
            if (!at)
                return refuse(arm);
            if (!take_other(arm, &item))
                return false;
            continue;
        }
        unsigned count = read_records(arm, chunk, &at, end, batch, values);
        if (!at)
            return refuse(arm);
        unsigned taken = take_records(arm->junction, batch, count);
        if (taken < count) {
            arm->read_at = batch[taken].at;
            return false;
        }
    }
    arm->read_at = 0;
    return true;
}
