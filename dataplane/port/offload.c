#include "dataplane/port/offload.h"

#include "dataplane/port/checksum.h"

#include <netinet/in.h>

/* Where the headers of a TCP or UDP frame lie. */
struct layout {
    unsigned ip, transport, payload, end;
    uint8_t protocol;
};

static bool find_in_ip4(const uint8_t *data, unsigned length, struct layout *layout)
{
    const uint8_t *ip = data + layout->ip;

    if (layout->ip + IP4_SIZE > length || ip[0] >> 4 != 4 || ip4_header_size(ip) < IP4_SIZE)
        return false;
    layout->transport = layout->ip + ip4_header_size(ip);
    layout->end = layout->ip + load16(ip + IP4_LENGTH);
    layout->protocol = ip[IP4_PROTOCOL];
    return !(load16(ip + IP4_FRAGMENT) & IP4_FRAGMENT_MASK);
}

static bool find_in_ip6(const uint8_t *data, unsigned length, struct layout *layout)
{
    const uint8_t *ip = data + layout->ip;

    layout->transport = layout->ip + IP6_SIZE;
    if (layout->transport > length || ip[0] >> 4 != 6)
        return false;
    layout->end = layout->transport + load16(ip + IP6_LENGTH);
    layout->protocol = ip[IP6_NEXT];
    while ((layout->protocol == IPPROTO_HOPOPTS || layout->protocol == IPPROTO_DSTOPTS) &&
           layout->transport + 2 <= length) {
        layout->protocol = data[layout->transport];
        layout->transport += (data[layout->transport + 1] + 1U) * 8;
    }
    return true;
}

static bool find_payload(const uint8_t *data, struct layout *layout)
{
    if (layout->protocol == IPPROTO_UDP) {
        layout->payload = layout->transport + UDP_SIZE;
        return layout->payload <= layout->end;
    }
    if (layout->protocol != IPPROTO_TCP || layout->transport + TCP_SIZE > layout->end)
        return false;
    layout->payload = layout->transport + (data[layout->transport + TCP_OFFSET] >> 4) * 4U;
    return layout->payload >= layout->transport + TCP_SIZE && layout->payload <= layout->end;
}

static bool find_layout(const struct rte_mbuf *frame, struct layout *layout)
{
    const uint8_t *data = frame_data(frame);
    unsigned length = frame->pkt_len;

    if (length < ETH_SIZE_MAX || frame->nb_segs != 1)
        return false;
    layout->ip = ETH_SIZE;
    while (layout->ip < ETH_SIZE_MAX && type_is_vlan(load16(data + layout->ip - 2)))
        layout->ip += VLAN_SIZE;

    uint16_t type = load16(data + layout->ip - 2);
    bool found = type == TYPE_IPV4 ? find_in_ip4(data, length, layout)
                                   : type == TYPE_IPV6 && find_in_ip6(data, length, layout);
    return found && layout->end <= length && layout->end <= UINT16_MAX + layout->transport &&
           find_payload(data, layout);
}

static uint16_t checksum_offset(uint8_t protocol)
{
    return protocol == IPPROTO_TCP ? TCP_CHECKSUM : UDP_CHECKSUM;
}

static uint64_t pseudo_sum(const uint8_t *data, const struct layout *layout)
{
    return checksum_pseudo(data + layout->ip, layout->protocol, layout->end - layout->transport);
}

static void mark_unfinished(struct rte_mbuf *frame, unsigned start, unsigned offset)
{
    *frame_offload(frame) =
        (struct offload){.checksum_start = (uint16_t)start, .checksum_offset = (uint16_t)offset};
    frame->ol_flags |= FRAME_OFFLOADED;
}

bool offload_mark_batch(struct rte_mbuf *frame, unsigned segment_size)
{
    uint8_t *data = frame_data(frame);
    struct offload *offload = frame_offload(frame);
    struct layout layout;

    if (segment_size == 0 || !find_layout(frame, &layout) || layout.end != frame->pkt_len ||
        layout.payload > UINT16_MAX)
        return false;
    mark_unfinished(frame, layout.transport, checksum_offset(layout.protocol));
    /* A batch that a NIC merged arrives with some segment's checksum. */
    checksum_seed(data + layout.transport + offload->checksum_offset, pseudo_sum(data, &layout));
    if (layout.end - layout.payload > segment_size) {
        offload->segment_size = (uint16_t)segment_size;
        offload->segments = (uint16_t)((layout.end - layout.payload + segment_size - 1) / segment_size);
        offload->ip_start = (uint16_t)layout.ip;
        offload->header_size = (uint16_t)layout.payload;
        offload->protocol = layout.protocol;
    }
    return true;
}

static bool batch_from_kernel(struct rte_mbuf *frame, const struct virtio_net_hdr *header)
{
    unsigned type = header->gso_type & ~VIRTIO_NET_HDR_GSO_ECN;
    bool tcp = type == VIRTIO_NET_HDR_GSO_TCPV4 || type == VIRTIO_NET_HDR_GSO_TCPV6;
    const struct offload *offload = frame_offload(frame);

    if ((!tcp && type != VIRTIO_NET_HDR_GSO_UDP_L4) || !offload_mark_batch(frame, header->gso_size))
        return false;
    /* In a tunnel the kernel means the inner headers, and these are the outer ones. */
    return offload->checksum_offset == (tcp ? TCP_CHECKSUM : UDP_CHECKSUM) &&
           (!(header->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM) || header->csum_start == offload->checksum_start);
}

