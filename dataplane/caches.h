/* What a worker remembers of its recent decisions, so that most frames need no lookup. It forgets all of it
 * when the database or the rules change, and ten times a second, which keeps addresses from ageing. */
#ifndef DATAPLANE_CACHES_H
#define DATAPLANE_CACHES_H

#include "dataplane/port/headers.h"

enum {
    SOURCE_CACHE_BITS = 8,
    SHORTCUT_BITS = 10,
};

/* Frames that arrive on one port with one Ethernet header, tag included, and leave unchanged by one port. */
struct shortcut {
    uint64_t start, rest; /* of the header */
    uint16_t longest;     /* 0 in an empty place */
    uint8_t arrival, out;
};

struct caches {
    uint64_t expiry;
    uint64_t fdb_changes;
    bool has_shortcuts;
    uint64_t sources[1 << SOURCE_CACHE_BITS]; /* stations that the database has heard of lately */
    struct shortcut shortcuts[1 << SHORTCUT_BITS];
};

#define CACHE_MIX UINT64_C(0x9E3779B97F4A7C15)

/* The port picks the place, so a station is found only on the port that it was noted on. */
static inline uint64_t *source_place(struct caches *caches, uint64_t station, unsigned port)
{
    return &caches->sources[(station * CACHE_MIX >> (64 - SOURCE_CACHE_BITS)) ^ port];
}

/* Reads 16 bytes. */
static inline struct shortcut shortcut_key(const uint8_t *header, unsigned arrival)
{
    struct shortcut key = {.arrival = (uint8_t)arrival};

    memcpy(&key.start, header, sizeof key.start);
    memcpy(&key.rest, header + sizeof key.start, sizeof key.rest);
    if (load16(header + ETH_TYPE) != TYPE_VLAN)
        key.rest &= htobe64(~UINT64_C(0xFFFF));
    return key;
}

static inline struct shortcut *shortcut_place(struct caches *caches, const struct shortcut *key)
{
    /* Addresses differ most in their last bytes, which the swap brings low enough for the product to spread.
     */
    return &caches->shortcuts[(be64toh(key->start) + key->rest) * CACHE_MIX >> (64 - SHORTCUT_BITS)];
}

#endif
