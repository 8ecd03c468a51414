/* Tiles: the small blocks that arrive by source leave by target, one datagram for each link. */
#include "dataplane/engine/aggregate/lane.h"

/* How many of a tile's sources and targets lie behind each link. Where blocks are copied, a link with any
 * rank behind it counts as one target. */
struct census {
    struct tile tile;
    uint16_t sources[LIMIT_CHILDREN + 1], targets[LIMIT_CHILDREN + 1];
};

static struct tile tile_in(const uint8_t *prefix, unsigned code)
{
    return tile_read(prefix + prefix_of(code) - TILE_HEADER_SIZE);
}

static bool is_within_group(const struct aggregate *lane, const struct tile *tile)
{
    return band_end(tile->sources) <= lane->size && band_end(tile->targets) <= lane->size;
}

static void count_band(const struct aggregate *lane, struct band band, uint16_t *counts)
{
    memset(counts, 0, (lane->child_count + 1) * sizeof *counts);
    for (unsigned rank = band.first; rank < band_end(band); rank++)
        counts[lane->link_of_rank[rank]]++;
}

static void take_census(const struct aggregate *lane, struct census *census)
{
    const struct tile *tile = &census->tile;

    count_band(lane, tile->sources, census->sources);
    if (!tile->copies)
        count_band(lane, tile->targets, census->targets);
    for (unsigned link = 0; link <= lane->child_count && tile->copies; link++)
        census->targets[link] = lane->links[link].ranks > 0;
}

static uint64_t blocks_from(const struct census *census, unsigned link)
{
    return (uint64_t)census->sources[link] *
           (census->tile.copies ? 1 : census->tile.targets.count - census->targets[link]);
}

static uint64_t blocks_to(const struct census *census, unsigned link)
{
    return (uint64_t)(census->tile.sources.count - census->sources[link]) * census->targets[link];
}

/* 0 if the link carries nothing. */
static uint64_t length_for(const struct aggregate *lane, const struct census *census, unsigned code,
                           unsigned link, uint64_t blocks)
{
    return blocks || (code & CODE_OPENS && lane->links[link].path) ? tile_length(&census->tile, code, blocks)
                                                                   : 0;
}

static struct slot *open_tile(struct aggregate *lane, const struct census *census,
                              const struct contribution *chunk)
{
    unsigned prefix = prefix_of(chunk->code);

    for (unsigned link = 0; link <= lane->child_count; link++) {
        if (length_for(lane, census, chunk->code, link, blocks_to(census, link)) > lane->chunk_size)
            return NULL;
    }
    struct slot *slot = slot_open(lane, chunk);
    for (unsigned link = 0; link <= lane->child_count; link++) {
        unsigned length = length_for(lane, census, chunk->code, link, blocks_to(census, link));
        unsigned used = prefix + blocks_to(census, link) * census->tile.block;
        bool sends = length_for(lane, census, chunk->code, link, blocks_from(census, link));

        lengths_of(lane, slot)[link] = length;
        if (length) {
            memcpy(buffer_of(lane, slot, link), chunk->payload, prefix);
            memset(buffer_of(lane, slot, link) + used, 0, length - used);
        }
        if (link == lane->child_count)
            slot->awaits_parent = sends;
        else
            slot->count += sends;
    }
    return slot;
}

/* Where in a link's datagram the next block of each source goes. */
struct cursors {
    uint16_t
        passed[LIMIT_CHILDREN + 1]; /* sources so far that lie behind the link, and so have no row there */
    uint16_t column[LIMIT_CHILDREN + 1];
};

static uint8_t *row_for(struct aggregate *lane, struct slot *slot, const struct census *census, unsigned link,
                        unsigned row)
{
    return buffer_of(lane, slot, link) + prefix_of(slot->code) +
           row * census->targets[link] * census->tile.block;
}

