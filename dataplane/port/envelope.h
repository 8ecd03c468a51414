/* The Ethernet, IPv4 and UDP headers around the switch's own datagrams. Any thread. */
#ifndef DATAPLANE_PORT_ENVELOPE_H
#define DATAPLANE_PORT_ENVELOPE_H

#include "dataplane/port/checksum.h"
#include "proto/io.h"

#include <netinet/in.h>

/* Writes ENVELOPE_SIZE bytes for `length` bytes of UDP payload, with the UDP checksum left unfinished. */
static inline void envelope_write(uint8_t *out, uint32_t source_ip, const struct peer *to, unsigned length)
{
    uint8_t *ip = out + ETH_SIZE, *udp = out + ENVELOPE_UDP;
    uint32_t first = (uint32_t)IP4_PLAIN << 24 | ECN_CAPABLE << 16 | (IP4_SIZE + UDP_SIZE + length);

    memcpy(out, to->mac, MAC_SIZE);
    store_mac(out + ETH_SOURCE, mac_of_switch(source_ip));
    store16(out + ETH_TYPE, TYPE_IPV4);

    /* Whole words, because the sums below would stall on reading back narrower stores. */
    store32(ip, first);
    store32(ip + IP4_ID, IP4_DONT_FRAGMENT);
    store32(ip + IP4_TTL, (uint32_t)IP4_DEFAULT_TTL << 24 | IPPROTO_UDP << 16);
    store32(ip + IP4_SOURCE, source_ip);
    store32(ip + IP4_DESTINATION, to->ip);
    checksum_store(ip + IP4_CHECKSUM, checksum_words(ip, IP4_SIZE));

    store16(udp, to->local_udp_port);
    store16(udp + UDP_DESTINATION, to->udp_port);
    store16(udp + UDP_LENGTH, (uint16_t)(UDP_SIZE + length));
    checksum_seed(udp + UDP_CHECKSUM, checksum_pseudo(ip, IPPROTO_UDP, UDP_SIZE + length));
}

/* UDP payload bytes. */
static inline unsigned outgoing_size(const struct outgoing *datagram)
{
    return WIRE_HEADER_SIZE + datagram->length;
}

static inline unsigned burst_size(const struct outgoing *burst, unsigned count)
{
    return (count - 1) * outgoing_size(burst) + outgoing_size(&burst[count - 1]);
}

#endif
