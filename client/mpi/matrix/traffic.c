#include "client/mpi/matrix/traffic.h"

#include "client/mpi/comm.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

/* A communicator's ranks in MPI_COMM_WORLD, kept as an attribute. Those that have none there are negative. */
struct peers {
    int count, neighbours;
    int ranks[]; /* `count` by rank, then `neighbours` in the order of a neighbourhood collective */
};

/* What each start of a persistent request sends. */
struct standing {
    MPI_Request request;
    int count;
    struct share {
        int rank;
        uint64_t bytes;
    } shares[];
};

uint64_t *traffic_sent;

static int keyval = MPI_KEYVAL_INVALID;
static struct peers *world_peers;
static pthread_mutex_t peers_lock = PTHREAD_MUTEX_INITIALIZER, standing_lock = PTHREAD_MUTEX_INITIALIZER;
static void *standing_tree;

void traffic_degrees(MPI_Comm comm, int *sources, int *destinations)
{
    int topology = MPI_UNDEFINED, rank, weighted;

    *sources = *destinations = 0;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(comm, sources);
        *destinations = *sources *= 2;
    } else if (topology == MPI_GRAPH) {
        PMPI_Comm_rank(comm, &rank);
        PMPI_Graph_neighbors_count(comm, rank, sources);
        *destinations = *sources;
    } else if (topology == MPI_DIST_GRAPH) {
        PMPI_Dist_graph_neighbors_count(comm, sources, destinations, &weighted);
    }
}

static void list_neighbours(MPI_Comm comm, int sources, int destinations, int *ranks)
{
    int topology, rank;

    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        for (int i = 0; i < destinations; i += 2)
            PMPI_Cart_shift(comm, i / 2, 1, &ranks[i], &ranks[i + 1]);
    } else if (topology == MPI_GRAPH) {
        PMPI_Comm_rank(comm, &rank);
        PMPI_Graph_neighbors(comm, rank, destinations, ranks);
    } else {
        int *unused = world_allocate(2 * (size_t)sources + destinations, sizeof *unused);

        PMPI_Dist_graph_neighbors(comm, sources, unused, unused + sources, destinations, ranks,
                                  unused + 2 * (size_t)sources);
        free(unused);
    }
}

static struct peers *find_peers(MPI_Comm comm)
{
    int inter, count, sources = 0, neighbours = 0;
    MPI_Group group;

    PMPI_Comm_test_inter(comm, &inter);
    (inter ? PMPI_Comm_remote_group : PMPI_Comm_group)(comm, &group);
    PMPI_Group_size(group, &count);
    if (!inter)
        traffic_degrees(comm, &sources, &neighbours);

    size_t total = (size_t)count + neighbours;
    struct peers *peers = world_allocate(1, sizeof *peers + total * sizeof(int));
    int *local = world_allocate(total, sizeof *local);

    peers->count = count;
    peers->neighbours = neighbours;
    for (int rank = 0; rank < count; rank++)
        local[rank] = rank;
    if (neighbours)
        list_neighbours(comm, sources, neighbours, local + count);
    PMPI_Group_translate_ranks(group, count, local, world.group, peers->ranks);
    for (size_t i = count; i < total; i++)
        peers->ranks[i] = local[i] == MPI_PROC_NULL ? -1 : peers->ranks[local[i]];
    PMPI_Group_free(&group);
    free(local);
    return peers;
}

static int forget_peers(MPI_Comm comm, int key, void *peers, void *extra)
{
    (void)comm, (void)key, (void)extra;
    free(peers);
    return MPI_SUCCESS;
}

/* Threads may send on one communicator at once, and a second attribute would free the first. */
static struct peers *kept_peers(MPI_Comm comm)
{
    struct peers *peers;
    int found;

    if (comm == MPI_COMM_WORLD)
        return world_peers;
    PMPI_Comm_get_attr(comm, keyval, &peers, &found);
    if (found)
        return peers;
    pthread_mutex_lock(&peers_lock);
    PMPI_Comm_get_attr(comm, keyval, &peers, &found);
    if (!found) {
        peers = find_peers(comm);
        PMPI_Comm_set_attr(comm, keyval, peers);
    }
    pthread_mutex_unlock(&peers_lock);
    return peers;
}

