/* The manager's entry points: they sort what comes in and run the timers. */
#include "control/manager/hash.h"
#include "control/manager/program/programs.h"
#include "control/manager/state.h"
#include "proto/text.h"

#include <sodium.h>
#include <stdlib.h>

void manager_log(struct manager *manager, const char *format, ...)
{
    char line[2 * FAILURE_TEXT_SIZE];
    va_list arguments;

    va_start(arguments, format);
    text_vformat(line, sizeof line, format, arguments);
    va_end(arguments);
    manager->env.log(manager->env.context, line);
}

struct failure manager_refusal(const struct manager *manager, const struct failure *reason)
{
    return failure_of(reason->fault, "switch %s %s", manager->config.name, reason->text);
}

void manager_drop(struct manager *manager, enum wire_drop reason)
{
    counter_add(&manager->drops[reason], 1);
}

uint64_t manager_drops(const struct manager *manager, enum wire_drop reason)
{
    return counter_get(&manager->drops[reason]);
}

/* Keyed by the seed's second half; cookies use the first. */
uint64_t manager_random(struct manager *manager)
{
    uint64_t count = manager->random_count++, value;

    crypto_shorthash((uint8_t *)&value, (const uint8_t *)&count, sizeof count,
                     manager->config.seed + crypto_shorthash_KEYBYTES);
    return value;
}

struct manager *manager_create(const struct manager_config *config, const struct manager_env *env,
                               uint64_t now)
{
    struct manager *manager = calloc(1, sizeof *manager);

    if (!manager)
        return NULL;
    manager->config = *config;
    manager->config.tenants = NULL;
    manager->config.spaces = NULL;
    manager->env = *env;
    manager->clock.real = now;
    manager->id = hash_switch_name(config->name);
    manager->next_ticket = (uint32_t)manager_random(manager);
    manager->due_at = NEVER;
    agenda_init(&manager->agenda);
    list_init(&manager->connections);
    list_init(&manager->unconfirmed);
    list_init(&manager->children);
    list_init(&manager->parents);
    list_init(&manager->paths);
    list_init(&manager->formations);
    list_init(&manager->due);
    list_init(&manager->groups);
    list_init(&manager->usages);
    for (unsigned i = 0; i < MANAGER_BUCKETS; i++) {
        list_init(&manager->formations_by_key[i]);
        list_init(&manager->formations_by_ticket[i]);
        list_init(&manager->claims_by_id[i]);
        list_init(&manager->seats_by_stream[i]);
    }
    archive_init(&manager->archive);
    peers_init(&manager->peers);
    hosting_init(manager, config, now);
    manager->slots =
        (struct connection **)calloc(LIMIT_PARENTS + config->max_connections, sizeof(struct connection *));
    if (!pool_init(&manager->pool, config, &manager->env) || !manager->slots) {
        manager_destroy(manager);
        return NULL;
    }
    fabric_init(manager);
    return manager;
}

void manager_destroy(struct manager *manager)
{
    list_each (struct group, group, &manager->groups, node)
        group_free(group);
    list_each (struct formation, formation, &manager->formations, node) {
        list_each (struct claim, claim, &formation->claims, in_formation)
            free(claim);
        free(formation);
    }
    list_each (struct connection, connection, &manager->connections, node) {
        list_each (struct visit, visit, &connection->visits, in_connection)
            free(visit);
        channel_close(&connection->channel);
        free(connection);
    }
    list_each (struct shard_path, path, &manager->paths, owner)
        free(path);
    list_each (struct usage, usage, &manager->usages, node)
        free(usage);
    archive_destroy(&manager->archive);
    peers_destroy(&manager->peers);
    hosting_destroy(manager);
    pool_destroy(&manager->pool);
    programs_destroy(manager);
    free((void *)manager->slots);
    free(manager);
}

static struct connection *connection_at(const struct manager *manager, uint32_t slot, uint32_t tag)
{
    struct connection *connection =
        slot < LIMIT_PARENTS + manager->config.max_connections ? manager->slots[slot] : NULL;

    return connection && connection->channel.path.config.tag == tag ? connection : NULL;
}

/* A RESET comes from a switch that no longer knows our slot, so it names the connection by its tag. */
static struct connection *connection_reset(const struct list *peers, uint32_t tag)
{
    list_each (struct connection, connection, peers, peers) {
        if (connection->channel.path.config.tag == tag)
            return connection;
    }
    return NULL;
}

static void dispatch(struct manager *manager, struct connection *connection, const struct message *message)
{
    bool from_above = connection->kind == CONNECTION_PARENT;

    if (message->kind == MESSAGE_END)
        group_message(manager, connection, &message->end);
    else if (message->kind == MESSAGE_OFFER && !from_above)
        claim_offer(manager, connection, &message->offer);
    else if (message->kind == MESSAGE_WITHDRAW && !from_above)
        claim_withdraw(manager, connection, &message->verdict);
    else if (message->kind == MESSAGE_REJECT && from_above)
        claim_rejected(manager, &message->verdict);
    else if (message->kind == MESSAGE_SEAL && from_above)
        seal_group(manager, connection, &message->seal);
    else if ((message->kind == MESSAGE_ROUTES && from_above) ||
             (message->kind == MESSAGE_BELOW && connection->kind == CONNECTION_CHILD))
        fabric_message(manager, connection, message);
    else if (message->kind == MESSAGE_LAG && connection->kind != CONNECTION_HOST)
        lag_message(manager, connection, &message->lag);
    else if ((message->kind == MESSAGE_OPEN || message->kind == MESSAGE_CLOSE) &&
             connection->kind == CONNECTION_HOST)
        visit_message(manager, connection, message);
    else if ((message->kind == MESSAGE_ROLLCALL || message->kind == MESSAGE_REPORT) &&
             connection->kind != CONNECTION_HOST)
        rollcall_message(manager, connection, message);
    else
        manager_drop(manager, WIRE_DROP_PAYLOAD);
}

