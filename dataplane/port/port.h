/* A switch port of any kind, and one worker's way into it. What differs between kinds stays behind this
 * header. The port_ calls are for the control thread, the queue_ calls for the worker that owns the queue. */
#ifndef DATAPLANE_PORT_PORT_H
#define DATAPLANE_PORT_PORT_H

#include "dataplane/bridge/meter.h"
#include "dataplane/mirror/mirror.h"
#include "dataplane/port/frame.h"
#include "dataplane/port/interface.h"
#include "dataplane/port/share.h"
#include "dataplane/readers.h"
#include "dataplane/telemetry/drop_log.h"
#include "proto/counter.h"

enum {
    PORT_DEFAULT_MTU = 1500,
    QUEUE_BURST = 64, /* frames in one receive or transmit */
    QUEUE_FDS = 2,
    QUEUE_NONE = -1,
};

/* What is limited to a rate as it arrives. */
enum port_meter {
    METER_BROADCAST,
    METER_MULTICAST,
    METER_UNKNOWN,
    METER_PROBES,
    METER_LLDP,
    METER_ARP, /* only what the control thread is told of it */
    METER_COUNT
};

struct port {
    const struct port_driver *driver;
    const struct dataplane_config *switch_config;
    const struct pools *pools;
    struct rte_rcu_qsbr *readers;
    void *state; /* the driver's */
    unsigned index;
    unsigned mtu;
    int node;
    unsigned workers;  /* a bit for each that takes its bridged traffic */
    unsigned home;     /* the one that polls it if it has one queue, and sends for the control thread */
    unsigned queues;   /* to receive from: one, or one for each of the first so many workers */
    uint16_t udp_port; /* the switch's control port. A port of kind udp chooses it if it is 0 */
    bool bridges;
    bool shared_transmit; /* workers without a queue may transmit too */
    bool takes_offloads;  /* unfinished checksums and TCP batches */
    atomic_bool takes_udp_batches;
    const char *steering;
    char steering_reason[160];
    struct port_config config;  /* as it was when the port opened */
    struct interface interface; /* for the kinds that attach to one */
    _Alignas(RTE_CACHE_LINE_SIZE) struct meter meters[METER_COUNT];
};

/* What a reload can change while the port stays open. */
struct port_rules {
    uint16_t vlan;     /* of untagged frames, or 0 */
    uint16_t own_vlan; /* for the switch's own frames, where nothing else says which */
    bool engines, lldp;
    uint8_t mirrors[MIRROR_DIRECTIONS]; /* a bit for each that wants its packets */
    unsigned storm_limit;
    size_t ecn_threshold_bytes;
};

/* What all the queues of one worker have in common. */
struct queue_set {
    unsigned worker;
    uint32_t ip; /* the switch's */
    uint64_t now;
    struct counter drops[DROP_COUNT];
    uint64_t unflushed; /* a bit for each port */
    struct mirror *mirrors[MIRRORS];
    struct share share;
    /* Passes finished frames to the worker that can transmit them, and returns how many it took. */
    unsigned (*relay)(struct queue_set *set, const struct port *port, struct rte_mbuf **frames,
                      unsigned count);
};

struct queue_counters {
    struct counter rx_packets, rx_bytes, tx_packets, tx_bytes, tx_dropped, handoffs, storm_dropped,
        ecn_marked;
};

struct queue {
    struct port *port; /* NULL while its slot has none */
    struct queue_set *set;
    int index; /* among the port's queues, or QUEUE_NONE */
    unsigned waiting;
    struct port_rules rules;
    size_t backlog_bytes, unmeasured_bytes; /* in the port when it was last asked, and sent since */
    bool overflowed;                        /* the last transmit left frames over */
    struct queue_counters counters;
    struct drop_log *drops; /* by reason */
    struct rte_mbuf *frames[QUEUE_BURST];
};

/* What a port will take once it is open. */
struct port_plan {
    struct pool_plan pools;
    size_t own_bytes; /* of DPDK's memory, apart from the pools */
    bool absent;      /* the check failed because its interface does not exist */
};

struct port_driver {
    bool (*check)(const struct dataplane_config *config, const struct port_config *port,
                  struct port_plan *plan, struct dataplane_error *error);
    size_t state_size;
    /* After a failure too, close() releases what open() got. */
    bool (*open)(struct port *port, struct dataplane_error *error);
    void (*close)(struct port *port);
    bool (*link_up)(struct port *port); /* NULL: always */
    uint64_t (*missed)(struct port *port);
    /* Descriptors that are readable while a queue has frames. Returns their number. NULL or -1: it has none.
     */
    int (*descriptors)(const struct port *port, unsigned queue, int fds[QUEUE_FDS]);

