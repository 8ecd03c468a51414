/* A switch port of any kind, and one worker's way into it. What differs between kinds stays behind this
 * header. The port_ calls are for the control thread, the queue_ calls for the worker that owns the queue. */
#ifndef DATAPLANE_PORT_PORT_H
#define DATAPLANE_PORT_PORT_H

#include "dataplane/drop.h"
#include "dataplane/port/frame.h"
#include "dataplane/port/share.h"
#include "proto/counter.h"

enum {
    QUEUE_BURST = 64, /* frames in one receive or transmit */
    QUEUE_FDS = 2,
    QUEUE_NONE = -1,
};

struct port {
    const struct port_driver *driver;
    const struct dataplane_config *switch_config;
    const struct port_config *config;
    const struct pools *pools;
    void *state; /* the driver's */
    unsigned index;
    unsigned mtu;
    unsigned queues;   /* to receive from: one, or one for each worker */
    uint16_t udp_port; /* the switch's control port. A port of kind udp chooses it if it is 0 */
    bool bridges;
    bool shared_transmit; /* workers without a queue may transmit too */
    bool takes_offloads;  /* unfinished checksums and TCP batches */
    atomic_bool takes_udp_batches;
    const char *steering;
    char steering_reason[160];
};

/* What all the queues of one worker have in common. */
struct queue_set {
    unsigned worker;
    struct counter drops[DROP_COUNT];
    uint64_t unflushed; /* a bit for each port */
    struct share share;
    /* Passes finished frames to the worker that can transmit them, and returns how many it took. */
    unsigned (*relay)(struct queue_set *set, const struct port *port, struct rte_mbuf **frames,
                      unsigned count);
};

struct queue {
    struct port *port;
    struct queue_set *set;
    int index; /* among the port's queues, or QUEUE_NONE */
    unsigned waiting;
    struct counter rx_packets, rx_bytes, tx_packets, tx_bytes, tx_dropped, handoffs;
    struct rte_mbuf *frames[QUEUE_BURST];
};

/* What a port will take once it is open. */
struct port_plan {
    unsigned mtu;
    unsigned held; /* mbufs */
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

    unsigned (*receive)(struct queue *queue, struct rte_mbuf **frames);
    /* Takes over the frames that it sent, and returns their number. The rest, at the end, stay the caller's.
     */
    unsigned (*transmit)(struct queue *queue, struct rte_mbuf **frames, unsigned count);
    void (*send)(struct queue *queue, const struct peer *to, const struct outgoing *burst, unsigned count);
};

const char *port_kind_name(enum port_kind kind);
bool port_check(const struct dataplane_config *config, unsigned index, struct port_plan *plan,
                struct dataplane_error *error);
bool port_open(struct port *port, const struct dataplane_config *config, unsigned index,
               const struct pools *pools, struct dataplane_error *error);
void port_close(struct port *port);

static inline bool port_link_up(struct port *port)
{
    return !port->driver->link_up || port->driver->link_up(port);
}

/* For drivers: says how datagrams reach their worker, and why. */
void port_set_steering(struct port *port, const char *steering, const char *reason);

/* The worker that polls a port's first queue. Ports with a single queue are dealt out in turn. */
static inline unsigned port_home(const struct port *port)
{
    return port->queues > 1 ? 0 : port->index % port->switch_config->workers;
}

void queue_init(struct queue *queue, struct port *port, struct queue_set *set);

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

static inline void queue_count_drops(struct queue *queue, enum frame_drop reason, unsigned count)
{
    counter_add(&queue->set->drops[reason], count);
}

/* For drivers that send without mbufs: of a burst, the first `sent` datagrams left. */
void queue_count_burst(struct queue *queue, const struct outgoing *burst, unsigned count, unsigned sent);

#endif
