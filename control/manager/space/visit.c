/* Opens and closes a client's links to a space, or sends the client to the space's home. */
#include "control/manager/state.h"

#include <stdlib.h>

static size_t visit_bytes(const struct manager *manager)
{
    return manager->config.workers * sizeof(struct link);
}

static void reply(struct connection *connection, struct opened opened)
{
    channel_send(&connection->channel, &(struct message){.kind = MESSAGE_OPENED, .opened = opened});
}

static void refuse(struct manager *manager, struct connection *connection, uint32_t ticket,
                   struct failure why)
{
    reply(connection, (struct opened){.ticket = ticket, .failure = manager_refusal(manager, &why)});
}

static struct failure no_room(const struct connection *connection)
{
    return failure_of(FAULT_FULL,
                      "has no memory left for another client of tenant \"%s\"; close one, or raise `pool` or "
                      "the tenant's `quota`",
                      connection->name);
}

static void forget(struct visit *visit)
{
    visit->hosted->clients--;
    list_remove(&visit->in_connection);
    list_remove(&visit->owed);
    free(visit);
}

static void end(struct manager *manager, struct visit *visit, bool release)
{
    for (unsigned i = 0; i < manager->config.workers; i++) {
        if (!visit->links[i])
            pool_unreserve(&manager->pool, visit->hosted->tenant, sizeof(struct link));
        else if (!list_empty(&visit->owed))
            hosted_release(manager, visit->hosted, &visit->links[i]->cell, sizeof(struct link));
        else
            shelf_post(manager, &visit->hosted->shelves[i],
                       (struct mail){.kind = MAIL_LINK_CLOSE, .subject = visit->links[i], .a = release});
    }
    forget(visit);
}

static void begin(struct manager *manager, struct visit *visit)
{
    struct connection *connection = visit->connection;
    struct hosted *hosted = visit->hosted;
    unsigned shards = manager->config.workers;
    struct path *paths[LIMIT_SHARDS];

    for (unsigned i = 0; i < shards; i++) {
        paths[i] = connection_path(manager, connection, i, shards);
        if (!paths[i] || !(visit->links[i] = hosted_draw(manager, hosted, sizeof(struct link)))) {
            refuse(manager, connection, visit->ticket, no_room(connection));
            end(manager, visit, true);
            return;
        }
    }
    uint32_t stream = ++connection->next_stream;
    for (unsigned i = 0; i < shards; i++) {
        link_init(visit->links[i],
                  &(struct link_config){&hosted->shelves[i].table, paths[i], stream, visit->lease_ms});
        shelf_post(manager, &hosted->shelves[i],
                   (struct mail){.kind = MAIL_LINK_OPEN, .subject = visit->links[i]});
    }
    list_remove(&visit->owed);
    reply(connection, (struct opened){.ticket = visit->ticket,
                                      .stream = stream,
                                      .lease_ms = visit->lease_ms,
                                      .shards = shards,
                                      .durable = hosted->config->durable,
                                      .emptied = hosted->emptied,
                                      .generation = manager->hosting.generation});
}

void visit_flush(struct manager *manager)
{
    list_each (struct visit, visit, &manager->hosting.owed_visits, owed) {
        if (!pool_owes(&manager->pool, visit->hosted->tenant, visit_bytes(manager)))
            begin(manager, visit);
    }
}

static struct failure admit(struct manager *manager, struct connection *connection,
                            const struct opening *opening, const struct space_config *space)
{
    uint32_t longest = manager->config.max_lease_ms;

    if (!manager->env.commit)
        return failure_of(FAULT_REFUSED,
                          "cannot serve sequences, locks, keys or calls; give it a `state_directory`");
    if (opening->lease_ms && (opening->lease_ms < SPACE_LEASE_MIN_MS || opening->lease_ms > longest))
        return failure_of(FAULT_REFUSED,
                          "allows leases of %g to %g s, not %g s; ask for another or raise `max_lease`",
                          SPACE_LEASE_MIN_MS / 1000.0, longest / 1000.0, opening->lease_ms / 1000.0);

    struct hosted *hosted = hosting_get(manager, connection->name, space);
    struct visit *visit = hosted ? calloc(1, sizeof *visit) : NULL;
    if (!visit || !pool_reserve(&manager->pool, hosted->tenant, visit_bytes(manager), true)) {
        free(visit);
        return no_room(connection);
    }
    *visit = (struct visit){.connection = connection,
                            .hosted = hosted,
                            .ticket = opening->ticket,
                            .lease_ms = opening->lease_ms ? opening->lease_ms
                                                          : min_u64(SPACE_LEASE_DEFAULT_MS, longest)};
    hosted->clients++;
    list_init(&visit->in_connection);
    list_init(&visit->owed);
    list_append(&connection->visits, &visit->in_connection);
    list_append(&manager->hosting.owed_visits, &visit->owed);
    return (struct failure){0};
}

static struct failure no_such_space(const struct hosting *hosting, const char *name)
{
    struct failure failure =
        failure_of(FAULT_REFUSED, "has no space \"%s\"; add it to `spaces`, or use one of:", name);

    for (unsigned i = 0; i < hosting->space_count; i++)
        failure = failure_of(FAULT_REFUSED, "%s%s %s", failure.text, i ? "," : "", hosting->spaces[i].name);
    return failure;
}

static void take_opening(struct manager *manager, struct connection *connection,
                         const struct opening *opening)
{
    const struct space_config *space = hosting_find_space(&manager->hosting, opening->space);
    struct failure failure = {0};

    if (!space)
        failure = no_such_space(&manager->hosting, opening->space);
    else if (hosting_is_home(manager, space))
        failure = admit(manager, connection, opening, space);
    else if (space->home.ip)
        reply(connection, (struct opened){.ticket = opening->ticket,
                                          .home_ip = space->home.ip,
                                          .home_udp_port = space->home.udp_port});
    else
        failure = failure_of(
            FAULT_REFUSED,
            "is one of several, and does not know which keeps space \"%s\"; give them all the same `home`",
            space->name);
    if (failure.fault)
        refuse(manager, connection, opening->ticket, failure);
}

/* A client that calls again has given up its last connection, perhaps without being heard. Whatever it had
 * sent there must not take effect after what it sends now. Any host can call under another's address, so
 * that alone does not make it the same client. */
static void end_earlier_visits(struct manager *manager, const struct connection *connection)
{
    const struct peer *peer = &connection->channel.path.config.peer;

    list_each (struct connection, earlier, &manager->connections, node) {
        const struct peer *known = &earlier->channel.path.config.peer;

        if (earlier == connection)
            break;
        if (known->ip == peer->ip && known->udp_port == peer->udp_port &&
            strcmp(earlier->name, connection->name) == 0)
            visit_lost(manager, earlier);
    }
}

void visit_message(struct manager *manager, struct connection *connection, const struct message *message)
{
    if (message->kind == MESSAGE_OPEN) {
        end_earlier_visits(manager, connection);
        take_opening(manager, connection, &message->opening);
        return;
    }
    list_each (struct visit, visit, &connection->visits, in_connection) {
        if (visit->ticket == message->opening.ticket)
            end(manager, visit, true);
    }
}

void visit_lost(struct manager *manager, struct connection *connection)
{
    list_each (struct visit, visit, &connection->visits, in_connection)
        end(manager, visit, false);
}
