/* The dataplane's own state, and the rings that join its threads. Every ring has one producer and one
 * consumer. Only the files of this folder include it. */
#ifndef DATAPLANE_STATE_H
#define DATAPLANE_STATE_H

#include "dataplane/admin/slots.h"
#include "dataplane/caches.h"
#include "dataplane/doorbell.h"
#include "dataplane/intercept.h"
#include "dataplane/mirror/copy.h"
#include "dataplane/port/bank.h"
#include "dataplane/telemetry/matrix.h"

#include <poll.h>
#include <rte_ring.h>

enum {
    RING_PARCELS = 4096,
    RING_NOTICES = 1024,
    RING_MAIL = 4096,

    INCOMING_MAX = 256,
};

/* What a worker gets from another thread, apart from mail. */
struct parcel {
    struct rte_mbuf *frame;
    uint32_t port;
    enum {
        PARCEL_RECEIVED, /* a frame for one of its shards, which arrived on `port` */
        PARCEL_MATCHED,  /* likewise, for one of its programs */
        PARCEL_TRANSMIT, /* a finished frame for a port that it polls */
        PARCEL_SEND,     /* from the control thread: a struct peer, then a datagram */
    } kind;
};

/* For the control thread: a datagram or a batch of them, whose headers have been checked, or else an LLDP
 * frame or a probe. */
struct notice {
    struct rte_mbuf *frame;
    uint16_t port;
    uint16_t payload_start; /* 0 unless it holds datagrams */
    uint32_t payload_size;
};

/* A source address for the database to learn. */
struct sighting {
    uint64_t station;
    uint32_t port;
    uint32_t ip; /* not 0: it is an ARP frame's sender instead, for addresses_hear() */
};

/* Mail that waits on the control thread for room in a worker's ring. */
struct backlog {
    struct mail *items;
    size_t first, end, capacity;
};

/* Datagrams that wait for host_receive(), and the frames that hold them. */
struct intake {
    unsigned port; /* that all of them came by */
    unsigned datagram_count, frame_count;
    struct incoming datagrams[INCOMING_MAX];
    struct rte_mbuf *frames[QUEUE_BURST];
};

struct worker {
    struct dataplane *dataplane;
    unsigned index;
    struct host *host;
    struct outlet outlet;
    uint64_t now;
    const struct rules *rules; /* valid during one turn of its loop */
    uint64_t generation;       /* of the rules that its queues follow */
    unsigned bells_due;        /* a bit for each worker that has been given something, and BELL_CONTROL */
    struct matrix *matrix;     /* of those rules, or NULL */
    bool sent;                 /* in this turn */
    uint64_t busy_since;       /* the start of the last turn if something arrived in it, else 0 */
    struct counter busy_ns;

    struct rte_ring
        *parcels[DATAPLANE_WORKERS]; /* by producer; the worker's own place is the control thread's */
    struct rte_ring *mail_in, *mail_out, *notices;
    struct rte_ring *sightings;

    unsigned polled_count;
    struct queue *polled[DATAPLANE_PORTS];
    unsigned watched_count;
    bool watches_all;       /* every polled queue has descriptors to sleep on */
    uint64_t crowded_until; /* it shares its CPU with threads that compute, and does not yield */
    struct pollfd watched[1 + DATAPLANE_PORTS * QUEUE_FDS];

    struct intake intake;
    struct queue_set set;
    struct queue queues[DATAPLANE_PORTS];
    struct caches caches;
    struct doorbell bell;
    struct drop_log drops[DATAPLANE_PORTS][DROP_REASONS];
};

enum {
    BELL_CONTROL = 1 << DATAPLANE_WORKERS
};

struct loops {
    uint32_t probes_sent;
    unsigned passed_count;
    uint64_t passed[256]; /* the latest probes of other switches */
};

/* The workers' busy time, as it was at the start of this second, and their shares of the one before. */
struct load {
    uint64_t started, measured;
    uint64_t busy_ns[DATAPLANE_WORKERS];
    double shares[DATAPLANE_WORKERS];
};

struct dataplane {
    struct dataplane_config
        config; /* workers read only what a reload leaves alone. Parents' ports are slots */
    unsigned shards;
    uint8_t shard_owners[LIMIT_SHARDS];
    atomic_bool stopping;
    struct worker *workers[DATAPLANE_WORKERS];
    struct rte_rcu_qsbr *readers;
    const struct rules *_Atomic rules;
    struct bridge bridge;
    struct interception interception;
    struct rules rule_books[2]; /* in turn */
    struct doorbell bell;

