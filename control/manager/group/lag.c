/* Who keeps a group waiting. A switch sees only which of its children is late, so each tells its parent what
 * it finds, and the root's verdict comes down to all. */
#include "control/manager/state.h"

#include <stdlib.h>

enum {
    /* A switch with one child says who that is, once its parent could have seen a habit. */
    INTRODUCED_AFTER = 8
};

static enum link_condition condition_of(const struct seat *seat)
{
    return seat->connection->record ? seat->connection->record->condition : LINK_GOOD;
}

/* The child itself, without figures. */
static struct lag lag_of(const struct manager *manager, const struct seat *seat)
{
    bool host = seat->connection->kind == CONNECTION_HOST;
    struct lag lag = {.rank = seat->lowest_rank,
                      .rank_count = seat->rank_count,
                      .ip = host ? seat->connection->channel.path.config.peer.ip : 0,
                      .link = condition_of(seat)};

    memcpy(lag.switch_name, host ? manager->config.name : seat->connection->name, sizeof lag.switch_name);
    return lag;
}

/* A switch is late either because of one below it, or as a whole. */
static struct lag blame(const struct manager *manager, const struct seat *seat, uint32_t late_us)
{
    const struct lag *below = seat->lag;

    if (!below || !below->rank_count)
        return lag_of(manager, seat);
    bool sole = below->rank_count == seat->rank_count;
    if (sole ? condition_of(seat) != LINK_GOOD : below->late_us <= late_us / 2)
        return lag_of(manager, seat);
    return *below;
}

static struct lag find_lag(const struct manager *manager, const struct group *group,
                           const struct engine_status *status)
{
    struct lag lag = {0};

    if (status->pace.late_ns) {
        uint32_t late_us = min_u64(status->pace.late_ns / MICROSECOND, UINT32_MAX);

        lag = blame(manager, &group->children[status->pace.late_child], late_us);
        lag.late_us = max_u64(lag.late_us, late_us);
        lag.percent = max_u64(lag.percent, status->pace.late_percent);
    } else if (group->child_count == 1 && status->operations >= INTRODUCED_AFTER) {
        lag = blame(manager, group->children, 0);
    }
    for (const struct seat *seat = group->children; seat < group->children + group->child_count; seat++) {
        if (seat->lag && seat->lag->late_us > lag.late_us)
            lag = *seat->lag;
    }
    return lag;
}

struct lag lag_verdict(const struct manager *manager, const struct group *group,
                       const struct engine_status *status)
{
    struct lag lag = group->parent.lag && group->parent.lag->late_us ? *group->parent.lag
                                                                     : find_lag(manager, group, status);

    return lag.late_us ? lag : (struct lag){0};
}

static bool is_news(const struct lag *lag, const struct lag *told)
{
    return lag->rank != told->rank || lag->rank_count != told->rank_count || lag->ip != told->ip ||
           lag->link != told->link || llabs((long long)lag->late_us - told->late_us) > told->late_us / 16 ||
           abs(lag->percent - told->percent) > 2;
}

static void tell(const struct seat *seat, const struct lag *lag)
{
    struct message message = {.kind = MESSAGE_LAG, .lag = *lag};

    message.lag.stream = seat->stream;
    channel_send(&seat->connection->channel, &message);
}

void lag_spread(struct manager *manager, struct group *group)
{
    if (!group->spans_switches || !group->lanes[0] || group->summary.recipe.receivers)
        return;
    struct engine_status status = {0};
    const struct instance *first = group->lanes[0]->instance;

    first->engine->describe(first, &status);
    struct lag lag = find_lag(manager, group, &status);
    if (group->parent.connection && is_news(&lag, &group->told_up)) {
        tell(&group->parent, &lag);
        group->told_up = lag;
    }
    lag = lag_verdict(manager, group, &status);
    if (!is_news(&lag, &group->told_down))
        return;
    group->told_down = lag;
    for (const struct seat *seat = group->children; seat < group->children + group->child_count; seat++) {
        if (seat->connection->kind != CONNECTION_HOST)
            tell(seat, &lag);
    }
}

void lag_message(struct manager *manager, struct connection *connection, const struct lag *lag)
{
    struct seat *seat = group_find_seat(manager, connection, lag->stream);

    if (seat && !seat->lag)
        seat->lag = malloc(sizeof *seat->lag);
    if (seat && seat->lag)
        *seat->lag = *lag;
}
