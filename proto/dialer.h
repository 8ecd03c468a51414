/* The calling end of the handshake, for a host and for a switch's uplink. It finds the host's own leaf
 * and the largest MTU that crosses both ways, and keeps to both when it calls again. */
#ifndef PROTO_DIALER_H
#define PROTO_DIALER_H

#include "proto/secure/proof.h"

enum dialer_state {
    DIALER_HELLO,
    DIALER_CONNECT,
    DIALER_DONE
};

struct dialer {
    struct outlet *outlet;
    struct peer peer;       /* its mtu is the one being tried, and then the one that worked */
    struct handshake call;  /* the CONNECT */
    struct handshake reply; /* the WELCOME */
    struct failure refusal; /* the last answer, if that was a refusal */
    struct access_terms terms;
    uint8_t own_half[KEY_SIZE]; /* private, and only until the WELCOME */
    struct secrets secrets;     /* from then until dialer_forget() */
    uint64_t refused_at;        /* when this attempt was first refused, or NEVER */
    bool unproven;              /* a WELCOME has come without proof, and none since with it */
    enum dialer_state state;
    bool exact;   /* a host that calls one switch in particular */
    bool settled; /* it has been welcomed before */
    unsigned tries;
    uint16_t own_mtu, switch_mtu;
    uint64_t retry_at, round_trip;
};

/* `call` gives the nonce to count from, the slot, role, name, timeout and receive buffer. */
void dialer_init(struct dialer *dialer, struct outlet *outlet, const struct peer *peer,
                 const struct handshake *call, const struct access_terms *terms);
void dialer_restart(struct dialer *dialer);

/* For the next connection. */
void dialer_set_terms(struct dialer *dialer, const struct access_terms *terms);

/* True if this was the WELCOME. */
bool dialer_receive(struct dialer *dialer, const struct handshake *answer, uint32_t from_ip, size_t length,
                    uint64_t now);

/* The secrets of the connection just made, or NULL if it is not encrypted. Call dialer_forget() once its path
 * has copied them. */
static inline const struct secrets *dialer_secrets(const struct dialer *dialer)
{
    return dialer->reply.protection == PROTECTION_ENCRYPTION ? &dialer->secrets : NULL;
}
void dialer_forget(struct dialer *dialer);

uint64_t dialer_flush(struct dialer *dialer, uint64_t now);

#endif
