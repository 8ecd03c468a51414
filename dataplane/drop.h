/* Why the dataplane drops a frame. proto/drop.h has the reasons for datagrams that got further. */
#ifndef DATAPLANE_DROP_H
#define DATAPLANE_DROP_H

/* X(identifier, name, meaning) */
#define FRAME_DROPS(X)                                                                             \
    X(RUNT, "runt", "shorter than an Ethernet header")                                             \
    X(OVERSIZE, "oversize", "longer than the MTU of the port that it arrived on")                  \
    X(SOURCE, "bad-source-mac", "its source address is zero, a group address or the switch's own") \
    X(OFFLOAD, "bad-offload",                                                                      \
      "a batched or unfinished frame that is not plain TCP or UDP, such as a tunnel's")            \
    X(VLAN, "wrong-vlan", "its port does not carry its VLAN, or takes no untagged frames")         \
    X(BLOCKED, "port-blocked", "its port is blocked, because of a cabling loop")                   \
    X(STORM, "storm", "flooding it would pass its port's storm_limit")                             \
    X(NO_ENGINES, "no-engines", "sent to a switch's engines through a port that offers none")      \
    X(LLDP, "bad-lldp", "a malformed LLDP frame, or one from a ninth neighbour on its port")       \
    X(LINK_LOCAL, "link-local", "sent to a group address that no bridge forwards, such as LACP's") \
    X(FILTERED, "filtered",                                                                        \
      "its destination lies behind the port that it arrived on, or no other port is up")           \
    X(TOO_BIG, "too-big", "longer than the MTU of the port that it should leave by")               \
    X(ETHERTYPE, "unknown-ethertype", "sent to the switch, but neither IPv4 nor ARP")              \
    X(ARP, "bad-arp", "sent to the switch, but not a whole ARP request for its address")           \
    X(IP_HEADER, "bad-ip-header", "its IPv4 version or lengths are wrong")                         \
    X(IP_CHECKSUM, "bad-ip-checksum", "its IPv4 header is damaged")                                \
    X(IP_ADDRESS, "wrong-ip-address", "sent to the switch's MAC address but another IP address")   \
    X(FRAGMENT, "ip-fragment", "the switch does not reassemble fragments sent to it")              \
    X(IP_PROTOCOL, "unknown-ip-protocol", "sent to the switch, but neither UDP nor ICMP")          \
    X(ICMP, "bad-icmp", "sent to the switch, but not an intact echo request")                      \
    X(UDP_LENGTH, "bad-udp-length", "its UDP length does not fit its IP packet")                   \
    X(UDP_CHECKSUM, "bad-udp-checksum", "its UDP checksum is wrong or missing")                    \
    X(UDP_PORT, "closed-udp-port", "the switch does not listen on its UDP port")                   \
    X(RX_FULL, "rx-full", "a batched frame found the port's socket buffer full")                   \
    X(NO_MBUF, "no-mbuf", "no packet buffer was free")                                             \
    X(HANDOFF_FULL, "handoff-full", "the ring to a worker was full")                               \
    X(CONTROL_FULL, "control-full", "the control thread is not taking any more")                   \
    X(TX_FAILED, "tx-failed", "the port's queue was full, or its link down")

enum frame_drop {
#define X(identifier, name, meaning) DROP_##identifier,
    FRAME_DROPS(X)
#undef X
    DROP_COUNT,
    DROP_NONE = DROP_COUNT
};

#endif
