#include "client/mpi/offload/view.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    SLAB = 1 << 30, /* bytes that an int can count */
};

static MPI_Datatype type_at(const struct side *side, int block)
{
    return side->typed ? side->types[block] : side->type;
}

/* False for a negative count, a null type or more bytes than memory can hold. */
static bool size_at(const struct side *side, int block, size_t *size)
{
    int64_t count = side_count(side, block), bytes;
    MPI_Count element = 0;

    /* MPI_Alltoallw may name no type for an empty block. */
    if (count < 0 || ((count || !side->typed) && (type_at(side, block) == MPI_DATATYPE_NULL ||
                                                  PMPI_Type_size_x(type_at(side, block), &element))))
        return false;
    if (element < 0 || __builtin_mul_overflow(count, element, &bytes))
        return false;
    *size = (size_t)bytes;
    return true;
}

bool view_measure(struct view *view, const struct side *side, int peer, int ranks)
{
    bool varied = side->counts.width;

    *view = (struct view){.side = side, .peer = peer, .count = peer == EVERY_PEER ? ranks : 1};
    if (side->base == MPI_IN_PLACE || (side->typed && !side->types) ||
        (varied && (!side->counts.values || !side->displacements.values)) || !size_at(side, 0, &view->size))
        return false;
    if (!varied)
        return !__builtin_mul_overflow(view->size, view->count, &view->total);
    for (int block = 0; block < view->count; block++) {
        size_t size;

        if (!size_at(side, block, &size) || __builtin_add_overflow(view->total, size, &view->total))
            return false;
    }
    return true;
}

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower, extent;

    PMPI_Type_get_extent(type, &lower, &extent);
    return extent;
}

/* MPI_UNDEFINED for a type that was made with large counts, which the older calls refuse to describe. */
static int combiner_of(MPI_Datatype type)
{
    int combiner;
#if MPI_VERSION >= 4
    MPI_Count integers, addresses, counts, types;

    PMPI_Type_get_envelope_c(type, &integers, &addresses, &counts, &types, &combiner);
    return counts ? MPI_UNDEFINED : combiner;
#else
    int integers, addresses, types;

    PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    return combiner;
#endif
}

/* Whether its bytes lie in memory as they travel. Having no gaps is not enough: a type may reorder them. */
static bool is_plain(MPI_Datatype type)
{
    int combiner = combiner_of(type), count;
    MPI_Count size;
    MPI_Aint unused;
    MPI_Datatype inner;

    if (combiner == MPI_COMBINER_NAMED)
        return PMPI_Type_size_x(type, &size) == MPI_SUCCESS && size == extent_of(type);
    if ((combiner != MPI_COMBINER_DUP && combiner != MPI_COMBINER_CONTIGUOUS) ||
        PMPI_Type_get_contents(type, combiner == MPI_COMBINER_CONTIGUOUS, 0, 1, &count, &unused, &inner))
        return false;

    bool plain = is_plain(inner);
    combiner = combiner_of(inner);
    if (combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_REAL &&
        combiner != MPI_COMBINER_F90_INTEGER && combiner != MPI_COMBINER_F90_COMPLEX)
        PMPI_Type_free(&inner);
    return plain;
}

/* The base may be MPI_BOTTOM, and a displacement may be negative. */
static char *address_at(const struct side *side, int block)
{
    int64_t steps = side->counts.width ? numbers_at(side->displacements, block) : block * side->count;

    return (char *)side->base + (side->typed ? steps : steps * extent_of(side->type));
}

static void place_blocks(struct view *view)
{
    size_t packed = 0;

    for (int block = 0; block < view->count; block++) {
        trib_block *own = &view->blocks[block];

        size_at(view->side, block, &own->size);
        if (!view->packed && own->size && address_at(view->side, block) < view->data)
            view->data = address_at(view->side, block);
    }
    for (int block = 0; block < view->count; block++) {
        trib_block *own = &view->blocks[block];

        if (own->size)
            own->offset = view->packed ? packed : (size_t)(address_at(view->side, block) - view->data);
        packed += own->size;
    }
}

