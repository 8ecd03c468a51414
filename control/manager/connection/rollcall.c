#include "control/manager/state.h"

void rollcall_set_handlers(struct manager *manager, struct rollcall_handlers handlers)
{
    manager->rollcall.handlers = handlers;
}

/* Joins and recoveries share the connection, and must not queue behind much of this. */
static void send_if_room(struct connection *connection, struct message *message)
{
    if (connection->channel.queued - connection->channel.freed < ROLLCALL_BACKLOG)
        channel_send(&connection->channel, message);
}

static const struct trail *find_trail(const struct rollcall *rollcall, uint64_t call)
{
    for (unsigned i = 0; i < ROLLCALL_TRAILS; i++)
        if (rollcall->trails[i].call == call)
            return &rollcall->trails[i];
    return NULL;
}

static void spread(struct manager *manager, const struct connection *from, uint64_t call, unsigned hops)
{
    struct rollcall *rollcall = &manager->rollcall;
    struct message message = {.kind = MESSAGE_ROLLCALL,
                              .rollcall = {.call = call, .hops = (uint8_t)(hops + 1)}};

    rollcall->trails[rollcall->next_trail++ % ROLLCALL_TRAILS] =
        from ? (struct trail){call, from->channel.path.config.tag, from->slot} : (struct trail){.call = call};
    if (hops >= ROLLCALL_HOPS)
        return;
    list_each (struct connection, parent, &manager->parents, peers)
        if (parent != from)
            send_if_room(parent, &message);
    list_each (struct connection, child, &manager->children, peers)
        if (child != from)
            send_if_room(child, &message);
}

void rollcall_start(struct manager *manager)
{
    manager->rollcall.own_call = manager_random(manager) | 1;
    spread(manager, NULL, manager->rollcall.own_call, 0);
}

static void send_back(struct manager *manager, const struct trail *trail, struct message *message)
{
    struct connection *connection = manager->slots[trail->slot];

    if (connection && connection->kind != CONNECTION_HOST &&
        connection->channel.path.config.tag == trail->tag)
        send_if_room(connection, message);
}

static bool may_take_call(struct manager *manager)
{
    struct rollcall *rollcall = &manager->rollcall;

    if (rollcall->second != manager->now / SECOND)
        rollcall->taken = 0;
    rollcall->second = manager->now / SECOND;
    return rollcall->taken++ < ROLLCALL_RATE;
}

void rollcall_message(struct manager *manager, const struct connection *from, const struct message *message)
{
    const struct rollcall *rollcall = &manager->rollcall;
    const struct rollcall_handlers *handlers = &rollcall->handlers;
    uint64_t call = message->rollcall.call;
    const struct trail *trail = find_trail(rollcall, call);

    if (message->kind == MESSAGE_ROLLCALL && !trail && may_take_call(manager)) {
        struct message answer = {.kind = MESSAGE_REPORT, .rollcall.call = call};

        spread(manager, from, call, message->rollcall.hops);
        if (!handlers->write)
            return;
        answer.rollcall.length = (uint16_t)handlers->write(handlers->context, answer.rollcall.report);
        send_back(manager, find_trail(rollcall, call), &answer);
    } else if (message->kind == MESSAGE_REPORT && call == rollcall->own_call) {
        if (handlers->take)
            handlers->take(handlers->context, message->rollcall.report, message->rollcall.length);
    } else if (message->kind == MESSAGE_REPORT && trail && message->rollcall.hops < ROLLCALL_HOPS) {
        struct message relayed = *message;

        relayed.rollcall.hops++;
        send_back(manager, trail, &relayed);
    }
}

void rollcall_each_acquaintance(const struct manager *manager,
                                void (*visit)(void *context, const struct acquaintance *acquaintance),
                                void *context)
{
    for (unsigned i = 0; i < manager->config.parent_count; i++) {
        const struct dialer *dialer = &manager->dialers[i];
        const struct connection *parent = manager->slots[i];
        const char *refusal = dialer->refusal.fault ? dialer->refusal.text
                              : dialer->unproven    ? "it has not proved the fabric key"
                                                    : "";

        visit(context, &(struct acquaintance){ACQUAINTANCE_PARENT, parent != NULL, dialer->reply.name,
                                              parent ? "" : refusal, &dialer->peer});
    }
    list_each (struct connection, connection, &manager->connections, node) {
        bool host = connection->kind == CONNECTION_HOST;

        if (connection->confirmed && connection->kind != CONNECTION_PARENT)
            visit(context, &(struct acquaintance){host ? ACQUAINTANCE_HOST : ACQUAINTANCE_CHILD, true,
                                                  host ? "" : connection->name, "",
                                                  &connection->channel.path.config.peer});
    }
}
