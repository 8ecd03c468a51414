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

static bool may_connect(const struct manager *manager, const struct peer *from,
                        const struct handshake *request, struct failure *refusal)
{
    if (manager->connection_count >= manager->config.max_connections) {
        *refusal =
            failure_of(FAULT_REFUSED, "has reached its limit of %u connections; raise `max_connections`",
                       manager->config.max_connections);
        return false;
    }
    if (request->role == ROLE_HOST)
        return pool_knows(&manager->pool, request->name, refusal);

    uint32_t id = hash_switch_name(request->name);
    const struct connection *namesake = connection_to_child(manager, id);
    *refusal =
        failure_of(FAULT_REFUSED, "already knows another switch by the name \"%s\"; give each its own `name`",
                   request->name);
    return id != manager->id && (!namesake || same_address(namesake, from));
}

static struct connection *admit(struct manager *manager, const struct peer *from,
                                const struct handshake *request, size_t length)
{
    bool host = request->role == ROLE_HOST;
    struct path_config config = {.peer = *from,
                                 .tag = (uint32_t)manager_random(manager),
                                 .peer_slot = request->slot,
                                 .peer_delay = host ? PATH_HOST_DELAY : PATH_DELAY};

    config.peer.mtu = (uint16_t)(length + WIRE_IP_UDP_SIZE);
    do
        manager->next_slot = (manager->next_slot + 1) % manager->config.max_connections;
    while (manager->slots[LIMIT_PARENTS + manager->next_slot]);

    struct connection *connection =
        connection_open(manager, host ? CONNECTION_HOST : CONNECTION_CHILD,
                        LIMIT_PARENTS + manager->next_slot, &config, request->name);
    if (!connection)
        return NULL;
    connection->nonce = request->nonce;
    connection->timeout = request->timeout_ms * MILLISECOND;
    connection->receive_buffer = request->receive_buffer;
    list_append(&manager->unconfirmed, &connection->peers);
    return connection;
}

static struct connection *find_repeated(const struct manager *manager, const struct peer *from,
                                        uint64_t nonce)
{
    list_each (struct connection, connection, &manager->unconfirmed, peers) {
        if (connection->nonce == nonce && same_address(connection, from))
            return connection;
    }
    return NULL;
}

static void answer_connect(struct manager *manager, const struct peer *from, const struct handshake *request,
                           size_t length)
{
    struct connection *connection = find_repeated(manager, from, request->nonce);
    struct handshake answer = {.kind = WIRE_REFUSE, .nonce = request->nonce};
    struct failure refusal;

    if (!connection && may_connect(manager, from, request, &refusal)) {
        connection = admit(manager, from, request, length);
        refusal = failure_of(FAULT_REFUSED, "is out of memory for connections");
    }
    if (connection) {
        answer.kind = WIRE_WELCOME;
        answer.slot = connection->slot;
        answer.tag = connection->channel.path.config.tag;
        memcpy(answer.name, manager->config.name, sizeof answer.name);
    } else {
        answer.failure = failure_of(refusal.fault, "switch %s %s", manager->config.name, refusal.text);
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
