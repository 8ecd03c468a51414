/* Explicit congestion notification (RFC 3168) for what leaves by a congested port. Any lcore. */
#ifndef DATAPLANE_PORT_ECN_H
#define DATAPLANE_PORT_ECN_H

#include "dataplane/port/port.h"

/* Sets CE in a frame of `length` bytes, and returns whether it did. Only IP packets with ECT take it. */
bool ecn_mark(uint8_t *data, unsigned length);

/* Marks those that are not shared with another port, and counts them. */
void ecn_mark_frames(struct queue *queue, struct rte_mbuf **frames, unsigned count);

/* Asking a driver may cost a system call, so that waits until enough has been sent to matter. A kernel counts
 * each packet's overhead too, which is what the factor allows for. */
static inline bool ecn_congested(struct queue *queue)
{
    const struct port_driver *driver = queue->port->driver;
    size_t threshold = queue->rules.ecn_threshold_bytes;

    if (threshold == 0)
        return false;
    if (!driver->backlog)
        return queue->overflowed;
    if (queue->backlog_bytes + 4 * queue->unmeasured_bytes >= threshold) {
        queue->backlog_bytes = driver->backlog(queue);
        queue->unmeasured_bytes = 0;
    }
    return queue->backlog_bytes >= threshold;
}

#endif
