/* The Fortran entry points that would otherwise reach the host's MPI by its PMPI names, past bindings.c. In
 * Open MPI that is all of them. MPICH's call the C names, except those of mpi_f08 that take no buffer.
 *
 * A handle of mpi_f08 is a struct around the integer handle and its error argument is optional, so one
 * function serves mpif.h and both modules. */
#include "client/mpi/entry/fortran.h"

#include "client/mpi/world.h"

#include <stdlib.h>

static void init(Out error)
{
    give(error, MPI_Init(NULL, NULL));
}
NAMES(init, INIT);

static void init_thread(In required, Out provided, Out error)
{
    give(error, MPI_Init_thread(NULL, NULL, *required, provided));
}
NAMES(init_thread, INIT_THREAD);

static void release(int (*function)(MPI_Comm *), Out comm, Out error)
{
    MPI_Comm handle = PMPI_Comm_f2c(*comm);
    int result = function(&handle);

    if (result == MPI_SUCCESS)
        *comm = PMPI_Comm_c2f(handle);
    give(error, result);
}

static void comm_free(Out comm, Out error)
{
    release(MPI_Comm_free, comm, error);
}
NAMES(comm_free, COMM_FREE);

static void comm_disconnect(Out comm, Out error)
{
    release(MPI_Comm_disconnect, comm, error);
}
NAMES(comm_disconnect, COMM_DISCONNECT);

static void barrier(In comm, Out error)
{
    give(error, MPI_Barrier(PMPI_Comm_f2c(*comm)));
}
NAMES(barrier, BARRIER);

#ifdef OPEN_MPI
static void bcast(void *data, In count, In type, In root, In comm, Out error)
{
    give(error, MPI_Bcast(buffer(data), *count, TYPE(type), *root, COMM(comm)));
}
NAMES(bcast, BCAST);

static void reduce(void *in, void *out, In count, In type, In op, In root, In comm, Out error)
{
    give(error, MPI_Reduce(buffer(in), buffer(out), *count, TYPE(type), OP(op), *root, COMM(comm)));
}
NAMES(reduce, REDUCE);

static void allreduce(void *in, void *out, In count, In type, In op, In comm, Out error)
{
    give(error, MPI_Allreduce(buffer(in), buffer(out), *count, TYPE(type), OP(op), COMM(comm)));
}
NAMES(allreduce, ALLREDUCE);

static void reduce_scatter_block(void *in, void *out, In count, In type, In op, In comm, Out error)
{
    give(error, MPI_Reduce_scatter_block(buffer(in), buffer(out), *count, TYPE(type), OP(op), COMM(comm)));
}
NAMES(reduce_scatter_block, REDUCE_SCATTER_BLOCK);

static void reduce_scatter(void *in, void *out, In counts, In type, In op, In comm, Out error)
{
    give(error, MPI_Reduce_scatter(buffer(in), buffer(out), counts, TYPE(type), OP(op), COMM(comm)));
}
NAMES(reduce_scatter, REDUCE_SCATTER);

/* NOLINTBEGIN(readability-function-size): MPI sets the parameters */
static void gather(void *in, In in_count, In in_type, void *out, In out_count, In out_type, In root, In comm,
                   Out error)
{
    give(error, MPI_Gather(buffer(in), *in_count, TYPE(in_type), buffer(out), *out_count, TYPE(out_type),
                           *root, COMM(comm)));
}
NAMES(gather, GATHER);

static void gatherv(void *in, In in_count, In in_type, void *out, In out_counts, In places, In out_type,
                    In root, In comm, Out error)
{
    give(error, MPI_Gatherv(buffer(in), *in_count, TYPE(in_type), buffer(out), out_counts, places,
                            TYPE(out_type), *root, COMM(comm)));
}
NAMES(gatherv, GATHERV);

static void scatter(void *in, In in_count, In in_type, void *out, In out_count, In out_type, In root, In comm,
                    Out error)
{
    give(error, MPI_Scatter(buffer(in), *in_count, TYPE(in_type), buffer(out), *out_count, TYPE(out_type),
                            *root, COMM(comm)));
}
NAMES(scatter, SCATTER);

static void scatterv(void *in, In in_counts, In places, In in_type, void *out, In out_count, In out_type,
                     In root, In comm, Out error)
{
    give(error, MPI_Scatterv(buffer(in), in_counts, places, TYPE(in_type), buffer(out), *out_count,
                             TYPE(out_type), *root, COMM(comm)));
}
NAMES(scatterv, SCATTERV);

static void allgather(void *in, In in_count, In in_type, void *out, In out_count, In out_type, In comm,
                      Out error)
{
    give(error, MPI_Allgather(buffer(in), *in_count, TYPE(in_type), buffer(out), *out_count, TYPE(out_type),
                              COMM(comm)));
}
NAMES(allgather, ALLGATHER);

static void allgatherv(void *in, In in_count, In in_type, void *out, In out_counts, In places, In out_type,
                       In comm, Out error)
{
    give(error, MPI_Allgatherv(buffer(in), *in_count, TYPE(in_type), buffer(out), out_counts, places,
                               TYPE(out_type), COMM(comm)));
}
NAMES(allgatherv, ALLGATHERV);

static void alltoall(void *in, In in_count, In in_type, void *out, In out_count, In out_type, In comm,
                     Out error)
{
    give(error, MPI_Alltoall(buffer(in), *in_count, TYPE(in_type), buffer(out), *out_count, TYPE(out_type),
                             COMM(comm)));
}
NAMES(alltoall, ALLTOALL);

static void alltoallv(void *in, In in_counts, In in_places, In in_type, void *out, In out_counts,
                      In out_places, In out_type, In comm, Out error)
{
    give(error, MPI_Alltoallv(buffer(in), in_counts, in_places, TYPE(in_type), buffer(out), out_counts,
                              out_places, TYPE(out_type), COMM(comm)));
}
NAMES(alltoallv, ALLTOALLV);

static void alltoallw(void *in, In in_counts, In in_places, In in_types, void *out, In out_counts,
                      In out_places, In out_types, In comm, Out error)
{
    int inter = 0, peers = 0;

    PMPI_Comm_test_inter(COMM(comm), &inter);
    (inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(COMM(comm), &peers);

    MPI_Datatype *types = world_allocate(2 * (size_t)peers + 1, sizeof(MPI_Datatype));
    for (int peer = 0; peer < peers; peer++) {
        types[peer] = buffer(in) == MPI_IN_PLACE ? MPI_DATATYPE_NULL : TYPE(&in_types[peer]);
        types[peers + peer] = TYPE(&out_types[peer]);
    }
    give(error, MPI_Alltoallw(buffer(in), in_counts, in_places, types, buffer(out), out_counts, out_places,
                              types + peers, COMM(comm)));
    free(types);
}
NAMES(alltoallw, ALLTOALLW);
/* NOLINTEND(readability-function-size) */
#endif
