/* The switch as an IPv4 host: it checks the packets that are addressed to it, and answers ARP and ping.
 * Every frame given here has a whole Ethernet header. Any lcore. */
#ifndef DATAPLANE_BRIDGE_LOCAL_H
#define DATAPLANE_BRIDGE_LOCAL_H

#include "dataplane/drop.h"
#include "dataplane/port/checksum.h"
#include "dataplane/port/frame.h"

#include <netinet/in.h>

/* An IPv4 packet inside a frame. */
struct packet {
    uint8_t *ip;
    uint8_t *transport;
    unsigned length; /* from `transport` on */
};

/* Checks the header of the IPv4 packet in an untagged frame. */
static inline enum frame_drop local_parse_ip(const struct rte_mbuf *frame, struct packet *packet)
{
    uint8_t *ip = frame_data(frame) + ETH_SIZE;

    if (unlikely(frame->pkt_len < ETH_SIZE + IP4_SIZE))
        return DROP_IP_HEADER;

    unsigned header = ip4_header_size(ip), total = load16(ip + IP4_LENGTH);
    if (unlikely(ip[0] >> 4 != 4 || header < IP4_SIZE || total < header || ETH_SIZE + total > frame->pkt_len))
        return DROP_IP_HEADER;
    if ((frame->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_MASK) != RTE_MBUF_F_RX_IP_CKSUM_GOOD &&
        checksum_fold(checksum_words(ip, IP4_SIZE) + checksum_words(ip + IP4_SIZE, header - IP4_SIZE)) !=
            CHECKSUM_INTACT)
        return DROP_IP_CHECKSUM;
    if (unlikely(load16(ip + IP4_FRAGMENT) & IP4_FRAGMENT_MASK))
        return DROP_FRAGMENT;
    *packet = (struct packet){.ip = ip, .transport = ip + header, .length = total - header};
    return DROP_NONE;
}

bool local_udp_sum_is_good(const struct packet *packet);

static inline enum frame_drop local_check_udp(const struct rte_mbuf *frame, const struct packet *packet)
{
    if (unlikely(packet->length < UDP_SIZE || load16(packet->transport + UDP_LENGTH) != packet->length))
        return DROP_UDP_LENGTH;
    if ((frame->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_GOOD ||
        frame->ol_flags & FRAME_OFFLOADED)
        return DROP_NONE;
    return local_udp_sum_is_good(packet) ? DROP_NONE : DROP_UDP_CHECKSUM;
}

/* Turns an echo request into its reply, in place. False if it is anything else. */
bool local_answer_ping(struct rte_mbuf *frame, const struct packet *packet);

/* Whether an ARP frame is a request, and for which address. */
bool local_arp_request(const struct rte_mbuf *frame, uint32_t *wanted_ip);

/* The IPv4 address that an ARP request or reply gives for its sender, or 0. */
uint32_t local_arp_sender(const struct rte_mbuf *frame);

/* Turns a request into the reply of the switch that has the address, in place. */
void local_answer_arp(struct rte_mbuf *frame, uint32_t own_ip);

#endif
