/* 802.1Q tags. Inside the switch a frame is untagged, and its mbuf's vlan_tci holds its VLAN and priority.
 * Any lcore. */
#ifndef DATAPLANE_PORT_TAG_H
#define DATAPLANE_PORT_TAG_H

#include "dataplane/port/frame.h"

enum {
    TAG_VLAN_MASK = VLAN_IDS - 1
};

static inline unsigned frame_vlan(const struct rte_mbuf *frame)
{
    return frame->vlan_tci & TAG_VLAN_MASK;
}

/* Moves the addresses of the Ethernet header at `data` back to make room for a tag. Returns the new start. */
static inline uint8_t *tag_insert(uint8_t *data, uint16_t tci)
{
    memmove(data - VLAN_SIZE, data, ETH_TYPE);
    data -= VLAN_SIZE;
    store16(data + ETH_TYPE, TYPE_VLAN);
    store16(data + ETH_SIZE, tci);
    return data;
}

static inline void frame_grow_front(struct rte_mbuf *frame, int bytes)
{
    struct offload *offload = frame_offload(frame);

    frame->data_off = (uint16_t)(frame->data_off - bytes);
    frame_set_length(frame, frame->pkt_len + (uint32_t)bytes);
    if (!(frame->ol_flags & FRAME_OFFLOADED))
        return;
    offload->checksum_start = (uint16_t)(offload->checksum_start + bytes);
    if (offload->segment_size) {
        offload->ip_start = (uint16_t)(offload->ip_start + bytes);
        offload->header_size = (uint16_t)(offload->header_size + bytes);
    }
}

/* Both are for a frame that nobody else holds. */
static inline void frame_tag(struct rte_mbuf *frame)
{
    tag_insert(frame_data(frame), frame->vlan_tci);
    frame_grow_front(frame, VLAN_SIZE);
}

static inline void frame_untag(struct rte_mbuf *frame)
{
    uint8_t *data = frame_data(frame);

    frame->vlan_tci = load16(data + ETH_SIZE);
    memmove(data + VLAN_SIZE, data, ETH_TYPE);
    frame_grow_front(frame, -VLAN_SIZE);
}

#endif