bool view_open(struct comm *comm, struct view *view, bool copy)
{
    const struct side *side = view->side;

    if (!side)
        return true;
    view->packed = copy || side->typed || (view->total && !is_plain(side->type));
    view->data = view->packed ? malloc(view->total + 1) : (char *)side->base;
    if (view->total && !view->data)
        return view->packed ? comm_fail(comm, MPI_ERR_NO_MEM, "no memory to pack %zu bytes", view->total)
                            : comm_fail(comm, MPI_ERR_BUFFER, "a buffer of %zu bytes is NULL", view->total);
    if (side->counts.width) {
        view->blocks = world_allocate(view->count, sizeof *view->blocks);
        place_blocks(view);
    }
    return true;
}

void view_close(struct view *view)
{
    if (view->packed)
        free(view->data);
    free(view->blocks);
    view->blocks = NULL;
    view->packed = false;
}

struct view view_part(const struct view *whole, int rank, int peer)
{
    trib_block block = view_block(whole, rank);

    return (struct view){.peer = peer,
                         .count = 1,
                         .size = block.size,
                         .total = block.size,
                         .data = whole->data + block.offset};
}

static MPI_Datatype packed_type(size_t bytes)
{
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_PACKED}, whole;
    int counts[] = {(int)(bytes / SLAB), (int)(bytes % SLAB)};
    MPI_Aint offsets[] = {0, (MPI_Aint)(bytes - bytes % SLAB)};

    PMPI_Type_contiguous(SLAB, MPI_PACKED, &parts[0]);
    PMPI_Type_create_struct(2, counts, offsets, parts, &whole);
    PMPI_Type_commit(&whole);
    PMPI_Type_free(&parts[0]);
    return whole;
}

/* A message to oneself does what MPI_Pack and MPI_Unpack do, without their limit of 2 GiB. The lock keeps
 * threads from receiving each other's. */
static int convert(const struct side *from, const struct side *to)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
#if MPI_VERSION >= 4
    int error = PMPI_Sendrecv_c(from->base, from->count, from->type, 0, 0, (void *)to->base, to->count,
                                to->type, 0, 0, world.self, MPI_STATUS_IGNORE);
#else
    int error = PMPI_Sendrecv(from->base, (int)from->count, from->type, 0, 0, (void *)to->base,
                              (int)to->count, to->type, 0, 0, world.self, MPI_STATUS_IGNORE);
#endif
    pthread_mutex_unlock(&lock);
    return error;
}

static bool copy_block(struct comm *comm, const struct view *view, int index, bool pack)
{
    trib_block block = view_block(view, view->peer == EVERY_PEER ? index : view->peer);

    if (!block.size)
        return true;

    const struct side *side = view->side;
    bool giant = block.size > SLAB;
    struct side own = {address_at(side, index), type_at(side, index), .count = side_count(side, index)};
    struct side bytes = {view->data + block.offset, giant ? packed_type(block.size) : MPI_PACKED,
                         .count = giant ? 1 : (MPI_Count)block.size};
    int error = pack ? convert(&own, &bytes) : convert(&bytes, &own);

    if (giant)
        PMPI_Type_free(&bytes.type);
    return error == MPI_SUCCESS ||
           comm_fail(comm, error,
                     "the host's MPI cannot pack or unpack a buffer; is its datatype committed?");
}

bool view_pack(struct comm *comm, const struct view *view, int first, int end)
{
    while (view->packed && first < end) {
        if (!copy_block(comm, view, first++, true))
            return false;
    }
    return true;
}

bool view_unpack(struct comm *comm, const struct view *view)
{
    for (int block = 0; view->packed && block < view->count; block++) {
        if (!copy_block(comm, view, block, false))
            return false;
    }
    return true;
}
