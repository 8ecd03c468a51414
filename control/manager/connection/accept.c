/* The answering end of the handshake. */
#include "control/manager/hash.h"
#include "control/manager/state.h"

#include <sodium.h>

#define COOKIE_PERIOD (4 * SECOND)

static uint64_t cookie_for(const struct manager *manager, const struct peer *from, uint64_t nonce,
                           uint64_t time)
{
    uint64_t facts[] = {(uint64_t)from->ip << 16 | from->udp_port, nonce, time / COOKIE_PERIOD}, cookie;

    crypto_shorthash((uint8_t *)&cookie, (const uint8_t *)facts, sizeof facts, manager->config.seed);
    return cookie;
}

static bool proves_address(const struct manager *manager, const struct peer *from,
                           const struct handshake *request)
{
    return request->cookie == cookie_for(manager, from, request->nonce, manager->now) ||
           request->cookie == cookie_for(manager, from, request->nonce, manager->now - COOKIE_PERIOD);
}

static void challenge(struct manager *manager, const struct peer *from, uint64_t nonce)
{
    struct handshake answer = {.kind = WIRE_CHALLENGE,
                               .nonce = nonce,
                               .cookie = cookie_for(manager, from, nonce, manager->now),
                               .mtu = from->mtu};

    handshake_send(manager->env.outlet, from, &answer, HANDSHAKE_HELLO_SIZE);
}

static bool same_address(const struct connection *connection, const struct peer *peer)
{
    const struct peer *known = &connection->channel.path.config.peer;

    return known->ip == peer->ip && known->udp_port == peer->udp_port;
}

static bool may_connect(struct manager *manager, const struct peer *from, const struct handshake *request,
                        struct access_terms *terms, struct failure *refusal)
{
    if (!access_admits(manager, request, terms, refusal))
        return false;
    if (manager->connection_count >= manager->config.max_connections) {
        *refusal =
            failure_of(FAULT_REFUSED, "has reached its limit of %u connections; raise `max_connections`",
                       manager->config.max_connections);
        return false;
    }
    if (request->role == ROLE_HOST)
        return usage_admits_host(manager, request->name, from->ip, refusal);

    uint32_t id = hash_switch_name(request->name);
    const struct connection *namesake = connection_to_child(manager, id);
    *refusal =
        failure_of(FAULT_REFUSED, "already knows another switch by the name \"%s\"; give each its own `name`",
                   request->name);
    return id != manager->id && (!namesake || same_address(namesake, from));
}

static struct handshake welcome_of(const struct manager *manager, uint64_t nonce, uint16_t slot, uint32_t tag,
                                   enum protection protection)
{
    struct handshake welcome = {
        .kind = WIRE_WELCOME, .nonce = nonce, .slot = slot, .tag = tag, .protection = protection};

    memcpy(welcome.name, manager->config.name, sizeof welcome.name);
    return welcome;
}

static uint16_t free_slot(struct manager *manager)
{
    do
        manager->next_slot = (manager->next_slot + 1) % manager->config.max_connections;
    while (manager->slots[LIMIT_PARENTS + manager->next_slot]);
    return LIMIT_PARENTS + manager->next_slot;
}

static struct connection *admit(struct manager *manager, const struct peer *from,
                                const struct handshake *request, size_t length, struct failure *refusal)
{
    struct access_terms terms;
    struct secrets secrets;

    if (!may_connect(manager, from, request, &terms, refusal))
        return NULL;
    bool host = request->role == ROLE_HOST;
    struct path_config config = {.peer = *from,
                                 .tag = (uint32_t)manager_random(manager),
                                 .peer_slot = request->slot,
                                 .peer_delay = host ? PATH_HOST_DELAY : PATH_DELAY,
                                 .secrets = terms.protection == PROTECTION_ENCRYPTION ? &secrets : NULL};
    struct handshake welcome =
        welcome_of(manager, request->nonce, free_slot(manager), config.tag, terms.protection);

    config.peer.mtu = (uint16_t)(length + WIRE_IP_UDP_SIZE);
    if (terms.protection && !proof_answer(&terms.key, request, &welcome, &secrets)) {
        *refusal = failure_of(FAULT_REFUSED, "was offered a key exchange that hides nothing");
        return NULL;
    }
    struct connection *connection = connection_open(manager, host ? CONNECTION_HOST : CONNECTION_CHILD,
                                                    welcome.slot, &config, request->name);
    sodium_memzero(&secrets, sizeof secrets);
    if (!connection) {
        *refusal = failure_of(FAULT_REFUSED, "is out of memory for connections");
        return NULL;
    }
    connection->terms = terms;
    memcpy(connection->their_proof, request->proof, KEY_SIZE);
    memcpy(connection->half, welcome.half, KEY_SIZE);
    memcpy(connection->proof, welcome.proof, KEY_SIZE);
    connection->nonce = request->nonce;
    connection->timeout = request->timeout_ms * MILLISECOND;
    connection->receive_buffer = request->receive_buffer;
    list_append(&manager->unconfirmed, &connection->peers);
    return connection;
}

static struct connection *find_repeated(const struct manager *manager, const struct peer *from,
                                        const struct handshake *request)
{
    list_each (struct connection, connection, &manager->unconfirmed, peers) {
        if (connection->nonce == request->nonce && same_address(connection, from) &&
            crypto_verify_32(connection->their_proof, request->proof) == 0)
            return connection;
    }
    return NULL;
}

static void answer_connect(struct manager *manager, const struct peer *from, const struct handshake *request,
                           size_t length)
{
    struct connection *connection = find_repeated(manager, from, request);
    struct handshake answer = {.kind = WIRE_REFUSE, .nonce = request->nonce};
    struct failure refusal;

    if (!connection)
        connection = admit(manager, from, request, length, &refusal);
    if (connection) {
        answer = welcome_of(manager, request->nonce, connection->slot, connection->channel.path.config.tag,
                            connection->terms.protection);
        memcpy(answer.half, connection->half, KEY_SIZE);
        memcpy(answer.proof, connection->proof, KEY_SIZE);
    } else {
        answer.failure = manager_refusal(manager, &refusal);
    }
    handshake_send(manager->env.outlet, from, &answer, length);
}

void accept_handshake(struct manager *manager, const struct peer *from, const struct handshake *request,
                      size_t length)
{
    size_t mtu = length + WIRE_IP_UDP_SIZE;

    if (request->kind == WIRE_HELLO) {
        challenge(manager, from, request->nonce);
    } else if (mtu < LIMIT_MTU_MIN || mtu > min_u64(from->mtu, LIMIT_MTU_MAX)) {
        manager_drop(manager, WIRE_DROP_PAYLOAD);
    } else if (!proves_address(manager, from, request)) {
        manager_drop(manager, WIRE_DROP_COOKIE);
        challenge(manager, from, request->nonce);
    } else {
        answer_connect(manager, from, request, length);
    }
}

/* A delayed copy of a CONNECT makes a connection too, so only one that is used displaces another. */
void accept_confirm(struct manager *manager, struct connection *connection)
{
    connection->confirmed = true;
    list_remove(&connection->peers);
    if (connection->kind != CONNECTION_CHILD)
        return;

    struct connection *former = connection_to_child(manager, connection->switch_id);
    if (former)
        connection_close(manager, former, "restarted");
    list_append(&manager->children, &connection->peers);
    manager->fabric_changed = true;
    manager_log(manager, "child %s is up", connection->name);
}
