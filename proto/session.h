/* A host's whole side of the protocol: one connection to its leaf, remade whenever the switch forgets it,
 * and the groups that ride on it. Datagrams and the time go in; datagrams and a deadline come out. One
 * thread at a time. */
#ifndef PROTO_SESSION_H
#define PROTO_SESSION_H

#include "proto/channel.h"
#include "proto/clock.h"
#include "proto/dialer.h"
#include "proto/member.h"

enum membership_state {
    MEMBERSHIP_OFFERED, /* waiting for an epoch, the first or a later one */
    MEMBERSHIP_SEALED,
    MEMBERSHIP_OVER, /* left, or failed if `failure` says so. The session has let go of it */
};

struct combiner;

/* The caller fills the first seven fields (the key's tenant aside). */
struct membership {
    struct group_key key;
    unsigned rank, size;
    uint32_t join_timeout_ms;
    uint64_t nonce;                /* random */
    struct combiner *combiner;     /* NULL for collectives */
    struct operator_set operators; /* a combine's are in its recipe */

    enum membership_state state;
    struct failure failure;
    struct member member;
    struct layout layout; /* of the last seal */
    struct list node;
    uint64_t roster, joined_at;
    uint32_t ticket, stream, epoch;
    struct end interruption; /* why the last epoch ended */
};

/* Something besides groups that rides on the connection. */
struct rider {
    struct list node;
    /* The connection is about to end; `why` starts with "switch NAME". Its streams must close. */
    void (*interrupt)(struct rider *rider, const char *why);
    void (*message)(struct rider *rider, const struct message *message);
};

struct session_config {
    struct outlet *outlet;
    struct peer address; /* any switch of the fabric, with this host's MTU */
    bool exact;          /* that very switch is wanted, not this host's leaf */
    const char *tenant;
    struct access_terms terms;
    uint32_t timeout_ms;
    uint32_t receive_buffer, send_buffer;
    uint64_t nonce; /* random */
};

struct session_totals {
    uint64_t sent, received, resent, connections;
};

struct session_path;

struct session {
    struct awake_clock clock;
    struct dialer dialer;
    struct channel channel; /* open while session_connected(); its heard_at lasts beyond that */
    struct session_path *paths[LIMIT_SHARDS];
    struct list memberships, riders;
    uint32_t send_buffer, next_ticket;
    uint64_t review_at;
    bool someone_leaving;
    struct session_totals past;
    struct counter drops[WIRE_DROP_COUNT];
};

void session_init(struct session *session, const struct session_config *config, uint64_t now);

/* Says goodbye and frees everything. No membership or rider may remain. */
void session_close(struct session *session);

void session_receive(struct session *session, const struct incoming *datagrams, unsigned count, uint64_t now);

/* Call it after anything else here, and by the time that it returns. */
uint64_t session_flush(struct session *session, uint64_t now);

static inline bool session_connected(const struct session *session)
{
    return session->dialer.state == DIALER_DONE;
}

/* True, with the reason, if the switch has refused us or has been silent for the timeout. */
bool session_hopeless(const struct session *session, struct failure *failure);

struct session_totals session_totals(const struct session *session);

void session_join(struct session *session, struct membership *membership, uint64_t now);

/* Only once it has been sealed. On a failed membership the operation finishes at once. */
void session_submit(struct membership *membership, struct operation *operation);

/* It becomes MEMBERSHIP_OVER when all its operations are stable. */
void session_leave(struct session *session, struct membership *membership);

/* Ends it at once, with the failure `own`. The other ranks get `told`, whose text follows "rank N". */
void session_desert(struct session *session, struct membership *membership, const struct failure *told,
                    const struct failure *own);

/* Between session.c and what rides on it. */
struct path *session_path(struct session *session, unsigned shard, unsigned lanes);
void membership_offer(struct session *session, struct membership *membership);
void membership_interrupt(struct membership *membership, const struct end *cause);
void membership_quit(struct session *session, struct membership *membership, const struct failure *failure);
void membership_review(struct session *session, struct membership *membership);
void membership_dispatch(struct session *session, const struct message *message);

#endif
