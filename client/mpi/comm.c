/* Finds and frees the state of communicators, which is an attribute of each. */
#include "client/mpi/comm.h"

#include <pthread.h>
#include <stdlib.h>

static int keyval = MPI_KEYVAL_INVALID;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list comms;

/* The communicators that this thread is in the middle of freeing. The application's attributes may make
 * collectives as they are deleted, and those must not attach a state that nothing would delete. */
static _Thread_local const struct freeing {
    struct comm *stand_in;
    const struct freeing *outer;
} * freeing;

static void destroy(struct comm *comm)
{
    pthread_mutex_lock(&lock);
    list_remove(&comm->node);
    pthread_mutex_unlock(&lock);
    free(comm->order);
    free(comm);
}

/* MPI may call this from deep within its progress engine, where nothing may wait. A group is still here only
 * if the communicator was freed through PMPI, and it then stays until the end. */
static int on_delete(MPI_Comm handle, int key, void *value, void *extra)
{
    struct comm *comm = value;

    (void)handle, (void)key, (void)extra;
    comm->handle = MPI_COMM_NULL;
    segment_close(&comm->segment);
    if (!comm->group)
        destroy(comm);
    return MPI_SUCCESS;
}

/* Fills host_of with the ranks' numbers in MPI_COMM_WORLD. False if one has none. */
static bool find_world_ranks(struct comm *comm)
{
    MPI_Group group;

    for (int rank = 0; rank < comm->size; rank++)
        comm->order[rank] = rank;
    PMPI_Comm_group(comm->handle, &group);
    PMPI_Group_translate_ranks(group, comm->size, comm->order, world.group, comm->host_of);
    PMPI_Group_free(&group);
    for (int rank = 0; rank < comm->size; rank++) {
        if (comm->host_of[rank] == MPI_UNDEFINED)
            return false;
    }
    return true;
}

static void sort_by_host(struct comm *comm)
{
    int *seen = world_allocate(world.size, sizeof *seen); /* a host's number plus one */
    int *placed = world_allocate(comm->size, sizeof *placed);

    for (int rank = 0; rank < comm->size; rank++) {
        int *number = &seen[world.host_of[comm->host_of[rank]]];

        if (!*number)
            *number = ++comm->hosts;
        comm->host_of[rank] = *number - 1;
        comm->first[*number]++;
    }
    comm->host = comm->host_of[comm->rank];
    comm->local_size = comm->first[comm->host + 1];
    comm->even = true;
    for (int host = 0; host < comm->hosts; host++) {
        comm->even &= comm->first[host + 1] == comm->local_size;
        comm->first[host + 1] += comm->first[host];
    }
    for (int rank = 0; rank < comm->size; rank++) {
        int host = comm->host_of[rank];

        if (rank == comm->rank)
            comm->local_rank = placed[host];
        comm->order[comm->first[host] + placed[host]++] = rank;
    }
    free(seen);
    free(placed);
}

static enum outcome lay_out(struct comm *comm)
{
    int inter;

    PMPI_Comm_test_inter(comm->handle, &inter);
    if (inter)
        return OUTCOME_INTERCOMMUNICATOR;
    comm->order = world_allocate(3 * (size_t)comm->size + 1, sizeof(int));
    comm->host_of = comm->order + comm->size;
    comm->first = comm->host_of + comm->size;
    /* Processes that were spawned or connected to may not have the library, or the same settings. */
    if (!find_world_ranks(comm))
        return OUTCOME_FOREIGN;
    sort_by_host(comm);
    return comm->size == 1 ? OUTCOME_ONE_RANK : OUTCOME_OFFLOADED;
}

static struct comm *attach(MPI_Comm handle, bool switch_found)
{
    struct comm *comm = world_allocate(1, sizeof *comm);

    list_init(&comm->node);
    comm->handle = handle;
    PMPI_Comm_rank(handle, &comm->rank);
    PMPI_Comm_size(handle, &comm->size);
    comm->barred = switch_found ? lay_out(comm) : OUTCOME_NO_SWITCH;
    pthread_mutex_lock(&lock);
    list_append(&comms, &comm->node);
    pthread_mutex_unlock(&lock);
    PMPI_Comm_set_attr(handle, keyval, comm);
    return comm;
}

static bool look_up(MPI_Comm handle, struct comm **comm)
{
    int found = 0;

    if (handle == MPI_COMM_NULL || PMPI_Comm_get_attr(handle, keyval, comm, &found) != MPI_SUCCESS)
        return false;
    if (!found)
        *comm = NULL;
    return true;
}

static struct comm *stand_in_for(MPI_Comm handle)
{
    for (const struct freeing *one = freeing; one; one = one->outer) {
        if (one->stand_in->handle == handle)
            return one->stand_in;
    }
    return NULL;
}

bool comm_is_being_freed(MPI_Comm handle)
{
    return stand_in_for(handle);
}

struct comm *comm_of(MPI_Comm handle)
{
    struct comm *comm = stand_in_for(handle);

    if (comm)
        return comm;
    if (!look_up(handle, &comm))
        return NULL;
    return comm ? comm : attach(handle, world.switch_found);
}

int comm_free(MPI_Comm *handle, int (*host_free)(MPI_Comm *))
{
    struct comm *comm;

    if (!world.running || !handle || *handle == MPI_COMM_WORLD || !look_up(*handle, &comm))
        return host_free(handle);

    struct comm stand_in = {.handle = *handle, .barred = OUTCOME_FREED};
    struct freeing own = {&stand_in, freeing};

    PMPI_Comm_rank(*handle, &stand_in.rank);
    if (comm) {
        comm->barred = OUTCOME_FREED;
        comm_release(comm);
    }
    freeing = &own;

    int result = host_free(handle);
    freeing = own.outer;
    return result;
}

/* Joining is the only full test of the way to the switch, so MPI_COMM_WORLD does not wait for a call. */
bool comm_start(void)
{
    list_init(&comms);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &keyval, NULL);
    return comm_join(attach(MPI_COMM_WORLD, true)) != OUTCOME_NO_SWITCH;
}

/* The groups have gone with the connection. */
void comm_finish(void)
{
    list_each (struct comm, comm, &comms, node) {
        comm->group = NULL;
        if (comm->handle == MPI_COMM_NULL)
            destroy(comm);
        else
            PMPI_Comm_delete_attr(comm->handle, keyval);
    }
    PMPI_Comm_free_keyval(&keyval);
}
