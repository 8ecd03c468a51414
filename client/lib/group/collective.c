/* trib.h: collectives, blocking and not. */
#include "client/lib/error.h"
#include "client/lib/group/check.h"
#include "client/lib/request.h"

struct collective_request {
    trib_request request;
    trib_group *group;
    struct operation operation;
    size_t lists[]; /* a non-blocking call's copies of its counts and blocks */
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

static void submit(struct collective_request *own, trib_group *group)
{
    own->group = group;
    own->operation.finish = finish;
    session_submit(&group->membership, &own->operation);
}

/* On TRIB_OK the caller holds the lock. */
static trib_status enter(trib_group *group, const struct arguments *given, struct operation *operation)
{
    trib_status status =
        group ? arguments_check(group, given, operation) : error_set(TRIB_ERR_ARGUMENT, "the group is NULL");

    return group && status == TRIB_OK ? client_enter(group->client) : status;
}

static trib_status run(trib_group *group, const struct arguments *given)
{
    struct collective_request own;
    trib_status status = enter(group, given, &own.operation);

    if (!group || status != TRIB_OK)
        return status;
    request_init(&own.request, group->client);
    submit(&own, group);
    if (request_await(&own.request, NEVER) == WAIT_INTERRUPTED)
        group_interrupt(group);
    status = request_result(&own.request);
    client_exit(group->client);
    return status;
}

static const void *keep(char **place, const void *list, size_t bytes)
{
    if (!list)
        return NULL;
    *place += bytes;
    return memcpy(*place - bytes, list, bytes);
}

static struct collective_request *create(trib_group *group, const struct operation *operation)
{
    size_t blocks = group->membership.size * sizeof(struct block),
           counts = group->membership.size * sizeof(size_t);
    size_t lists = (operation->input_blocks ? blocks : 0) + (operation->output_blocks ? blocks : 0) +
                   (operation->counts ? counts : 0);
    struct collective_request *own = request_create(group->client, sizeof *own + lists, &group->requests);

