/* The C entry points that take counts. bindings.c includes this once for each width of them, with COUNT,
 * DISPLACEMENT and NAME() defined. */

EXPORT int NAME(MPI_Bcast)(void *buffer, COUNT count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
    struct call call = {KIND_BCAST, comm, BLOCKS(buffer, count, datatype), .root = root};
    int result;

    return call_offload(&call, &result) ? result : NAME(PMPI_Bcast)(buffer, count, datatype, root, comm);
}

EXPORT int NAME(MPI_Reduce)(const void *sendbuf, void *recvbuf, COUNT count, MPI_Datatype datatype, MPI_Op op,
                            int root, MPI_Comm comm)
{
    struct call call = {KIND_REDUCE, comm, {.base = sendbuf}, BLOCKS(recvbuf, count, datatype), op, root};
    int result;

    return call_offload(&call, &result)
               ? result
               : NAME(PMPI_Reduce)(sendbuf, recvbuf, count, datatype, op, root, comm);
}

EXPORT int NAME(MPI_Allreduce)(const void *sendbuf, void *recvbuf, COUNT count, MPI_Datatype datatype,
                               MPI_Op op, MPI_Comm comm)
{
    struct call call = {KIND_ALLREDUCE, comm, {.base = sendbuf}, BLOCKS(recvbuf, count, datatype), .op = op};
    int result;

    return call_offload(&call, &result) ? result
                                        : NAME(PMPI_Allreduce)(sendbuf, recvbuf, count, datatype, op, comm);
}

EXPORT int NAME(MPI_Reduce_scatter_block)(const void *sendbuf, void *recvbuf, COUNT recvcount,
                                          MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    struct call call = {
        KIND_REDUCE_SCATTER, comm, {.base = sendbuf}, BLOCKS(recvbuf, recvcount, datatype), .op = op};
    int result;

    return call_offload(&call, &result)
               ? result
               : NAME(PMPI_Reduce_scatter_block)(sendbuf, recvbuf, recvcount, datatype, op, comm);
}

EXPORT int NAME(MPI_Reduce_scatter)(const void *sendbuf, void *recvbuf, const COUNT recvcounts[],
                                    MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    struct call call = {KIND_REDUCE_SCATTER,
                        comm,
                        {.base = sendbuf},
                        {recvbuf, datatype, .counts = NUMBERS(recvcounts)},
                        .op = op};
    int result;

    return call_offload(&call, &result)
               ? result
               : NAME(PMPI_Reduce_scatter)(sendbuf, recvbuf, recvcounts, datatype, op, comm);
}

EXPORT int NAME(MPI_Gather)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                            COUNT recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    struct call call = {KIND_GATHER, comm, BLOCKS(sendbuf, sendcount, sendtype),
                        BLOCKS(recvbuf, recvcount, recvtype), .root = root};
    int result;

    return call_offload(&call, &result)
               ? result
               : NAME(PMPI_Gather)(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm);
}

/* NOLINTNEXTLINE(readability-function-size): MPI sets the parameters */
EXPORT int NAME(MPI_Gatherv)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                             const COUNT recvcounts[], const DISPLACEMENT displs[], MPI_Datatype recvtype,
                             int root, MPI_Comm comm)
{
    struct call call = {KIND_GATHERV, comm, BLOCKS(sendbuf, sendcount, sendtype),
                        VARIED(recvbuf, recvcounts, displs, recvtype), .root = root};
    int result;

    return call_offload(&call, &result) ? result
                                        : NAME(PMPI_Gatherv)(sendbuf, sendcount, sendtype, recvbuf,
                                                             recvcounts, displs, recvtype, root, comm);
}

EXPORT int NAME(MPI_Scatter)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                             COUNT recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    struct call call = {KIND_SCATTER, comm, BLOCKS(sendbuf, sendcount, sendtype),
                        BLOCKS(recvbuf, recvcount, recvtype), .root = root};
    int result;

    return call_offload(&call, &result)
               ? result
               : NAME(PMPI_Scatter)(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm);
}

