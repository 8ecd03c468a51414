/* Gives a communicator its group and its shared memory, by a vote on the host's MPI, and takes them away. */
#include "client/common/process.h"
#include "client/mpi/comm.h"
#include "proto/text.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* All leaders join straight after a vote, so one that is late has reached another fabric or tenant. */
    JOIN_TIMEOUT_MS = 10000,
};

/* What each rank tells the others before they join. */
struct ballot {
    int32_t outcome;
    int32_t world_rank;
    uint64_t serial; /* with rank 0's world_rank, it names the group */
    struct segment_address segment;
};

/* The worst trouble that any rank met, and the lowest rank that met it. It is an MPI_2INT. */
struct verdict {
    int weight, rank;
};

static int weight_of(enum outcome outcome)
{
    return outcome == OUTCOME_NO_SWITCH ? OUTCOME_COUNT : (int)outcome;
}

static enum outcome segment_trouble(struct comm *comm)
{
    text_format(
        comm->why, WHY_BYTES,
        "cannot share memory with the other ranks of its host (%s); with TRIB_MPI_SHARED_MEMORY=0 each "
        "rank talks to the switch itself",
        strerror(errno));
    return OUTCOME_NO_SEGMENT;
}

static enum outcome prepare(struct comm *comm, struct ballot *ballot)
{
    if (comm->local_rank != 0)
        return OUTCOME_OFFLOADED;
    if (!world_client(comm->why))
        return OUTCOME_NO_SWITCH;
    if (comm_is_shared(comm) &&
        !segment_create(&comm->segment, comm->local_size, comm->size, &ballot->segment))
        return segment_trouble(comm);
    return OUTCOME_OFFLOADED;
}

static enum outcome enter_group(struct comm *comm, const struct ballot *first)
{
    trib_client *client = world_client(comm->why);
    trib_group_options options = TRIB_GROUP_OPTIONS_INIT;
    char name[64] = "world";

    if (!client)
        return OUTCOME_NO_SWITCH;
    if (comm->handle != MPI_COMM_WORLD)
        snprintf(name, sizeof name, "comm-%d-%llu", first->world_rank, (unsigned long long)first->serial);
    options.name = name;
    options.job = world.job;
    options.rank = comm->host;
    options.size = comm->hosts;
    options.join_timeout_ms = process_variable("TRIB_JOIN_TIMEOUT") ? 0 : JOIN_TIMEOUT_MS;

    trib_status status = trib_group_join(client, &options, &comm->group);
    if (status == TRIB_OK)
        return OUTCOME_OFFLOADED;
    text_format(comm->why, WHY_BYTES, "%s", trib_last_error());
    if (status != TRIB_ERR_UNREACHABLE && status != TRIB_ERR_INCOMPLETE)
        return OUTCOME_REFUSED;
    world_give_up(comm->why);
    return OUTCOME_NO_SWITCH;
}

/* This rank's own trouble, if any. */
static enum outcome try_to_join(struct comm *comm)
{
    static _Atomic uint64_t serial;
    struct ballot own = {.world_rank = world.rank, .serial = serial++};
    struct ballot *ballots = world_allocate(comm->size, sizeof own);
    enum outcome outcome = prepare(comm, &own);
    bool ready = true;

    own.outcome = outcome;
    PMPI_Allgather(&own, sizeof own, MPI_BYTE, ballots, sizeof own, MPI_BYTE, comm->handle);
    for (int rank = 0; rank < comm->size; rank++)
        ready &= ballots[rank].outcome == OUTCOME_OFFLOADED;

    const struct ballot *leader = &ballots[comm->order[comm->first[comm->host]]];
    if (ready && comm->local_rank == 0)
        outcome = enter_group(comm, &ballots[0]);
    else if (ready && !segment_open(&comm->segment, comm->local_size, comm->size, &leader->segment))
        outcome = segment_trouble(comm);
    free(ballots);
    return outcome;
}

