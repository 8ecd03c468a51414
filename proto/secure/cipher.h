/* The one place where datagrams are encrypted and decrypted. Each direction of each path has its own keys,
 * and the nonce is the packet number, which a path never repeats. The thread that owns the path owns this. */
#ifndef PROTO_SECURE_CIPHER_H
#define PROTO_SECURE_CIPHER_H

#include "proto/drop.h"
#include "proto/io.h"
#include "proto/secure/gcm.h"
#include "proto/secure/key.h"

enum {
    CIPHER_GENERATION_BITS = 23, /* a key serves 2^this packets, far below what wears GCM out */
    CIPHER_WINDOW = 8192,        /* packets behind the newest, among which replays are told from latecomers */
};

/* What a handshake leaves one end of a connection with. */
struct secrets {
    uint8_t sending[KEY_SIZE], receiving[KEY_SIZE];
};

struct cipher_key {
    uint64_t id; /* of the key that is expanded: its port and generation */
    struct gcm_key gcm;
};

struct cipher {
    struct secrets secrets;
    unsigned port;
    struct cipher_key sending, receiving;
    uint64_t seen_end, seen[CIPHER_WINDOW / 64];
};

/* `port` is 0 for the control port, and 1 + s for shard s. Never twice with the same secrets and port. */
void cipher_init(struct cipher *cipher, const struct secrets *secrets, unsigned port);
void cipher_wipe(struct cipher *cipher);

/* As the outlet's send(). The burst must be within its limits with a trailer on every datagram. */
void cipher_send(struct cipher *cipher, struct outlet *outlet, const struct peer *to,
                 const struct outgoing *burst, unsigned count);

/* Takes a datagram that holds at least a header. If it is authentic and new, writes it to `out` as it was
 * before encryption, WIRE_TRAILER_SIZE shorter. */
bool cipher_open(struct cipher *cipher, const struct incoming *datagram, uint8_t *out, enum wire_drop *why);

#endif
