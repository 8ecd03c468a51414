/* Trees, the pool and connections as tribctl shows it. */
#include "control/manager/program/loaded.h"
#include "control/manager/state.h"
#include "proto/text.h"

json_t *manager_show_trees(const struct manager *manager)
{
    json_t *rows = json_array();

    list_each (struct group, group, &manager->groups, node) {
        const struct group_key *key = &group->summary.key;
        json_t *outline = group->outline ? json_loads(group->outline, 0, NULL) : NULL, *row;
        size_t index;

        json_array_foreach (outline, index, row) {
            const char *name, *ranks;
            json_t *parent;
            int level;

            if (json_unpack(row, "[isos]", &level, &name, &parent, &ranks) == 0)
                json_array_append_new(
                    rows, json_pack("{ss ss ss si si ss ss? ss}", "tenant", key->tenant, "job", key->job,
                                    "name", key->name, "epoch", (int)group->summary.epoch, "level", level,
                                    "switch", name, "parent", json_string_value(parent), "ranks", ranks));
        }
        json_decref(outline);
    }
    return rows;
}

struct holding {
    const char *scope;
    const struct tenant *tenant;
    const struct group_key *key;
    size_t limit, reserved, held;
    unsigned window;
    const char *space;
    size_t wanted;
};

static void add_holding(json_t *rows, const struct holding *holding)
{
    const struct tenant_config *tenant = holding->tenant ? &holding->tenant->config : NULL;
    const struct group_key *key = holding->key;

    json_array_append_new(rows, json_pack("{ss ss? ss? ss? so sI sI sI so so}", "scope", holding->scope,
                                          "tenant", tenant ? tenant->name : NULL, "job",
                                          key ? key->job : NULL, "name", key ? key->name : holding->space,
                                          "priority", tenant ? json_integer(tenant->priority) : json_null(),
                                          "held_bytes", (json_int_t)holding->held, "reserved_bytes",
                                          (json_int_t)holding->reserved, "limit_bytes",
                                          (json_int_t)holding->limit, "wanted_bytes",
                                          key ? json_integer((json_int_t)holding->wanted) : json_null(),
                                          "window", key ? json_integer(holding->window) : json_null()));
}

static struct holding holding_of(const struct group *group)
{
    struct holding holding = {
        .scope = "group", .tenant = group->lanes[0]->tenant, .key = &group->summary.key};

    for (unsigned lane = 0; lane < group->summary.layout.lanes; lane++) {
        const struct account *account = group->lanes[lane];

        holding.limit += account->limit * account->cell_bytes;
        holding.wanted += account->wanted * account->cell_bytes;
        holding.reserved += account_reserved(account);
        holding.held += account->held * account->cell_bytes;
        holding.window += account->held;
    }
    return holding;
}

json_t *manager_show_pool(const struct manager *manager)
{
    const struct pool *pool = &manager->pool;
    json_t *rows = json_array();

    add_holding(
        rows, &(struct holding){"pool", NULL, NULL, pool->capacity, pool->reserved, pool->used, 0, NULL, 0});
    list_each (struct tenant, tenant, &pool->tenants, node)
        add_holding(rows, &(struct holding){"tenant", tenant, NULL, tenant->config.quota_bytes,
                                            tenant->reserved, tenant->used, 0, NULL, 0});
    list_each (struct group, group, &manager->groups, node) {
        struct holding holding = holding_of(group);

        add_holding(rows, &holding);
    }
    list_each (struct hosted, hosted, &manager->hosting.hosted, node)
        add_holding(rows,
                    &(struct holding){"space", hosted->tenant, NULL, hosted->tenant->config.quota_bytes,
                                      hosted->held_bytes, hosted->held_bytes, 0, hosted->config->name, 0});
    for (unsigned slot = 0; slot < PROGRAMS_MAX; slot++) {
        const struct loaded *loaded = loaded_at(manager->env.programs, slot);

        if (loaded)
            add_holding(rows, &(struct holding){"program", NULL, NULL, loaded->program.quota_bytes,
                                                loaded->used_bytes, loaded->used_bytes, 0,
                                                loaded->program.name, 0});
    }
    return rows;
}

static json_t *connection_row(const struct manager *manager, const struct connection *connection)
{
    static const char *const protections[] = {
        [PROTECTION_NONE] = "none", [PROTECTION_KEY] = "key", [PROTECTION_ENCRYPTION] = "encrypted"};
    const struct peer *peer = &connection->channel.path.config.peer;
    uint64_t sent = 0, received = 0, resent = 0;
    char address[TEXT_ADDRESS_SIZE];

    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
        if (connection->paths[shard]) {
            sent += counter_get(&connection->paths[shard]->path.sent);
            received += counter_get(&connection->paths[shard]->path.received);
            resent += counter_get(&connection->paths[shard]->path.resent);
        }
    }
    json_t *row =
        json_pack("{ss ss ss ss si sI sI sI sI}", "kind", connection_kind_name(connection->kind), "name",
                  connection->name, "address", text_address(address, peer->ip, peer->udp_port), "protection",
                  protections[connection->terms.protection], "mtu", peer->mtu, "silent_ms",
                  (json_int_t)((manager->now - connection->channel.heard_at) / MILLISECOND), "rx_datagrams",
                  (json_int_t)received, "tx_datagrams", (json_int_t)sent, "tx_resent", (json_int_t)resent);
    struct peer_figures link = figures_of_gauge(&connection->gauge);

    figures_put_link(row, connection->gauge.fed_at ? &link : NULL);
    return row;
}

json_t *manager_show_connections(const struct manager *manager)
{
    json_t *rows = json_array();

    list_each (struct connection, connection, &manager->connections, node)
        json_array_append_new(rows, connection_row(manager, connection));
    return rows;
}
