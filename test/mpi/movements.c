/* Every collective that moves data, with another datatype on each rank and side. Whole buffers are compared,
 * so that a write into a gap shows. */
#include "test/mpi/program.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHAPES = 4,
    UNTOUCHED = -1,
    ALL = -1,
};

/* A unit is two ints. It takes `count` of `type`, which put them at `at` within `stride` ints. */
struct shape {
    MPI_Datatype type;
    int count, stride, at[2];
};

struct buffer {
    const struct shape *shape;
    int *memory, *base; /* displacements count from `base`, and some are negative */
    size_t length;
    count_t counts[MAX_RANKS];
    place_t places[MAX_RANKS];
};

enum pattern {
    BCAST,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
    ALLTOALLW,
    PATTERNS
};

struct trial {
    MPI_Comm comm;
    enum pattern pattern;
    bool varied, in_place;
    int rank, size, root, units, round;
};

static void make_shapes(struct shape shapes[SHAPES])
{
    shapes[0] = (struct shape){MPI_INT, 2, 2, {0, 1}};
    shapes[1] = (struct shape){MPI_DATATYPE_NULL, 1, 2, {0, 1}};
    shapes[2] = (struct shape){MPI_DATATYPE_NULL, 1, 3, {0, 2}};
    shapes[3] = (struct shape){MPI_DATATYPE_NULL, 1, 2, {1, 0}}; /* no gap, but not in order */
    MPI_Type_contiguous(2, MPI_INT, &shapes[1].type);
    MPI_Type_vector(2, 1, 2, MPI_INT, &shapes[2].type);
    MPI_Type_create_indexed_block(2, 1, shapes[3].at, MPI_INT, &shapes[3].type);
    for (int i = 1; i < SHAPES; i++)
        MPI_Type_commit(&shapes[i].type);
}

/* Symmetric, as an all-to-all in place needs. Some are 0. */
static int units_between(const struct trial *trial, int from, int to)
{
    int sum = from + (trial->pattern == ALLGATHER ? 0 : to);

    return trial->varied ? (sum + trial->round) % 3 * trial->units : trial->units;
}

static void put_block(const struct trial *trial, struct buffer *buffer, int block, int from, int to)
{
    const struct shape *shape = buffer->shape;
    int *first = buffer->base + buffer->places[block] / shape->count * shape->stride;
    int receiver = trial->pattern == BCAST || trial->pattern == ALLGATHER ? 0 : to;

    for (int i = 0; i < 2 * units_between(trial, from, to); i++)
        first[i / 2 * shape->stride + shape->at[i % 2]] =
            ((i + trial->round) * MAX_RANKS + from) * MAX_RANKS + receiver;
}

/* With a block for every rank, or one for `peer`. Varied blocks lie backwards, with gaps. */
static struct buffer make_buffer(const struct trial *trial, const struct shape *shape, int peer, bool sending)
{
    int slot = 2 * trial->units + 1, blocks = peer == ALL ? trial->size : 1;
    struct buffer buffer = {shape, .length = (size_t)(blocks + 1) * slot * shape->stride};

    buffer.memory = allocate(buffer.length * sizeof(int));
    memset(buffer.memory, UNTOUCHED, buffer.length * sizeof(int));
    buffer.base = buffer.memory + slot * shape->stride;
    for (int block = 0; block < blocks; block++) {
        int other = peer == ALL ? block : peer;
        int place = trial->varied && peer == ALL ? (blocks - 2 - block) * slot : block * trial->units;

        buffer.counts[block] = shape->count * (sending ? units_between(trial, trial->rank, other)
                                                       : units_between(trial, other, trial->rank));
        buffer.places[block] = shape->count * place;
    }
    return buffer;
}

static void fill(const struct trial *trial, struct buffer *buffer, int peer, bool sending)
{
    for (int block = 0; block < (peer == ALL ? trial->size : 1); block++) {
        int other = peer == ALL ? block : peer;

        put_block(trial, buffer, block, sending ? trial->rank : other, sending ? other : trial->rank);
    }
}

