/* A tile: the small blocks that a range of ranks has for a range of ranks. A link carries at most one
 * datagram of it each way, with the blocks whose source is at its near end and whose target at its far end,
 * ordered by source and then by target. Any thread. */
#ifndef PROTO_COLLECTIVE_TILE_H
#define PROTO_COLLECTIVE_TILE_H

#include "proto/call.h"
#include "proto/number.h"
#include "proto/wire.h"

enum {
    TILE_HEADER_SIZE = 16,
    PREFIX_MAX = CALL_DESCRIPTOR_SIZE + TILE_HEADER_SIZE,
};

struct band {
    uint16_t first, count;
};

struct tile {
    struct band sources, targets;
    uint16_t block;  /* bytes */
    uint16_t padded; /* the least length of its payloads, so that they make one burst with other tiles' */
    bool copies;     /* a source has one block, which all targets get */
};

static inline bool band_has(struct band band, unsigned rank)
{
    return rank - band.first < band.count;
}

static inline unsigned band_end(struct band band)
{
    return band.first + band.count;
}

/* What comes before a chunk's data: a descriptor, then a tile's header. */
static inline unsigned prefix_of(unsigned code)
{
    return (code & CODE_OPENS ? CALL_DESCRIPTOR_SIZE : 0) +
           ((code & CODE_KIND) == CODE_TILE ? TILE_HEADER_SIZE : 0);
}

static inline uint64_t tile_length(const struct tile *tile, unsigned code, uint64_t blocks)
{
    return max_u64(prefix_of(code) + blocks * tile->block, tile->padded);
}

static inline void tile_write(const struct tile *tile, uint8_t header[TILE_HEADER_SIZE])
{
    wire_store_word(header, 0,
                    (uint64_t)tile->sources.first << 48 | (uint64_t)tile->sources.count << 32 |
                        (uint64_t)tile->targets.first << 16 | tile->targets.count);
    wire_store_word(header, 1, (uint64_t)tile->block << 48 | (uint64_t)tile->padded << 32 | tile->copies);
}

static inline struct tile tile_read(const uint8_t header[TILE_HEADER_SIZE])
{
    uint64_t bands = wire_load_word(header, 0), form = wire_load_word(header, 1);

    return (struct tile){{(uint16_t)(bands >> 48), (uint16_t)(bands >> 32)},
                         {(uint16_t)(bands >> 16), (uint16_t)bands},
                         (uint16_t)(form >> 48),
                         (uint16_t)(form >> 32),
                         form & 1};
}

#endif
