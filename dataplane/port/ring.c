#include "dataplane/port/ring.h"

#include "dataplane/error.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/ethdev.h"

#include <rte_errno.h>
#include <rte_eth_ring.h>

enum {
    RING_SIZE = 4096
};

struct ring_port {
    struct ethdev ethdev;
    struct rte_ring *rings[RING_DIRECTIONS][DATAPLANE_WORKERS];
};

static void name_ring(char name[RTE_RING_NAMESIZE], unsigned port, unsigned worker,
                      enum ring_direction direction)
{
    snprintf(name, RTE_RING_NAMESIZE, "p%u_%s%u", port, direction == RING_TO_SWITCH ? "rx" : "tx", worker);
}

struct rte_ring *ring_port_find(unsigned port, unsigned worker, enum ring_direction direction)
{
    char name[RTE_RING_NAMESIZE];

    name_ring(name, port, worker, direction);
    return rte_ring_lookup(name);
}

static bool ring_check(const struct dataplane_config *config, const struct port_config *port,
                       struct port_plan *plan, struct dataplane_error *error)
{
    (void)port;
    (void)error;
    plan->pools.held = config->workers * RING_SIZE;
    return true;
}

static bool create_rings(const struct port *port)
{
    struct ring_port *self = port->state;
    char name[RTE_RING_NAMESIZE];

    for (enum ring_direction direction = 0; direction < RING_DIRECTIONS; direction++) {
        for (unsigned worker = 0; worker < port->queues; worker++) {
            name_ring(name, port->index, worker, direction);
            self->rings[direction][worker] =
                rte_ring_create(name, RING_SIZE, SOCKET_ID_ANY, RING_F_SP_ENQ | RING_F_SC_DEQ);
            if (!self->rings[direction][worker])
                return false;
        }
    }
    return true;
}

static bool ring_open(struct port *port, struct dataplane_error *error)
{
    struct ring_port *self = port->state;
    const struct ethdev_options options = {.mtu = port->mtu};
    char name[16];
    int id = -1;

    port->queues = port->switch_config->workers;
    snprintf(name, sizeof name, "%u", port->index);
    if (create_rings(port))
        id = rte_eth_from_rings(name, self->rings[RING_TO_SWITCH], port->queues,
                                self->rings[RING_FROM_SWITCH], port->queues, rte_socket_id());
    if (id < 0)
        return error_set(error, "cannot make its rings: %s", rte_strerror(rte_errno));
    self->ethdev.id = (uint16_t)id;
    self->ethdev.attached = true;
    snprintf(self->ethdev.vdev, sizeof self->ethdev.vdev, "net_ring_%s", name);
    if (!ethdev_start(port, &options, error))
        return false;
    self->ethdev.takes_chains = true;
    self->ethdev.finishes_checksums = true;
    return true;
}

static void ring_close(struct port *port)
{
    struct ring_port *self = port->state;

    ethdev_close(port);
    for (enum ring_direction direction = 0; direction < RING_DIRECTIONS; direction++) {
        for (unsigned worker = 0; worker < DATAPLANE_WORKERS; worker++) {
            struct rte_ring *ring = self->rings[direction][worker];
            void *frame;

            while (ring && rte_ring_dequeue(ring, &frame) == 0)
                rte_pktmbuf_free(frame);
            rte_ring_free(ring);
        }
    }
}

static size_t ring_backlog(struct queue *queue)
{
    const struct ring_port *self = queue->port->state;

    return (size_t)rte_ring_count(self->rings[RING_FROM_SWITCH][queue->index]) * queue->port->mtu;
}

const struct port_driver DRIVER_RING = {
    .check = ring_check,
    .state_size = sizeof(struct ring_port),
    .open = ring_open,
    .close = ring_close,
    .missed = ethdev_missed,
    .backlog = ring_backlog,
    .receive = ethdev_receive,
    .transmit = ethdev_transmit,
    .send = ethdev_send,
};
