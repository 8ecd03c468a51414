#include "proto/dialer.h"

#include "proto/number.h"

#include <sodium.h>

#define RETRY (40 * MILLISECOND)
#define RETRY_AFTER_REFUSAL SECOND
/* A switch that lacks our key cannot sign its refusal, so the real one gets this long to say otherwise. */
#define DOUBT (200 * MILLISECOND)

enum {
    TRIES_PER_MTU = 10
};

void dialer_init(struct dialer *dialer, struct outlet *outlet, const struct peer *peer,
                 const struct handshake *call, const struct access_terms *terms)
{
    *dialer = (struct dialer){.outlet = outlet,
                              .peer = *peer,
                              .call = *call,
                              .terms = *terms,
                              .own_mtu = min_u64(peer->mtu, LIMIT_MTU_MAX)};
    dialer->call.kind = WIRE_CONNECT;
    dialer_restart(dialer);
}

void dialer_restart(struct dialer *dialer)
{
    dialer->state = DIALER_HELLO;
    dialer->call.nonce++;
    dialer->retry_at = 0;
    dialer->refused_at = NEVER;
}

void dialer_set_terms(struct dialer *dialer, const struct access_terms *terms)
{
    dialer->terms = *terms;
    if (dialer->state != DIALER_DONE)
        dialer_restart(dialer);
}

void dialer_forget(struct dialer *dialer)
{
    sodium_memzero(dialer->own_half, sizeof dialer->own_half);
    sodium_memzero(&dialer->secrets, sizeof dialer->secrets);
}

static void take_challenge(struct dialer *dialer, const struct handshake *challenge, uint32_t from_ip)
{
    if (dialer->state == DIALER_CONNECT &&
        (challenge->cookie == dialer->call.cookie || from_ip != dialer->peer.ip))
        return;
    dialer->state = DIALER_CONNECT;
    dialer->call.cookie = challenge->cookie;
    dialer->call.protection = dialer->terms.protection;
    if (dialer->call.protection)
        proof_offer(&dialer->terms.key, &dialer->call, dialer->own_half);
    dialer->switch_mtu = challenge->mtu;
    dialer->tries = 0;
    dialer->retry_at = 0;
    if (!dialer->settled) {
        dialer->peer.ip = from_ip;
        dialer->peer.mtu = dialer->own_mtu;
    }
    dialer->peer.mtu = max_u64(min_u64(dialer->peer.mtu, challenge->mtu), LIMIT_MTU_MIN);
}

static void give_up(struct dialer *dialer, struct failure refusal)
{
    dialer->refusal = refusal;
    dialer_restart(dialer);
    dialer->retry_at = NEVER;
}

static void take_refusal(struct dialer *dialer, const struct handshake *refusal, uint64_t now)
{
    dialer->refused_at = min_u64(dialer->refused_at, now);
    if (!dialer->terms.protection || now - dialer->refused_at >= DOUBT)
        give_up(dialer, refusal->failure);
}

static bool accepts(struct dialer *dialer, const struct handshake *welcome)
{
    if (!dialer->terms.protection)
        return !welcome->protection;
    dialer->unproven =
        welcome->protection < dialer->terms.protection ||
        !proof_conclude(&dialer->terms.key, dialer->own_half, &dialer->call, welcome, &dialer->secrets);
    if (dialer->unproven)
        return false;
    if (welcome->protection != PROTECTION_ENCRYPTION || !gcm_obstacle())
        return true;
    give_up(dialer, failure_of(FAULT_REFUSED, "switch %s requires encryption, but here %s", welcome->name,
                               gcm_obstacle()));
    return false;
}

bool dialer_receive(struct dialer *dialer, const struct handshake *answer, uint32_t from_ip, size_t length,
                    uint64_t now)
{
    if (dialer->state == DIALER_DONE || answer->nonce != dialer->call.nonce)
        return false;
    if (answer->kind == WIRE_CHALLENGE)
        take_challenge(dialer, answer, from_ip);
    if (answer->kind == WIRE_REFUSE)
        take_refusal(dialer, answer, now);
    if (answer->kind != WIRE_WELCOME || dialer->state != DIALER_CONNECT ||
        length + WIRE_IP_UDP_SIZE < dialer->peer.mtu || !accepts(dialer, answer))
        return false;
    dialer->state = DIALER_DONE;
    dialer->round_trip = now + RETRY - max_u64(dialer->retry_at, RETRY);
    dialer->reply = *answer;
    dialer->refusal.fault = FAULT_NONE;
    dialer->settled = true;
    return true;
}

/* Silence after a challenge suggests a smaller MTU on the way. */
static void try_smaller(struct dialer *dialer)
{
    static const uint16_t common[] = {1500, 1400, LIMIT_MTU_MIN};

    dialer->tries = 0;
    for (size_t i = 0; i < sizeof common / sizeof *common && !dialer->settled; i++) {
        if (common[i] < dialer->peer.mtu) {
            dialer->peer.mtu = common[i];
            return;
        }
    }
    dialer->state = DIALER_HELLO;
}

uint64_t dialer_flush(struct dialer *dialer, uint64_t now)
{
    if (dialer->state == DIALER_DONE)
        return NEVER;
    if (dialer->retry_at == NEVER)
        dialer->retry_at = now + RETRY_AFTER_REFUSAL;
    if (now < dialer->retry_at)
        return dialer->retry_at;

    if (dialer->state == DIALER_CONNECT && dialer->tries++ == TRIES_PER_MTU)
        try_smaller(dialer);
    if (dialer->state == DIALER_CONNECT) {
        handshake_send(dialer->outlet, &dialer->peer, &dialer->call, dialer->peer.mtu - WIRE_IP_UDP_SIZE);
    } else {
        bool seeking = dialer->call.role == ROLE_HOST && !dialer->settled && !dialer->exact;
        struct handshake hello = {
            .kind = WIRE_HELLO, .flags = seeking ? WIRE_SEEK_LEAF : 0, .nonce = dialer->call.nonce};

        handshake_send(dialer->outlet, &dialer->peer, &hello, HANDSHAKE_HELLO_SIZE);
    }
    dialer->retry_at = now + RETRY;
    return dialer->retry_at;
}
