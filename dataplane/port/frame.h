/* Frames in mbufs, and the pools that they come from. A received frame is always contiguous and pkt_len is
 * its length: a batch may outgrow the 16 bits of data_len, and then no driver ever sees it. The control
 * thread makes and destroys pools; any lcore takes from them. */
#ifndef DATAPLANE_PORT_FRAME_H
#define DATAPLANE_PORT_FRAME_H

#include "dataplane/dataplane.h"
#include "dataplane/port/headers.h"

#include <rte_mbuf.h>

enum {
    FRAME_BATCH_MAX = 65536 + 128, /* the longest IP packet and its link headers */
    FRAME_HEADROOM = 118,          /* puts the payloads of a burst on cache lines */
    FRAME_PRIVATE_SIZE = RTE_CACHE_LINE_SIZE,
    FRAME_BUFFER_OFFSET = sizeof(struct rte_mbuf) + FRAME_PRIVATE_SIZE, /* in the mbufs of our own pools */
};

/* In ol_flags: this machine's kernel vouches for the frame and left work undone, which frame_offload()
 * describes. */
#define FRAME_OFFLOADED RTE_MBUF_F_LAST_FREE

struct offload {
    uint16_t checksum_start;  /* the checksum covers the frame from here */
    uint16_t checksum_offset; /* from checksum_start to its field, which holds the pseudo-header's sum */
    uint16_t segment_size;    /* payload bytes of each segment but the last; 0 unless the frame is a batch */
    uint16_t segments;        /* this and the rest: for a batch only */
    uint16_t ip_start;
    uint16_t header_size; /* what each segment repeats */
    uint8_t protocol;
};

static inline uint8_t *frame_data(const struct rte_mbuf *frame)
{
    return rte_pktmbuf_mtod(frame, uint8_t *);
}

static inline void frame_set_length(struct rte_mbuf *frame, size_t length)
{
    frame->pkt_len = (uint32_t)length;
    frame->data_len = (uint16_t)RTE_MIN(length, (size_t)UINT16_MAX);
}

static inline struct offload *frame_offload(struct rte_mbuf *frame)
{
    return (struct offload *)(frame + 1);
}

/* NULL for a single packet. */
static inline const struct offload *frame_batch(struct rte_mbuf *frame)
{
    return frame->ol_flags & FRAME_OFFLOADED && frame_offload(frame)->segment_size ? frame_offload(frame)
                                                                                   : NULL;
}

/* rte_pktmbuf_free_bulk(), but quicker while the frames are plain mbufs of one pool. */
static inline void frames_free(struct rte_mbuf **frames, unsigned count)
{
    unsigned plain = 0;

    while (plain < count && frames[plain]->pool == frames[0]->pool && frames[plain]->nb_segs == 1 &&
           RTE_MBUF_DIRECT(frames[plain]) && rte_mbuf_refcnt_read(frames[plain]) == 1)
        plain++;
    if (plain)
        rte_mempool_put_bulk(frames[0]->pool, (void **)frames, plain);
    if (plain < count)
        rte_pktmbuf_free_bulk(frames + plain, count - plain);
}

/* What a frame amounts to on a wire. */
struct traffic {
    uint64_t packets, bytes;
};

static inline void traffic_add(struct traffic *traffic, struct rte_mbuf *frame)
{
    const struct offload *batch = frame_batch(frame);

    traffic->packets += batch ? batch->segments : 1;
    traffic->bytes += frame->pkt_len + (batch ? (batch->segments - 1U) * batch->header_size : 0);
}

enum pool_kind {
    POOL_FRAMES,  /* one packet of the largest MTU */
    POOL_HEADERS, /* what goes in front of a shared payload */
    POOL_BATCHES, /* FRAME_BATCH_MAX */
    POOL_KIND_COUNT
};

struct pool_plan {
    unsigned workers;
    unsigned mtu;
    unsigned held; /* mbufs that the ports' own queues can hold */
    bool dma;
    int node;        /* to take the memory from, or NODE_ANY */
    unsigned number; /* keeps the names of several sets apart */
};

struct pools {
    struct rte_mempool *of[POOL_KIND_COUNT];
    unsigned capacity[POOL_KIND_COUNT]; /* bytes of data in one mbuf */
};

/* NICs size their buffers in whole KB, and want room for tags and a CRC. */
static inline unsigned frame_capacity(unsigned mtu)
{
    return RTE_ALIGN_CEIL(mtu + 256, 1024);
}

size_t pools_bytes(const struct pool_plan *plan);
bool pools_create(struct pools *pools, const struct pool_plan *plan, struct dataplane_error *error);
bool pools_status(const struct pools *pools, unsigned index, struct mbuf_status *status);

/* For a driver that must not share its mbufs. NULL when memory is short. */
struct rte_mempool *pool_create_private(const char *name, unsigned count, unsigned capacity, int node);

/* Returns how many mbufs were still in use. */
unsigned pools_destroy(struct pools *pools);

/* A frame of `length` bytes, at most FRAME_BATCH_MAX, with nothing in them. NULL if the pool is empty. */
static inline struct rte_mbuf *frame_new(const struct pools *pools, size_t length)
{
    struct rte_mbuf *frame =
        rte_pktmbuf_alloc(pools->of[length <= pools->capacity[POOL_FRAMES] ? POOL_FRAMES : POOL_BATCHES]);

    if (frame) {
        frame->data_off = FRAME_HEADROOM;
        frame_set_length(frame, length);
    }
    return frame;
}

/* With all that the switch has noted about it. NULL if the pool is empty. */
static inline struct rte_mbuf *frame_copy(const struct pools *pools, struct rte_mbuf *frame)
{
    struct rte_mbuf *copy = frame_new(pools, frame->pkt_len);

    if (!copy)
        return NULL;
    memcpy(frame_data(copy), frame_data(frame), frame->pkt_len);
    copy->ol_flags = frame->ol_flags;
    copy->vlan_tci = frame->vlan_tci;
    if (frame->ol_flags & FRAME_OFFLOADED)
        *frame_offload(copy) = *frame_offload(frame);
    return copy;
}

#endif
