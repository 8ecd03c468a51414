/* trib.h: collectives, blocking and not. */
#include "client/lib/error.h"
#include "client/lib/request.h"

struct collective_request {
    trib_request request;
    trib_group *group;
    struct operation operation;
};

static void finish(struct operation *operation, const struct failure *failure)
{
    struct collective_request *own = container_of(operation, struct collective_request, operation);

    if (failure)
        request_fail(&own->request, (trib_status)failure->fault, GROUP_ERROR, own->group->membership.key.name,
                     failure->text);
    else
        request_finish(&own->request);
}

static void submit(struct collective_request *own, trib_group *group, const struct operation *operation)
{
    own->group = group;
    own->operation = *operation;
    own->operation.finish = finish;
    session_submit(&group->membership, &own->operation);
}

static trib_status enter(trib_group *group)
{
    return group ? client_enter(group->client) : error_set(TRIB_ERR_ARGUMENT, "the group is NULL");
}

static trib_status run(trib_group *group, const struct operation *operation)
{
    trib_status status = enter(group);
    struct collective_request own;

    if (!group || status != TRIB_OK)
        return status;
    request_init(&own.request, group->client);
    submit(&own, group, operation);
    if (request_await(&own.request, NEVER) == WAIT_INTERRUPTED)
        group_interrupt(group);
    status = request_result(&own.request);
    client_exit(group->client);
    return status;
}

static trib_status start(trib_group *group, const struct operation *operation, trib_request **result)
{
    trib_status status = request_place(result);

    if (status == TRIB_OK)
        status = enter(group);
    if (!group || status != TRIB_OK)
        return status;

    struct collective_request *own = request_create(group->client, sizeof *own, &group->requests);
    if (own) {
        request_attend(&own->request);
        submit(own, group, operation);
        progress_hand_over(group->client);
        *result = &own->request;
    }
    client_exit(group->client);
    return own ? TRIB_OK : error_set(TRIB_ERR_SYSTEM, "out of memory");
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
