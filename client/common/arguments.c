#include "client/common/arguments.h"

trib_status arguments_run(trib_group *group, const struct arguments *given)
{
    const void *input = given->input;
    void *output = given->output;
    size_t count = given->count;

    switch (given->collective) {
    case COLLECTIVE_BARRIER:
        return trib_barrier(group);
    case COLLECTIVE_ALLREDUCE:
        return trib_allreduce(group, input, output, count, given->type, given->op);
    case COLLECTIVE_REDUCE:
        return trib_reduce(group, input, output, count, given->type, given->op, given->root);
    case COLLECTIVE_REDUCE_SCATTER:
        return trib_reduce_scatter(group, input, output, count, given->type, given->op);
    case COLLECTIVE_REDUCE_SCATTERV:
        return trib_reduce_scatterv(group, input, output, given->counts, given->type, given->op);
    case COLLECTIVE_BROADCAST:
        return trib_broadcast(group, output, count, given->root);
    case COLLECTIVE_GATHER:
        return trib_gather(group, input, output, count, given->root);
    case COLLECTIVE_GATHERV:
        return trib_gatherv(group, input, count, output, given->output_blocks, given->root);
    case COLLECTIVE_SCATTER:
        return trib_scatter(group, input, output, count, given->root);
    case COLLECTIVE_SCATTERV:
        return trib_scatterv(group, input, given->input_blocks, output, count, given->root);
    case COLLECTIVE_ALLGATHER:
        return trib_allgather(group, input, output, count);
    case COLLECTIVE_ALLGATHERV:
        return trib_allgatherv(group, input, output, given->output_blocks);
    case COLLECTIVE_ALLTOALL:
        return trib_alltoall(group, input, output, count);
    case COLLECTIVE_ALLTOALLV:
        return trib_alltoallv(group, input, given->input_blocks, output, given->output_blocks);
    case COLLECTIVE_END:
        break;
    }
    return TRIB_ERR_ARGUMENT;
}
