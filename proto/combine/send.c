/* What a combiner sends: records, then its tallies, the end of each lane, and word that it has all of its
 * own. Equal keys take one lane, so that they meet in one table. Everything else takes the first. */
#include "proto/combine/combiner.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static unsigned scale(uint32_t hash, unsigned count)
{
    return (uint64_t)hash * count >> 32;
}

unsigned combiner_receiver_of(const struct recipe *recipe, const void *key, size_t key_size)
{
    return scale(XXH3_64bits(key, key_size) >> 32, recipe->receivers);
}

/* All of it or nothing, so that the pieces of two records never mix. The values travel first. */
static bool put_long(struct combiner *combiner, const struct item *record)
{
    struct duct *duct = &combiner->lanes[0].duct;
    uint8_t values[RECIPE_WORDS_MAX * ITEM_NUMBER_MAX + ITEM_SLACK];
    const uint8_t *parts[] = {values, record->key};
    size_t sizes[] = {values_write(values, &combiner->recipe, record->values) - values, record->key_size};
    unsigned per_chunk = duct->chunk_size / (ITEM_FRAME_MAX + ITEM_NUMBERS * ITEM_NUMBER_MAX + ITEM_KEY_MAX);
    size_t pieces = sizes[0] / ITEM_KEY_MAX + sizes[1] / ITEM_KEY_MAX + 2;

    if (duct_held(duct) + pieces / per_chunk + 1 > duct->allowed)
        return false;
    for (unsigned part = 0; part < 2; part++) {
        for (size_t at = 0; at < sizes[part]; at += ITEM_KEY_MAX) {
            size_t size = min_u64(sizes[part] - at, ITEM_KEY_MAX);
            uint64_t numbers[] = {2 * combiner->rank + (part == 1 && at + size == sizes[1]), size};

            duct_put(duct, &(struct item){parts[part] + at, numbers, size, record->receiver, ITEM_PIECE});
        }
    }
    return true;
}

bool combiner_put(struct combiner *combiner, const void *key, size_t key_size, const void *values,
                  int receiver)
{
    const struct recipe *recipe = &combiner->recipe;
    uint64_t lifted[RECIPE_WORDS_MAX], hash = 0;

    if (!combiner->running)
        return false;
    if (combiner->lane_count > 1 || (receiver == COMBINER_BY_HASH && recipe->receivers > 1))
        hash = XXH3_64bits(key, key_size);
    if (recipe->operators.count) {
        recipe_lift(recipe, lifted, values);
    } else {
        for (unsigned i = 0; i < recipe->field_count; i++) {
            memcpy(&lifted[i], (const uint8_t *)values + i * sizeof *lifted, sizeof *lifted);
            lifted[i] = field_lift(recipe->fields[i], lifted[i]);
        }
    }
    struct item record = {key, lifted, key_size,
                          receiver == COMBINER_BY_HASH ? scale(hash >> 32, recipe->receivers)
                                                       : (unsigned)receiver,
                          (uint8_t)key_size};
    if (key_size > ITEM_KEY_MAX
            ? !put_long(combiner, &record)
            : !duct_put(&combiner->lanes[scale(hash, combiner->lane_count)].duct, &record))
        return false;
    combiner->sent_to[record.receiver]++;
    combiner->records_sent++;
    return true;
}

void combiner_pump(struct combiner *combiner)
{
    if (!combiner->running || !combiner->finishing)
        return;
    struct duct *first = &combiner->lanes[0].duct;
    for (; combiner->tallied < combiner->recipe.receivers; combiner->tallied++) {
        if (!duct_put_tally(first, combiner->tallied, combiner->sent_to[combiner->tallied], 0))
            return;
    }
    for (struct combiner_lane *lane = combiner->lanes; lane < combiner->lanes + combiner->lane_count; lane++)
        lane->end_sent = lane->end_sent || duct_put_last(&lane->duct, ITEM_END);
    if (combiner->complete && !combiner->done_sent)
        combiner->done_sent = duct_put_last(first, ITEM_DONE);
}

void combiner_finish(struct combiner *combiner)
{
    combiner->finishing = true;
    combiner_pump(combiner);
}

uint64_t combiner_chunks(const struct combiner *combiner)
{
    uint64_t count = 0;

    for (unsigned i = 0; i < combiner->lane_count; i++)
        count += combiner->lanes[i].duct.sealed;
    return count;
}

uint64_t combiner_freed(const struct combiner *combiner)
{
    uint64_t count = 0;

    for (unsigned i = 0; i < combiner->lane_count; i++)
        count += combiner->lanes[i].duct.freed;
    return count;
}

uint64_t combiner_bytes_sent(const struct combiner *combiner)
{
    uint64_t bytes = 0;

    for (unsigned i = 0; i < combiner->lane_count; i++)
        bytes += combiner->lanes[i].duct.bytes_sealed;
    return bytes;
}
