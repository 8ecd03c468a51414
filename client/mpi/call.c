/* Chooses each call's way. Every rank must choose alike, so the choice depends only on what MPI requires to
 * be the same on all of them, and on what they have voted on. */
#include "client/mpi/call.h"

#include "client/mpi/offload/collectives.h"
#include "client/mpi/report.h"
#include "client/mpi/world.h"

static enum outcome run(struct comm *comm, const struct call *call)
{
    if (comm->barred != OUTCOME_OFFLOADED)
        return comm->barred;
    if (call->root < 0 || call->root >= comm->size)
        return OUTCOME_INVALID;
    switch (call->kind) {
    case KIND_BARRIER:
        return barrier_run(comm);
    case KIND_REDUCE:
    case KIND_ALLREDUCE:
    case KIND_REDUCE_SCATTER:
        return reduction_run(comm, call);
    default:
        return movement_run(comm, call);
    }
}

bool call_offload(const struct call *call, int *result)
{
    struct comm *comm = world.running ? comm_of(call->comm) : NULL;

    if (!comm)
        return false;

    bool failed_before = comm->error != MPI_SUCCESS;
    enum outcome outcome = run(comm, call);

    if (comm->rank == 0 && world.policy.report)
        report_count(call->kind, outcome);
    if (outcome != OUTCOME_OFFLOADED)
        return false;
    *result = comm->error;
    if (*result != MPI_SUCCESS) {
        if (!failed_before)
            world_say("rank %d: %s failed: %s", world.rank, kind_name(call->kind), comm->why);
        PMPI_Comm_call_errhandler(call->comm, *result);
    }
    return true;
}
