/* Reduce, allreduce and reduce-scatter: from MPI's arguments to libtrib's elements. */
#include "client/mpi/offload/reduction.h"

#include "client/mpi/offload/collectives.h"

#include <stdlib.h>

bool reduction_on_switch(struct comm *comm, const struct reduction *reduction)
{
    const char *input = reduction->input;
    char *output = reduction->output;
    trib_type type = reduction->element.type;
    trib_op op = reduction->element.op;
    trib_status status;

    if (reduction->kind == KIND_ALLREDUCE)
        status = trib_allreduce(comm->group, input, output, reduction->count, type, op);
    else if (reduction->kind == KIND_REDUCE)
        status = trib_reduce(comm->group, input, output, reduction->count, type, op, reduction->root);
    else if (reduction->counts)
        status = trib_reduce_scatterv(comm->group, input, output, reduction->counts, type, op);
    else
        status = trib_reduce_scatter(comm->group, input, output, reduction->wanted, type, op);
    return comm_check(comm, status);
}

/* False if the arguments are not valid. */
static bool measure(const struct comm *comm, const struct call *call, struct reduction *reduction)
{
    const struct side *side = &call->receive;
    size_t parts = reduction->element.parts, most = PTRDIFF_MAX / reduction->element.size;
    bool receives = call->kind != KIND_REDUCE || comm->rank == call->root;
    int blocks = call->kind == KIND_REDUCE_SCATTER ? comm->size : 1;

    if ((side->counts.width && !side->counts.values) ||
        (receives ? side->base : call->send.base) == MPI_IN_PLACE)
        return false;
    for (int block = 0; block < blocks; block++) {
        if ((uint64_t)side_count(side, block) > (most - reduction->count) / parts)
            return false;
        reduction->count += side_count(side, block) * parts;
    }
    reduction->input = call->send.base == MPI_IN_PLACE ? side->base : call->send.base;
    reduction->output = receives ? (char *)side->base : NULL;
    reduction->wanted = receives ? side_count(side, comm->rank) * parts : 0;
    return !reduction->count || (reduction->input && (reduction->output || !reduction->wanted));
}

static bool perform(struct comm *comm, const struct reduction *reduction)
{
    return comm_is_shared(comm) ? reduction_shared(comm, reduction) : reduction_on_switch(comm, reduction);
}

static void perform_on_copy(struct comm *comm, const struct reduction *reduction)
{
    struct reduction copy = *reduction;
    char *pairs = calloc(copy.count, copy.element.size);

    if (!pairs) {
        comm_fail(comm, MPI_ERR_NO_MEM, "no memory to copy %zu pairs", copy.count);
        return;
    }
    element_copy_pairs(&copy.element, pairs, reduction->input, copy.count);
    copy.input = pairs;
    copy.output = reduction->output ? pairs : NULL;
    if (perform(comm, &copy))
        element_copy_pairs(&copy.element, reduction->output, pairs, copy.wanted);
    free(pairs);
}

enum outcome reduction_run(struct comm *comm, const struct call *call)
{
    struct reduction reduction = {.kind = call->kind, .root = call->root};
    enum outcome outcome = element_find(call->receive.type, call->op, &reduction.element);

    if (outcome != OUTCOME_OFFLOADED)
        return outcome;
    if (!measure(comm, call, &reduction))
        return OUTCOME_INVALID;

    size_t blocks = call->kind == KIND_REDUCE_SCATTER ? comm->size : 1;
    size_t bytes = (reduction.count * reduction.element.size + blocks - 1) / blocks;
    outcome = comm_admit(
        comm, &(struct outline){call->kind, bytes, call->root, reduction.element.type, reduction.element.op});
    if (outcome != OUTCOME_OFFLOADED || comm->error != MPI_SUCCESS)
        return outcome;
    if (call->receive.counts.width) {
        reduction.counts = world_allocate(comm->size, sizeof *reduction.counts);
        for (int rank = 0; rank < comm->size; rank++)
            reduction.counts[rank] = side_count(&call->receive, rank) * reduction.element.parts;
    }
    if (reduction.element.value)
        perform_on_copy(comm, &reduction);
    else
        perform(comm, &reduction);
    free(reduction.counts);
    return outcome;
}
