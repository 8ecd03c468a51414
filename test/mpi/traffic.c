/* Every call that TRIB_MPI_MATRIX counts. Each int that is sent is its sender's rank in MPI_COMM_WORLD, so
 * the receivers can print the true matrix from what arrived. */
#include "test/mpi/program.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum {
    ROOM = 4096,
    BLOCK = 64,      /* between the blocks of a collective */
    LARGE = 1 << 17, /* too much to be sent eagerly */
    THREADS = 3,
};

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows neither persistent requests nor these calls */
static int out[LARGE], in[LARGE];
static long arrived[MAX_RANKS];

static void tally_in(int *numbers, int count)
{
    for (int i = 0; i < count; i++) {
        if (numbers[i] >= 0)
            __atomic_fetch_add(&arrived[numbers[i]], sizeof(int), __ATOMIC_RELAXED);
        numbers[i] = -1;
    }
}

static void tally(void)
{
    tally_in(in, LARGE);
}

static void complete(MPI_Request *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
    tally();
}

static int next_in(MPI_Comm comm)
{
    return (rank_in(comm) + 1) % size_of(comm);
}

/* A ready send needs its receive to be there. */
static MPI_Request expect_message(MPI_Comm comm)
{
    MPI_Request request;

    MPI_Irecv(in, LARGE, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request);
    MPI_Barrier(comm);
    return request;
}

static void send_in_every_mode(MPI_Comm comm)
{
    __typeof__(MPI_Send) *blocking[] = {MPI_Send, MPI_Bsend, MPI_Ssend, MPI_Rsend};
    __typeof__(WIDEST(MPI_Isend)) *immediate[] = {WIDEST(MPI_Isend), WIDEST(MPI_Ibsend), WIDEST(MPI_Issend),
                                                  WIDEST(MPI_Irsend)};
    __typeof__(MPI_Send_init) *persistent[] = {MPI_Send_init, MPI_Bsend_init, MPI_Ssend_init, MPI_Rsend_init};
    int next = next_in(comm), count = 1 + rank_in(comm);

    for (int mode = 0; mode < 4; mode++) {
        MPI_Request receive = expect_message(comm), send;

        blocking[mode](out, count + mode, MPI_INT, next, 0, comm);
        complete(&receive);
        receive = expect_message(comm);
        immediate[mode](out, count + 10, MPI_INT, next, 0, comm, &send);
        MPI_Request_free(&send);
        complete(&receive);
        persistent[mode](out, count + 20, MPI_INT, next, 0, comm, &send);
        for (int round = 0; round < 2; round++) {
            receive = expect_message(comm);
            round ? MPI_Startall(1, &send) : MPI_Start(&send);
            MPI_Wait(&send, MPI_STATUS_IGNORE);
            complete(&receive);
        }
        MPI_Request_free(&send);
    }
}

/* Open MPI replaces a buffered request that is started again before its message has gone. A freed request's
 * handle comes back as a receive. */
