/* Chunks that one rank sends: they are passed on at once, towards one rank or to every other link. */
#include "dataplane/engine/aggregate/lane.h"

static bool is_relayed(const struct slot *slot)
{
    return (slot->code & CODE_KIND) >= CODE_TO_ONE;
}

static bool may_join(const struct slot *slot, const struct parcel *parcel)
{
    const struct parcel *other = slot->parcels;

    return is_relayed(slot) && slot->count < PARCELS_MAX && parcel->to == other->from &&
           parcel->from == other->to;
}

bool relay_parcel(struct aggregate *lane, const struct contribution *chunk)
{
    struct slot *slot = slot_at(lane, chunk->offset);
    struct parcel parcel = {chunk->length, chunk->code, chunk->link, EVERY_LINK};
    unsigned rank = chunk->code & ~CODE_KIND;

    if ((chunk->code & CODE_KIND) == CODE_TO_ONE && rank < lane->size)
        parcel.to = lane->link_of_rank[rank];
    else if (chunk->code != CODE_TO_OTHERS)
        return false;
    if (parcel.to == parcel.from || chunk->length > lane->chunk_size ||
        (slot && bit_get(slot->arrived, chunk->link)))
        return false;
    if (slot && !may_join(slot, &parcel)) {
        slot_dispute(lane, slot, chunk);
        return true;
    }
    if (!slot)
        slot = slot_open(lane, chunk);
    slot->state = SLOT_RESULT;
    bit_set(slot->arrived, chunk->link);
    memcpy(buffer_at(lane, slot, slot->count), chunk->payload, chunk->length);
    slot->parcels[slot->count++] = parcel;

    if (parcel.to != EVERY_LINK)
        link_enqueue(&lane->links[parcel.to], chunk->offset);
    for (unsigned link = 0, copies = 0; parcel.to == EVERY_LINK && link <= lane->child_count; link++) {
        if (link == parcel.from || !lane->links[link].path)
            continue;
        link_enqueue(&lane->links[link], chunk->offset);
        if (copies++)
            counter_add(&lane->bytes_copied, chunk->length);
    }
    return true;
}

bool relay_piece(const struct aggregate *lane, struct slot *slot, unsigned link, struct piece *piece)
{
    for (unsigned i = 0; i < slot->count; i++) {
        const struct parcel *parcel = &slot->parcels[i];

        if (parcel->to == link || parcel->to == EVERY_LINK) {
            *piece = (struct piece){buffer_at(lane, slot, i), piece->offset, parcel->length, parcel->code};
            return true;
        }
    }
    return false;
}
