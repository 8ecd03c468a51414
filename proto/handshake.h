/* The datagrams that make a connection: HELLO, CHALLENGE, CONNECT, then WELCOME or REFUSE. The switch
 * keeps nothing until CONNECT returns its cookie, and never sends more than it received. CONNECT and
 * WELCOME are padded to the MTU that they try. Any thread. */
#ifndef PROTO_HANDSHAKE_H
#define PROTO_HANDSHAKE_H

#include "proto/failure.h"
#include "proto/secure/key.h"
#include "proto/wire.h"

enum {
    HANDSHAKE_HELLO_SIZE = 64
}; /* HELLO and CHALLENGE, as UDP payloads */

enum role {
    ROLE_HOST = 1,
    ROLE_SWITCH
};

/* Each includes the one before. */
enum protection {
    PROTECTION_NONE,
    PROTECTION_KEY, /* both ends prove a key when they connect */
    PROTECTION_ENCRYPTION,
};

/* What one end asks of the other. There is a key unless the protection is none. */
struct access_terms {
    struct shared_key key;
    enum protection protection;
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
    uint8_t protection;        /* CONNECT: the least that the caller accepts. WELCOME: what holds */
    uint8_t half[KEY_SIZE];    /* CONNECT, WELCOME, if protected: of the key exchange */
    uint8_t proof[KEY_SIZE];   /* likewise */
    struct failure failure;    /* REFUSE */
};

/* Writes the fields that follow the header, and returns their size. */
size_t handshake_write(struct handshake *handshake, uint8_t *out, size_t size);

/* Sends it as a UDP payload of `size` bytes. */
void handshake_send(struct outlet *outlet, const struct peer *to, struct handshake *handshake, size_t size);

/* `data` holds at least a header. */
bool handshake_read(struct handshake *handshake, const uint8_t *data, size_t length);

/* Sends a RESET, which is a header alone. */
void handshake_reset(struct outlet *outlet, const struct peer *to, uint16_t slot, uint32_t tag);

#endif
