/* What a combiner reads: its records, and at the end the counts that show that none is missing. */
#include "proto/combine/combiner.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ASSEMBLY_MAX = RECIPE_WORDS_MAX * ITEM_NUMBER_MAX + ITEM_LONG_KEY_MAX
};

static bool refuse(struct combiner *combiner)
{
    combiner_refuse(combiner);
    return false;
}

/* True if the piece has completed a record, which it then becomes. */
static bool assemble(struct combiner *combiner, struct item *item)
{
    uint64_t sender = item->values[0] / 2;

    if (!combiner->assemblies)
        combiner->assemblies = calloc(combiner->size, sizeof *combiner->assemblies);
    if (sender >= combiner->size)
        return refuse(combiner);
    struct assembly *assembly = combiner->assemblies ? &combiner->assemblies[sender] : NULL;
    if (!assembly || (!assembly->bytes && !(assembly->bytes = malloc(ASSEMBLY_MAX)))) {
        *combiner->trouble = failure_of(FAULT_SYSTEM, "ran out of memory");
        return false;
    }
    if (assembly->size + item->key_size > ASSEMBLY_MAX)
        return refuse(combiner);
    memcpy(assembly->bytes + assembly->size, item->key, item->key_size);
    assembly->size += item->key_size;
    if (item->values[0] % 2 == 0)
        return false;

    const uint8_t *end = assembly->bytes + assembly->size;
    item->key = values_read(assembly->bytes, end, &combiner->recipe, item->values);
    if (!item->key || end - item->key > ITEM_LONG_KEY_MAX)
        return refuse(combiner);
    item->key_size = end - item->key;
    combiner->assembled = assembly->bytes;
    *assembly = (struct assembly){0};
    return true;
}

static void take_end(struct combiner *combiner, struct combiner_lane *lane)
{
    lane->end_read = true;
    if (!lane->end_sent)
        combiner_refuse(combiner);
    if (++combiner->ends_read < combiner->lane_count || combiner->trouble->fault)
        return;
    combiner->complete = combiner->records_received + combiner->records_merged == combiner->records_due;
    if (!combiner->complete)
        *combiner->trouble = failure_of(
            FAULT_MISMATCH,
            "was sent %" PRIu64 " records, but %" PRIu64 " arrived and %" PRIu64 " were merged on the way",
            combiner->records_due, combiner->records_received, combiner->records_merged);
    combiner_pump(combiner);
}

/* True if it has given a record. */
static bool take_other(struct combiner *combiner, struct combiner_lane *lane, struct item *item)
{
    if (item->head == ITEM_PIECE)
        return assemble(combiner, item);
    if (item->head == ITEM_TALLY) {
        combiner->records_due += item->values[0];
        combiner->records_merged += item->values[1];
    } else if (item->head == ITEM_END) {
        take_end(combiner, lane);
    } else {
        combiner_refuse(combiner);
    }
    return false;
}

static bool next_in_lane(struct combiner *combiner, struct combiner_lane *lane, struct item *item)
{
    while (lane->reading < lane->duct.received && !combiner->trouble->fault) {
        const struct sheet *sheet = lane->duct.in[lane->reading % DUCT_WINDOW_MAX];
        const uint8_t *at = sheet->bytes + lane->read_at, *end = sheet->bytes + sheet->length;

        if (at == end || *at == ITEM_PAD) {
            lane->reading++;
            lane->read_at = 0;
            continue;
        }
        at = lane->end_read ? NULL : item_read(at, end, item, &combiner->recipe, lane->duct.inward);
        if (!at)
            return refuse(combiner);
        lane->read_at = at - sheet->bytes;
        if (item->head <= ITEM_KEY_MAX || take_other(combiner, lane, item))
            return true;
    }
    return false;
}

bool combiner_next(struct combiner *combiner, struct item *record)
{
    for (unsigned i = 0; i < combiner->lane_count && !combiner->assembled; i++) {
        if (next_in_lane(combiner, &combiner->lanes[combiner->next_lane], record)) {
            combiner->records_received++;
            return true;
        }
        combiner->next_lane = (combiner->next_lane + 1) % combiner->lane_count;
    }
    return false;
}

bool combiner_readable(const struct combiner *combiner)
{
    for (unsigned i = 0; i < combiner->lane_count && !combiner->trouble->fault; i++) {
        if (combiner->lanes[i].reading < combiner->lanes[i].duct.received)
            return true;
    }
    return false;
}

bool combiner_release(struct combiner *combiner)
{
    bool told = false;

    free(combiner->assembled);
    combiner->assembled = NULL;
    for (struct combiner_lane *lane = combiner->lanes; lane < combiner->lanes + combiner->lane_count;
         lane++) {
        struct duct *duct = &lane->duct;

        while (duct->consumed < lane->reading)
            duct_consume(duct);
        /* In steps, so that a reader that takes a few records at a time does not send a note for each. */
        if (combiner->running && duct->consumed + duct->allowed >= duct->credit + duct->allowed / 8 &&
            combiner->rank < combiner->recipe.receivers) {
            duct_tell(duct, duct->consumed + duct->allowed);
            told = true;
        }
    }
    return told;
}
