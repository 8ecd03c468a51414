/* trib.h: groups. */
#include "client/lib/error.h"
#include "client/lib/operator.h"
#include "client/lib/request.h"
#include "client/lib/sized.h"

#include <stdlib.h>

static trib_status group_error(const trib_group *group)
{
    const struct membership *membership = &group->membership;

    return error_set((trib_status)membership->failure.fault, GROUP_ERROR, membership->key.name,
                     membership->failure.text);
}

void group_interrupt(trib_group *group)
{
    struct failure failure = failure_of(FAULT_CANCELLED, INTERRUPTED);

    membership_quit(&group->client->session, &group->membership, &failure);
    progress_hand_over(group->client);
}

static bool is_answered(const void *subject)
{
    const struct membership *membership = subject;

    return membership->epoch || membership->state == MEMBERSHIP_OVER;
}

trib_status group_prepare(struct membership *membership, const trib_group_options *options)
{
    struct group_settings settings;
    trib_status status = settings_for_group(options, &settings);

    if (status != TRIB_OK)
        return status;
    memcpy(membership->key.job, settings.job, sizeof settings.job);
    memcpy(membership->key.name, settings.name, sizeof settings.name);
    membership->rank = settings.rank;
    membership->size = settings.size;
    membership->join_timeout_ms = settings.join_timeout_ms;
    return client_random(&membership->nonce);
}

static trib_status take_operators(const trib_group_options *options, struct operator_set *set)
{
    trib_group_options own = TRIB_GROUP_OPTIONS_INIT;
    trib_status status = sized_take("trib_group_options", options, &own, sizeof own);

    if (status == TRIB_OK && own.operator_count && !own.operators)
        return error_set(TRIB_ERR_ARGUMENT, "operator_count is %zu, but operators is NULL",
                         own.operator_count);
    for (size_t i = 0; i < own.operator_count && status == TRIB_OK; i++)
        status = operator_enlist(set, own.operators[i]);
    return status;
}

trib_status trib_group_join(trib_client *client, const trib_group_options *options, trib_group **result)
{
    if (result)
        *result = NULL;
    if (!client || !result)
        return error_set(TRIB_ERR_ARGUMENT, "trib_group_join: the client or the place for the group is NULL");
    trib_group *group = calloc(1, sizeof *group);
    if (!group)
        return error_set(TRIB_ERR_SYSTEM, "out of memory");
    trib_status status = group_prepare(&group->membership, options);
    if (status == TRIB_OK)
        status = take_operators(options, &group->membership.operators);
    if (status == TRIB_OK)
        status = client_enter(client);
    if (status != TRIB_OK) {
        free(group);
        return status;
    }

    group->client = client;
    list_init(&group->node);
    list_init(&group->requests);
    session_join(&client->session, &group->membership, progress_now());
    if (progress_wait(client, is_answered, &group->membership, NEVER) == WAIT_INTERRUPTED)
        group_interrupt(group);
    /* A group that formed and failed since is reported by the first operation. */
    if (group->membership.epoch) {
        list_append(&client->groups, &group->node);
        *result = group;
    } else {
        status = group_error(group);
        free(group);
    }
    client_exit(client);
    return status;
}

static bool is_over(const void *membership)
{
    return ((const struct membership *)membership)->state == MEMBERSHIP_OVER;
}

/* Others leaving, or the fabric going away, cannot harm a rank that has all its results. */
trib_status group_close(trib_group *group)
{
    struct membership *membership = &group->membership;

    session_leave(&group->client->session, membership);
    bool failed = progress_wait(group->client, is_over, membership, NEVER) == WAIT_INTERRUPTED;
    if (failed)
        group_interrupt(group);
    failed |= membership->failure.fault == FAULT_RANK_DIED || membership->failure.fault == FAULT_MISMATCH;
    list_each (trib_request, request, &group->requests, node) {
        failed |= request->status != TRIB_OK;
        request_free(request);
    }
    trib_status status = failed ? group_error(group) : TRIB_OK;
    list_remove(&group->node);
    free(group);
    return status;
}

trib_status trib_group_leave(trib_group *group)
{
    if (!group)
        return TRIB_OK;
    trib_client *client = group->client;
    trib_status status = client_enter(client);
    if (status != TRIB_OK)
        return status;
    status = group_close(group);
    client_exit(client);
    return status;
}

int trib_group_rank(const trib_group *group)
{
    return group ? (int)group->membership.rank : -1;
}

int trib_group_size(const trib_group *group)
{
    return group ? (int)group->membership.size : -1;
}

trib_status trib_group_get_info(trib_group *group, trib_group_info *info)
{
    if (!group || !info)
        return error_set(TRIB_ERR_ARGUMENT, "trib_group_get_info: an argument is NULL");
    trib_status status = client_enter(group->client);
    if (status != TRIB_OK)
        return status;
    const struct membership *membership = &group->membership;
    trib_group_info own = {.epoch = membership->epoch,
                           .lanes = membership->layout.lanes,
                           .chunk_size = membership->layout.chunk_size};
    client_exit(group->client);
    return sized_give(info, &own, sizeof own);
}
