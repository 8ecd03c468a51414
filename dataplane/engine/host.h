/* The protocol side of one worker lcore: the transport and the engine instances of its shards. Shard s
 * belongs to worker s % workers. No DPDK, clock or heap, so the simulator runs it too.
 * host_create, host_destroy and host_drops are for the control thread, the rest for the worker. */
#ifndef DATAPLANE_ENGINE_HOST_H
#define DATAPLANE_ENGINE_HOST_H

#include "proto/drop.h"
#include "proto/io.h"

/* What crosses the rings between the control thread and a worker, by value. Whoever carries it
 * keeps the order, loses none and need not look inside. */
struct mail {
    void *subject;
    void *cells;
    uint32_t kind;
    uint32_t a, b, c;
};

struct host_config {
    unsigned max_connections;
    struct outlet *outlet;
    /* Queues mail for manager_mail(). False if the ring is full; the host tries again later. */
    bool (*post)(void *context, const struct mail *mail);
    /* Told, within host_receive(), of drops and of the datagram that began them. May be NULL. */
    void (*dropped)(void *context, const struct incoming *datagram, enum wire_drop reason, uint64_t count);
    void *context;
};

struct host;

struct host *host_create(const struct host_config *config);
void host_destroy(struct host *host);

/* Takes datagrams of this worker's shards, in the order of arrival. Sends nothing. */
void host_receive(struct host *host, const struct incoming *datagrams, unsigned count, uint64_t now);

/* Takes mail from the manager. Sends nothing. */
void host_mail(struct host *host, const struct mail *mail, uint64_t now);

/* Runs due timers and sends what is ready. Call it after receiving, and by the time that it returns
 * (NEVER when idle). It costs a few instructions when there is nothing to do. */
uint64_t host_flush(struct host *host, uint64_t now);

uint64_t host_drops(const struct host *host, enum wire_drop reason);

#endif
