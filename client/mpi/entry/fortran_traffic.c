/* The Fortran entry points of the calls that are only counted. fortran.c says which ones an MPI needs. */
#include "client/mpi/entry/fortran.h"
#include "client/mpi/matrix/traffic.h"
#include "client/mpi/world.h"

#include <stdlib.h>

static void with_request(int (*function)(MPI_Request *), Out request, Out error)
{
    MPI_Request handle = PMPI_Request_f2c(*request);
    int result = function(&handle);

    if (result == MPI_SUCCESS)
        *request = PMPI_Request_c2f(handle);
    give(error, result);
}

static void start(Out request, Out error)
{
    with_request(MPI_Start, request, error);
}
NAMES(start, START);

static void startall(In count, Out requests, Out error)
{
    MPI_Fint result = *count < 0 ? PMPI_Startall(*count, NULL) : MPI_SUCCESS;

    for (int i = 0; i < *count && result == MPI_SUCCESS; i++)
        start(&requests[i], &result);
    give(error, result);
}
NAMES(startall, STARTALL);

static void request_free(Out request, Out error)
{
    with_request(MPI_Request_free, request, error);
}
NAMES(request_free, REQUEST_FREE);

#ifdef OPEN_MPI
#define LIST(...) __VA_ARGS__

/* Parameters and arguments are lists in parentheses. */
#define BLOCKING(name, NAME, function, parameters, arguments) \
    static void name(LIST parameters, Out error)              \
    {                                                         \
        give(error, function(LIST arguments));                \
    }                                                         \
    NAMES(name, NAME)

#define WITH_REQUEST(name, NAME, function, parameters, arguments) \
    static void name(LIST parameters, Out request, Out error)     \
    {                                                             \
        MPI_Request handle;                                       \
        int result = function(LIST arguments, &handle);           \
                                                                  \
        if (result == MPI_SUCCESS)                                \
            *request = PMPI_Request_c2f(handle);                  \
        give(error, result);                                      \
    }                                                             \
    NAMES(name, NAME)

#define APPLY(form, ...) form(__VA_ARGS__)

#define SEND_LISTS                                           \
    (void *data, In count, In type, In to, In tag, In comm), \
        (buffer(data), *count, TYPE(type), *to, *tag, COMM(comm))
#define BLOCKS_LISTS                                                                    \
    (void *in, In in_count, In in_type, void *out, In out_count, In out_type, In comm), \
        (buffer(in), *in_count, TYPE(in_type), buffer(out), *out_count, TYPE(out_type), COMM(comm))
#define GATHERED_LISTS                                                                              \
    (void *in, In in_count, In in_type, void *out, In out_counts, In places, In out_type, In comm), \
        (buffer(in), *in_count, TYPE(in_type), buffer(out), out_counts, places, TYPE(out_type), COMM(comm))
#define VARIED_LISTS                                                                                         \
    (void *in, In in_counts, In in_places, In in_type, void *out, In out_counts, In out_places, In out_type, \
     In comm),                                                                                               \
        (buffer(in), in_counts, in_places, TYPE(in_type), buffer(out), out_counts, out_places,               \
         TYPE(out_type), COMM(comm))

/* NOLINTBEGIN(readability-function-size,clang-analyzer-optin.mpi.*): MPI sets the forms; callers wait */
APPLY(BLOCKING, send, SEND, MPI_Send, SEND_LISTS);
APPLY(BLOCKING, bsend, BSEND, MPI_Bsend, SEND_LISTS);
APPLY(BLOCKING, ssend, SSEND, MPI_Ssend, SEND_LISTS);
APPLY(BLOCKING, rsend, RSEND, MPI_Rsend, SEND_LISTS);
APPLY(WITH_REQUEST, isend, ISEND, MPI_Isend, SEND_LISTS);
APPLY(WITH_REQUEST, ibsend, IBSEND, MPI_Ibsend, SEND_LISTS);
APPLY(WITH_REQUEST, issend, ISSEND, MPI_Issend, SEND_LISTS);
APPLY(WITH_REQUEST, irsend, IRSEND, MPI_Irsend, SEND_LISTS);
APPLY(WITH_REQUEST, send_init, SEND_INIT, MPI_Send_init, SEND_LISTS);
APPLY(WITH_REQUEST, bsend_init, BSEND_INIT, MPI_Bsend_init, SEND_LISTS);
APPLY(WITH_REQUEST, ssend_init, SSEND_INIT, MPI_Ssend_init, SEND_LISTS);
APPLY(WITH_REQUEST, rsend_init, RSEND_INIT, MPI_Rsend_init, SEND_LISTS);

