/* Moves bytes where hosts have several ranks. The ranks of a host put their blocks into its segment, sorted
 * by host; its leader makes the same collective among the hosts; and the ranks take their blocks out.
 *
 * Each operation begins with a meeting, since a slower rank may still be reading the one before. */
#include "client/mpi/offload/movement.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEPT_BYTES = 64 << 20, /* of the segment, between operations */
};

/* Where the blocks of one direction lie in the segment's data. */
struct layout {
    trib_block *hosts; /* what goes to, or comes from, each host */
    size_t *own;       /* where this rank's block for each rank is */
    size_t total;
};

static struct layout layout_new(const struct comm *comm)
{
    return (struct layout){world_allocate(comm->hosts, sizeof(trib_block)),
                           world_allocate(comm->size, sizeof(size_t)), 0};
}

static void layout_free(struct layout *layout)
{
    free(layout->hosts);
    free(layout->own);
}

/* A layout as the leader's side of the collective among hosts. */
static struct view among_hosts(const struct comm *comm, const struct layout *layout, char *data, int peer)
{
    trib_block block = layout->hosts[peer == EVERY_PEER ? 0 : peer];

    return (struct view){.peer = peer,
                         .count = peer == EVERY_PEER ? comm->hosts : 1,
                         .size = block.size,
                         .data = data + block.offset,
                         .blocks = layout->hosts};
}

static char *reserve(struct comm *comm, size_t bytes)
{
    char *data = segment_data(&comm->segment, bytes);

    if (!data)
        comm_fail(comm, MPI_ERR_NO_MEM, "cannot share %zu bytes on this host: %s", bytes, strerror(errno));
    return data;
}

static bool lead(struct comm *comm, const struct movement *among)
{
    return comm_meet(comm) && (!comm->group || movement_on_switch(comm, among)) && comm_meet(comm);
}

static bool give_back(struct comm *comm, size_t bytes)
{
    if (bytes <= KEPT_BYTES)
        return true;
    if (!comm_meet(comm))
        return false;
    if (comm->local_rank == 0)
        segment_trim(&comm->segment, KEPT_BYTES);
    return true;
}

static void copy_out(const struct comm *comm, const struct view *view, const struct layout *layout,
                     const char *data, int skipped)
{
    for (int rank = 0; rank < comm->size; rank++) {
        trib_block block = view_block(view, rank);

        if (block.size && rank != skipped)
            memcpy(view->data + block.offset, data + layout->own[rank], block.size);
    }
}

static bool broadcast(struct comm *comm, const struct movement *movement)
{
    size_t size = movement->send.size + movement->receive.size;
    char *data = comm_meet(comm) ? reserve(comm, size) : NULL;
    struct movement among = {KIND_BCAST, comm->host_of[movement->root],
                             .receive = {.size = size, .data = data}};

    if (!data)
        return false;
    if (comm->rank == movement->root)
        memcpy(data, movement->send.data, size);
    if (!lead(comm, &among))
        return false;
    if (comm->rank != movement->root)
        memcpy(movement->receive.data, data, size);
    return give_back(comm, size);
}

static bool allgather(struct comm *comm, const struct movement *movement, struct layout *all)
{
    for (int host = 0; host < comm->hosts; host++) {
        all->hosts[host].offset = all->total;
        for (int place = comm->first[host]; place < comm->first[host + 1]; place++) {
            all->own[comm->order[place]] = all->total;
            all->total += view_block(&movement->receive, comm->order[place]).size;
        }
        all->hosts[host].size = all->total - all->hosts[host].offset;
    }

    char *data = comm_meet(comm) ? reserve(comm, all->total) : NULL;
    if (!data)
        return false;

    struct movement among = {comm->even ? movement->kind : KIND_ALLGATHERV, 0,
                             among_hosts(comm, all, data, comm->host),
                             among_hosts(comm, all, data, EVERY_PEER)};
    if (movement->send.size)
        memcpy(data + all->own[comm->rank], movement->send.data, movement->send.size);
    if (!lead(comm, &among))
        return false;
    copy_out(comm, &movement->receive, all, data, -1);
    return give_back(comm, all->total);
}

