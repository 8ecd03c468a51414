/* trib perf: libtrib as the peer that a sweep measures. */
#include "client/cli/group.h"
#include "client/cli/message.h"
#include "client/cli/perf/sweep.h"
#include "client/cli/status.h"
#include "client/cli/verbs.h"
#include "client/common/arguments.h"

static bool run(void *group, const struct measure_call *call)
{
    size_t count = collective_traits(call->collective) & TRAIT_REDUCES ? call->count : call->bytes;
    struct arguments given = {call->collective, call->input, call->output, count,        call->type,
                              call->op,         call->root,  call->counts, call->blocks, call->blocks};

    return exit_status_for(arguments_run(group, &given)) == EXIT_DONE;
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
