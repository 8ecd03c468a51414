/* Copying for buffers that are larger than the cache, where waiting for memory is a host's main cost.
 * Any thread. */
#ifndef PROTO_BULK_H
#define PROTO_BULK_H

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Writes past the cache, which saves reading what is overwritten, and meanwhile starts loading as many
 * bytes from `soon`. Call bulk_publish() before another thread may look. */
static inline void bulk_copy(uint8_t *to, const uint8_t *from, size_t bytes, const uint8_t *soon)
{
    enum {
        LINE = 64,
        VECTOR = 16
    };
    size_t done = -(uintptr_t)to % VECTOR;

    if (done > bytes)
        done = bytes;
    memcpy(to, from, done);
    for (unsigned step = 0; done + VECTOR <= bytes; done += VECTOR, step++) {
        if (step % (LINE / VECTOR) == 0)
            __builtin_prefetch(soon + done, 0, 2);
#ifdef __SSE2__
        _mm_stream_si128((__m128i *)(to + done), _mm_loadu_si128((const __m128i *)(from + done)));
#else
        memcpy(to + done, from + done, VECTOR);
#endif
    }
    memcpy(to + done, from + done, bytes - done);
}

static inline void bulk_publish(void)
{
#ifdef __SSE2__
    _mm_sfence();
#endif
}

#endif
