/* What a chunk holds, and where that lies in the application's buffers. */
#include "proto/bulk.h"
#include "proto/collective/stage.h"

enum {
    BULK_BYTES = 4 << 20
};

static void to_wire(const struct stage *stage, uint8_t *wire, size_t offset, size_t bytes)
{
    const struct reducer *reducer = stage->reducer;
    const uint8_t *base = stage->views[WAY_OUT].base;

    if (!bytes)
        return;
    if (!stage->converts)
        memcpy(wire, base + offset, bytes);
    else if (reducer->program)
        operator_lift(reducer->program, wire, base + stage_memory(stage, WAY_OUT, offset),
                      bytes / reducer->element_size);
    else
        reduce_narrow(reducer, wire, base + offset, bytes);
}

static void from_wire(const struct stage *stage, size_t offset, const uint8_t *wire, size_t bytes)
{
    const struct reducer *reducer = stage->reducer;
    uint8_t *base = stage->views[WAY_IN].base;

    if (!bytes)
        return;
    if (!stage->converts)
        memcpy(base + offset, wire, bytes);
    else if (reducer->program)
        operator_finish(reducer->program, base + stage_memory(stage, WAY_IN, offset), wire,
                        bytes / reducer->element_size);
    else
        reduce_widen(reducer, base + offset, wire, bytes);
}

/* A chunk's part of a run that is no tile. */
static struct block part_of(const struct stage *stage, const struct run *run, uint64_t chunk)
{
    uint64_t skipped = (chunk - run->first) * run->stride;

    return (struct block){run->data.offset + skipped * stage->growth,
                          min_u64(run->stride, run->data.size - skipped)};
}

/* A rank's part of a tile. Its block may be shorter, and is then padded, or go on in later chunks. */
static struct block share_of(const struct stage *stage, const struct tile *tile, enum direction way,
                             unsigned rank)
{
    struct block block = view_block(&stage->views[way], rank);

    return (struct block){block.offset, min_u64(block.size / stage->growth, tile->block)};
}

unsigned cargo_blocks(const struct stage *stage, const struct run *run, enum direction way)
{
    const struct tile *tile = &run->tile;
    bool source = band_has(tile->sources, stage->terms->rank);
    bool target = band_has(tile->targets, stage->terms->rank);

    if (stage->reducer)
        return way == WAY_OUT ? tile->targets.count : target;
    if (way == WAY_IN)
        return target ? tile->sources.count - source : 0;
    if (!source)
        return 0;
    return tile->copies ? 1 : tile->targets.count - target;
}

static unsigned load_tile(const struct stage *stage, const struct run *run, uint8_t *payload)
{
    const struct tile *tile = &run->tile;
    unsigned rank = stage->terms->rank, prefix = prefix_of(run->code);
    unsigned blocks = cargo_blocks(stage, run, WAY_OUT), length = tile_length(tile, run->code, blocks);

    tile_write(tile, payload + prefix - TILE_HEADER_SIZE);
    memset(payload + prefix, 0, length - prefix);
    for (unsigned target = tile->targets.first, done = 0; done < blocks; target++) {
        struct block share = share_of(stage, tile, WAY_OUT, target);

        if (target != rank || stage->reducer)
            to_wire(stage, payload + prefix + done++ * tile->block, share.offset, share.size);
    }
    return length;
}

static void unload_tile(const struct stage *stage, const struct run *run, const uint8_t *data)
{
    const struct tile *tile = &run->tile;
    unsigned rank = stage->terms->rank, blocks = cargo_blocks(stage, run, WAY_IN);

    for (unsigned source = stage->reducer ? rank : tile->sources.first, done = 0; done < blocks; source++) {
        struct block share = share_of(stage, tile, WAY_IN, source);

        if (source != rank || stage->reducer)
            from_wire(stage, share.offset, data + done++ * tile->block, share.size);
    }
}

unsigned cargo_load(const struct stage *stage, const struct run *run, uint64_t chunk, uint8_t *payload)
{
    if (run->code & CODE_OPENS)
        memcpy(payload, stage->descriptor, CALL_DESCRIPTOR_SIZE);
    if (is_tile(run))
        return load_tile(stage, run, payload);

    struct block part = part_of(stage, run, chunk);
    to_wire(stage, payload + prefix_of(run->code), part.offset, part.size);
    return prefix_of(run->code) + part.size;
}

const uint8_t *cargo_peek(const struct stage *stage, const struct run *run, uint64_t chunk, unsigned *length)
{
    if (prefix_of(run->code) || stage->converts)
        return NULL;
    struct block part = part_of(stage, run, chunk);
    *length = part.size;
    return stage->views[WAY_OUT].base + part.offset;
}

unsigned cargo_expected(const struct stage *stage, const struct run *run, uint64_t chunk)
{
    if (is_tile(run))
        return tile_length(&run->tile, run->code, cargo_blocks(stage, run, WAY_IN));
    return prefix_of(run->code) + part_of(stage, run, chunk).size;
}

/* The input that a fold's result will clock out, or for want of that anything that is in the cache. */
static const uint8_t *needed_soon(const struct stage *stage, const struct run *run, struct block part,
                                  const uint8_t *payload)
{
    const struct terms *terms = stage->terms;
    const struct buffer_view *input = &stage->views[WAY_OUT];
    uint64_t ahead = (uint64_t)AWAITED_BURSTS * terms->burst * terms->lanes * terms->chunk_size;

    if ((run->code & CODE_KIND) != CODE_FOLD || input->step || input->blocks)
        return payload;
    return input->base + min_u64(part.offset + ahead, input->size - part.size);
}

void cargo_unload(const struct stage *stage, const struct run *run, uint64_t chunk, const uint8_t *payload)
{
    payload += prefix_of(run->code);
    if (is_tile(run)) {
        unload_tile(stage, run, payload);
        return;
    }
    struct block part = part_of(stage, run, chunk);
    if (run->data.size < BULK_BYTES - stage->terms->chunk_size || stage->converts)
        from_wire(stage, part.offset, payload, part.size);
    else
        bulk_copy(stage->views[WAY_IN].base + part.offset, payload, part.size,
                  needed_soon(stage, run, part, payload));
}
