/* Why the protocol drops a datagram. The dataplane adds its own reasons for frames. */
#ifndef PROTO_DROP_H
#define PROTO_DROP_H

/* X(identifier, name, meaning, what to do) */
#define WIRE_DROPS(X)                                                                                        \
    X(SHORT, "short-datagram", "shorter than its kind of datagram must be",                                  \
      "Find the sender in the sample; it is probably not a client")                                          \
    X(VERSION, "wrong-version", "another protocol, or a version of this one that the switch does not speak", \
      "Run the same release on the sender and the switch")                                                   \
    X(KIND, "unknown-kind", "a kind of datagram that does not exist or does not belong on this UDP port",    \
      "Make the port in the sender's TRIB_SWITCH match udp_port")                                            \
    X(CONNECTION, "unknown-connection", "its connection has ended, or belongs to another address",           \
      "Harmless after a job or the switch has ended; else look for NAT on the way")                          \
    X(COOKIE, "bad-cookie", "a connection request without a current proof of its address",                   \
      "Harmless after a restart; else look for NAT or a forged source address")                              \
    X(FORGED, "not-authentic", "its connection is encrypted, and it was not made with the key",              \
      "Find the sender in the sample; something on the way alters or forges datagrams")                      \
    X(REPLAY, "replay", "an encrypted datagram that had come before, or is too old to tell",                 \
      "Harmless in small numbers; else look for a loop, or for a sender that replays traffic")               \
    X(STALE, "stale-packet", "delayed for so long that its numbers can no longer be trusted",                \
      "Look for a long queue on the way from the sender")                                                    \
    X(DUPLICATE, "duplicate", "had already been received",                                                   \
      "Harmless in small numbers; else look for loss on the way back to the sender, or a busy host")         \
    X(STREAM, "unknown-stream", "its group has ended or moved to a new epoch",                               \
      "Harmless while groups start, end or move")                                                            \
    X(WINDOW, "outside-window", "sent without credit", "Run the same release on the sender and the switch")  \
    X(PAYLOAD, "bad-payload", "its length, operator or content is not valid",                                \
      "Read the sender's error, and run the same release on it and the switch")

enum wire_drop {
#define X(identifier, name, meaning, advice) WIRE_DROP_##identifier,
    WIRE_DROPS(X)
#undef X
    WIRE_DROP_COUNT
};

#endif
