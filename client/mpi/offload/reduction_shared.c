/* Reduces where hosts have several ranks, a piece at a time. The ranks of a host put the piece into their
 * slots of its segment and fold them into the first, in the order of ranks and with the switch's own kernels.
 * Its leader then reduces that among the hosts. */
#include "client/mpi/offload/reduction.h"
#include "proto/number.h"
#include "proto/reduce.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    PIECE_BYTES = 1 << 20,
    SLICE_BYTES = 4096,     /* the ranks fold whole slices, so that they share no cache line */
    ALONE_BYTES = 16 << 10, /* up to here the leader folds sooner than the ranks could meet once more */
};

/* Elements of the whole reduction. */
struct span {
    size_t first, count;
};

struct plan {
    const struct reduction *reduction;
    const struct reducer *reducer;
    const char *input;
    struct span wanted;
    struct span *hosts; /* of a reduce-scatter, each host's part */
    size_t *counts;     /* and how much of that is in the present piece */
};

static struct span overlap(struct span one, struct span other)
{
    size_t first = max_u64(one.first, other.first);
    size_t end = min_u64(one.first + one.count, other.first + other.count);

    return (struct span){first, end > first ? end - first : 0};
}

static void put(const struct comm *comm, const struct reducer *reducer, char *slot, const char *input,
                size_t bytes)
{
    union reduce_environment environment;

    if (comm->local_rank != 0) {
        memcpy(slot, input, bytes);
        return;
    }
    reduce_enter(&environment);
    reduce_fold(reducer, slot, input, bytes, 1, true);
    reduce_leave(&environment);
}

/* MPI has no type whose partial results are wider than its elements, so the first slot can hold them. */
static bool fold(struct comm *comm, const struct reducer *reducer, char *slots, size_t stride, size_t bytes)
{
    size_t folders = bytes <= ALONE_BYTES ? 1 : comm->local_size;
    size_t share = ((bytes + SLICE_BYTES - 1) / SLICE_BYTES + folders - 1) / folders * SLICE_BYTES;
    struct span own = overlap((struct span){comm->local_rank * share, share}, (struct span){0, bytes});
    union reduce_environment environment;

    if (own.count) {
        reduce_enter(&environment);
        for (int slot = 1; slot < comm->local_size; slot++)
            reduce_fold(reducer, slots + own.first, slots + slot * stride + own.first, own.count, 1, false);
        reduce_finish(reducer, slots + own.first, own.count, comm->local_size, false);
        reduce_leave(&environment);
    }
    return folders == 1 || comm_meet(comm);
}

static bool lead(struct comm *comm, const struct plan *plan, struct span piece, char *slot)
{
    struct reduction among = *plan->reduction;

    among.root = comm->host_of[among.root];
    among.input = among.output = slot;
    among.count = piece.count;
    if (plan->hosts) {
        struct span own = overlap(plan->hosts[comm->host], piece);

        for (int host = 0; host < comm->hosts; host++)
            plan->counts[host] = overlap(plan->hosts[host], piece).count;
        among.counts = plan->counts;
        among.output += own.count ? (own.first - piece.first) * among.element.size : 0;
    }
    return reduction_on_switch(comm, &among);
}

static bool reduce_piece(struct comm *comm, const struct plan *plan, struct span piece)
{
    size_t size = plan->reduction->element.size, bytes = piece.count * size,
           stride = (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    struct span own = overlap(plan->wanted, piece);
    char *slots = segment_data(&comm->segment, comm->local_size * stride);

    if (!slots)
        return comm_fail(comm, MPI_ERR_NO_MEM, "cannot share more memory on this host: %s", strerror(errno));
    /* A slower rank may still be reading the last result. */
    if (!comm_meet(comm))
        return false;
    put(comm, plan->reducer, slots + comm->local_rank * stride, plan->input + piece.first * size, bytes);
    if (!comm_meet(comm) || !fold(comm, plan->reducer, slots, stride, bytes) ||
        (comm->group && !lead(comm, plan, piece, slots)) || !comm_meet(comm))
        return false;
    if (own.count)
        memcpy(plan->reduction->output + (own.first - plan->wanted.first) * size,
               slots + (own.first - piece.first) * size, own.count * size);
    return true;
}

static bool reduce_pieces(struct comm *comm, const struct plan *plan)
{
    struct span whole = {0, plan->reduction->count}, piece = {0, PIECE_BYTES / plan->reduction->element.size};

    for (; piece.first < whole.count; piece.first += piece.count) {
        if (!reduce_piece(comm, plan, overlap(piece, whole)))
            return false;
    }
    return true;
}

/* Sorts the blocks of a reduce-scatter by host, into `sorted` unless that is NULL. */
static void sort_blocks(const struct comm *comm, struct plan *plan, char *sorted)
{
    const struct reduction *reduction = plan->reduction;
    struct span *blocks = world_allocate(comm->size, sizeof *blocks);
    size_t size = reduction->element.size, at = 0;

    for (int rank = 0; rank < comm->size; at += blocks[rank++].count)
        blocks[rank] = (struct span){at, reduction->counts ? reduction->counts[rank] : reduction->wanted};
    at = 0;
    for (int place = 0; place < comm->size; place++) {
        int rank = comm->order[place], host = comm->host_of[rank];

        if (place == comm->first[host])
            plan->hosts[host].first = at;
        plan->hosts[host].count += blocks[rank].count;
        if (rank == comm->rank)
            plan->wanted.first = at;
        if (sorted)
            memcpy(sorted + at * size, reduction->input + blocks[rank].first * size,
                   blocks[rank].count * size);
        at += blocks[rank].count;
    }
    free(blocks);
}

static bool reduce_scatter(struct comm *comm, struct plan *plan)
{
    size_t bytes = plan->reduction->count * plan->reduction->element.size;
    bool in_order = true;

    for (int rank = 0; rank < comm->size; rank++)
        in_order &= comm->order[rank] == rank;

    char *sorted = in_order ? NULL : malloc(bytes);
    if (!in_order && !sorted)
        return comm_fail(comm, MPI_ERR_NO_MEM, "no memory to sort %zu bytes by host", bytes);
    plan->input = sorted ? sorted : plan->input;
    plan->hosts = world_allocate(comm->hosts, sizeof *plan->hosts);
    plan->counts = world_allocate(comm->hosts, sizeof *plan->counts);
    sort_blocks(comm, plan, sorted);

    bool done = reduce_pieces(comm, plan);
    free(plan->hosts);
    free(plan->counts);
    free(sorted);
    return done;
}

bool reduction_shared(struct comm *comm, const struct reduction *reduction)
{
    struct plan plan = {.reduction = reduction,
                        .reducer =
                            reduce_find(reduction->element.type, reduction->element.op, reduce_best_isa()),
                        .input = reduction->input,
                        .wanted = {0, reduction->wanted}};

    return reduction->kind == KIND_REDUCE_SCATTER ? reduce_scatter(comm, &plan) : reduce_pieces(comm, &plan);
}
