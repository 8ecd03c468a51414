/* Building a stage's runs: blocks cut into chunks, and small blocks gathered in tiles. */
#include "proto/collective/stage.h"

#include <stdlib.h>

enum {
    EVEN_CHUNKS_MAX = 16 /* a longer block fills so much of a burst that its short end costs little */
};

void stage_clear(struct stage *stage)
{
    for (struct runs *runs = stage->runs; runs < stage->runs + DIRECTIONS; runs++) {
        if (runs->items != runs->few)
            free(runs->items);
        runs->items = runs->few;
        runs->count = 0;
        runs->room = sizeof runs->few / sizeof *runs->few;
    }
    free(stage->scratch);
    stage->scratch = NULL;
    stage->chunks = 0;
    stage->short_of_memory = stage->strayed = false;
}

static bool grow(struct runs *runs)
{
    bool first = runs->items == runs->few;
    size_t room = 2 * (size_t)runs->room + 32;
    struct run *items = realloc(first ? NULL : runs->items, room * sizeof *items);

    if (!items)
        return false;
    if (first)
        memcpy(items, runs->few, sizeof runs->few);
    runs->items = items;
    runs->room = room;
    return true;
}

void stage_add(struct stage *stage, enum direction way, struct run run)
{
    struct runs *runs = &stage->runs[way];

    if (runs->count < runs->room || grow(runs))
        runs->items[runs->count++] = run;
    else
        stage->short_of_memory = true;
}

void stage_open(struct stage *stage)
{
    for (enum direction way = 0; way < DIRECTIONS; way++)
        stage_add(stage, way, (struct run){.count = 1, .code = CODE_OPENS | CODE_FOLD});
    stage->chunks = 1;
}

static uint64_t divide_up(uint64_t amount, uint64_t unit)
{
    return (amount + unit - 1) / unit;
}

struct run stage_cut(const struct stage *stage, struct block block, uint16_t code, bool among_others)
{
    unsigned element = stage->reducer ? stage->reducer->element_size : 1, full = stage_room(stage, 0);
    uint64_t bytes = block.size / stage->growth, least = divide_up(bytes, full);
    struct run run = {.count = least, .code = code, .stride = full, .data = {block.offset, bytes}};

    if (!among_others || least < 2 || least > EVEN_CHUNKS_MAX)
        return run;
    for (unsigned count = least; count <= least + least / 2; count++) {
        if (bytes / element % count == 0) {
            run.count = count;
            run.stride = bytes / count;
            break;
        }
    }
    return run;
}

void stage_add_part(struct stage *stage, enum direction way, const struct run *whole, uint64_t begin,
                    uint64_t end, uint64_t first)
{
    struct run part = *whole;

    end = min_u64(end, whole->count);
    if (begin >= end)
        return;
    part.first = first;
    part.count = end - begin;
    part.data.offset += begin * whole->stride * stage->growth;
    part.data.size = min_u64(end * whole->stride, whole->data.size) - begin * whole->stride;
    stage_add(stage, way, part);
}

/* A range of ranks, cut into bands of nearly equal width. */
struct banding {
    struct band whole;
    unsigned count, width;
};

static struct banding banding_of(struct band whole, unsigned widest)
{
    unsigned width = divide_up(whole.count, divide_up(whole.count, widest));

    return (struct banding){whole, divide_up(whole.count, width), width};
}

static struct band band_at(const struct banding *banding, unsigned index)
{
    unsigned skipped = index * banding->width;

    return (struct band){banding->whole.first + skipped,
                         min_u64(banding->width, banding->whole.count - skipped)};
}

struct tiling {
    struct run model;
    struct banding sources, targets;
};

/* Tiles are numbered along diagonals, so that all ranks are busy at once. */
static void add_tile(struct stage *stage, enum direction way, const struct tiling *tiling, unsigned diagonal,
                     unsigned row)
{
    struct run run = tiling->model;

    run.first = diagonal * tiling->sources.count + row;
    run.code |= run.first ? 0 : CODE_OPENS;
    run.tile.sources = band_at(&tiling->sources, row);
    run.tile.targets = band_at(&tiling->targets, (row + diagonal) % tiling->targets.count);
    if (run.first ? cargo_blocks(stage, &run, way) : !stage->runs[way].count)
        stage_add(stage, way, run);
}

void stage_tile(struct stage *stage, struct tile whole, unsigned sources, unsigned targets, uint16_t code)
{
    struct tiling tiling = {{.count = 1, .code = CODE_TILE | code, .tile = whole},
                            banding_of(whole.sources, sources),
                            banding_of(whole.targets, targets)};
    unsigned rank = stage->terms->rank, rows = tiling.sources.count, columns = tiling.targets.count;

    if (rows > 1 && columns > 1)
        tiling.model.tile.padded = PREFIX_MAX + tiling.sources.width * whole.block;
    stage->chunks = (uint64_t)rows * columns;
    add_tile(stage, WAY_OUT, &tiling, 0, 0);
    add_tile(stage, WAY_IN, &tiling, 0, 0);
    for (unsigned diagonal = 0; diagonal < columns && band_has(whole.sources, rank); diagonal++)
        add_tile(stage, WAY_OUT, &tiling, diagonal, (rank - whole.sources.first) / tiling.sources.width);
    for (unsigned diagonal = 0; diagonal < columns && band_has(whole.targets, rank); diagonal++) {
        unsigned column = (rank - whole.targets.first) / tiling.targets.width;

        for (unsigned row = (column + columns - diagonal) % columns; row < rows; row += columns)
            add_tile(stage, WAY_IN, &tiling, diagonal, row);
    }
}