static void reuse_requests(MPI_Comm comm)
{
    MPI_Request request;

    MPI_Bsend_init(out, LARGE, MPI_INT, next_in(comm), 0, comm, &request);
    for (int round = 0; round < 3; round++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
    MPI_Recv_init(in, LARGE, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request);
    for (int round = 0; round < 3; round++) {
        MPI_Start(&request);
        complete(&request);
    }
    MPI_Request_free(&request);
    MPI_Barrier(comm);
}

static void exchange(MPI_Comm comm, int peer)
{
    MPI_Datatype sparse;

    MPI_Type_vector(3, 1, 5, MPI_INT, &sparse);
    MPI_Type_commit(&sparse);
    WIDEST(MPI_Sendrecv)
    (out, 2, sparse, peer, 1, in, ROOM, MPI_INT, MPI_ANY_SOURCE, 1, comm, MPI_STATUS_IGNORE);
    tally();
    MPI_Type_free(&sparse);
    memcpy(in, out, 7 * sizeof(int));
    MPI_Sendrecv_replace(in, 7, MPI_INT, peer, 2, MPI_ANY_SOURCE, 2, comm, MPI_STATUS_IGNORE);
    tally();
    MPI_Send(out, 9, MPI_INT, MPI_PROC_NULL, 0, comm);
}

#if MPI_VERSION >= 4
static void send_as_in_mpi_4(MPI_Comm comm)
{
    int previous = (rank_in(comm) + size_of(comm) - 1) % size_of(comm);
    MPI_Request send, receive;

    MPI_Isendrecv(out, 5, MPI_INT, next_in(comm), 3, in, ROOM, MPI_INT, previous, 3, comm, &send);
    complete(&send);
    MPI_Psend_init(out, 2, 3, MPI_INT, next_in(comm), 4, comm, MPI_INFO_NULL, &send);
    MPI_Precv_init(in, 2, 3, MPI_INT, previous, 4, comm, MPI_INFO_NULL, &receive);
    MPI_Start(&receive);
    MPI_Start(&send);
    MPI_Pready_range(0, 1, send);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    complete(&receive);
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
}

static void run_twice(MPI_Request *request)
{
    for (int round = 0; round < 2; round++) {
        MPI_Start(request);
        complete(request);
    }
    MPI_Request_free(request);
}

#define PERSISTENT(name, ...) (MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request), run_twice(&request))
#else
#define PERSISTENT(name, ...) (void)0
#endif

#define EACH_FORM(name, immediate, ...)                                                            \
    (MPI_##name(__VA_ARGS__), tally(), MPI_##immediate(__VA_ARGS__, &request), complete(&request), \
     PERSISTENT(name, __VA_ARGS__))

/* Counts by peer, where rank r sends 1 + r + 2 * p ints to rank p. */
struct layout {
    int sends[MAX_RANKS], receives[MAX_RANKS], places[MAX_RANKS], offsets[MAX_RANKS];
    MPI_Aint addresses[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
};

static struct layout layout_for(int rank, const int *to, const int *from, int count)
{
    struct layout layout;

    for (int i = 0; i < count; i++) {
        layout.sends[i] = to[i] < 0 ? 1 : 1 + rank + 2 * to[i];
        layout.receives[i] = from[i] < 0 ? 1 : 1 + from[i] + 2 * rank;
        layout.places[i] = i * BLOCK;
        layout.addresses[i] = layout.offsets[i] = i * BLOCK * (int)sizeof(int);
        layout.types[i] = MPI_INT;
    }
    return layout;
}

static void all_to_all(MPI_Comm comm)
{
    int all[MAX_RANKS];
    MPI_Request request;

    for (int rank = 0; rank < MAX_RANKS; rank++)
        all[rank] = rank;

    struct layout l = layout_for(rank_in(comm), all, all, MAX_RANKS);
    EACH_FORM(Alltoall, Ialltoall, out, 3, MPI_INT, in, 3, MPI_INT, comm);
    EACH_FORM(Alltoallv, Ialltoallv, out, l.sends, l.places, MPI_INT, in, l.receives, l.places, MPI_INT,
              comm);
    EACH_FORM(Alltoallw, Ialltoallw, out, l.sends, l.offsets, l.types, in, l.receives, l.offsets, l.types,
              comm);
    memcpy(in, out, 2 * sizeof(int) * size_of(comm));
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, MPI_INT, comm);
    tally();
}

static void to_neighbours(MPI_Comm comm, const int *to, const int *from, int count)
{
    struct layout l = layout_for(rank_in(comm), to, from, count);
    const int twos[MAX_RANKS] = {2, 2};
    MPI_Request request;

    EACH_FORM(Neighbor_allgather, Ineighbor_allgather, out, 4, MPI_INT, in, 4, MPI_INT, comm);
    EACH_FORM(Neighbor_allgatherv, Ineighbor_allgatherv, out, 2, MPI_INT, in, twos, l.places, MPI_INT, comm);
    EACH_FORM(Neighbor_alltoall, Ineighbor_alltoall, out, 3, MPI_INT, in, 3, MPI_INT, comm);
    EACH_FORM(Neighbor_alltoallv, Ineighbor_alltoallv, out, l.sends, l.places, MPI_INT, in, l.receives,
              l.places, MPI_INT, comm);
    EACH_FORM(Neighbor_alltoallw, Ineighbor_alltoallw, out, l.sends, l.addresses, l.types, in, l.receives,
              l.addresses, l.types, comm);
    MPI_Comm_free(&comm);
}

static void on_every_topology(MPI_Comm comm)
{
    int size = size_of(comm), rank = rank_in(comm), periodic = 0, weight = 1, line[2];
    int ring[2] = {(rank + 1) % size, (rank + size - 1) % size}, index[MAX_RANKS], edges[MAX_RANKS][2];
    MPI_Comm shaped;

    MPI_Cart_create(comm, 1, &size, &periodic, 0, &shaped);
    MPI_Cart_shift(shaped, 0, 1, &line[0], &line[1]);
    to_neighbours(shaped, line, line, 2);
    for (int i = 0; i < size; i++) {
        index[i] = 2 * i + 2;
        edges[i][0] = (i + 1) % size;
        edges[i][1] = (i + size - 1) % size;
    }
    MPI_Graph_create(comm, size, index, edges[0], 0, &shaped);
    to_neighbours(shaped, ring, ring, 2);
    MPI_Dist_graph_create_adjacent(comm, 1, &ring[1], &weight, 1, &ring[0], &weight, MPI_INFO_NULL, 0,
                                   &shaped);
    to_neighbours(shaped, &ring[0], &ring[1], 1);
}

/* Rank 0 and the last one, through an intercommunicator. */
static void across(void)
{
    int rank = rank_in(MPI_COMM_WORLD), last = size_of(MPI_COMM_WORLD) - 1;
    MPI_Comm inter;

    if (rank != 0 && rank != last)
        return;
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, last - rank, 9, &inter);
    exchange(inter, 0);
    MPI_Comm_free(&inter);
}

