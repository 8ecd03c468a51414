/* trib.h: collectives, blocking and not. */
#include "client/lib/client.h"
#include "client/lib/error.h"

#include <stdlib.h>
#include <sys/eventfd.h>

static void finish(struct operation *operation, const struct failure *failure)
{
    trib_request *request = container_of(operation, trib_request, operation);
    trib_client *client = request->group->client;

    request->done = true;
    request->failed = failure;
    if (list_empty(&request->node))
        return;
    client->progress.unattended--;
    if (client->finished++ == 0)
        eventfd_write(client->finished_fd, 1);
}

void request_free(trib_request *request)
{
    trib_client *client = request->group->client;

    if (--client->finished == 0)
        eventfd_read(client->finished_fd, &(eventfd_t){0});
    list_remove(&request->node);
    free(request);
}

static bool is_done(const void *request)
{
    return ((const trib_request *)request)->done;
}

static void prepare(trib_request *request, trib_group *group, const struct operation *operation)
{
    *request = (trib_request){.operation = *operation, .group = group};
    request->operation.finish = finish;
    list_init(&request->node);
}

static trib_status enter(trib_group *group)
{
    return group ? client_enter(group->client) : error_set(TRIB_ERR_ARGUMENT, "the group is NULL");
}

static trib_status run(trib_group *group, const struct operation *operation)
{
    trib_status status = enter(group);
    trib_request request;

    if (!group || status != TRIB_OK)
        return status;
    prepare(&request, group, operation);
    session_submit(&group->membership, &request.operation);
    progress_until(group->client, is_done, &request, NEVER);
    status = request.failed ? group_error(group) : TRIB_OK;
    client_exit(group->client);
    return status;
}

static trib_status start(trib_group *group, const struct operation *operation, trib_request **result)
{
    if (!result)
        return error_set(TRIB_ERR_ARGUMENT, "the place for the request is NULL");
    *result = NULL;
    trib_status status = enter(group);
    if (!group || status != TRIB_OK)
        return status;

    trib_request *request = malloc(sizeof *request);
    if (request) {
        prepare(request, group, operation);
        list_append(&group->requests, &request->node);
        group->client->progress.unattended++;
        session_submit(&group->membership, &request->operation);
        progress_hand_over(group->client);
    }
    client_exit(group->client);
    *result = request;
    return request ? TRIB_OK : error_set(TRIB_ERR_SYSTEM, "out of memory");
}

static trib_status collect(trib_request *request, uint64_t deadline)
{
    if (!request)
        return error_set(TRIB_ERR_ARGUMENT, "the request is NULL");
    trib_group *group = request->group;
    trib_status status = enter(group);
    if (status != TRIB_OK)
        return status;

    if (request->done || progress_until(group->client, is_done, request, deadline)) {
        status = request->failed ? group_error(group) : TRIB_OK;
        request_free(request);
    } else {
        status = TRIB_PENDING;
    }
    client_exit(group->client);
    return status;
}

trib_status trib_test(trib_request *request)
{
    return collect(request, 0);
}

trib_status trib_wait(trib_request *request)
{
    return collect(request, NEVER);
}

trib_status trib_wait_for(trib_request *request, uint32_t timeout_ms)
{
    return collect(request, progress_now() + timeout_ms * MILLISECOND);
}

static trib_status check_allreduce(const struct operation *operation, trib_type type, trib_op op)
{
    uintptr_t input = (uintptr_t)operation->input, output = (uintptr_t)operation->output;
    size_t count = operation->call.count, size = trib_type_size(type);

    if (!size)
        return error_set(TRIB_ERR_ARGUMENT, "allreduce: %d is not a trib_type", type);
    if (!trib_op_name(op))
        return error_set(TRIB_ERR_ARGUMENT, "allreduce: %d is not a trib_op", op);
    if (count > PTRDIFF_MAX / size)
        return error_set(TRIB_ERR_ARGUMENT, "allreduce: %zu elements of %s do not fit in memory", count,
                         trib_type_name(type));
    if (count && (!input || !output))
        return error_set(TRIB_ERR_ARGUMENT, "allreduce: the %s is NULL", input ? "output" : "input");
    if (input != output && max_u64(input, output) - min_u64(input, output) < count * size)
        return error_set(TRIB_ERR_ARGUMENT,
                         "allreduce: input and output overlap; make them the same buffer or separate ones");
    return TRIB_OK;
}

trib_status trib_allreduce(trib_group *group, const void *input, void *output, size_t count, trib_type type,
                           trib_op op)
{
    struct operation operation = {
        .call = {COLLECTIVE_ALLREDUCE, type, op, count}, .input = input, .output = output};
    trib_status status = check_allreduce(&operation, type, op);

    return status == TRIB_OK ? run(group, &operation) : status;
}

trib_status trib_iallreduce(trib_group *group, const void *input, void *output, size_t count, trib_type type,
                            trib_op op, trib_request **request)
{
    struct operation operation = {
        .call = {COLLECTIVE_ALLREDUCE, type, op, count}, .input = input, .output = output};
    trib_status status = check_allreduce(&operation, type, op);

    return status == TRIB_OK ? start(group, &operation, request) : status;
}

trib_status trib_barrier(trib_group *group)
{
    return run(group, &(struct operation){.call.collective = COLLECTIVE_BARRIER});
}

trib_status trib_ibarrier(trib_group *group, trib_request **request)
{
    return start(group, &(struct operation){.call.collective = COLLECTIVE_BARRIER}, request);
}
