/* How an epoch ends. With a fault the group is over; without one its ranks offer again, and the next
 * epoch replays. Either way the news spreads along the tree. */
#include "control/manager/state.h"
#include "proto/text.h"

#include <stdlib.h>

void summary_keep(struct manager *manager, struct summary *summary)
{
    if (archive_find(&manager->archive, summary->roster))
        return;
    summary->ended_at = manager->clock.real;
    archive_add(&manager->archive, summary);
    if (!summary_ended_well(summary))
        manager_log(manager, "group \"%s\" of job \"%s\" failed: %s", summary->key.name, summary->key.job,
                    summary->failure.text);
}

struct summary group_summary(const struct manager *manager, const struct group *group)
{
    struct summary summary = group->summary;

    for (unsigned lane = 0; lane < LIMIT_SHARDS && group->lanes[lane]; lane++) {
        const struct instance *instance = group->lanes[lane]->instance;

        instance->engine->describe(instance, &summary.status);
    }
    summary.lag = lag_verdict(manager, group, &summary.status);
    return summary;
}

/* A combine is one operation. */
static void time_last_operation(const struct manager *manager, struct summary *summary)
{
    struct pace_status *pace = &summary->status.pace;

    if (summary->complete)
        durations_add(&pace->latency, manager->clock.real - summary->sealed_at);
    else if (pace->running_ns && summary_ended_well(summary))
        durations_add(&pace->latency, pace->running_ns);
}

void group_free(struct group *group)
{
    free(group->parent.lag);
    for (unsigned i = 0; i < group->child_count; i++)
        free(group->children[i].lag);
    free(group->outline);
    free(group);
}

const char *group_seat_text(char out[FAILURE_TEXT_SIZE], const struct seat *seat)
{
    if (seat->rank_count == 1)
        text_format(out, FAILURE_TEXT_SIZE, "rank %u", seat->lowest_rank);
    else
        text_format(out, FAILURE_TEXT_SIZE, "switch %s", seat->connection->name);
    return out;
}

static void leave_seat(struct seat *seat, struct message *message, const struct seat *source)
{
    list_remove(&seat->in_connection);
    list_remove(&seat->by_stream);
    message->end.stream = seat->stream;
    if (seat->connection && seat != source)
        channel_send(&seat->connection->channel, message);
}

void group_end(struct manager *manager, struct group *group, const struct end *end, const struct seat *source)
{
    struct message message = {.kind = MESSAGE_END, .end = *end};

    lag_spread(manager, group);
    group->summary = group_summary(manager, group);
    if (!end->failure.fault && group->summary.status.begun)
        message.end.failure = failure_of(FAULT_UNREACHABLE, COMBINE_INTERRUPTED, end->failure.text);
    if (message.end.failure.fault) {
        group->summary.failure = message.end.failure;
        group->summary.complete = end->complete;
        time_last_operation(manager, &group->summary);
        summary_keep(manager, &group->summary);
    }
    leave_seat(&group->parent, &message, source);
    for (unsigned i = 0; i < group->child_count; i++)
        leave_seat(&group->children[i], &message, source);
    for (unsigned lane = 0; lane < LIMIT_SHARDS && group->lanes[lane]; lane++)
        pool_close(&manager->pool, group->lanes[lane]);
    group->usage->groups--;
    group->usage->heap_bytes -= group->heap_bytes;
    list_remove(&group->node);
    group_free(group);
}

struct seat *group_find_seat(const struct manager *manager, const struct connection *connection,
                             uint32_t stream)
{
    list_each (struct seat, seat, &manager->seats_by_stream[connection_bucket(connection, stream)],
               by_stream) {
        if (seat->connection == connection && seat->stream == stream)
            return seat;
    }
    return NULL;
}

void group_message(struct manager *manager, struct connection *connection, const struct end *end)
{
    struct seat *seat = group_find_seat(manager, connection, end->stream);
    struct end own = *end;

    if (!seat)
        return;
    own.complete &= connection->kind == CONNECTION_PARENT;
    if (connection->kind == CONNECTION_HOST)
        own.failure = failure_of(end->failure.fault, "rank %u %s", seat->lowest_rank, end->failure.text);
    group_end(manager, seat->group, &own, seat);
}

/* One connection may hold several seats of a group, so the list is read afresh each time. */
static struct seat *next_seat(struct connection *connection)
{
    return list_empty(&connection->seats)
               ? NULL
               : container_of(list_pop(&connection->seats), struct seat, in_connection);
}

void group_lost(struct manager *manager, struct connection *connection, const char *why)
{
    for (struct seat *seat = next_seat(connection); seat; seat = next_seat(connection)) {
        struct end end = {0};

        if (connection->kind == CONNECTION_HOST) {
            end.failure = failure_of(FAULT_RANK_DIED, "rank %u died: its process %s", seat->lowest_rank, why);
        } else {
            uint64_t silence = manager->now - connection->channel.heard_at;

            end.failure = failure_of(FAULT_NONE, "switch %s %s", connection->name, why);
            end.silence_ms = silence >= connection->timeout ? silence / MILLISECOND : 0;
        }
        group_end(manager, seat->group, &end, seat);
    }
}

void group_stuck(struct manager *manager, struct connection *connection, unsigned shard)
{
    struct path_config config = channel_shard_config(&connection->channel, shard);
    char who[FAILURE_TEXT_SIZE];

    for (struct seat *seat = next_seat(connection); seat; seat = next_seat(connection)) {
        struct end end = {.failure = failure_of(FAULT_UNREACHABLE,
                                                "%s answers, but data from UDP port %u of switch %s does not "
                                                "reach it; check firewalls, and that the way carries MTU %u",
                                                group_seat_text(who, seat), config.peer.local_udp_port,
                                                manager->config.name, config.peer.mtu)};

        group_end(manager, seat->group, &end, NULL);
    }
}

static bool is_memory_awaited(const struct manager *manager)
{
    return pool_is_starving(&manager->pool) || !list_empty(&manager->hosting.owed_shelves) ||
           !list_empty(&manager->hosting.owed_visits);
}

void group_news(struct manager *manager, struct account *account, unsigned news)
{
    const char *name = manager->config.name;
    struct end end = {0};

    if (!account->group)
        return;
    if (news & NEWS_FAULT)
        end.failure = account->group->kind->explain(account->group, account->instance);
    else if (news & NEWS_COMPLETE)
        end =
            (struct end){.failure = failure_of(FAULT_RANK_LEFT, "the combine is complete"), .complete = true};
    else if (!account->appetite.lasting)
        end.failure = failure_of(FAULT_NONE, "switch %s took back the memory of the stalled group", name);
    else if (is_memory_awaited(manager))
        end.failure = failure_of(FAULT_REFUSED,
                                 "switch %s took back the memory of the stalled combine, which others were "
                                 "waiting for; keep receiving, or raise `pool`",
                                 name);
    else
        return;
    group_end(manager, account->group, &end, NULL);
}