    if (!own)
        return NULL;
    char *place = (char *)own->lists;
    own->operation = *operation;
    own->operation.input_blocks = keep(&place, operation->input_blocks, blocks);
    own->operation.output_blocks = keep(&place, operation->output_blocks, blocks);
    own->operation.counts = keep(&place, operation->counts, counts);
    return own;
}

static trib_status start(trib_group *group, const struct arguments *given, trib_request **result)
{
    trib_status status = request_place(result);
    struct operation operation;

    if (status == TRIB_OK)
        status = enter(group, given, &operation);
    if (!group || status != TRIB_OK)
        return status;

    struct collective_request *own = create(group, &operation);
    if (own) {
        request_attend(&own->request);
        submit(own, group);
        progress_hand_over(group->client);
        *result = &own->request;
    }
    client_exit(group->client);
    return own ? TRIB_OK : error_set(TRIB_ERR_SYSTEM, "out of memory");
}

#define CALL(collective, ...) (&(const struct arguments){COLLECTIVE_##collective, __VA_ARGS__})

trib_status trib_barrier(trib_group *group)
{
    return run(group, CALL(BARRIER, .count = 0));
}

trib_status trib_ibarrier(trib_group *group, trib_request **request)
{
    return start(group, CALL(BARRIER, .count = 0), request);
}

trib_status trib_allreduce(trib_group *group, const void *input, void *output, size_t count, trib_type type,
                           trib_op op)
{
    return run(group, CALL(ALLREDUCE, input, output, count, type, .op = op));
}

trib_status trib_iallreduce(trib_group *group, const void *input, void *output, size_t count, trib_type type,
                            trib_op op, trib_request **request)
{
    return start(group, CALL(ALLREDUCE, input, output, count, type, .op = op), request);
}

trib_status trib_reduce(trib_group *group, const void *input, void *output, size_t count, trib_type type,
                        trib_op op, int root)
{
    return run(group, CALL(REDUCE, input, output, count, type, op, .root = root));
}

trib_status trib_ireduce(trib_group *group, const void *input, void *output, size_t count, trib_type type,
                         trib_op op, int root, trib_request **request)
{
    return start(group, CALL(REDUCE, input, output, count, type, op, .root = root), request);
}

trib_status trib_reduce_scatter(trib_group *group, const void *input, void *output, size_t count,
                                trib_type type, trib_op op)
{
    return run(group, CALL(REDUCE_SCATTER, input, output, count, type, .op = op));
}

trib_status trib_ireduce_scatter(trib_group *group, const void *input, void *output, size_t count,
                                 trib_type type, trib_op op, trib_request **request)
{
    return start(group, CALL(REDUCE_SCATTER, input, output, count, type, .op = op), request);
}

trib_status trib_reduce_scatterv(trib_group *group, const void *input, void *output, const size_t *counts,
                                 trib_type type, trib_op op)
{
    return run(group, CALL(REDUCE_SCATTERV, input, output, 0, type, op, .counts = counts));
}

trib_status trib_ireduce_scatterv(trib_group *group, const void *input, void *output, const size_t *counts,
                                  trib_type type, trib_op op, trib_request **request)
{
    return start(group, CALL(REDUCE_SCATTERV, input, output, 0, type, op, .counts = counts), request);
}

trib_status trib_broadcast(trib_group *group, void *buffer, size_t size, int root)
{
    return run(group, CALL(BROADCAST, buffer, buffer, size, .root = root));
}

trib_status trib_ibroadcast(trib_group *group, void *buffer, size_t size, int root, trib_request **request)
{
    return start(group, CALL(BROADCAST, buffer, buffer, size, .root = root), request);
}

trib_status trib_gather(trib_group *group, const void *input, void *output, size_t size, int root)
{
    return run(group, CALL(GATHER, input, output, size, .root = root));
}

trib_status trib_igather(trib_group *group, const void *input, void *output, size_t size, int root,
                         trib_request **request)
{
    return start(group, CALL(GATHER, input, output, size, .root = root), request);
}

trib_status trib_gatherv(trib_group *group, const void *input, size_t size, void *output,
                         const trib_block *blocks, int root)
{
    return run(group, CALL(GATHERV, input, output, size, .root = root, .output_blocks = blocks));
}

trib_status trib_igatherv(trib_group *group, const void *input, size_t size, void *output,
                          const trib_block *blocks, int root, trib_request **request)
{
    return start(group, CALL(GATHERV, input, output, size, .root = root, .output_blocks = blocks), request);
}

trib_status trib_scatter(trib_group *group, const void *input, void *output, size_t size, int root)
{
    return run(group, CALL(SCATTER, input, output, size, .root = root));
}

trib_status trib_iscatter(trib_group *group, const void *input, void *output, size_t size, int root,
                          trib_request **request)
{
    return start(group, CALL(SCATTER, input, output, size, .root = root), request);
}

trib_status trib_scatterv(trib_group *group, const void *input, const trib_block *blocks, void *output,
                          size_t size, int root)
{
    return run(group, CALL(SCATTERV, input, output, size, .root = root, .input_blocks = blocks));
}

trib_status trib_iscatterv(trib_group *group, const void *input, const trib_block *blocks, void *output,
                           size_t size, int root, trib_request **request)
{
    return start(group, CALL(SCATTERV, input, output, size, .root = root, .input_blocks = blocks), request);
}

trib_status trib_allgather(trib_group *group, const void *input, void *output, size_t size)
{
    return run(group, CALL(ALLGATHER, input, output, .count = size));
}

trib_status trib_iallgather(trib_group *group, const void *input, void *output, size_t size,
                            trib_request **request)
{
    return start(group, CALL(ALLGATHER, input, output, .count = size), request);
}

trib_status trib_allgatherv(trib_group *group, const void *input, void *output, const trib_block *blocks)
{
    return run(group, CALL(ALLGATHERV, input, output, .output_blocks = blocks));
}

trib_status trib_iallgatherv(trib_group *group, const void *input, void *output, const trib_block *blocks,
                             trib_request **request)
{
    return start(group, CALL(ALLGATHERV, input, output, .output_blocks = blocks), request);
}

trib_status trib_alltoall(trib_group *group, const void *input, void *output, size_t size)
{
    return run(group, CALL(ALLTOALL, input, output, .count = size));
}

trib_status trib_ialltoall(trib_group *group, const void *input, void *output, size_t size,
                           trib_request **request)
{
    return start(group, CALL(ALLTOALL, input, output, .count = size), request);
}

trib_status trib_alltoallv(trib_group *group, const void *input, const trib_block *input_blocks, void *output,
                           const trib_block *output_blocks)
{
    return run(group,
               CALL(ALLTOALLV, input, output, .input_blocks = input_blocks, .output_blocks = output_blocks));
}

trib_status trib_ialltoallv(trib_group *group, const void *input, const trib_block *input_blocks,
                            void *output, const trib_block *output_blocks, trib_request **request)
{
    return start(group,
                 CALL(ALLTOALLV, input, output, .input_blocks = input_blocks, .output_blocks = output_blocks),
                 request);
}
