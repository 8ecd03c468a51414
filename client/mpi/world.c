#include "client/mpi/world.h"

#include "client/common/process.h"
#include "client/mpi/comm.h"
#include "client/mpi/matrix/matrix.h"
#include "client/mpi/report.h"
#include "proto/limits.h"
#include "proto/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum {
    ROLL_CALL_S = 10,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
};

struct world world;

static struct {
    pthread_mutex_t lock;
    trib_client *client;
    char gone[WHY_BYTES]; /* why the switch was given up */
} connection = {.lock = PTHREAD_MUTEX_INITIALIZER};

void world_say(const char *format, ...)
{
    char line[2 * WHY_BYTES];
    va_list arguments;

    va_start(arguments, format);
    text_vformat(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "trib-mpi: %s\n", line);
}

void world_out_of_memory(void)
{
    world_say("rank %d is out of memory", world.rank);
    PMPI_Abort(MPI_COMM_WORLD, STATUS_FAILED);
    abort();
}

void *world_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (!memory)
        world_out_of_memory();
    return memory;
}

void world_progress(void)
{
    int found;

    PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world.all, &found, MPI_STATUS_IGNORE);
}

static int wait_hook(void *context)
{
    (void)context;
    world_progress();
    return 0;
}

static trib_status connect_to_switch(trib_client **client)
{
    trib_client_options patient = TRIB_CLIENT_OPTIONS_INIT;
    trib_status status = trib_connect(NULL, client);

    /* The first connection has the usual timeout, or a missing switch would be waited for all day. */
    if (status == TRIB_OK && world.policy.debugger) {
        trib_disconnect(*client);
        patient.timeout_ms = LIMIT_TIMEOUT_MS;
        status = trib_connect(&patient, client);
    }
    return status == TRIB_OK ? trib_client_set_wait_hook(*client, wait_hook, NULL, PROGRESS_EVERY_US)
                             : status;
}

trib_client *world_client(char why[WHY_BYTES])
{
    pthread_mutex_lock(&connection.lock);
    if (!connection.client && !*connection.gone && connect_to_switch(&connection.client) != TRIB_OK)
        text_format(connection.gone, WHY_BYTES, "%s", trib_last_error());

    trib_client *client = *connection.gone ? NULL : connection.client;
    if (!client)
        memcpy(why, connection.gone, WHY_BYTES);
    pthread_mutex_unlock(&connection.lock);
    return client;
}

void world_give_up(const char *why)
{
    pthread_mutex_lock(&connection.lock);
    text_format(connection.gone, WHY_BYTES, "%s", why);
    pthread_mutex_unlock(&connection.lock);
}

/* A launcher may preload the library on its own host only. That cannot work, but it can be explained. */
static void call_the_roll(void)
{
    MPI_Request request;
    double began = PMPI_Wtime();
    int done = 0;

    PMPI_Ibarrier(MPI_COMM_WORLD, &request);
    while (!done && PMPI_Wtime() - began < ROLL_CALL_S)
        PMPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (!done)
        world_say(
            "rank %d has waited %d s for the others in MPI_Init. Is the library preloaded into every rank, "
            "as by mpirun -x LD_PRELOAD=...?",
            world.rank, ROLL_CALL_S);
    PMPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* All ranks call it. Unlike MPI_Abort, it lets the launcher pass on what they have printed. */
static _Noreturn void end_job(int status)
{
    world.running = false;
    PMPI_Finalize();
    exit(status);
}

static void agree_on_policy(void)
{
    struct policy own, least, greatest;
    char why[WHY_BYTES];
    int fields = sizeof own / sizeof(int64_t);
    int first_wrong = policy_read(&own, why, sizeof why) ? world.size : world.rank;

    PMPI_Allreduce(MPI_IN_PLACE, &first_wrong, 1, MPI_INT, MPI_MIN, world.all);
    if (first_wrong == world.rank)
        world_say("rank %d: %s", world.rank, why);
    if (first_wrong < world.size)
        end_job(STATUS_USAGE);
    PMPI_Allreduce(&own, &least, fields, MPI_INT64_T, MPI_MIN, world.all);
    PMPI_Allreduce(&own, &greatest, fields, MPI_INT64_T, MPI_MAX, world.all);
    world.policy = policy_settle(&least, &greatest);
    if (world.rank == 0 && memcmp(least.ranges, greatest.ranges, sizeof least.ranges) != 0)
        world_say("TRIB_MPI_OFFLOAD differs between ranks, so only what all of them allow is offloaded");
}

/* MPI says who shares a host. Its view includes containers, which share a kernel and little else. */
static void find_hosts(void)
{
    int lowest = world.rank;

    if (world.policy.shared_memory) {
        MPI_Comm host;

        PMPI_Comm_split_type(world.all, MPI_COMM_TYPE_SHARED, world.rank, MPI_INFO_NULL, &host);
        PMPI_Bcast(&lowest, 1, MPI_INT, 0, host);
        PMPI_Comm_free(&host);
    }
    world.host_of = world_allocate(world.size, sizeof *world.host_of);
    PMPI_Allgather(&lowest, 1, MPI_INT, world.host_of, 1, MPI_INT, world.all);
}

static void name_job(void)
{
    const char *given = process_variable("TRIB_JOB"), *stem = given ? given : "mpi";
    uint64_t unique = (uint64_t)(PMPI_Wtime() * 1e9);

    if (getrandom(&unique, sizeof unique, 0) < 0)
        unique ^= (uintptr_t)&unique;
    snprintf(world.job, sizeof world.job, "%.*s-%016" PRIx64, (int)text_valid_prefix(stem, 100), stem,
             unique);
    PMPI_Bcast(world.job, sizeof world.job, MPI_CHAR, 0, world.all);
}

static int finish(MPI_Comm self, int keyval, void *value, void *extra)
{
    (void)self, (void)keyval, (void)value, (void)extra;
    bool reports = world.running && world.policy.report;

    world.running = false;
    trib_disconnect(connection.client);
    comm_finish();
    if (reports)
        report_print();
    matrix_finish();
    PMPI_Comm_free(&world.all);
    PMPI_Comm_free(&world.self);
    PMPI_Group_free(&world.group);
    free(world.host_of);
    return MPI_SUCCESS;
}

/* MPI_Finalize begins by deleting MPI_COMM_SELF's attributes, the oldest last. So this works from any
 * language, and comes after the collectives that libraries make from attributes of their own. */
static void finish_with_mpi(void)
{
    int keyval;

    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finish, &keyval, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
    PMPI_Comm_free_keyval(&keyval);
}

void world_start(void)
{
    PMPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &world.size);
    PMPI_Comm_group(MPI_COMM_WORLD, &world.group);
    call_the_roll();
    PMPI_Comm_dup(MPI_COMM_WORLD, &world.all);
    PMPI_Comm_dup(MPI_COMM_SELF, &world.self);
    PMPI_Comm_set_errhandler(world.self, MPI_ERRORS_RETURN);
    agree_on_policy();
    find_hosts();
    name_job();
    finish_with_mpi();
    world.switch_found = comm_start();
    if (!world.switch_found && world.policy.require)
        end_job(STATUS_FAILED);
    if (!matrix_start())
        end_job(STATUS_USAGE);
    world.running = true;
}