static int compare_requests(const void *a, const void *b)
{
    uintptr_t first = (uintptr_t)((const struct standing *)a)->request;
    uintptr_t second = (uintptr_t)((const struct standing *)b)->request;

    return (first > second) - (first < second);
}

static struct standing *take_standing(MPI_Request request)
{
    pthread_mutex_lock(&standing_lock);

    struct standing **node = tfind(&(struct standing){.request = request}, &standing_tree, compare_requests);
    struct standing *standing = node ? *node : NULL;

    if (standing)
        tdelete(standing, &standing_tree, compare_requests);
    pthread_mutex_unlock(&standing_lock);
    return standing;
}

static void keep_standing(struct standing *standing, MPI_Request request)
{
    free(take_standing(request)); /* of a request that was freed through PMPI */
    standing->request = request;
    pthread_mutex_lock(&standing_lock);

    bool kept = tsearch(standing, &standing_tree, compare_requests);
    pthread_mutex_unlock(&standing_lock);
    if (!kept)
        world_out_of_memory();
}

static void add(struct share share)
{
    __atomic_fetch_add(&traffic_sent[share.rank], share.bytes, __ATOMIC_RELAXED);
}

/* The type of an empty block need not be valid. */
static uint64_t bytes_at(const struct side *side, int index)
{
    MPI_Count count = side_count(side, index), size = 0;

    if (count > 0)
        PMPI_Type_size_x(side->typed ? side->types[index] : side->type, &size);
    return size > 0 ? (uint64_t)count * (uint64_t)size : 0;
}

static void note_among(const struct peers *peers, const struct flow *flow, const MPI_Request *persistent)
{
    const int *ranks = peers->ranks;
    int count = peers->count;

    if (flow->reach == REACH_ONE) {
        count = flow->destination >= 0 && flow->destination < peers->count;
        ranks += count ? flow->destination : 0;
    } else if (flow->reach == REACH_NEIGHBOURS) {
        count = peers->neighbours;
        ranks += peers->count;
    }

    struct standing *standing =
        persistent ? world_allocate(1, sizeof *standing + count * sizeof(struct share)) : NULL;
    for (int i = 0; i < count; i++) {
        struct share share = {ranks[i], ranks[i] < 0 ? 0 : bytes_at(&flow->side, i)};

        if (share.bytes && standing)
            standing->shares[standing->count++] = share;
        else if (share.bytes)
            add(share);
    }
    if (standing)
        keep_standing(standing, *persistent);
}

void traffic_note(const struct flow *flow, const MPI_Request *persistent)
{
    /* Nothing may be attached to a communicator while MPI deletes its attributes. */
    if (flow->comm == MPI_COMM_SELF || comm_is_being_freed(flow->comm)) {
        struct peers *peers = find_peers(flow->comm);

        note_among(peers, flow, persistent);
        free(peers);
    } else {
        note_among(kept_peers(flow->comm), flow, persistent);
    }
}

/* Open MPI may give a request a new handle as it starts it. */
int traffic_request_start(MPI_Request *request)
{
    struct standing *standing = request ? take_standing(*request) : NULL;
    int result = PMPI_Start(request);

    if (!standing)
        return result;
    for (int i = 0; i < standing->count && result == MPI_SUCCESS; i++)
        add(standing->shares[i]);
    keep_standing(standing, *request);
    return result;
}

/* Forgets it first, because another thread may be given the same handle at once. */
int traffic_request_free(MPI_Request *request)
{
    if (request)
        free(take_standing(*request));
    return PMPI_Request_free(request);
}

void traffic_start(void)
{
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget_peers, &keyval, NULL);
    world_peers = find_peers(MPI_COMM_WORLD);
    traffic_sent = world_allocate(world.size, sizeof *traffic_sent);
}

uint64_t *traffic_stop(void)
{
    uint64_t *sent = traffic_sent;

    traffic_sent = NULL;
    tdestroy(standing_tree, free);
    standing_tree = NULL;
    free(world_peers);
    PMPI_Comm_free_keyval(&keyval);
    return sent;
}
