/* Barrier, broadcast, gather, scatter, allgather and all-to-all: from MPI's arguments to bytes. */
#include "client/mpi/offload/movement.h"

#include "client/mpi/offload/collectives.h"

#include <string.h>

enum outcome barrier_run(struct comm *comm)
{
    enum outcome outcome = comm_admit(comm, &(struct outline){.kind = KIND_BARRIER});

    if (outcome != OUTCOME_OFFLOADED || comm->error != MPI_SUCCESS)
        return outcome;
    if (!comm_is_shared(comm))
        comm_check(comm, trib_barrier(comm->group));
    else if (comm_meet(comm) && (!comm->group || comm_check(comm, trib_barrier(comm->group))))
        comm_meet(comm);
    return outcome;
}

static trib_status start_on_switch(trib_group *group, const struct movement *movement)
{
    const struct view *in = &movement->send, *out = &movement->receive;
    int root = movement->root;

    switch (movement->kind) {
    case KIND_BCAST:
        return trib_broadcast(group, in->count ? in->data : out->data, in->size + out->size, root);
    case KIND_GATHER:
        return trib_gather(group, in->data, out->data, in->size, root);
    case KIND_GATHERV:
        return trib_gatherv(group, in->data, in->size, out->data, out->blocks, root);
    case KIND_SCATTER:
        return trib_scatter(group, in->data, out->data, out->size, root);
    case KIND_SCATTERV:
        return trib_scatterv(group, in->data, in->blocks, out->data, out->size, root);
    case KIND_ALLGATHER:
        return trib_allgather(group, in->data, out->data, out->size);
    case KIND_ALLGATHERV:
        return trib_allgatherv(group, in->data, out->data, out->blocks);
    case KIND_ALLTOALL:
        return trib_alltoall(group, in->data, out->data, out->size);
    default:
        return trib_alltoallv(group, in->data, in->blocks, out->data, out->blocks);
    }
}

bool movement_on_switch(struct comm *comm, const struct movement *movement)
{
    return comm_check(comm, start_on_switch(comm->group, movement));
}

static bool is_scatter(enum kind kind)
{
    return kind == KIND_SCATTER || kind == KIND_SCATTERV;
}

static bool is_gather(enum kind kind)
{
    return kind == KIND_GATHER || kind == KIND_GATHERV;
}

static bool is_alltoall(enum kind kind)
{
    return kind == KIND_ALLTOALL || kind == KIND_ALLTOALLV;
}

/* Measures the arguments that mean something on this rank. The others may hold anything. */
static bool measure(const struct comm *comm, const struct call *call, struct movement *movement)
{
    struct view *send = &movement->send, *receive = &movement->receive;
    int root = call->root, ranks = comm->size;
    bool is_root = comm->rank == root, in_place = call->send.base == MPI_IN_PLACE;

    if (call->kind == KIND_BCAST)
        return view_measure(is_root ? send : receive, &call->send, root, ranks);
    if (is_scatter(call->kind) && !is_root)
        return view_measure(receive, &call->receive, root, ranks);
    if (is_scatter(call->kind))
        return view_measure(send, &call->send, EVERY_PEER, ranks) &&
               (call->receive.base == MPI_IN_PLACE || view_measure(receive, &call->receive, root, ranks));
    if (is_gather(call->kind) && !is_root)
        return view_measure(send, &call->send, root, ranks);
    if (!view_measure(receive, &call->receive, EVERY_PEER, ranks))
        return false;
    if (is_alltoall(call->kind))
        return view_measure(send, in_place ? &call->receive : &call->send, EVERY_PEER, ranks);
    return in_place || view_measure(send, &call->send, comm->rank, ranks);
}

/* One rank's block, or for allgatherv the average one. */
static size_t size_of(const struct comm *comm, const struct movement *movement)
{
    const struct view *send = &movement->send, *receive = &movement->receive;

    if (movement->kind == KIND_ALLGATHERV)
        return (receive->total + comm->size - 1) / comm->size;
    if (is_scatter(movement->kind))
        return receive->count ? receive->size : send->size;
    return send->count ? send->size : receive->size;
}

static bool open_views(struct comm *comm, struct movement *movement)
{
    struct view *send = &movement->send, *receive = &movement->receive;
    int rank = comm->rank;

    if (!view_open(comm, send, false) || !view_open(comm, receive, false))
        return false;
    /* libtrib takes one buffer for both to mean in place, but MPI also lets the blocks of both interleave. */
    if (movement->kind == KIND_ALLTOALLV && send->data == receive->data &&
        memcmp(send->blocks, receive->blocks, comm->size * sizeof *send->blocks) != 0) {
        view_close(send);
        if (!view_open(comm, send, true))
            return false;
    }
    if (!view_pack(comm, send, 0, send->count))
        return false;
    if (!send->count && receive->peer == EVERY_PEER) {
        *send = view_part(receive, rank, rank);
        return view_pack(comm, receive, rank, rank + 1);
    }
    if (!receive->count && send->peer == EVERY_PEER)
        *receive = view_part(send, rank, rank);

    size_t sent = view_block(send, rank).size, received = view_block(receive, rank).size;
    return movement->kind == KIND_BCAST || sent == received ||
           comm_fail(comm, MPI_ERR_TRUNCATE, "this rank sends itself %zu bytes, but expects %zu", sent,
                     received);
}

enum outcome movement_run(struct comm *comm, const struct call *call)
{
    struct movement movement = {.kind = call->kind, .root = call->root};

    if (!measure(comm, call, &movement))
        return OUTCOME_INVALID;

    enum outcome outcome =
        comm_admit(comm, &(struct outline){call->kind, size_of(comm, &movement), .root = call->root});
    if (outcome != OUTCOME_OFFLOADED || comm->error != MPI_SUCCESS)
        return outcome;
    if (open_views(comm, &movement) &&
        (comm_is_shared(comm) ? movement_shared(comm, &movement) : movement_on_switch(comm, &movement)))
        view_unpack(comm, &movement.receive);
    view_close(&movement.send);
    view_close(&movement.receive);
    return outcome;
}
