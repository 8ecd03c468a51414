/* A connection's life: its paths on the workers, its measurements, and its end. */
#include "control/manager/hash.h"
#include "control/manager/state.h"
#include "proto/text.h"

#include <stdlib.h>

#define UNCONFIRMED_TIMEOUT (5 * SECOND)

struct connection *connection_open(struct manager *manager, enum connection_kind kind, uint16_t slot,
                                   const struct path_config *config, const char *name)
{
    struct connection *connection = calloc(1, sizeof *connection);
    struct path_config own = *config;

    if (!connection)
        return NULL;
    own.outlet = manager->env.outlet;
    own.drops = manager->drops;
    channel_open(&connection->channel, &own,
                 kind == CONNECTION_PARENT ? manager->config.uplink_timeout_ms : 0, manager->now);
    agenda_add(&manager->agenda, &connection->channel.path);
    connection->kind = kind;
    connection->slot = slot;
    strncpy(connection->name, name, LIMIT_NAME);
    connection->switch_id = kind == CONNECTION_HOST ? 0 : hash_switch_name(name);
    if (kind == CONNECTION_HOST) {
        connection->usage = usage_of(manager, name);
        connection->usage->connections++;
    }
    list_init(&connection->node);
    list_init(&connection->peers);
    list_init(&connection->claims);
    list_init(&connection->seats);
    list_init(&connection->visits);
    list_append(&manager->connections, &connection->node);
    manager->slots[slot] = connection;
    manager->connection_count += kind != CONNECTION_PARENT;
    return connection;
}

static void post_path(struct manager *manager, struct shard_path *path, enum mail_kind kind, uint32_t value)
{
    manager->env.post(manager->env.context, path->shard % manager->config.workers,
                      &(struct mail){.kind = kind, .subject = path, .a = value});
}

const char *connection_kind_name(enum connection_kind kind)
{
    static const char *const names[] = {
        [CONNECTION_HOST] = "host", [CONNECTION_CHILD] = "child", [CONNECTION_PARENT] = "parent"};

    return names[kind];
}

void connection_measure(struct manager *manager, struct connection *connection)
{
    uint64_t received = 0;

    for (unsigned shard = 0; shard < LIMIT_SHARDS && connection->record; shard++)
        received += connection->paths[shard] ? counter_get(&connection->paths[shard]->path.received) : 0;
    if (!connection->record || received == connection->reading.figures[FIGURE_RX_ARRIVED])
        return;

    struct reading reading = {0};
    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
        if (connection->paths[shard])
            reading_add(&reading, &connection->paths[shard]->path);
    }
    gauge_feed(&connection->gauge, &connection->reading, &reading, manager->ticked_at, manager->now);
    gauge_feed(&connection->record->gauge, &connection->reading, &reading, manager->ticked_at, manager->now);
    connection->reading = reading;
}

static void enter_record(struct manager *manager, struct connection *connection)
{
    struct peer_record *record = peers_hold(&manager->peers, &connection->channel.path.config.peer);

    connection->record = record;
    if (!record)
        return;
    record->kind = connection->kind;
    text_format(record->name, sizeof record->name, "%s",
                connection->kind == CONNECTION_HOST ? "" : connection->name);
}

void connection_close(struct manager *manager, struct connection *connection, const char *why)
{
    list_remove(&connection->peers);
    if (connection->kind != CONNECTION_HOST && connection->confirmed) {
        manager_log(manager, "%s %s %s", connection->kind == CONNECTION_CHILD ? "child" : "parent",
                    connection->name, why);
        fabric_lost(manager, connection);
    }
    group_lost(manager, connection, why);
    claim_lost(manager, connection, why);
    visit_lost(manager, connection);
    connection_measure(manager, connection);
    if (connection->record)
        peers_release(&manager->peers, connection->record);
    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
        if (connection->paths[shard])
            post_path(manager, connection->paths[shard], MAIL_DETACH, 0);
    }
    manager->slots[connection->slot] = NULL;
    manager->connection_count -= connection->kind != CONNECTION_PARENT;
    if (connection->usage)
        connection->usage->connections--;
    list_remove(&connection->node);
    channel_close(&connection->channel);
    free(connection);
}

bool connection_close_if_ended(struct manager *manager, struct connection *connection)
{
    static const char *const reasons[] = {
        [CHANNEL_RESET] = "restarted",
        [CHANNEL_CLOSED] = "closed its connection",
        [CHANNEL_BROKEN] = "sent a message that could not be read",
    };

    if (connection->channel.state == CHANNEL_OPEN)
        return false;
    connection_close(manager, connection, reasons[connection->channel.state]);
    return true;
}

void connection_inspect(struct manager *manager, struct connection *connection)
{
    uint64_t timeout = connection->confirmed ? connection->timeout : UNCONFIRMED_TIMEOUT;
    const struct peer *peer = &connection->channel.path.config.peer;
    char why[FAILURE_TEXT_SIZE], address[TEXT_ADDRESS_SIZE];

    if (connection_close_if_ended(manager, connection) ||
        manager->now - connection->channel.heard_at < timeout)
        return;
    text_format(why, sizeof why, "(%s) has not answered for %g s",
                text_address(address, peer->ip, peer->udp_port), (double)timeout / SECOND);
    connection_close(manager, connection, why);
}

static unsigned window_of(const struct connection *connection)
{
    if (connection->kind != CONNECTION_HOST)
        return PATH_DATA_SPAN;
    return path_window(connection->receive_buffer, connection->channel.path.config.peer.mtu,
                       connection->lanes);
}

/* A host has one socket, whose buffer its shards share. */
static void widen(struct manager *manager, struct connection *connection, unsigned lanes)
{
    connection->lanes = lanes;
    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
        if (connection->paths[shard])
            post_path(manager, connection->paths[shard], MAIL_WINDOW, window_of(connection));
    }
}

struct path *connection_path(struct manager *manager, struct connection *connection, unsigned shard,
                             unsigned lanes)
{
    if (lanes > connection->lanes)
        widen(manager, connection, lanes);
    if (connection->paths[shard])
        return &connection->paths[shard]->path;

    struct shard_path *path = malloc(sizeof *path);
    if (!path)
        return NULL;
    struct path_config config = channel_shard_config(&connection->channel, shard);
    config.window = window_of(connection);
    if (connection->kind == CONNECTION_HOST)
        config.peer.udp_port = connection->channel.path.config.peer.udp_port;
    path_init(&path->path, &config, path->flights);
    path->slot = connection->slot;
    path->shard = shard;
    /* Longer than silence is borne, so that a peer that is simply gone is reported as that. */
    path->patience = max_u64(connection->timeout, DEFAULT_TIMEOUT_MS * MILLISECOND) + SECOND;
    list_init(&path->owner);
    list_append(&manager->paths, &path->owner);
    connection->paths[shard] = path;
    if (!connection->record)
        enter_record(manager, connection);
    post_path(manager, path, MAIL_ATTACH, 0);
    return &path->path;
}

/* A link with a key leaves room for trailers, so that its groups outlive a reload that encrypts it. */
unsigned connection_chunk_size(const struct connection *connection)
{
    bool trailers = connection->terms.protection >=
                    (connection->kind == CONNECTION_HOST ? PROTECTION_ENCRYPTION : PROTECTION_KEY);

    return wire_chunk_size(connection->channel.path.config.peer.mtu - (trailers ? WIRE_TRAILER_SIZE : 0));
}

struct connection *connection_to_child(const struct manager *manager, uint32_t switch_id)
{
    list_each (struct connection, child, &manager->children, peers) {
        if (child->switch_id == switch_id)
            return child;
    }
    return NULL;
}