static void call_alltoallw(const struct trial *trial, const void *from, const struct buffer *in,
                           struct buffer *out)
{
    MPI_Datatype types[2][MAX_RANKS];
    place_t bytes[2][MAX_RANKS];

    for (int side = 0; side < 2; side++) {
        const struct buffer *buffer = side ? out : in;

        for (int rank = 0; rank < trial->size; rank++) {
            types[side][rank] = buffer->shape->type;
            bytes[side][rank] =
                buffer->places[rank] / buffer->shape->count * buffer->shape->stride * (int)sizeof(int);
        }
    }
    WIDEST(MPI_Alltoallw)
    (from, in->counts, bytes[0], types[0], out->base, out->counts, bytes[1], types[1], trial->comm);
}

/* What only the root uses is rubbish on the other ranks. */
static void call_rooted(const struct trial *trial, const struct buffer *in, struct buffer *out)
{
    bool gather = trial->pattern == GATHER, is_root = trial->rank == trial->root;
    const struct buffer *many = gather ? out : in, *one = gather ? in : out;
    void *all = is_root ? many->base : NULL, *own = is_root && trial->in_place ? MPI_IN_PLACE : one->base;
    MPI_Datatype all_type = is_root ? many->shape->type : MPI_DATATYPE_NULL, own_type = one->shape->type;
    const count_t *counts = is_root ? many->counts : NULL, count = is_root ? many->counts[0] : -1;
    const place_t *places = is_root ? many->places : NULL;

    if (gather && trial->varied)
        WIDEST(MPI_Gatherv)
    (own, one->counts[0], own_type, all, counts, places, all_type, trial->root, trial->comm);
    else if (gather)
        WIDEST(MPI_Gather)(own, one->counts[0], own_type, all, count, all_type, trial->root, trial->comm);
    else if (trial->varied) WIDEST(MPI_Scatterv)(all, counts, places, all_type, own, one->counts[0], own_type,
                                                 trial->root, trial->comm);
    else WIDEST(MPI_Scatter)(all, count, all_type, own, one->counts[0], own_type, trial->root, trial->comm);
}

static void call(const struct trial *trial, const struct buffer *in, struct buffer *out)
{
    const void *from = trial->in_place ? MPI_IN_PLACE : in->base;
    MPI_Datatype in_type = in->shape->type, out_type = out->shape->type;
    MPI_Comm comm = trial->comm;

    if (trial->pattern == BCAST)
        WIDEST(MPI_Bcast)(out->base, out->counts[0], out_type, trial->root, comm);
    else if (trial->pattern == GATHER || trial->pattern == SCATTER)
        call_rooted(trial, in, out);
    else if (trial->pattern == ALLTOALLW)
        call_alltoallw(trial, from, in, out);
    else if (trial->pattern == ALLGATHER && trial->varied)
        WIDEST(MPI_Allgatherv)
    (from, in->counts[0], in_type, out->base, out->counts, out->places, out_type, comm);
    else if (trial->pattern == ALLGATHER)
        WIDEST(MPI_Allgather)(from, in->counts[0], in_type, out->base, out->counts[0], out_type, comm);
    else if (trial->varied) WIDEST(MPI_Alltoallv)(from, in->counts, in->places, in_type, out->base,
                                                  out->counts, out->places, out_type, comm);
    else WIDEST(MPI_Alltoall)(from, in->counts[0], in_type, out->base, out->counts[0], out_type, comm);
}

