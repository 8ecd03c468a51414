/* The C entry points, which replace those of the host's MPI and reach it by their PMPI names. */
#include "client/mpi/call.h"
#include "client/mpi/comm.h"
#include "client/mpi/flavour.h"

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

#define BLOCKS(buffer, number, type) ((struct side){buffer, type, .count = (number)})
#define VARIED(buffer, numbers, places, type) \
    ((struct side){buffer, type, .counts = NUMBERS(numbers), NUMBERS(places)})
#define TYPED(buffer, numbers, places, types) \
    ((struct side){buffer, .counts = NUMBERS(numbers), NUMBERS(places), true, types})

#define COUNT int
#define DISPLACEMENT int
#define NAME(name) name
#include "client/mpi/bindings_counted.h"

#if MPI_VERSION >= 4
#undef COUNT
#undef DISPLACEMENT
#undef NAME
#define COUNT MPI_Count
#define DISPLACEMENT MPI_Aint
#define NAME(name) name##_c
#include "client/mpi/bindings_counted.h" /* NOLINT(readability-duplicate-include) */
#endif
