/* trib perf. */
#include "client/cli/group.h"
#include "client/cli/message.h"
#include "client/cli/perf/sweep.h"
#include "client/cli/status.h"
#include "client/cli/verbs.h"

static trib_status dispatch(trib_group *group, const struct measure_call *call)
{
    switch (call->collective) {
    case COLLECTIVE_ALLREDUCE:
        return trib_allreduce(group, call->input, call->output, call->count, call->type, call->op);
    case COLLECTIVE_REDUCE:
        return trib_reduce(group, call->input, call->output, call->count, call->type, call->op, call->root);
    case COLLECTIVE_REDUCE_SCATTER:
        return trib_reduce_scatter(group, call->input, call->output, call->count, call->type, call->op);
    case COLLECTIVE_BROADCAST:
        return trib_broadcast(group, call->output, call->bytes, call->root);
    case COLLECTIVE_GATHER:
        return trib_gather(group, call->input, call->output, call->bytes, call->root);
    case COLLECTIVE_SCATTER:
        return trib_scatter(group, call->input, call->output, call->bytes, call->root);
    case COLLECTIVE_ALLGATHER:
        return trib_allgather(group, call->input, call->output, call->bytes);
    case COLLECTIVE_ALLTOALL:
        return trib_alltoall(group, call->input, call->output, call->bytes);
    case COLLECTIVE_REDUCE_SCATTERV:
        return trib_reduce_scatterv(group, call->input, call->output, call->counts, call->type, call->op);
    case COLLECTIVE_GATHERV:
        return trib_gatherv(group, call->input, call->bytes, call->output, call->blocks, call->root);
    case COLLECTIVE_SCATTERV:
        return trib_scatterv(group, call->input, call->blocks, call->output, call->bytes, call->root);
    case COLLECTIVE_ALLGATHERV:
        return trib_allgatherv(group, call->input, call->output, call->blocks);
    case COLLECTIVE_ALLTOALLV:
        return trib_alltoallv(group, call->input, call->blocks, call->output, call->blocks);
    default:
        return trib_barrier(group);
    }
}

static bool run(void *group, const struct measure_call *call)
{
    return exit_status_for(dispatch(group, call)) == EXIT_DONE;
}

static int sweep(trib_group *group, void *plan)
{
    struct measure_peer peer = {group, trib_group_rank(group), trib_group_size(group), run};

    return sweep_run(&peer, plan);
}

int verb_perf(const struct options *options)
{
    struct measure_plan plan = options->plan;

    return in_group(options, sweep, &plan);
}
