/* The memory in which workers leave copies of packets: a ring for each worker, which one reader empties. The
 * reader may be another process, so a worker takes nothing from here but the tail, and a wrong tail only
 * loses copies. No DPDK. */
#ifndef DATAPLANE_MIRROR_RING_H
#define DATAPLANE_MIRROR_RING_H

#include "dataplane/dataplane.h"
#include "proto/counter.h"

enum {
    MIRROR_SNAP_MAX = UINT16_MAX,
    MIRROR_ALIGNMENT = 64,
    MIRROR_SLACK = MIRROR_SNAP_MAX + 1 + MIRROR_ALIGNMENT, /* a record runs past its ring's end, unbroken */
};

enum mirror_direction {
    MIRROR_IN,
    MIRROR_OUT,
    MIRROR_DIRECTIONS
};

struct mirror_record {
    uint64_t time;   /* CLOCK_REALTIME, in nanoseconds */
    uint64_t lost;   /* copies for this port that found the ring full since its last record */
    uint32_t length; /* of the packet */
    uint16_t kept;
    uint8_t port; /* its number */
    uint8_t direction;
    uint8_t data[];
};

struct mirror_ring {
    _Alignas(MIRROR_ALIGNMENT) _Atomic uint64_t head; /* bytes ever written */
    _Alignas(MIRROR_ALIGNMENT) _Atomic uint64_t tail;
    _Alignas(MIRROR_ALIGNMENT) struct counter seen[DATAPLANE_PORTS], lost[DATAPLANE_PORTS];
    uint8_t records[];
};

struct mirror_memory {
    uint8_t *start;
    size_t capacity; /* of one ring; a multiple of MIRROR_ALIGNMENT */
    unsigned rings;
};

/* Of one port, over all rings. */
struct mirror_totals {
    uint64_t seen; /* packets, before sampling and filtering */
    uint64_t lost;
};

static inline size_t mirror_size(size_t capacity, unsigned rings)
{
    return rings * (sizeof(struct mirror_ring) + capacity + MIRROR_SLACK);
}

static inline struct mirror_ring *mirror_ring(const struct mirror_memory *memory, unsigned index)
{
    return (struct mirror_ring *)(memory->start + mirror_size(memory->capacity, index));
}

static inline size_t mirror_record_size(size_t kept)
{
    return (sizeof(struct mirror_record) + kept + 7) / 8 * 8;
}

/* The oldest unread record and its ring, or NULL. It lasts until mirror_release(). */
static inline const struct mirror_record *mirror_oldest(const struct mirror_memory *memory,
                                                        struct mirror_ring **source)
{
    const struct mirror_record *oldest = NULL;

    for (unsigned i = 0; i < memory->rings; i++) {
        struct mirror_ring *ring = mirror_ring(memory, i);
        uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
        const struct mirror_record *record = (const void *)(ring->records + tail % memory->capacity);

        if (atomic_load_explicit(&ring->head, memory_order_acquire) != tail &&
            (!oldest || record->time < oldest->time)) {
            oldest = record;
            *source = ring;
        }
    }
    return oldest;
}

static inline void mirror_release(struct mirror_ring *ring, const struct mirror_record *record)
{
    uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);

    atomic_store_explicit(&ring->tail, tail + mirror_record_size(record->kept), memory_order_release);
}

static inline struct mirror_totals mirror_totals(const struct mirror_memory *memory, unsigned port)
{
    struct mirror_totals totals = {0};

    for (unsigned i = 0; i < memory->rings; i++) {
        totals.seen += counter_get(&mirror_ring(memory, i)->seen[port]);
        totals.lost += counter_get(&mirror_ring(memory, i)->lost[port]);
    }
    return totals;
}

#endif