static void receive_on(struct manager *manager, struct connection *connection,
                       const struct incoming *datagram)
{
    struct message message;

    channel_receive(&connection->channel, datagram, manager->now);
    if (!connection->confirmed && counter_get(&connection->channel.path.received))
        accept_confirm(manager, connection);
    while (channel_next(&connection->channel, &message))
        dispatch(manager, connection, &message);
    connection_close_if_ended(manager, connection);
}

static void receive_tagged(struct manager *manager, const struct peer *from, const struct incoming *datagram)
{
    struct wire_header header = wire_decode(datagram->data);
    struct connection *connection = connection_at(manager, header.slot, header.tag);

    if (header.kind == WIRE_RESET) {
        connection = connection_reset(&manager->parents, header.tag);
        if (!connection)
            connection = connection_reset(&manager->children, header.tag);
    }
    if (connection && connection->channel.path.config.peer.ip == from->ip &&
        connection->channel.path.config.peer.udp_port == from->udp_port) {
        receive_on(manager, connection, datagram);
        return;
    }
    manager_drop(manager, WIRE_DROP_CONNECTION);
    if (header.kind >= WIRE_ACK)
        handshake_reset(manager->env.outlet, from, header.slot, header.tag);
}

void manager_receive(struct manager *manager, const struct peer *from, const uint8_t *data, size_t length,
                     uint64_t now)
{
    uint8_t kind = length >= WIRE_HEADER_SIZE ? wire_decode(data).kind : 0;
    bool in_handshake = kind >= WIRE_HELLO && kind < WIRE_RESET;
    struct handshake handshake;

    manager->now = clock_advance(&manager->clock, now);
    if (length < WIRE_HEADER_SIZE ||
        (data[0] == WIRE_VERSION && in_handshake && length < HANDSHAKE_HELLO_SIZE))
        manager_drop(manager, WIRE_DROP_SHORT);
    else if (data[0] != WIRE_VERSION)
        manager_drop(manager, WIRE_DROP_VERSION);
    else if (kind < WIRE_HELLO || kind > WIRE_VOID)
        manager_drop(manager, WIRE_DROP_KIND);
    else if (kind >= WIRE_RESET)
        receive_tagged(manager, from, &(struct incoming){.data = data, .length = (uint16_t)length});
    else if (!handshake_read(&handshake, data, length))
        manager_drop(manager, WIRE_DROP_PAYLOAD);
    else if (kind == WIRE_HELLO || kind == WIRE_CONNECT)
        accept_handshake(manager, from, &handshake, length);
    else
        fabric_handshake(manager, from, &handshake, length);
}

void manager_mail(struct manager *manager, const struct mail *mail, uint64_t now)
{
    manager->now = clock_advance(&manager->clock, now);
    if (mail->kind == MAIL_DETACHED) {
        list_remove(&((struct shard_path *)mail->subject)->owner);
        path_end(&((struct shard_path *)mail->subject)->path);
        free(mail->subject);
    } else if (mail->kind == MAIL_ALIVE || mail->kind == MAIL_STUCK) {
        struct connection *connection = connection_at(manager, mail->a, mail->b);

        if (connection && mail->kind == MAIL_ALIVE)
            connection->channel.heard_at = manager->now;
        else if (connection)
            group_stuck(manager, connection, mail->c);
    } else if (mail->kind >= MAIL_TABLE_OPEN) {
        hosting_mail(manager, mail);
    } else {
        pool_mail(&manager->pool, mail);
        if (mail->kind == MAIL_REPORT && mail->c)
            group_news(manager, ((struct instance *)mail->subject)->owner, mail->c);
    }
}

static void tick(struct manager *manager)
{
    manager->tick_at = manager->now + CLOCK_TICK;
    list_each (struct connection, connection, &manager->connections, node) {
        connection_measure(manager, connection);
        connection_inspect(manager, connection);
    }
    manager->ticked_at = manager->now;
    peers_judge(&manager->peers, manager->now);
    list_each (struct group, group, &manager->groups, node)
        lag_spread(manager, group);
    formation_touch_all(manager);
    /* In case the heap refused a cell that the books allowed. */
    manager->pool.unbalanced |= !list_empty(&manager->pool.active);
}

uint64_t manager_flush(struct manager *manager, uint64_t now)
{
    manager->now = clock_advance(&manager->clock, now);
    if (manager->now >= manager->tick_at)
        tick(manager);

    uint64_t deadline = min_u64(manager->tick_at, fabric_flush(manager));
    deadline = min_u64(deadline, formation_flush(manager));
    hosting_flush(manager);
    pool_balance(&manager->pool);
    deadline = min_u64(deadline, agenda_flush(&manager->agenda, manager->now));
    return clock_next_look(&manager->clock, deadline);
}