    /* Bytes that have been transmitted and have not left yet. NULL: it cannot tell. */
    size_t (*backlog)(struct queue *queue);
    unsigned (*receive)(struct queue *queue, struct rte_mbuf **frames);
    /* Takes over the frames that it sent, and returns their number. The rest, at the end, stay the caller's.
     */
    unsigned (*transmit)(struct queue *queue, struct rte_mbuf **frames, unsigned count);
    void (*send)(struct queue *queue, const struct peer *to, const struct outgoing *burst, unsigned count);
};

const char *port_kind_name(enum port_kind kind);

static inline bool port_kind_attaches(enum port_kind kind)
{
    return kind == PORT_LINUX || kind == PORT_AF_PACKET || kind == PORT_AF_XDP;
}

/* The errors of both do not name the port. */
bool port_check(const struct dataplane_config *config, const struct port_config *port, struct port_plan *plan,
                struct dataplane_error *error);

/* Opens a copy of `draft`, which has the configurations, pools, readers, index, MTU and node. */
struct port *port_open(const struct port *draft, struct dataplane_error *error);

/* Frees it too. Takes NULL. */
void port_close(struct port *port);

static inline bool port_link_up(struct port *port)
{
    return !port->driver->link_up || port->driver->link_up(port);
}

/* The link_up() and the start of the check() of the kinds that attach to a kernel interface. */
bool port_interface_up(struct port *port);
bool interface_check(const struct dataplane_config *config, const struct port_config *port,
                     struct port_plan *plan, struct dataplane_error *error);

/* For drivers: says how datagrams reach their worker, and why. */
void port_set_steering(struct port *port, const char *steering, const char *reason);

/* For a queue with nothing waiting. `port` may be NULL. The counters go on. */
void queue_attach(struct queue *queue, struct port *port, const struct port_rules *rules);

/* Up to QUEUE_BURST frames. */
static inline unsigned queue_receive(struct queue *queue, struct rte_mbuf **frames)
{
    return queue->port->driver->receive(queue, frames);
}

/* As struct outlet's send(). Payloads may be shared until share_release(). */
static inline void queue_send(struct queue *queue, const struct peer *to, const struct outgoing *burst,
                              unsigned count)
{
    queue->port->driver->send(queue, to, burst, count);
}

/* The tag for datagrams to a peer, or 0 if they need none. */
static inline uint16_t queue_tag_for(const struct queue *queue, const struct peer *to)
{
    uint16_t vlan = to->vlan ? to->vlan : queue->rules.own_vlan;

    return vlan == queue->rules.vlan ? 0 : vlan;
}

/* Takes over one reference to a received frame, and cuts and finishes it if the port cannot. */
void queue_forward(struct queue *queue, struct rte_mbuf *frame);

void queue_flush(struct queue *queue);

/* Takes over up to QUEUE_BURST frames that the port can send as they are. They leave by the next
 * queue_flush(). */
static inline void queue_push_all(struct queue *queue, struct rte_mbuf *const *frames, unsigned count)
{
    if (queue->waiting + count > QUEUE_BURST)
        queue_flush(queue);
    memcpy(queue->frames + queue->waiting, frames, count * sizeof(struct rte_mbuf *));
    queue->waiting += count;
    queue->set->unflushed |= UINT64_C(1) << queue->port->index;
}

static inline void queue_push(struct queue *queue, struct rte_mbuf *frame)
{
    queue_push_all(queue, &frame, 1);
}

/* `sample` is one of the frames, or NULL. */
void queue_count_drops(struct queue *queue, enum frame_drop reason, uint64_t count,
                       const struct rte_mbuf *sample);

/* Counts a frame as the packets that it holds, and frees it. */
void queue_drop(struct queue *queue, enum frame_drop reason, struct rte_mbuf *frame);

/* Counts datagrams that never became frames. `first` is the first of them. */
void queue_count_unsent(struct queue *queue, enum frame_drop reason, unsigned count, const struct peer *to,
                        const struct outgoing *first);

/* For drivers that send without mbufs: of a burst, the first `sent` datagrams left. */
void queue_count_burst(struct queue *queue, const struct peer *to, const struct outgoing *burst,
                       unsigned count, unsigned sent);

#endif