static void warn(const struct comm *comm, enum outcome outcome)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;

    if (outcome == OUTCOME_NO_SWITCH && world.policy.require)
        world_say("TRIB_MPI_REQUIRE is set, but rank %d has no switch: %s", world.rank, comm->why);
    else if (outcome == OUTCOME_NO_SWITCH && !atomic_flag_test_and_set(&warned))
        world_say("%s collectives go to the host's MPI, because rank %d has no switch: %s",
                  world.running ? "new communicators'" : "all", world.rank, comm->why);
    else if (outcome != OUTCOME_NO_SWITCH && !atomic_flag_test_and_set(&warned))
        world_say(
            "a communicator's collectives go to the host's MPI, and so may those of others: rank %d: %s",
            world.rank, comm->why);
}

enum outcome comm_join(struct comm *comm)
{
    struct verdict verdict = {weight_of(try_to_join(comm)), comm->rank};

    PMPI_Allreduce(MPI_IN_PLACE, &verdict, 1, MPI_2INT, MPI_MAXLOC, comm->handle);

    enum outcome outcome = verdict.weight == OUTCOME_COUNT ? OUTCOME_NO_SWITCH : (enum outcome)verdict.weight;
    comm->joined = true;
    if (outcome == OUTCOME_OFFLOADED)
        return outcome;
    if (verdict.rank == comm->rank)
        warn(comm, outcome);
    comm_release(comm);
    if (outcome == OUTCOME_NO_SWITCH && world.policy.require)
        comm_fail(comm, MPI_ERR_OTHER, "there is no switch for a new communicator");
    else
        comm->barred = outcome;
    return outcome;
}

/* The switch compares the calls of hosts. This lets the ranks within each compare theirs. */
static uint64_t fingerprint(const struct outline *call)
{
    uint64_t details = (((uint64_t)call->root * 256 + call->type) * 256 + call->op) * 256 + call->kind;
    uint64_t bytes = kind_is_sized(call->kind) ? call->bytes : 0;

    return (bytes * UINT64_C(0x9e3779b97f4a7c15) + details) * 2 + 1;
}

enum outcome comm_admit(struct comm *comm, const struct outline *call)
{
    enum outcome outcome = policy_decide(&world.policy, call->kind, comm->hosts, call->bytes);

    if (outcome != OUTCOME_OFFLOADED)
        return outcome;
    if (!comm->joined && comm->calls++ < world.policy.join_after)
        return OUTCOME_YOUNG;
    if (!comm->joined)
        comm_join(comm);
    comm->segment.call = fingerprint(call);
    return comm->barred;
}

void comm_release(struct comm *comm)
{
    trib_group_leave(comm->group);
    comm->group = NULL;
    segment_close(&comm->segment);
}

bool comm_fail(struct comm *comm, int error, const char *format, ...)
{
    va_list arguments;

    if (comm->error != MPI_SUCCESS)
        return false;
    va_start(arguments, format);
    text_vformat(comm->why, WHY_BYTES, format, arguments);
    va_end(arguments);
    comm->error = error;
    segment_break(&comm->segment, comm->why);
    trib_group_leave(comm->group);
    comm->group = NULL;
    return false;
}

bool comm_check(struct comm *comm, trib_status status)
{
    if (status == TRIB_OK)
        return true;
    if (status == TRIB_ERR_UNREACHABLE)
        world_give_up(trib_last_error());
    return comm_fail(comm, status == TRIB_ERR_ARGUMENT ? MPI_ERR_ARG : MPI_ERR_OTHER, "%s%s",
                     trib_last_error(),
                     comm_is_shared(comm) ? " (the group's ranks are the communicator's hosts)" : "");
}

bool comm_meet(struct comm *comm)
{
    return segment_meet(&comm->segment) || comm_fail(comm, MPI_ERR_OTHER, "%s", segment_why(&comm->segment));
}