    /* The control thread's alone. */
    _Alignas(RTE_CACHE_LINE_SIZE) struct outlet outlet;
    struct backlog backlogs[DATAPLANE_WORKERS];
    uint64_t drops[DROP_COUNT];
    uint64_t handler_drops[WIRE_DROP_COUNT]; /* as last seen */
    struct drop_log drop_logs[DATAPLANE_PORTS][DROP_REASONS];
    struct matrix *matrices; /* by worker, or NULL */
    uint64_t matrix_since;
    struct load load;
    struct mirror *mirrors[MIRRORS];
    uint64_t next_sweep;
    unsigned launched;
    uint64_t generation;
    struct bank bank;
    struct slot slots[DATAPLANE_PORTS];
    uint8_t slot_of[DATAPLANE_PORTS]; /* each port of the configuration */
    struct loops loops;
    void (*log)(void *context, const char *line);
    void *log_context;
};

/* check.c. The first looks at nothing but the configuration, and the second plans the ports' buffers. */
bool check_settings(const struct dataplane_config *config, struct dataplane_error *error);
bool check_ports(const struct dataplane_config *config, struct bank *bank, size_t *own_bytes,
                 struct dataplane_error *error);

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

/* intake.c. Takes over a checked frame for one of the worker's shards. */
struct packet;
void intake_gather(struct worker *worker, struct rte_mbuf *frame, const struct packet *packet,
                   unsigned shard);

/* From a NIC, a burst arrives as frames with the same envelope. Once frames[0] has been gathered, those that
 * follow it need no other check. Returns how many did. */
unsigned intake_gather_followers(struct intake *intake, struct rte_mbuf **frames, unsigned count);

/* For struct host_config. */
void intake_host_dropped(void *context, const struct incoming *datagram, enum wire_drop reason,
                         uint64_t count);

/* Makes a sample of a datagram's header and the envelope of the checked frame that holds it. Any thread. */
void intake_sample_datagram(struct drop_log *log, const struct rte_mbuf *frame, const uint8_t *datagram,
                            size_t length);

/* Gives the host the datagrams gathered so far. */
void intake_deliver(struct worker *worker);

/* caches.c. Renew them before each burst. The second is false if no station can have the address. */
void caches_renew(struct worker *worker);
bool caches_note_source(struct queue *queue, struct worker *worker, uint64_t source, uint64_t station);
void caches_add_shortcut(const struct queue *queue, struct worker *worker, const struct rte_mbuf *frame,
                         const struct queue *out);
unsigned caches_take_shortcuts(const struct queue *queue, struct worker *worker, struct rte_mbuf **frames,
                               unsigned count);

/* forward.c. The first two take an untagged frame over, unless they name a drop. */
enum frame_drop forward_frame(struct queue *queue, struct worker *worker, struct rte_mbuf *frame);
void forward_back(struct queue *queue, struct rte_mbuf *frame);

/* As struct outlet's send(). */
void forward_burst(struct worker *worker, const struct peer *to, const struct outgoing *burst,
                   unsigned count);

/* idle.c. For adaptive mode. */
void idle_prepare(struct worker *worker);
void idle_wait(struct worker *worker, uint64_t idle_since, uint64_t deadline);

/* service.c */
void service_init(struct dataplane *dataplane);

/* Counts a drop of the control thread's own. `sample` may be NULL. */
void service_count_drop(struct dataplane *dataplane, unsigned slot, enum frame_drop reason,
                        const struct rte_mbuf *sample);

/* Sends a copy of an untagged frame by an open port, even a blocked one, with a tag unless that is 0. */
void service_transmit(struct dataplane *dataplane, unsigned slot, const uint8_t *data, unsigned length,
                      unsigned tag);

/* status.c. Call it several times a second. */
void status_measure_load(struct dataplane *dataplane, uint64_t now);

/* watch.c */
void watch_sweep(struct dataplane *dataplane, uint64_t now);
void watch_link(struct dataplane *dataplane, unsigned slot, bool up, uint64_t now);
void watch_reopen(struct dataplane *dataplane, unsigned slot, uint64_t now);
void watch_hear_lldp(struct dataplane *dataplane, unsigned slot, const struct rte_mbuf *frame, uint64_t now);
void watch_say_goodbye(struct dataplane *dataplane);
void watch_report(struct dataplane *dataplane, unsigned slot, const char *event, const char *detail);

/* Whether LLDP and probes make sense on it now. */
bool watch_has_neighbours(const struct slot *slot);

/* loops.c */
void loops_tend(struct dataplane *dataplane, unsigned slot, uint64_t now);
void loops_hear(struct dataplane *dataplane, unsigned slot, struct rte_mbuf *frame);

/* An address has moved to or from a port, as addresses do in a loop: it is probed soon, in that VLAN too. */
void loops_suspect(struct dataplane *dataplane, unsigned slot, unsigned vlan);

#endif
