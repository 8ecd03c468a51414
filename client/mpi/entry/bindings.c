/* The C entry points, which replace those of the host's MPI and reach it by their PMPI names. */
#include "client/mpi/call.h"
#include "client/mpi/comm.h"
#include "client/mpi/entry/flavour.h"
#include "client/mpi/matrix/traffic.h"

EXPORT int MPI_Init(int *argc, char ***argv)
{
    flavour_check();

    int result = PMPI_Init(argc, argv);
    if (result == MPI_SUCCESS)
        world_start();
    return result;
}

EXPORT int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    flavour_check();

    int result = PMPI_Init_thread(argc, argv, required, provided);
    if (result == MPI_SUCCESS)
        world_start();
    return result;
}

EXPORT int MPI_Comm_free(MPI_Comm *comm)
{
    return comm_free(comm, PMPI_Comm_free);
}

EXPORT int MPI_Comm_disconnect(MPI_Comm *comm)
{
    return comm_free(comm, PMPI_Comm_disconnect);
}

EXPORT int MPI_Barrier(MPI_Comm comm)
{
    int result;

    return call_offload(&(struct call){.kind = KIND_BARRIER, .comm = comm}, &result) ? result
                                                                                     : PMPI_Barrier(comm);
}

EXPORT int MPI_Start(MPI_Request *request)
{
    return traffic_sent ? traffic_request_start(request) : PMPI_Start(request);
}

EXPORT int MPI_Startall(int count, MPI_Request array_of_requests[])
{
    int result = MPI_SUCCESS;

    if (!traffic_sent || count <= 0 || !array_of_requests)
        return PMPI_Startall(count, array_of_requests);
    for (int i = 0; i < count && result == MPI_SUCCESS; i++)
        result = traffic_request_start(&array_of_requests[i]);
    return result;
}

EXPORT int MPI_Request_free(MPI_Request *request)
{
    return traffic_sent ? traffic_request_free(request) : PMPI_Request_free(request);
}

static int count_alltoall(const struct call *call, int result)
{
    if (traffic_counts(result)) {
        struct flow flow = flow_to_all(call->comm, call->send, call->receive);

        traffic_note(&flow, NULL);
    }
    return result;
}

#define BLOCKS(buffer, number, type) ((struct side){buffer, type, .count = (number)})
#define VARIED(buffer, numbers, places, type) \
    ((struct side){buffer, type, .counts = NUMBERS(numbers), NUMBERS(places)})
#define TYPED(buffer, numbers, places, types) \
    ((struct side){buffer, .counts = NUMBERS(numbers), NUMBERS(places), true, types})

#define COUNT int
#define DISPLACEMENT int
#define NAME(name) name
#include "client/mpi/entry/bindings_counted.h"
#include "client/mpi/entry/bindings_traffic.h"

#if MPI_VERSION >= 4
#undef COUNT
#undef DISPLACEMENT
#undef NAME
#define COUNT MPI_Count
#define DISPLACEMENT MPI_Aint
#define NAME(name) name##_c
#include "client/mpi/entry/bindings_counted.h" /* NOLINT(readability-duplicate-include) */
#include "client/mpi/entry/bindings_traffic.h" /* NOLINT(readability-duplicate-include) */

/* NOLINTNEXTLINE(readability-function-size): MPI sets the parameters */
EXPORT int MPI_Psend_init(const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype, int dest,
                          int tag, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    int result = PMPI_Psend_init(buf, partitions, count, datatype, dest, tag, comm, info, request);

    if (traffic_counts(result))
        traffic_note(&TO_ONE(partitions * count, datatype), request);
    return result;
}
#endif
