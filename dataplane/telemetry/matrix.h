/* One worker's share of the traffic matrix: a table that only it writes and that never moves an entry, so the
 * control thread can read it meanwhile. Clearing replaces the tables under RCU. */
#ifndef DATAPLANE_TELEMETRY_MATRIX_H
#define DATAPLANE_TELEMETRY_MATRIX_H

#include "dataplane/caches.h"
#include "dataplane/port/frame.h"
#include "dataplane/telemetry/telemetry.h"
#include "proto/counter.h"

enum {
    MATRIX_BITS = 16,             /* twice the room for MATRIX_PAIRS, which keeps searches short */
    MATRIX_OWN = DATAPLANE_PORTS, /* in place of a port, for what the switch sends */
};

struct matrix_entry {
    _Atomic uint64_t key; /* 0 in an empty place */
    struct counter packets, bytes, port;
};

struct matrix {
    atomic_uint used;
    uint16_t places[MATRIX_PAIRS]; /* of the entries in use, so that a reader need not search */
    struct matrix_entry overflow;
    struct matrix_entry entries[1 << MATRIX_BITS];
};

/* The two addresses as they lie in an IPv4 header. */
static inline uint64_t matrix_key(uint32_t source, uint32_t destination)
{
    return htobe64((uint64_t)source << 32 | destination);
}

/* 0 unless the frame, which may have a tag, is IPv4. */
static inline uint64_t matrix_key_of(const struct rte_mbuf *frame)
{
    const uint8_t *data = frame_data(frame);
    unsigned tag = load16(data + ETH_TYPE) == TYPE_VLAN ? VLAN_SIZE : 0;
    uint64_t key;

    if (frame->pkt_len < ETH_SIZE + tag + IP4_SIZE || load16(data + ETH_TYPE + tag) != TYPE_IPV4)
        return 0;
    memcpy(&key, data + ETH_SIZE + tag + IP4_SOURCE, sizeof key);
    return key;
}

static inline struct matrix_entry *matrix_home(struct matrix *matrix, uint64_t key)
{
    uint64_t mixed = key * CACHE_MIX;

    return &matrix->entries[(mixed ^ mixed >> 32) * CACHE_MIX >> (64 - MATRIX_BITS)];
}

/* Finds or makes a pair's entry, or returns the overflow. */
struct matrix_entry *matrix_seek(struct matrix *matrix, uint64_t key, unsigned port);

/* Does nothing without a matrix or a key. */
static inline void matrix_add(struct matrix *matrix, uint64_t key, unsigned port, struct traffic traffic)
{
    if (!matrix || !key)
        return;

    struct matrix_entry *entry = matrix_home(matrix, key);
    if (unlikely(atomic_load_explicit(&entry->key, memory_order_relaxed) != key))
        entry = matrix_seek(matrix, key, port);
    counter_add(&entry->packets, traffic.packets);
    counter_add(&entry->bytes, traffic.bytes);
    counter_set(&entry->port, port);
}

/* Control thread. Gives the dataplane empty tables for its next rules, and leaves the former ones to the
 * caller. False, with nothing changed, if memory is short. */
bool matrix_renew(struct dataplane *dataplane);

#endif
