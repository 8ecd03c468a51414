/* The work that a kernel leaves to a NIC, cutting batches and finishing checksums: how it is described, and
 * how it is done for a port that cannot. Any lcore. */
#ifndef DATAPLANE_PORT_OFFLOAD_H
#define DATAPLANE_PORT_OFFLOAD_H

#include "dataplane/port/frame.h"

#include <linux/virtio_net.h>

#ifndef VIRTIO_NET_HDR_GSO_UDP_L4
#define VIRTIO_NET_HDR_GSO_UDP_L4 5 /* since Linux 6.2 */
#endif

/* Records on a frame what the kernel said about it. False if that does not fit the frame. */
bool offload_from_kernel(struct rte_mbuf *frame, const struct virtio_net_hdr *header);

struct virtio_net_hdr offload_to_kernel(struct rte_mbuf *frame);

/* Marks a TCP or UDP frame as a batch of segments of `segment_size` payload bytes. False if it cannot be one.
 */
bool offload_mark_batch(struct rte_mbuf *frame, unsigned segment_size);

/* For drivers that hide the kernel's word: marks the frame if its checksum field holds just the
 * pseudo-header's sum. */
void offload_detect(struct rte_mbuf *frame);

/* How many packets offload_cut() makes of a FRAME_OFFLOADED frame. */
static inline unsigned offload_packets(struct rte_mbuf *frame)
{
    return frame_batch(frame) ? frame_batch(frame)->segments : 1;
}

/* Writes one of them, finished, and returns its length. */
unsigned offload_write(struct rte_mbuf *frame, unsigned index, uint8_t *out);

/* Finishes the checksum of a single packet. */
void offload_finish(uint8_t *data, unsigned length, const struct offload *offload);

/* A finished copy of one of them, or NULL if no mbuf is free. */
struct rte_mbuf *offload_cut(const struct pools *pools, struct rte_mbuf *frame, unsigned index);

#endif
