/* An operation runs as one or more stages, one after another. A stage is a row of chunks that all ranks
 * number alike. This is one rank's part in it: the runs of chunks that it sends, and those that it receives.
 * It takes no notice of the rest. Owned by a member. */
#ifndef PROTO_COLLECTIVE_STAGE_H
#define PROTO_COLLECTIVE_STAGE_H

#include "proto/collective/tile.h"
#include "proto/operator.h"

/* Where one rank's bytes lie in a buffer. */
struct block {
    size_t offset, size;
};

/* A buffer as a block for each rank: `blocks` if it is set, else `size` bytes at every `step`. */
struct buffer_view {
    uint8_t *base;
    const struct block *blocks;
    size_t size, step;
};

enum direction {
    WAY_OUT,
    WAY_IN,
    DIRECTIONS
};

/* Consecutive chunks with one code. A tile is a run of one. */
struct run {
    uint64_t first, count;
    uint16_t code;
    uint16_t stride; /* bytes on the wire in each chunk but the last */
    union {
        struct block data; /* its offset in the view's memory, and its size on the wire */
        struct tile tile;
    };
};

/* In the order of their chunks. */
struct runs {
    struct run *items;
    unsigned count, room;
    struct run few[2];
};

/* What all ranks plan by, and which of them this is. */
struct terms {
    unsigned rank, size;
    unsigned widest; /* the most ranks below one child of the root */
    unsigned chunk_size, burst, lanes;
};

struct stage {
    const struct terms *terms;
    const struct reducer *reducer; /* NULL unless it reduces */
    unsigned growth;               /* bytes of memory for each on the wire */
    bool converts;                 /* memory does not hold the wire's bytes */
    struct buffer_view views[DIRECTIONS];
    struct runs runs[DIRECTIONS];
    uint64_t chunks;
    uint8_t *scratch;
    unsigned number;
    bool last;
    bool in_place; /* a chunk that arrives overwrites the one that is sent under the same number */
    bool short_of_memory;
    bool strayed; /* a chunk came that it has no place for */
    uint8_t descriptor[CALL_DESCRIPTOR_SIZE];
};

static inline struct block view_block(const struct buffer_view *view, unsigned rank)
{
    return view->blocks ? view->blocks[rank] : (struct block){rank * view->step, view->size};
}

static inline bool is_tile(const struct run *run)
{
    return (run->code & CODE_KIND) == CODE_TILE;
}

/* A program's operator is planned as if both buffers held its partials. This gives an offset or size as it is
 * in the real buffer. */
static inline size_t stage_memory(const struct stage *stage, enum direction way, size_t planned)
{
    const struct trib_operator *code = stage->reducer ? stage->reducer->program : NULL;

    return code ? planned / code->partial_size * (way == WAY_OUT ? code->input_size : code->output_size)
                : planned;
}

/* The bytes of as many whole elements as fit a chunk after `prefix`. Built-in ones always fill it. */
static inline unsigned stage_room(const struct stage *stage, unsigned prefix)
{
    unsigned room = stage->terms->chunk_size - prefix;

    return stage->reducer && stage->reducer->program ? room - room % stage->reducer->element_size : room;
}

/* The first run that ends after the chunk, or the end of the runs. */
static inline const struct run *runs_from(const struct runs *runs, uint64_t chunk)
{
    unsigned low = 0, high = runs->count;

    while (low < high) {
        unsigned middle = (low + high) / 2;

        if (runs->items[middle].first + runs->items[middle].count <= chunk)
            low = middle + 1;
        else
            high = middle;
    }
    return &runs->items[low];
}

/* NULL if the chunk is in none. */
static inline const struct run *runs_at(const struct runs *runs, uint64_t chunk)
{
    const struct run *run = runs_from(runs, chunk);

    return run < runs->items + runs->count && run->first <= chunk ? run : NULL;
}

/* Frees the runs and the scratch memory, and leaves a stage of no chunks. */
void stage_clear(struct stage *stage);

/* Those that add runs set `short_of_memory` if they cannot. */
void stage_add(struct stage *stage, enum direction way, struct run run);

/* Begins it with the descriptor alone. */
void stage_open(struct stage *stage);

/* The run that carries a block of memory from chunk 0 on. If the block is `among_others`, its chunks are made
 * equal where they can be, since a shorter one ends a burst. */
struct run stage_cut(const struct stage *stage, struct block block, uint16_t code, bool among_others);

/* Adds the run's chunks from `begin` to `end`, if it has any there, as the stage's chunks from `first` on. */
void stage_add_part(struct stage *stage, enum direction way, const struct run *whole, uint64_t begin,
                    uint64_t end, uint64_t first);

/* Bytes of blocks that a tile's datagram holds. */
static inline unsigned stage_tile_room(const struct stage *stage)
{
    return stage->terms->chunk_size - PREFIX_MAX;
}

/* Begins it with tiles that cover `whole`, of at most `sources` by `targets` ranks each. */
void stage_tile(struct stage *stage, struct tile whole, unsigned sources, unsigned targets, uint16_t code);

/* cargo.c. Writes a chunk's payload, and returns its length. */
unsigned cargo_load(const struct stage *stage, const struct run *run, uint64_t chunk, uint8_t *payload);

/* The payload where it lies in the input, or NULL if it has to be loaded. */
const uint8_t *cargo_peek(const struct stage *stage, const struct run *run, uint64_t chunk, unsigned *length);

/* The length of the payload that is to arrive. */
unsigned cargo_expected(const struct stage *stage, const struct run *run, uint64_t chunk);
void cargo_unload(const struct stage *stage, const struct run *run, uint64_t chunk, const uint8_t *payload);

/* How many of a tile's blocks this rank sends or receives. */
unsigned cargo_blocks(const struct stage *stage, const struct run *run, enum direction way);

enum {
    /* Results clock a fold's contributions out at this distance. It is well short of the switch's window, so
     * that marks ride on data and a repair is done before credit runs out. */
    AWAITED_BURSTS = 4,
};

#endif
