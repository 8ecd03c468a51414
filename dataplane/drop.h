/* Why the dataplane drops a frame. proto/drop.h has the reasons for datagrams that got further. */
#ifndef DATAPLANE_DROP_H
#define DATAPLANE_DROP_H

/* X(identifier, name, meaning, what to do) */
#define FRAME_DROPS(X)                                                                                  \
    X(RUNT, "runt", "shorter than an Ethernet header", "Check the cable and the sender's NIC")          \
    X(OVERSIZE, "oversize", "longer than the MTU of the port that it arrived on",                       \
      "Raise the port's mtu, or lower the sender's")                                                    \
    X(SOURCE, "bad-source-mac", "its source address is zero, a group address or the switch's own",      \
      "Look for a host that uses this switch's MAC or IP address, or for a cabling loop")               \
    X(OFFLOAD, "bad-offload",                                                                           \
      "a batched or unfinished frame that is not plain TCP or UDP, such as a tunnel's",                 \
      "Turn off tunnel segmentation on the sender, with ethtool -K")                                    \
    X(VLAN, "wrong-vlan", "its port does not carry its VLAN, or takes no untagged frames",              \
      "Add the sample's VLAN to the port's vlan or trunk, or change the sender's")                      \
    X(BLOCKED, "port-blocked", "its port is blocked, because of a cabling loop",                        \
      "Remove the loop; `tribctl link show` says where it is")                                          \
    X(STORM, "storm", "flooding it would pass its port's storm_limit",                                  \
      "Find the sender in the sample, or raise storm_limit")                                            \
    X(NO_ENGINES, "no-engines", "sent to a switch's engines through a port that offers none",           \
      "Set engines = true on the port if its hosts may use them")                                       \
    X(LLDP, "bad-lldp", "a malformed LLDP frame, or one from a ninth neighbour on its port",            \
      "Look at the neighbour's LLDP agent, or for a hub on the port")                                   \
    X(LINK_LOCAL, "link-local", "sent to a group address that no bridge forwards, such as LACP's",      \
      "Harmless, unless the neighbour expects LACP or 802.1X, which this switch does not speak")        \
    X(FILTERED, "filtered",                                                                             \
      "its destination lies behind the port that it arrived on, or no other port is up",                \
      "Harmless in small numbers; else check the links with `tribctl port show`")                       \
    X(TOO_BIG, "too-big", "longer than the MTU of the port that it should leave by",                    \
      "Give both ports the same mtu, or lower the sender's")                                            \
    X(ETHERTYPE, "unknown-ethertype", "sent to the switch, but neither IPv4 nor ARP",                   \
      "Harmless; reach the switch by IPv4")                                                             \
    X(ARP, "bad-arp", "sent to the switch, but not a whole ARP request for its address",                \
      "Harmless in small numbers; else clear the sender's neighbour cache")                             \
    X(IP_HEADER, "bad-ip-header", "its IPv4 version or lengths are wrong",                              \
      "Check the sender's network stack")                                                               \
    X(IP_CHECKSUM, "bad-ip-checksum", "its IPv4 header is damaged",                                     \
      "Check the cable, and the sender's checksum offload")                                             \
    X(IP_ADDRESS, "wrong-ip-address", "sent to the switch's MAC address but another IP address",        \
      "The switch does not route; correct the sender's routes or neighbour cache")                      \
    X(FRAGMENT, "ip-fragment", "the switch does not reassemble fragments sent to it",                   \
      "Give the sender and the switch's ports the same MTU")                                            \
    X(IP_PROTOCOL, "unknown-ip-protocol", "sent to the switch, but neither UDP nor ICMP",               \
      "Harmless; the switch's address serves only its engines and ping")                                \
    X(ICMP, "bad-icmp", "sent to the switch, but not an intact echo request",                           \
      "Mostly a host's report that a client has gone, which is harmless")                               \
    X(UDP_LENGTH, "bad-udp-length", "its UDP length does not fit its IP packet",                        \
      "Check the sender's network stack and its segmentation offload")                                  \
    X(UDP_CHECKSUM, "bad-udp-checksum", "its UDP checksum is wrong or missing",                         \
      "Check the cable, and the sender's checksum offload")                                             \
    X(UDP_PORT, "closed-udp-port", "the switch does not listen on its UDP port",                        \
      "Make the port in the sender's TRIB_SWITCH match udp_port")                                       \
    X(PROGRAM, "program", "a program's transparent handler discarded it", "See `tribctl program show`") \
    X(RX_FULL, "rx-full", "a batched frame found the port's socket buffer full",                        \
      "Raise net.core.rmem_max, or give the workers more CPU")                                          \
    X(NO_MBUF, "no-mbuf", "no packet buffer was free",                                                  \
      "Look for a port that is not sending, and at the buffers in `tribctl switch show`")               \
    X(HANDOFF_FULL, "handoff-full", "the ring to a worker was full",                                    \
      "A worker is overloaded; give it a core of its own, or add workers")                              \
    X(CONTROL_FULL, "control-full", "the control thread is not taking any more",                        \
      "Find the sender in the sample, or give the control thread more CPU")                             \
    X(TX_FAILED, "tx-failed", "the port's queue was full, or its link down",                            \
      "Check the link; if it is up it is congested, so set ecn_threshold or spread the traffic")

enum frame_drop {
#define X(identifier, name, meaning, advice) DROP_##identifier,
    FRAME_DROPS(X)
#undef X
    DROP_COUNT,
    DROP_NONE = DROP_COUNT
};

#endif
