/* The dataplane's own state, and the rings that join its threads. Every ring has one producer and one
 * consumer. Only the files of this folder include it. */
#ifndef DATAPLANE_STATE_H
#define DATAPLANE_STATE_H

#include "dataplane/bridge/bridge.h"
#include "dataplane/doorbell.h"
#include "dataplane/port/port.h"

#include <poll.h>
#include <rte_ring.h>

enum {
    RING_PARCELS = 4096,
    RING_NOTICES = 1024,
    RING_MAIL = 4096,

    INCOMING_MAX = 256,
    SOURCE_CACHE_BITS = 8,
};

/* What a worker gets from another thread, apart from mail. */
struct parcel {
    struct rte_mbuf *frame;
    uint32_t port;
    enum {
        PARCEL_RECEIVED, /* a frame for one of its shards, which arrived on `port` */
        PARCEL_TRANSMIT, /* a finished frame for a port that it polls */
        PARCEL_SEND,     /* from the control thread: a struct peer, then a datagram */
    } kind;
};

/* A datagram for the control thread, or a batch of them. Its headers have been checked. */
struct notice {
    struct rte_mbuf *frame;
    uint16_t port;
    uint16_t payload_start;
    uint32_t payload_size;
};

/* Mail that waits on the control thread for room in a worker's ring. */
struct backlog {
    struct mail *items;
    size_t first, end, capacity;
};

/* Datagrams that wait for host_receive(), and the frames that hold them. */
struct intake {
    unsigned datagram_count, frame_count;
    struct incoming datagrams[INCOMING_MAX];
    struct rte_mbuf *frames[QUEUE_BURST];
};

/* Source addresses that the database has heard of lately, each with its port, so that most frames need no
 * lookup. */
struct source_cache {
    uint64_t expiry;
    uint64_t fdb_changes;
    uint64_t keys[1 << SOURCE_CACHE_BITS];
};

struct worker {
    struct dataplane *dataplane;
    unsigned index;
    struct host *host;
    struct outlet outlet;
    uint64_t now;
    unsigned bells_due; /* a bit for each worker that has been given something, and BELL_CONTROL */

    struct rte_ring
        *parcels[DATAPLANE_WORKERS]; /* by producer; the worker's own place is the control thread's */
    struct rte_ring *mail_in, *mail_out, *notices;
    struct rte_ring *sightings; /* of source addresses to learn: the address, with the port above it */

    unsigned polled_count;
    struct queue *polled[DATAPLANE_PORTS];
    unsigned watched_count;
    bool watches_all; /* every polled queue has descriptors to sleep on */
    struct pollfd watched[1 + DATAPLANE_PORTS * QUEUE_FDS];

    struct source_cache sources;
    struct intake intake;
    struct queue_set set;
    struct queue queues[DATAPLANE_PORTS];
    struct doorbell bell;
};

enum {
    BELL_CONTROL = 1 << DATAPLANE_WORKERS,
    SIGHTING_PORT_SHIFT = 48,
};

struct dataplane {
    struct dataplane_config config;
    unsigned shards;
    uint8_t shard_owners[LIMIT_SHARDS];
    atomic_bool stopping;
    struct worker *workers[DATAPLANE_WORKERS];
    struct pools pools;
    struct bridge bridge;
    struct port ports[DATAPLANE_PORTS];
    struct doorbell bell;

    /* The control thread's alone. */
    _Alignas(RTE_CACHE_LINE_SIZE) struct outlet outlet;
    struct backlog backlogs[DATAPLANE_WORKERS];
    uint64_t drops[DROP_COUNT];
    uint64_t next_sweep;
    unsigned launched;
};

/* worker.c. Creating and destroying are for the control thread. */
struct worker *worker_create(struct dataplane *dataplane, unsigned index);
void worker_destroy(struct worker *worker);
int worker_run(void *argument);
void worker_read_mail(struct worker *worker);

/* Queues a parcel for another worker. False if the ring is full. */
static inline bool worker_pass(struct worker *worker, unsigned to, struct parcel parcel)
{
    worker->bells_due |= 1U << to;
    return rte_ring_sp_enqueue_elem(worker->dataplane->workers[to]->parcels[worker->index], &parcel,
                                    sizeof parcel) == 0;
}

/* input.c. Both take over their frames. */
void input_frames(struct worker *worker, struct queue *queue, struct rte_mbuf **frames, unsigned count);
void input_handed_over(struct worker *worker, struct rte_mbuf *frame, unsigned port);

/* Gives the host the datagrams gathered so far. */
void input_deliver(struct worker *worker);

/* idle.c. For adaptive mode. */
void idle_prepare(struct worker *worker);
void idle_wait(struct worker *worker, uint64_t idle_since, uint64_t deadline);

/* service.c */
void service_init(struct dataplane *dataplane);

#endif
