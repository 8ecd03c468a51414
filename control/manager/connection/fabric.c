/* This switch's place among the others: it keeps its uplinks dialled, and tells its children what lies
 * above it and its parents how much lies below. */
#include "control/manager/group/capacity.h"
#include "control/manager/hash.h"
#include "control/manager/state.h"
#include "proto/text.h"

void fabric_init(struct manager *manager)
{
    struct access_terms terms = access_for_switches(manager);

    for (unsigned i = 0; i < manager->config.parent_count; i++) {
        struct handshake call = {.nonce = manager_random(manager),
                                 .slot = i,
                                 .role = ROLE_SWITCH,
                                 .timeout_ms = manager->config.uplink_timeout_ms};

        memcpy(call.name, manager->config.name, sizeof call.name);
        dialer_init(&manager->dialers[i], manager->env.outlet, &manager->config.parents[i], &call, &terms);
    }
}

static void connect_parent(struct manager *manager, unsigned index)
{
    struct dialer *dialer = &manager->dialers[index];
    struct path_config config = {.peer = dialer->peer,
                                 .tag = dialer->reply.tag,
                                 .peer_slot = dialer->reply.slot,
                                 .peer_delay = PATH_DELAY,
                                 .secrets = dialer_secrets(dialer)};
    struct connection *parent =
        connection_open(manager, CONNECTION_PARENT, index, &config, dialer->reply.name);

    dialer_forget(dialer);
    if (!parent) {
        dialer_restart(dialer);
        return;
    }
    parent->terms = (struct access_terms){dialer->terms.key, dialer->reply.protection};
    parent->confirmed = true;
    parent->timeout = manager->config.uplink_timeout_ms * MILLISECOND;
    list_append(&manager->parents, &parent->peers);
    manager->told_below = 0;
    manager->fabric_changed = true;
    claim_repeat(manager, parent);
    manager_log(manager, "parent %s is up", parent->name);
}

void fabric_handshake(struct manager *manager, const struct peer *from, const struct handshake *answer,
                      size_t length)
{
    for (unsigned i = 0; i < manager->config.parent_count; i++) {
        struct dialer *dialer = &manager->dialers[i];
        bool refused = dialer->refusal.fault, unproven = dialer->unproven;
        char address[TEXT_ADDRESS_SIZE];

        if (dialer->peer.ip != from->ip || dialer->peer.udp_port != from->udp_port)
            continue;
        if (dialer_receive(dialer, answer, from->ip, length, manager->now))
            connect_parent(manager, i);
        else if (dialer->refusal.fault && !refused)
            manager_log(manager, "uplink refused: %s", dialer->refusal.text);
        else if (dialer->unproven && !unproven)
            manager_log(manager, "whatever answers at %s has not proved the fabric key",
                        text_address(address, from->ip, from->udp_port));
        return;
    }
    manager_drop(manager, WIRE_DROP_KIND);
}

void fabric_message(struct manager *manager, struct connection *connection, const struct message *message)
{
    if (message->kind == MESSAGE_ROUTES) {
        manager->parents_changed |= !connection->has_routes;
        connection->routes = message->routes;
        connection->has_routes = true;
        manager->view_version++;
    } else {
        connection->leaves_below = min_u64(message->below, UINT16_MAX);
    }
    manager->fabric_changed = true;
}

void fabric_lost(struct manager *manager, const struct connection *connection)
{
    manager->fabric_changed = true;
    if (connection->kind == CONNECTION_PARENT) {
        manager->parents_changed = true;
        manager->view_version++;
        dialer_restart(&manager->dialers[connection->slot]);
    }
}

void fabric_send_up(struct manager *manager, struct message *message)
{
    list_each (struct connection, parent, &manager->parents, peers)
        channel_send(&parent->channel, message);
}

/* Bridged traffic keeps to the parents that reach the most leaves. All leaves see the same numbers, so a
 * spine that has lost a link is avoided from both ends. Returns that reach. */
static uint32_t survey_parents(struct manager *manager)
{
    struct view view = {
        .capacity = {wire_chunk_size(LIMIT_MTU_MAX), manager->config.shards, manager->config.workers}};
    uint32_t reach = 0;
    unsigned mask = 0;

    list_each (struct connection, parent, &manager->parents, peers) {
        if (!parent->has_routes)
            continue;
        view.grandparents[view.parents.count] = parent->routes.parents;
        view.parents.ids[view.parents.count++] = parent->switch_id;
        view.capacity = capacity_meet(view.capacity, parent->routes.capacity);
        view.capacity.chunk_size = min_u64(view.capacity.chunk_size, connection_chunk_size(parent));
        if (parent->routes.reach > reach)
            mask = 0;
        reach = max_u64(reach, parent->routes.reach);
        mask |= (unsigned)(parent->routes.reach == reach) << parent->slot;
    }
    for (unsigned i = 0; i < manager->config.parent_count; i++)
        view.pod += (uint32_t)hash_pair(manager->config.parents[i].ip, manager->config.parents[i].udp_port);
    manager->view = view;
    if (manager->config.parent_count)
        manager->env.use_uplinks(manager->env.context,
                                 mask ? mask : (1U << manager->config.parent_count) - 1);
    return reach;
}

static void announce(struct manager *manager)
{
    uint32_t below = list_empty(&manager->children), above = survey_parents(manager);

    list_each (struct connection, child, &manager->children, peers)
        below += child->leaves_below;
    if (below != manager->told_below)
        fabric_send_up(manager, &(struct message){.kind = MESSAGE_BELOW, .below = below});
    manager->told_below = below;

    struct message message = {.kind = MESSAGE_ROUTES,
                              .routes = {manager->view.parents, manager->view.capacity, below + above}};
    /* A parent that went and came back has lost its groups, so that counts as a change too. */
    bool changed =
        manager->parents_changed || message.routes.reach != manager->told_routes.reach ||
        memcmp(&message.routes.capacity, &manager->told_routes.capacity, sizeof message.routes.capacity) != 0;
    list_each (struct connection, child, &manager->children, peers) {
        if (changed || !child->has_routes)
            channel_send(&child->channel, &message);
        child->has_routes = true;
    }
    manager->told_routes = message.routes;
    manager->fabric_changed = manager->parents_changed = false;
    formation_touch_all(manager);
}

uint64_t fabric_flush(struct manager *manager)
{
    uint64_t deadline = NEVER;

    if (manager->fabric_changed)
        announce(manager);
    for (unsigned i = 0; i < manager->config.parent_count; i++)
        deadline =
            min_u64(deadline, manager->slots[i] ? channel_flush(&manager->slots[i]->channel, manager->now)
                                                : dialer_flush(&manager->dialers[i], manager->now));
    return deadline;
}
