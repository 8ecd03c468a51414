/* The datagrams that make a connection: HELLO, CHALLENGE, CONNECT, then WELCOME or REFUSE. The switch
 * keeps nothing until CONNECT returns its cookie, and never sends more than it received. CONNECT and
 * WELCOME are padded to the MTU that they try. Any thread. */
#ifndef PROTO_HANDSHAKE_H
#define PROTO_HANDSHAKE_H

#include "proto/failure.h"
#include "proto/wire.h"

enum {
    HANDSHAKE_HELLO_SIZE = 64
}; /* HELLO and CHALLENGE, as UDP payloads */

enum role {
    ROLE_HOST = 1,
    ROLE_SWITCH
};

/* Each kind carries the fields that name it. */
struct handshake {
    uint8_t kind, flags;
    uint64_t nonce;            /* all: the caller's own, for this attempt */
    uint64_t cookie;           /* CHALLENGE, CONNECT */
    uint16_t mtu;              /* CHALLENGE: of the switch port */
    uint16_t slot;             /* CONNECT, WELCOME: what the sender wants to find in headers */
    char name[LIMIT_NAME + 1]; /* CONNECT: a host's tenant, or a switch's name. WELCOME: the switch's */
    uint8_t role;              /* CONNECT */
    uint32_t timeout_ms;       /* CONNECT */
    uint32_t receive_buffer;   /* CONNECT: bytes */
    uint32_t tag;              /* WELCOME */
    struct failure failure;    /* REFUSE */
};

/* Sends it as a UDP payload of `size` bytes. */
void handshake_send(struct outlet *outlet, const struct peer *to, struct handshake *handshake, size_t size);

/* `data` holds at least a header. */
bool handshake_read(struct handshake *handshake, const uint8_t *data, size_t length);

/* Sends RESET or BYE, which are a header alone. */
void handshake_end(struct outlet *outlet, const struct peer *to, uint8_t kind, uint16_t slot, uint32_t tag);

#endif