static void run_trial(const struct trial *trial, const struct shape shapes[SHAPES])
{
    enum pattern pattern = trial->pattern;
    bool is_root = trial->rank == trial->root;
    int to = pattern == SCATTER || pattern >= ALLTOALL ? ALL : trial->root;
    int from = pattern == SCATTER || pattern == BCAST ? trial->root : ALL;
    const struct shape *out_shape = &shapes[(trial->rank + trial->round) % SHAPES];
    struct buffer in = make_buffer(trial, &shapes[(trial->rank + trial->round / SHAPES) % SHAPES], to, true);
    struct buffer out = make_buffer(trial, out_shape, from, false);
    struct buffer expected = make_buffer(trial, out_shape, from, false);

    fill(trial, &in, to, true);
    if (pattern == BCAST && is_root)
        fill(trial, &out, from, false);
    else if (trial->in_place && pattern >= ALLTOALL)
        fill(trial, &out, ALL, true);
    else if (trial->in_place && (pattern == ALLGATHER || (pattern == GATHER && is_root)))
        put_block(trial, &out, trial->rank, trial->rank, trial->rank);
    if (!(pattern == GATHER && !is_root) && !(pattern == SCATTER && is_root && trial->in_place))
        fill(trial, &expected, from, false);
    call(trial, &in, &out);
    EXPECT(memcmp(out.memory, expected.memory, out.length * sizeof(int)) == 0,
           "pattern %d of %d units among %d ranks is wrong: varied %d, in place %d, round %d", pattern,
           trial->units, trial->size, trial->varied, trial->in_place, trial->round);
    free(in.memory);
    free(out.memory);
    free(expected.memory);
}

/* One datatype of absolute addresses, around a pair type, which has padding. */
static void broadcast_from_bottom(MPI_Comm comm)
{
    struct {
        double value;
        int index, other;
    } pair = {rank_in(comm) + 0.5, rank_in(comm), rank_in(comm)};
    short lone = (short)(rank_in(comm) + 7);
    MPI_Aint addresses[2];
    MPI_Datatype type;

    MPI_Get_address(&lone, &addresses[0]);
    MPI_Get_address(&pair, &addresses[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, addresses, (MPI_Datatype[]){MPI_SHORT, MPI_DOUBLE_INT}, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(MPI_BOTTOM, 1, type, 1, comm);
    MPI_Type_free(&type);
    EXPECT(lone == 8 && pair.value == 1.5 && pair.index == 1 && pair.other == rank_in(comm),
           "a broadcast from MPI_BOTTOM is wrong");
}

/* One array has the blocks that leave at its even places, and those that arrive at its odd ones. */
static void exchange_interleaved(MPI_Comm comm)
{
    int rank = rank_in(comm), both[2 * MAX_RANKS], ones[MAX_RANKS], even[MAX_RANKS], odd[MAX_RANKS];

    for (int peer = 0; peer < size_of(comm); peer++) {
        ones[peer] = 1;
        even[peer] = 2 * peer - 1;
        odd[peer] = 2 * peer + 1;
        both[2 * peer] = rank * MAX_RANKS + peer;
    }
    MPI_Alltoallv(both + 1, ones, even, MPI_INT, both, ones, odd, MPI_INT, comm);
    for (int peer = 0; peer < size_of(comm); peer++)
        EXPECT(both[odd[peer]] == peer * MAX_RANKS + rank, "an interleaved all-to-all is wrong");
}

void sweep_movements(MPI_Comm comm, int units)
{
    struct shape shapes[SHAPES];
    struct trial trial = {comm, .rank = rank_in(comm), .size = size_of(comm), .units = units};
    int repeats = units > 1 ? 1 : 5;

    make_shapes(shapes);
    for (int step = 0; step < repeats * PATTERNS * 4; step++) {
        trial.varied = step & 1;
        trial.in_place = step & 2;
        trial.pattern = (enum pattern)(step / 4 % PATTERNS);
        trial.round = step + step / (4 * PATTERNS) * 5;
        trial.root = (step + step / 3) % trial.size;
        if (trial.pattern != BCAST || !trial.varied)
            run_trial(&trial, shapes);
    }
    broadcast_from_bottom(comm);
    exchange_interleaved(comm);
    for (int i = 1; i < SHAPES; i++)
        MPI_Type_free(&shapes[i].type);
}