static void scatter(struct aggregate *lane, struct slot *slot, const struct census *census,
                    const struct contribution *chunk)
{
    const struct tile *tile = &census->tile;
    const uint8_t *block = chunk->payload + prefix_of(chunk->code);
    size_t counts = (lane->child_count + 1) * sizeof(uint16_t);
    struct cursors cursors;

    memset(cursors.passed, 0, counts);
    for (unsigned row = 0; row < tile->sources.count; row++) {
        unsigned from = lane->link_of_rank[tile->sources.first + row];

        if (from == chunk->link && tile->copies) {
            for (unsigned to = 0, copies = 0; to <= lane->child_count; to++) {
                if (to == from || !census->targets[to])
                    continue;
                memcpy(row_for(lane, slot, census, to, row - cursors.passed[to]), block, tile->block);
                if (copies++)
                    counter_add(&lane->bytes_copied, tile->block);
            }
            block += tile->block;
        } else if (from == chunk->link) {
            memset(cursors.column, 0, counts);
            for (unsigned target = tile->targets.first; target < band_end(tile->targets); target++) {
                unsigned to = lane->link_of_rank[target];

                if (to == from)
                    continue;
                memcpy(row_for(lane, slot, census, to, row - cursors.passed[to]) +
                           cursors.column[to]++ * tile->block,
                       block, tile->block);
                block += tile->block;
            }
        }
        cursors.passed[from]++;
    }
}

static void send_down(struct aggregate *lane, struct slot *slot, uint64_t offset)
{
    slot->state = SLOT_RESULT;
    for (unsigned child = 0; child < lane->child_count; child++) {
        if (lengths_of(lane, slot)[child])
            link_enqueue(&lane->links[child], offset);
    }
}

static void advance(struct aggregate *lane, struct slot *slot, const struct contribution *chunk)
{
    bit_set(slot->arrived, chunk->link);
    if (chunk->link == lane->child_count)
        slot->awaits_parent = false;
    else
        slot->count--;
    if (slot->count)
        return;
    if (slot->state == SLOT_OPEN)
        count_operation(lane, slot);
    if (slot->state == SLOT_OPEN && lengths_of(lane, slot)[lane->child_count]) {
        counter_add(&lane->partials, (slot->code & CODE_OPENS) != 0);
        link_enqueue(parent_of(lane), chunk->offset);
    }
    slot->state = SLOT_PARTIAL;
    if (!slot->awaits_parent)
        send_down(lane, slot, chunk->offset);
}

bool tile_contribute(struct aggregate *lane, const struct contribution *chunk)
{
    struct slot *slot = slot_at(lane, chunk->offset);
    struct census census;

    if (chunk->length < prefix_of(chunk->code) || (slot && bit_get(slot->arrived, chunk->link)))
        return false;
    if (slot && !slot_agrees(slot, chunk)) {
        slot_dispute(lane, slot, chunk);
        return true;
    }
    census.tile = tile_in(chunk->payload, chunk->code);
    if (!is_within_group(lane, &census.tile))
        return false;
    take_census(lane, &census);
    uint64_t blocks = blocks_from(&census, chunk->link);
    if (chunk->length != length_for(lane, &census, chunk->code, chunk->link, blocks))
        return false;
    if (!slot)
        slot = open_tile(lane, &census, chunk);
    if (!slot)
        return false;
    if (blocks && census.tile.block)
        scatter(lane, slot, &census, chunk);
    advance(lane, slot, chunk);
    return true;
}

bool tile_is_foldable(const struct aggregate *lane, const struct contribution *chunk)
{
    struct tile tile = tile_in(chunk->payload, chunk->code);

    return is_within_group(lane, &tile) &&
           chunk->length == prefix_of(chunk->code) + (unsigned)tile.targets.count * tile.block;
}

unsigned tile_bytes_below(const struct aggregate *lane, const struct slot *slot)
{
    struct tile tile = tile_in(slot->prefix, slot->code);
    unsigned count = 0;

    for (unsigned target = tile.targets.first; target < band_end(tile.targets); target++)
        count += lane->link_of_rank[target] < lane->child_count;
    return count * tile.block;
}

void tile_split(struct aggregate *lane, struct slot *slot, uint64_t offset, const uint8_t *blocks)
{
    struct tile tile = tile_in(slot->prefix, slot->code);
    uint16_t *lengths = lengths_of(lane, slot);
    unsigned prefix = prefix_of(slot->code);

    for (unsigned child = 0; child < lane->child_count; child++)
        lengths[child] = prefix;
    for (unsigned target = tile.targets.first; target < band_end(tile.targets); target++) {
        unsigned child = lane->link_of_rank[target];

        if (child == lane->child_count)
            continue;
        memcpy(buffer_of(lane, slot, child) + lengths[child], blocks, tile.block);
        lengths[child] += tile.block;
        blocks += tile.block;
    }
    for (unsigned child = 0; child < lane->child_count; child++) {
        if (lengths[child] == prefix && !(slot->code & CODE_OPENS))
            lengths[child] = 0;
        else
            memcpy(buffer_of(lane, slot, child), slot->prefix, prefix);
    }
    send_down(lane, slot, offset);
}