bool offload_from_kernel(struct rte_mbuf *frame, const struct virtio_net_hdr *header)
{
    if (header->gso_type != VIRTIO_NET_HDR_GSO_NONE)
        return batch_from_kernel(frame, header);
    if (header->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM) {
        mark_unfinished(frame, header->csum_start, header->csum_offset);
        /* A checksum stored in the Ethernet header would let the sender rewrite the tag. */
        return header->csum_start >= ETH_SIZE &&
               header->csum_start + header->csum_offset + sizeof(uint16_t) <= frame->pkt_len;
    }
    if (header->flags & VIRTIO_NET_HDR_F_DATA_VALID)
        frame->ol_flags |= RTE_MBUF_F_RX_L4_CKSUM_GOOD;
    return true;
}

static uint8_t kernel_batch_type(const uint8_t *data, const struct offload *batch)
{
    if (batch->protocol == IPPROTO_UDP)
        return VIRTIO_NET_HDR_GSO_UDP_L4;

    uint8_t type = data[batch->ip_start] >> 4 == 4 ? VIRTIO_NET_HDR_GSO_TCPV4 : VIRTIO_NET_HDR_GSO_TCPV6;
    return data[batch->checksum_start + TCP_FLAGS] & TCP_CWR ? type | VIRTIO_NET_HDR_GSO_ECN : type;
}

struct virtio_net_hdr offload_to_kernel(struct rte_mbuf *frame)
{
    if (!(frame->ol_flags & FRAME_OFFLOADED))
        return (struct virtio_net_hdr){0};

    const struct offload *offload = frame_offload(frame);
    return (struct virtio_net_hdr){
        .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
        .gso_type =
            offload->segment_size ? kernel_batch_type(frame_data(frame), offload) : VIRTIO_NET_HDR_GSO_NONE,
        .hdr_len = offload->header_size,
        .gso_size = offload->segment_size,
        .csum_start = offload->checksum_start,
        .csum_offset = offload->checksum_offset,
    };
}

/* If a finished checksum happens to look like this, finishing it again gives the same value. */
void offload_detect(struct rte_mbuf *frame)
{
    const uint8_t *data = frame_data(frame);
    struct layout layout;
    uint8_t seed[2];

    if (!find_layout(frame, &layout))
        return;
    checksum_seed(seed, pseudo_sum(data, &layout));
    if (load16(seed) == load16(data + layout.transport + checksum_offset(layout.protocol))) {
        frame_set_length(frame, layout.end);
        mark_unfinished(frame, layout.transport, checksum_offset(layout.protocol));
    }
}

static void adjust_headers(uint8_t *data, unsigned length, const struct offload *batch, unsigned index)
{
    uint8_t *ip = data + batch->ip_start, *transport = data + batch->checksum_start;
    unsigned transport_length = length - batch->checksum_start;

    if (ip[0] >> 4 == 4) {
        store16(ip + IP4_LENGTH, (uint16_t)(length - batch->ip_start));
        store16(ip + IP4_ID, (uint16_t)(load16(ip + IP4_ID) + index));
        checksum_renew_ip4(ip);
    } else {
        store16(ip + IP6_LENGTH, (uint16_t)(length - batch->ip_start - IP6_SIZE));
    }
    if (batch->protocol == IPPROTO_UDP) {
        store16(transport + UDP_LENGTH, (uint16_t)transport_length);
    } else {
        store32(transport + TCP_SEQUENCE, load32(transport + TCP_SEQUENCE) + index * batch->segment_size);
        if (index > 0)
            transport[TCP_FLAGS] &= (uint8_t)~TCP_CWR;
        if (index + 1 < batch->segments)
            transport[TCP_FLAGS] &= (uint8_t) ~(TCP_FIN | TCP_PSH);
    }
    checksum_seed(transport + batch->checksum_offset, checksum_pseudo(ip, batch->protocol, transport_length));
}

void offload_finish(uint8_t *data, unsigned length, const struct offload *offload)
{
    uint8_t *start = data + offload->checksum_start;
    uint64_t sum = checksum_bytes(start, length - offload->checksum_start);

    if (offload->checksum_offset == UDP_CHECKSUM)
        checksum_store_udp(start + UDP_CHECKSUM, sum);
    else
        checksum_store(start + offload->checksum_offset, sum);
}

static unsigned packet_length(struct rte_mbuf *frame, unsigned index)
{
    const struct offload *batch = frame_batch(frame);

    if (!batch)
        return frame->pkt_len;
    return RTE_MIN(frame->pkt_len - index * batch->segment_size,
                   (unsigned)batch->header_size + batch->segment_size);
}

unsigned offload_write(struct rte_mbuf *frame, unsigned index, uint8_t *out)
{
    const struct offload *offload = frame_offload(frame);
    unsigned length = packet_length(frame, index), headers = offload->header_size;

    memcpy(out, frame_data(frame), headers);
    memcpy(out + headers, frame_data(frame) + headers + (size_t)index * offload->segment_size,
           length - headers);
    if (offload->segment_size)
        adjust_headers(out, length, offload, index);
    offload_finish(out, length, offload);
    return length;
}

struct rte_mbuf *offload_cut(const struct pools *pools, struct rte_mbuf *frame, unsigned index)
{
    struct rte_mbuf *packet = frame_new(pools, packet_length(frame, index));

    if (packet)
        offload_write(frame, index, frame_data(packet));
    return packet;
}