APPLY(WITH_REQUEST, ialltoall, IALLTOALL, MPI_Ialltoall, BLOCKS_LISTS);
APPLY(WITH_REQUEST, ialltoallv, IALLTOALLV, MPI_Ialltoallv, VARIED_LISTS);
APPLY(BLOCKING, neighbor_allgather, NEIGHBOR_ALLGATHER, MPI_Neighbor_allgather, BLOCKS_LISTS);
APPLY(BLOCKING, neighbor_allgatherv, NEIGHBOR_ALLGATHERV, MPI_Neighbor_allgatherv, GATHERED_LISTS);
APPLY(BLOCKING, neighbor_alltoall, NEIGHBOR_ALLTOALL, MPI_Neighbor_alltoall, BLOCKS_LISTS);
APPLY(BLOCKING, neighbor_alltoallv, NEIGHBOR_ALLTOALLV, MPI_Neighbor_alltoallv, VARIED_LISTS);
APPLY(WITH_REQUEST, ineighbor_allgather, INEIGHBOR_ALLGATHER, MPI_Ineighbor_allgather, BLOCKS_LISTS);
APPLY(WITH_REQUEST, ineighbor_allgatherv, INEIGHBOR_ALLGATHERV, MPI_Ineighbor_allgatherv, GATHERED_LISTS);
APPLY(WITH_REQUEST, ineighbor_alltoall, INEIGHBOR_ALLTOALL, MPI_Ineighbor_alltoall, BLOCKS_LISTS);
APPLY(WITH_REQUEST, ineighbor_alltoallv, INEIGHBOR_ALLTOALLV, MPI_Ineighbor_alltoallv, VARIED_LISTS);

/* The non-blocking forms with a type for each rank stay the host's: their converted types would have to
 * outlive the call. */
static void neighbor_alltoallw(void *in, In in_counts, const MPI_Aint *in_places, In in_types, void *out,
                               In out_counts, const MPI_Aint *out_places, In out_types, In comm, Out error)
{
    int sources, destinations;

    traffic_degrees(COMM(comm), &sources, &destinations);

    MPI_Datatype *types = world_allocate((size_t)destinations + sources + 1, sizeof(MPI_Datatype));
    for (int i = 0; i < destinations + sources; i++)
        types[i] = TYPE(i < destinations ? &in_types[i] : &out_types[i - destinations]);
    give(error, MPI_Neighbor_alltoallw(buffer(in), in_counts, in_places, types, buffer(out), out_counts,
                                       out_places, types + destinations, COMM(comm)));
    free(types);
}
NAMES(neighbor_alltoallw, NEIGHBOR_ALLTOALLW);

static void give_status(Out status, const MPI_Status *received, Out error, int result)
{
    if (result == MPI_SUCCESS && status != MPI_F_STATUS_IGNORE)
        PMPI_Status_c2f(received, status);
    give(error, result);
}

static void sendrecv(void *in, In in_count, In in_type, In to, In in_tag, void *out, In out_count,
                     In out_type, In from, In out_tag, In comm, Out status, Out error)
{
    MPI_Status received = {0};

    give_status(status, &received, error,
                MPI_Sendrecv(buffer(in), *in_count, TYPE(in_type), *to, *in_tag, buffer(out), *out_count,
                             TYPE(out_type), *from, *out_tag, COMM(comm), &received));
}
NAMES(sendrecv, SENDRECV);

static void sendrecv_replace(void *data, In count, In type, In to, In in_tag, In from, In out_tag, In comm,
                             Out status, Out error)
{
    MPI_Status received = {0};

    give_status(status, &received, error,
                MPI_Sendrecv_replace(buffer(data), *count, TYPE(type), *to, *in_tag, *from, *out_tag,
                                     COMM(comm), &received));
}
NAMES(sendrecv_replace, SENDRECV_REPLACE);
/* NOLINTEND(readability-function-size,clang-analyzer-optin.mpi.*) */
#endif
