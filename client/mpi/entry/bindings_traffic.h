/* The C entry points that are replaced only to count their traffic. bindings.c includes this once for each
 * width of counts, as it does bindings_counted.h. Parameters and arguments are lists in parentheses. */

#define LIST(...) __VA_ARGS__

#define ENTRY(name, sent, persistent, parameters, arguments) \
    EXPORT int NAME(MPI_##name)(LIST parameters)             \
    {                                                        \
        int result = NAME(PMPI_##name)(LIST arguments);      \
                                                             \
        if (traffic_counts(result)) {                        \
            struct flow flow = sent;                         \
            traffic_note(&flow, persistent);                 \
        }                                                    \
        return result;                                       \
    }

#define BLOCKING(name, sent, parameters, arguments) ENTRY(name, sent, NULL, parameters, arguments)
#define WITH_REQUEST(name, sent, persistent, parameters, arguments) \
    ENTRY(name, sent, persistent, (LIST parameters, MPI_Request * request), (LIST arguments, request))

#define TO_ONE(number, type) ((struct flow){REACH_ONE, comm, BLOCKS(NULL, number, type), dest})
#define TO_NEIGHBOURS(sent) ((struct flow){REACH_NEIGHBOURS, comm, .side = (sent)})

#define SEND_FORMS(name, immediate, ...)                                \
    BLOCKING(name, TO_ONE(count, datatype), __VA_ARGS__)                \
    WITH_REQUEST(immediate, TO_ONE(count, datatype), NULL, __VA_ARGS__) \
    WITH_REQUEST(name##_init, TO_ONE(count, datatype), request, __VA_ARGS__)
#define SEND(name, immediate)                                                                           \
    SEND_FORMS(name, immediate,                                                                         \
               (const void *buf, COUNT count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm), \
               (buf, count, datatype, dest, tag, comm))

#if MPI_VERSION >= 4
#define SINCE_MPI_4(...) __VA_ARGS__
#else
#define SINCE_MPI_4(...)
#endif

#define EXCHANGE(name, immediate, sent, parameters, arguments)                                \
    ENTRY(name, sent, NULL, (LIST parameters, MPI_Status * status), (LIST arguments, status)) \
    SINCE_MPI_4(WITH_REQUEST(immediate, sent, NULL, parameters, arguments))

/* A collective's non-blocking and persistent forms, and those with the blocking one. */
#define LATER_FORMS(name, immediate, sent, parameters, arguments) \
    WITH_REQUEST(immediate, sent, NULL, parameters, arguments)    \
    SINCE_MPI_4(                                                  \
        WITH_REQUEST(name##_init, sent, request, (LIST parameters, MPI_Info info), (LIST arguments, info)))
#define ALL_FORMS(name, immediate, ...) BLOCKING(name, __VA_ARGS__) LATER_FORMS(name, immediate, __VA_ARGS__)

#define BLOCKS_LISTS                                                                              \
    (const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf, COUNT recvcount, \
     MPI_Datatype recvtype, MPI_Comm comm),                                                       \
        (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm)
#define VARIED_LISTS                                                                                     \
    (const void *sendbuf, const COUNT sendcounts[], const DISPLACEMENT sdispls[], MPI_Datatype sendtype, \
     void *recvbuf, const COUNT recvcounts[], const DISPLACEMENT rdispls[], MPI_Datatype recvtype,       \
     MPI_Comm comm),                                                                                     \
        (sendbuf, sendcounts, sdispls, sendtype, recvbuf, recvcounts, rdispls, recvtype, comm)
#define TYPED_LISTS(Place)                                                                                 \
    (const void *sendbuf, const COUNT sendcounts[], const Place sdispls[], const MPI_Datatype sendtypes[], \
     void *recvbuf, const COUNT recvcounts[], const Place rdispls[], const MPI_Datatype recvtypes[],       \
     MPI_Comm comm),                                                                                       \
        (sendbuf, sendcounts, sdispls, sendtypes, recvbuf, recvcounts, rdispls, recvtypes, comm)
#define APPLY(forms, ...) forms(__VA_ARGS__)

/* NOLINTBEGIN(readability-function-size): MPI sets the parameters */
SEND(Send, Isend)
SEND(Bsend, Ibsend)
SEND(Ssend, Issend)
SEND(Rsend, Irsend)

EXCHANGE(Sendrecv, Isendrecv, TO_ONE(sendcount, sendtype),
         (const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf,
          COUNT recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm),
         (sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype, source, recvtag, comm))
EXCHANGE(Sendrecv_replace, Isendrecv_replace, TO_ONE(count, datatype),
         (void *buf, COUNT count, MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag,
          MPI_Comm comm),
         (buf, count, datatype, dest, sendtag, source, recvtag, comm))

APPLY(LATER_FORMS, Alltoall, Ialltoall,
      flow_to_all(comm, BLOCKS(sendbuf, sendcount, sendtype), BLOCKS(recvbuf, recvcount, recvtype)),
      BLOCKS_LISTS)
APPLY(LATER_FORMS, Alltoallv, Ialltoallv,
      flow_to_all(comm, VARIED(sendbuf, sendcounts, sdispls, sendtype),
                  VARIED(recvbuf, recvcounts, rdispls, recvtype)),
      VARIED_LISTS)
APPLY(LATER_FORMS, Alltoallw, Ialltoallw,
      flow_to_all(comm, TYPED(sendbuf, sendcounts, sdispls, sendtypes),
                  TYPED(recvbuf, recvcounts, rdispls, recvtypes)),
      TYPED_LISTS(DISPLACEMENT))

ALL_FORMS(Neighbor_allgather, Ineighbor_allgather, TO_NEIGHBOURS(BLOCKS(sendbuf, sendcount, sendtype)),
          BLOCKS_LISTS)
ALL_FORMS(Neighbor_allgatherv, Ineighbor_allgatherv, TO_NEIGHBOURS(BLOCKS(sendbuf, sendcount, sendtype)),
          (const void *sendbuf, COUNT sendcount, MPI_Datatype sendtype, void *recvbuf,
           const COUNT recvcounts[], const DISPLACEMENT displs[], MPI_Datatype recvtype, MPI_Comm comm),
          (sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype, comm))
ALL_FORMS(Neighbor_alltoall, Ineighbor_alltoall, TO_NEIGHBOURS(BLOCKS(sendbuf, sendcount, sendtype)),
          BLOCKS_LISTS)
ALL_FORMS(Neighbor_alltoallv, Ineighbor_alltoallv,
          TO_NEIGHBOURS(VARIED(sendbuf, sendcounts, sdispls, sendtype)), VARIED_LISTS)
ALL_FORMS(Neighbor_alltoallw, Ineighbor_alltoallw,
          TO_NEIGHBOURS(TYPED(sendbuf, sendcounts, sdispls, sendtypes)), TYPED_LISTS(MPI_Aint))
/* NOLINTEND(readability-function-size) */
