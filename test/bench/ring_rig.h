/* A switch with one ring port whose workers the caller steps, and the hosts behind that port. It does the
 * manager's part for their paths. A call on lcore w acts on worker w, with its queue and its shard; starting,
 * stopping and rig_service() are for lcore 0. Failures end the program. */
#ifndef TEST_BENCH_RING_RIG_H
#define TEST_BENCH_RING_RIG_H

#include "dataplane/dataplane.h"
#include "dataplane/engine/engine.h"
#include "dataplane/port/envelope.h"
#include "dataplane/port/frame.h"

enum {
    RIG_HOSTS = 8,
    RIG_WORKERS_MAX = 2,
    RIG_MTU = 1500, /* the usual one */
    RIG_PAYLOAD_START = ENVELOPE_SIZE + WIRE_HEADER_SIZE,
};

/* The caller sets outlet.send. */
struct rig_host {
    struct outlet outlet;
    struct path path;
    struct flight flights[PATH_DATA_SPAN];
    unsigned index;
    struct shard_path switch_side;
};

/* Each worker gets a CPU of its own, if there are enough. */
struct dataplane *rig_start(unsigned workers, unsigned mtu);
void rig_attach(struct dataplane *dataplane, struct rig_host *host, unsigned index);

/* Steps the worker until it is idle, and returns the nanoseconds that this took. */
uint64_t rig_step(struct dataplane *dataplane);

/* Gives the worker's mail to `mail`, which may be NULL. */
void rig_service(struct dataplane *dataplane, void (*mail)(void *context, const struct mail *mail));

/* Fails if mbufs have leaked. rte_eal_cleanup() is the caller's. */
void rig_stop(struct dataplane *dataplane);

/* Makes it a frame from this host with `length` bytes of payload. */
void rig_address(struct rte_mbuf *frame, const struct rig_host *host, unsigned length);

/* A new frame with a copy of the payload. */
struct rte_mbuf *rig_frame(const struct rig_host *host, const struct outgoing *datagram);

/* Writes the datagram's header into the frame, and queues that at the port. */
void rig_send(struct rte_mbuf *frame, const struct outgoing *datagram);

/* The next frame from the switch and the index of its host, or NULL. */
struct rte_mbuf *rig_receive(unsigned *index);

void *rig_need(void *memory);

/* Sorts them. */
double rig_median(double *values, unsigned count);

#endif
