/* Why the protocol drops a datagram. The dataplane adds its own reasons for frames. */
#ifndef PROTO_DROP_H
#define PROTO_DROP_H

/* X(identifier, name, meaning) */
#define WIRE_DROPS(X)                                                                                        \
    X(SHORT, "short-datagram", "shorter than its kind of datagram must be")                                  \
    X(VERSION, "wrong-version", "another protocol, or a version of this one that the switch does not speak") \
    X(KIND, "unknown-kind", "a kind of datagram that does not exist or does not belong on this UDP port")    \
    X(CONNECTION, "unknown-connection", "its connection has ended, or belongs to another address")           \
    X(COOKIE, "bad-cookie", "a connection request without a current proof of its address")                   \
    X(FORGED, "not-authentic", "its connection is encrypted, and it was not made with the key")              \
    X(REPLAY, "replay", "an encrypted datagram that had come before, or is too old to tell")                 \
    X(STALE, "stale-packet", "delayed for so long that its numbers can no longer be trusted")                \
    X(DUPLICATE, "duplicate", "had already been received")                                                   \
    X(STREAM, "unknown-stream", "its group has ended or moved to a new epoch")                               \
    X(WINDOW, "outside-window", "sent without credit")                                                       \
    X(PAYLOAD, "bad-payload", "its length, operator or content is not valid")

enum wire_drop {
#define X(identifier, name, meaning) WIRE_DROP_##identifier,
    WIRE_DROPS(X)
#undef X
    WIRE_DROP_COUNT
};

#endif
