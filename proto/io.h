/* How datagrams enter and leave the state machines. Sockets, DPDK ports and the simulator all stand
 * behind these types. */
#ifndef PROTO_IO_H
#define PROTO_IO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    WIRE_HEADER_SIZE = 32
};

/* The other end of an exchange, in host byte order. The state machines read the first three fields
 * and hand the rest back as they got it. */
struct peer {
    uint32_t ip;
    uint16_t udp_port;
    uint16_t mtu;            /* of the switch port that reaches it */
    uint16_t local_udp_port; /* our source port; a client's socket ignores it */
    uint16_t port;           /* index of the switch port that reaches it */
    uint8_t mac[6];          /* next hop */
    uint16_t vlan;           /* that its frames are tagged with, or 0 */
};

/* One UDP payload whose checksum was found good. Valid only during the call that is given it. */
struct incoming {
    const uint8_t *data;
    uint32_t ip; /* source */
    uint16_t udp_port;
    uint16_t length;
    uint8_t shard;  /* which data port of the switch it belongs to */
    bool congested; /* ECN CE */
};

/* Whether all but their data is the same. */
static inline bool incoming_alike(const struct incoming *a, const struct incoming *b)
{
    enum {
        FROM = offsetof(struct incoming, ip),
        TO = offsetof(struct incoming, congested) + sizeof(bool),
    };
    _Static_assert(TO - FROM == 10, "no padding lies between the fields");

    return memcmp((const char *)a + FROM, (const char *)b + FROM, TO - FROM) == 0;
}

/* One UDP payload to send: the header, then `length` bytes at `payload`. */
struct outgoing {
    uint8_t header[WIRE_HEADER_SIZE];
    const void *payload;
    uint16_t length;
};

struct outlet {
    /* Sends a burst: 1..LIMIT_BURST datagrams of LIMIT_BURST_BYTES at most, all of one length except
     * that the last may be shorter. Nothing that it is given may be read after it returns. A datagram
     * that cannot be sent counts as lost. On a worker, within one host_flush(), equal payload
     * pointers and lengths mean equal bytes if wire_is_shareable(). */
    void (*send)(struct outlet *outlet, const struct peer *to, const struct outgoing *burst, unsigned count);
};

enum {
    OUTLET_SHARED_MIN = 256
};

#endif
