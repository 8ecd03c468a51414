/* The far side of a port of kind ring, for code in the same process that stands in for a NIC. Like one, it
 * gets frames in two segments and with RTE_MBUF_F_TX_UDP_CKSUM set, and may flag the checksums of its own as
 * good. One thread at a time may use each ring. */
#ifndef DATAPLANE_PORT_RING_H
#define DATAPLANE_PORT_RING_H

#include <rte_ring.h>

enum ring_direction {
    RING_TO_SWITCH,
    RING_FROM_SWITCH,
    RING_DIRECTIONS
};

/* The ring of mbufs between port number `port` and one worker, or NULL. */
struct rte_ring *ring_port_find(unsigned port, unsigned worker, enum ring_direction direction);

#endif
