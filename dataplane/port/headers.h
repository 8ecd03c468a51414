/* Offsets into Ethernet, IP, UDP and TCP headers, and access to their fields at any alignment. Any thread. */
#ifndef DATAPLANE_PORT_HEADERS_H
#define DATAPLANE_PORT_HEADERS_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    MAC_SIZE = 6,
    ETH_SOURCE = 6,
    ETH_TYPE = 12,
    ETH_SIZE = 14,
    ETH_FRAME_MIN = 60,
    VLAN_SIZE = 4,
    ETH_SIZE_MAX = ETH_SIZE + 2 * VLAN_SIZE,

    TYPE_IPV4 = 0x0800,
    TYPE_ARP = 0x0806,
    TYPE_VLAN = 0x8100,
    TYPE_IPV6 = 0x86DD,
    TYPE_QINQ = 0x88A8,
    TYPE_PROBE = 0x88B6, /* the second of those for local experiments */
    TYPE_LLDP = 0x88CC,

    IP4_TOS = 1,
    IP4_LENGTH = 2,
    IP4_ID = 4,
    IP4_FRAGMENT = 6,
    IP4_TTL = 8,
    IP4_PROTOCOL = 9,
    IP4_CHECKSUM = 10,
    IP4_SOURCE = 12,
    IP4_DESTINATION = 16,
    IP4_SIZE = 20,
    IP4_SIZE_MAX = 60,
    IP4_PLAIN = 0x45, /* the first byte of a header without options */
    IP4_DONT_FRAGMENT = 0x4000,
    IP4_FRAGMENT_MASK = 0x3FFF,
    IP4_DEFAULT_TTL = 64,
    ECN_CAPABLE = 2,
    ECN_CONGESTED = 3,

    IP6_LENGTH = 4,
    IP6_NEXT = 6,
    IP6_SOURCE = 8,
    IP6_SIZE = 40,

    UDP_DESTINATION = 2,
    UDP_LENGTH = 4,
    UDP_CHECKSUM = 6,
    UDP_SIZE = 8,

    TCP_SEQUENCE = 4,
    TCP_OFFSET = 12,
    TCP_FLAGS = 13,
    TCP_CHECKSUM = 16,
    TCP_SIZE = 20,
    TCP_FIN = 0x01,
    TCP_PSH = 0x08,
    TCP_CWR = 0x80,

    /* In the frames that the switch builds. */
    ENVELOPE_UDP = ETH_SIZE + IP4_SIZE,
    ENVELOPE_SIZE = ENVELOPE_UDP + UDP_SIZE,
};

#define MAC_BROADCAST UINT64_C(0xFFFFFFFFFFFF)
#define MAC_LINK_LOCAL UINT64_C(0x0180C2000000) /* the first of 16 */
#define MAC_LLDP UINT64_C(0x0180C200000E)
#define MAC_PROBE UINT64_C(0x035400000001)

static inline uint16_t load16(const uint8_t *at)
{
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return be16toh(value);
}

static inline uint32_t load32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return be32toh(value);
}

static inline void store16(uint8_t *at, uint16_t value)
{
    value = htobe16(value);
    memcpy(at, &value, sizeof value);
}

static inline void store32(uint8_t *at, uint32_t value)
{
    value = htobe32(value);
    memcpy(at, &value, sizeof value);
}

/* A MAC address is handled as a 48-bit number, its first byte highest. */
static inline uint64_t load_mac(const uint8_t *at)
{
    return (uint64_t)load16(at) << 32 | load32(at + 2);
}

static inline void store_mac(uint8_t *at, uint64_t mac)
{
    store16(at, (uint16_t)(mac >> 32));
    store32(at + 2, (uint32_t)mac);
}

static inline bool mac_is_group(uint64_t mac)
{
    return mac >> 40 & 1;
}

/* Derived from the IP address, so that it outlasts a restart and a child needs no ARP for its parent. */
static inline uint64_t mac_of_switch(uint32_t ip)
{
    return UINT64_C(0x0254) << 32 | ip;
}

/* The source of LLDP frames and probes. With the switch's own, a neighbour would learn that on a blocked
 * port. */
static inline uint64_t mac_of_port(uint32_t ip, unsigned port)
{
    return (UINT64_C(0x0600) | port) << 32 | ip;
}

static inline bool mac_is_switch(uint64_t mac)
{
    return mac == mac_of_switch((uint32_t)mac);
}

static inline bool type_is_vlan(uint16_t type)
{
    return type == TYPE_VLAN || type == TYPE_QINQ;
}

static inline unsigned ip4_header_size(const uint8_t *ip)
{
    return (ip[0] & 0x0FU) * 4;
}

#endif
