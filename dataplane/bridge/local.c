#include "dataplane/bridge/local.h"

enum {
    ARP_OPERATION = 6,
    ARP_SENDER_MAC = 8,
    ARP_SENDER_IP = 14,
    ARP_TARGET_MAC = 18,
    ARP_TARGET_IP = 24,
    ARP_SIZE = 28,
    ARP_REQUEST = 1,
    ARP_REPLY = 2,

    ICMP_CODE = 1,
    ICMP_CHECKSUM = 2,
    ICMP_SIZE = 8,
    ICMP_ECHO_REPLY = 0,
    ICMP_ECHO_REQUEST = 8,
};

bool local_udp_sum_is_good(const struct packet *packet)
{
    uint64_t sum = checksum_pseudo(packet->ip, IPPROTO_UDP, packet->length) +
                   checksum_bytes(packet->transport, packet->length);

    return load16(packet->transport + UDP_CHECKSUM) != 0 && checksum_fold(sum) == CHECKSUM_INTACT;
}

static void turn_around(struct rte_mbuf *frame, uint32_t own_ip, size_t length)
{
    uint8_t *data = frame_data(frame);

    store_mac(data, load_mac(data + ETH_SOURCE));
    store_mac(data + ETH_SOURCE, mac_of_switch(own_ip));
    frame_set_length(frame, length);
    frame->ol_flags = 0;
}

bool local_answer_ping(struct rte_mbuf *frame, const struct packet *packet)
{
    uint8_t *ip = packet->ip, *icmp = ip + IP4_SIZE;
    uint32_t own_ip = load32(ip + IP4_DESTINATION);

    if (packet->length < ICMP_SIZE || packet->transport[0] != ICMP_ECHO_REQUEST ||
        packet->transport[ICMP_CODE] != 0 ||
        checksum_fold(checksum_bytes(packet->transport, packet->length)) != CHECKSUM_INTACT)
        return false;

    memmove(icmp, packet->transport, packet->length); /* the request's IP options are left out */
    icmp[0] = ICMP_ECHO_REPLY;
    store16(icmp + ICMP_CHECKSUM, 0);
    checksum_store(icmp + ICMP_CHECKSUM, CHECKSUM_INTACT + checksum_bytes(icmp, packet->length));

    ip[0] = IP4_PLAIN;
    ip[IP4_TTL] = IP4_DEFAULT_TTL;
    store16(ip + IP4_LENGTH, (uint16_t)(IP4_SIZE + packet->length));
    store32(ip + IP4_DESTINATION, load32(ip + IP4_SOURCE));
    store32(ip + IP4_SOURCE, own_ip);
    checksum_renew_ip4(ip);
    turn_around(frame, own_ip, ETH_SIZE + IP4_SIZE + packet->length);
    return true;
}

static bool is_ipv4_arp(const struct rte_mbuf *frame)
{
    /* Ethernet, IPv4, and the sizes of their addresses */
    static const uint8_t start[] = {0, 1, 8, 0, MAC_SIZE, 4};

    return frame->pkt_len >= ETH_SIZE + ARP_SIZE &&
           memcmp(frame_data(frame) + ETH_SIZE, start, sizeof start) == 0;
}

uint32_t local_arp_sender(const struct rte_mbuf *frame)
{
    return is_ipv4_arp(frame) ? load32(frame_data(frame) + ETH_SIZE + ARP_SENDER_IP) : 0;
}

bool local_arp_request(const struct rte_mbuf *frame, uint32_t *wanted_ip)
{
    const uint8_t *arp = frame_data(frame) + ETH_SIZE;

    if (!is_ipv4_arp(frame) || load16(arp + ARP_OPERATION) != ARP_REQUEST)
        return false;
    *wanted_ip = load32(arp + ARP_TARGET_IP);
    return true;
}

void local_answer_arp(struct rte_mbuf *frame, uint32_t own_ip)
{
    uint8_t *arp = frame_data(frame) + ETH_SIZE;
    uint32_t wanted_ip = load32(arp + ARP_TARGET_IP);

    store16(arp + ARP_OPERATION, ARP_REPLY);
    memcpy(arp + ARP_TARGET_MAC, arp + ARP_SENDER_MAC, ARP_TARGET_MAC - ARP_SENDER_MAC);
    store_mac(arp + ARP_SENDER_MAC, mac_of_switch(wanted_ip));
    store32(arp + ARP_SENDER_IP, wanted_ip);
    turn_around(frame, own_ip, ETH_SIZE + ARP_SIZE);
}