static int exchange_while_freed(MPI_Comm comm, int keyval, void *value, void *extra)
{
    (void)keyval, (void)value, (void)extra;
    exchange(comm, next_in(comm));
    return MPI_SUCCESS;
}

static void *exchange_in_thread(void *comm)
{
    int received[3];

    for (int round = 0; round < 20; round++) {
        MPI_Sendrecv(out, 3, MPI_INT, next_in(*(MPI_Comm *)comm), 5, received, 3, MPI_INT, MPI_ANY_SOURCE, 5,
                     *(MPI_Comm *)comm, MPI_STATUS_IGNORE);
        tally_in(received, 3);
    }
    return NULL;
}

static void from_threads(MPI_Comm comm)
{
    pthread_t threads[THREADS];
    int level;

    MPI_Query_thread(&level);
    for (int i = 0; i < THREADS && level == MPI_THREAD_MULTIPLE; i++)
        pthread_create(&threads[i], NULL, exchange_in_thread, &comm);
    for (int i = 0; i < THREADS && level == MPI_THREAD_MULTIPLE; i++)
        pthread_join(threads[i], NULL);
}

void scenario_traffic(int unused)
{
    static char buffered[4 * sizeof out];
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), keyval;
    MPI_Comm backwards, doomed;

    (void)unused;
    EXPECT(size >= 3, "traffic needs 3 ranks");
    for (int i = 0; i < LARGE; i++)
        out[i] = rank, in[i] = -1;
    MPI_Buffer_attach(buffered, sizeof buffered);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &backwards);
    from_threads(backwards);
    send_in_every_mode(backwards);
    reuse_requests(backwards);
    exchange(MPI_COMM_WORLD, next_in(MPI_COMM_WORLD));
    exchange(MPI_COMM_SELF, 0);
#if MPI_VERSION >= 4
    send_as_in_mpi_4(backwards);
#endif
    all_to_all(backwards);
    on_every_topology(backwards);
    across();

    MPI_Comm_dup(backwards, &doomed);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, exchange_while_freed, &keyval, NULL);
    MPI_Comm_set_attr(doomed, keyval, NULL);
    MPI_Comm_free(&doomed);

    MPI_Comm_set_errhandler(backwards, MPI_ERRORS_RETURN);
    EXPECT(MPI_Send(out, 1, MPI_INT, 0, -5, backwards) != MPI_SUCCESS, "a negative tag was accepted");
    for (int source = 0; source < size; source++) {
        printf("%d %d %ld\n", source, rank, arrived[source]);
        fflush(stdout);
    }
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