/* `sizes` has a row for each rank of this host. Both ends order a message by sender, then by receiver. */
static void lay_out(const struct comm *comm, const size_t *sizes, bool sending, struct layout *layout)
{
    for (int host = 0; host < comm->hosts; host++) {
        int remotes = comm->first[host + 1] - comm->first[host];

        layout->hosts[host].offset = layout->total;
        for (int pair = 0; pair < remotes * comm->local_size; pair++) {
            int local = sending ? pair / remotes : pair % comm->local_size;
            int rank = comm->order[comm->first[host] + (sending ? pair % remotes : pair / comm->local_size)];

            if (local == comm->local_rank)
                layout->own[rank] = layout->total;
            layout->total += sizes[(size_t)local * comm->size + rank];
        }
        layout->hosts[host].size = layout->total - layout->hosts[host].offset;
    }
}

/* In the v forms each rank knows only its own sizes, so the ranks of a host tell each other. */
static bool plan_exchange(struct comm *comm, const struct movement *movement, struct layout *out,
                          struct layout *in)
{
    size_t *sent = segment_table(&comm->segment), *received = sent + (size_t)comm->local_size * comm->size;
    size_t row = (size_t)comm->local_rank * comm->size;

    for (int rank = 0; rank < comm->size; rank++) {
        sent[row + rank] = view_block(&movement->send, rank).size;
        received[row + rank] = view_block(&movement->receive, rank).size;
    }
    if (!comm_meet(comm))
        return false;
    lay_out(comm, sent, true, out);
    lay_out(comm, received, false, in);
    return true;
}

static enum kind uneven_form(enum kind kind)
{
    switch (kind) {
    case KIND_GATHER:
        return KIND_GATHERV;
    case KIND_SCATTER:
        return KIND_SCATTERV;
    case KIND_ALLTOALL:
        return KIND_ALLTOALLV;
    default:
        return kind;
    }
}

/* Gather and scatter are all-to-alls in which most blocks are empty. */
static bool exchange(struct comm *comm, const struct movement *movement, struct layout *out,
                     struct layout *in)
{
    const struct view *send = &movement->send, *receive = &movement->receive;

    if (!plan_exchange(comm, movement, out, in))
        return false;

    /* Never 0, which libtrib would take for an exchange in place. */
    size_t inbox = (out->total / CACHE_LINE + 1) * CACHE_LINE;
    char *data = reserve(comm, inbox + in->total);
    if (!data)
        return false;

    enum kind uneven = uneven_form(movement->kind);
    int root = comm->host_of[movement->root];
    struct movement among = {
        comm->even ? movement->kind : uneven, root,
        among_hosts(comm, out, data, uneven == KIND_GATHERV ? root : EVERY_PEER),
        among_hosts(comm, in, data + inbox, uneven == KIND_SCATTERV ? root : EVERY_PEER)};

    for (int rank = 0; rank < comm->size; rank++) {
        trib_block block = view_block(send, rank);

        if (block.size)
            memcpy(data + out->own[rank], send->data + block.offset, block.size);
    }
    if (!lead(comm, &among))
        return false;
    /* A root that scatters in place has no buffer of its own, and its input may be read-only. */
    copy_out(comm, receive, in, data + inbox, receive->side ? -1 : comm->rank);
    return give_back(comm, inbox + in->total);
}

bool movement_shared(struct comm *comm, const struct movement *movement)
{
    if (movement->kind == KIND_BCAST)
        return broadcast(comm, movement);

    struct layout out = layout_new(comm), in = layout_new(comm);
    bool done = movement->kind == KIND_ALLGATHER || movement->kind == KIND_ALLGATHERV
                    ? allgather(comm, movement, &in)
                    : exchange(comm, movement, &out, &in);

    layout_free(&out);
    layout_free(&in);
    return done;
}
