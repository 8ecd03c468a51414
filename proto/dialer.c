#include "proto/dialer.h"

#include "proto/number.h"

#define RETRY (40 * MILLISECOND)
#define RETRY_AFTER_REFUSAL SECOND

enum {
    TRIES_PER_MTU = 10
};

void dialer_init(struct dialer *dialer, struct outlet *outlet, const struct peer *peer,
                 const struct handshake *call)
{
    *dialer = (struct dialer){
        .outlet = outlet, .peer = *peer, .call = *call, .own_mtu = min_u64(peer->mtu, LIMIT_MTU_MAX)};
    dialer->call.kind = WIRE_CONNECT;
    dialer_restart(dialer);
}

void dialer_restart(struct dialer *dialer)
{
    dialer->state = DIALER_HELLO;
    dialer->call.nonce++;
    dialer->retry_at = 0;
}

static void take_challenge(struct dialer *dialer, const struct handshake *challenge, uint32_t from_ip)
{
    if (dialer->state == DIALER_CONNECT &&
        (challenge->cookie == dialer->call.cookie || from_ip != dialer->peer.ip))
        return;
    dialer->state = DIALER_CONNECT;
    dialer->call.cookie = challenge->cookie;
    dialer->switch_mtu = challenge->mtu;
    dialer->tries = 0;
    dialer->retry_at = 0;
    if (!dialer->settled) {
        dialer->peer.ip = from_ip;
        dialer->peer.mtu = dialer->own_mtu;
    }
    dialer->peer.mtu = max_u64(min_u64(dialer->peer.mtu, challenge->mtu), LIMIT_MTU_MIN);
}

bool dialer_receive(struct dialer *dialer, const struct handshake *answer, uint32_t from_ip, size_t length,
                    uint64_t now)
{
    if (dialer->state == DIALER_DONE || answer->nonce != dialer->call.nonce)
        return false;
    if (answer->kind == WIRE_CHALLENGE)
        take_challenge(dialer, answer, from_ip);
    if (answer->kind == WIRE_REFUSE) {
        dialer->refusal = answer->failure;
        dialer_restart(dialer);
        dialer->retry_at = NEVER;
    }
    if (answer->kind != WIRE_WELCOME || dialer->state != DIALER_CONNECT ||
        length + WIRE_IP_UDP_SIZE < dialer->peer.mtu)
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