/* NOLINTNEXTLINE(readability-function-size): MPI sets the parameters */
EXPORT int NAME(MPI_Scatterv)(const void *sendbuf, const COUNT sendcounts[], const DISPLACEMENT displs[],
                              MPI_Datatype sendtype, void *recvbuf, COUNT recvcount, MPI_Datatype recvtype,
                              int root, MPI_Comm comm)
{
    struct call call = {KIND_SCATTERV, comm, VARIED(sendbuf, sendcounts, displs, sendtype),
                        BLOCKS(recvbuf, recvcount, recvtype), .root = root};
    int result;

    return call_offload(&call, &result) ? result
                                        : NAME(PMPI_Scatterv)(sendbuf, sendcounts, displs, sendtype, recvbuf,
                                                              recvcount, recvtype, root, comm);
}

EXPORT int NAME(MPI_Allgather)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                               COUNT recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    struct call call = {KIND_ALLGATHER, comm, BLOCKS(sendbuf, sendcount, sendtype),
                        .receive = BLOCKS(recvbuf, recvcount, recvtype)};
    int result;

    return call_offload(&call, &result)
               ? result
               : NAME(PMPI_Allgather)(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
}

EXPORT int NAME(MPI_Allgatherv)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                                const COUNT recvcounts[], const DISPLACEMENT displs[], MPI_Datatype recvtype,
                                MPI_Comm comm)
{
    struct call call = {KIND_ALLGATHERV, comm, BLOCKS(sendbuf, sendcount, sendtype),
                        .receive = VARIED(recvbuf, recvcounts, displs, recvtype)};
    int result;

    return call_offload(&call, &result) ? result
                                        : NAME(PMPI_Allgatherv)(sendbuf, sendcount, sendtype, recvbuf,
                                                                recvcounts, displs, recvtype, comm);
}

EXPORT int NAME(MPI_Alltoall)(const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
                              COUNT recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    struct call call = {KIND_ALLTOALL, comm, BLOCKS(sendbuf, sendcount, sendtype),
                        .receive = BLOCKS(recvbuf, recvcount, recvtype)};
    int result;

    if (!call_offload(&call, &result))
        result = NAME(PMPI_Alltoall)(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
    return count_alltoall(&call, result);
}

/* NOLINTNEXTLINE(readability-function-size): MPI sets the parameters */
EXPORT int NAME(MPI_Alltoallv)(const void *sendbuf, const COUNT sendcounts[], const DISPLACEMENT sdispls[],
                               MPI_Datatype sendtype, void *recvbuf, const COUNT recvcounts[],
                               const DISPLACEMENT rdispls[], MPI_Datatype recvtype, MPI_Comm comm)
{
    struct call call = {KIND_ALLTOALLV, comm, VARIED(sendbuf, sendcounts, sdispls, sendtype),
                        .receive = VARIED(recvbuf, recvcounts, rdispls, recvtype)};
    int result;

    if (!call_offload(&call, &result))
        result = NAME(PMPI_Alltoallv)(sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls,
                                      recvtype, comm);
    return count_alltoall(&call, result);
}

/* NOLINTNEXTLINE(readability-function-size): MPI sets the parameters */
EXPORT int NAME(MPI_Alltoallw)(const void *sendbuf, const COUNT sendcounts[], const DISPLACEMENT sdispls[],
                               const MPI_Datatype sendtypes[], void *recvbuf, const COUNT recvcounts[],
                               const DISPLACEMENT rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    struct call call = {KIND_ALLTOALLV, comm, TYPED(sendbuf, sendcounts, sdispls, sendtypes),
                        .receive = TYPED(recvbuf, recvcounts, rdispls, recvtypes)};
    int result;

    if (!call_offload(&call, &result))
        result = NAME(PMPI_Alltoallw)(sendbuf, sendcounts, sdispls, sendtypes, recvbuf, recvcounts, rdispls,
                                      recvtypes, comm);
    return count_alltoall(&call, result);
}
