/* Lays a burst out in one piece for the kernel, which copies one long run much faster than many short
 * ones. When the next burst has the same payloads, as in a fan-out, only its headers are written.
 * One thread owns each. */
#ifndef PROTO_PACK_H
#define PROTO_PACK_H

#include "proto/io.h"
#include "proto/limits.h"

#include <stddef.h>

struct pack {
    _Alignas(64) uint8_t bytes[LIMIT_BURST_BYTES];
    const void *sources[LIMIT_BURST]; /* of the first `known` payloads, all of `length` bytes */
    unsigned known, length;
};

/* Returns how many of `bytes` it takes. */
size_t pack_burst(struct pack *pack, const struct outgoing *burst, unsigned count);

/* Call it before the bytes behind the payloads' pointers can change. */
static inline void pack_forget(struct pack *pack)
{
    pack->known = 0;
}

#endif
