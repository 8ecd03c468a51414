/* What the kinds that DPDK drives have in common. The state of such a port begins with a struct ethdev, and
 * most of these calls fit struct port_driver, which says who may make them. */
#ifndef DATAPLANE_PORT_ETHDEV_H
#define DATAPLANE_PORT_ETHDEV_H

#include "dataplane/port/port.h"
#include "dataplane/port/steer.h"

struct ethdev {
    uint16_t id;
    bool attached;
    bool takes_chains;
    bool finishes_checksums;
    bool hides_offloads; /* frames may arrive with unfinished checksums, and nothing says so */
    unsigned patience;   /* attempts on a full transmit queue */
    uint16_t tx_descriptors;
    char vdev[32]; /* its name, if it is a virtual device */
    struct steering steering;
};

struct ethdev_options {
    unsigned mtu; /* to ask of the driver */
    uint16_t rx_descriptors, tx_descriptors;
    bool hardware; /* checksum offloads and RSS are worth using */
    bool rx_interrupts;
    struct rte_mempool *pool; /* to receive into. NULL: the port's */
};

/* Makes a virtual device of a driver such as "net_tap". */
bool ethdev_create(struct port *port, const char *driver, const char *arguments,
                   struct dataplane_error *error);

/* Sets up port->queues queues, or one if the device has fewer, starts it and tries to steer. */
bool ethdev_start(struct port *port, const struct ethdev_options *options, struct dataplane_error *error);

void ethdev_close(struct port *port);
bool ethdev_link_up(struct port *port);
uint64_t ethdev_missed(struct port *port);
unsigned ethdev_receive(struct queue *queue, struct rte_mbuf **frames);
unsigned ethdev_transmit(struct queue *queue, struct rte_mbuf **frames, unsigned count);
void ethdev_send(struct queue *queue, const struct peer *to, const struct outgoing *burst, unsigned count);

#endif
