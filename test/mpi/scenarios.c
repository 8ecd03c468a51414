/* What programs do around their collectives. */
#include "test/mpi/program.h"

#include <complex.h>
#include <dirent.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    THREADS = 3,
    HEAP_SLACK = 24 << 10,
    FLOATS = 20000,
};

struct usage {
    long files, segments, heap;
};

static struct usage usage_now(void)
{
    struct usage usage = {.heap = (long)mallinfo2().uordblks};
    DIR *files = opendir("/proc/self/fd");
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512];

    EXPECT(files && maps, "cannot read /proc");
    while (readdir(files))
        usage.files++;
    while (fgets(line, sizeof line, maps))
        usage.segments += strstr(line, "memfd:") != NULL;
    closedir(files);
    fclose(maps);
    return usage;
}

static void use_briefly(int round)
{
    MPI_Comm comm;

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    check_sum(comm, round);
    (round % 8 ? MPI_Comm_free : MPI_Comm_disconnect)(&comm);
}

/* The first half lets every cache fill. Over 1,000 more, even one small block each would pass the slack. */
void scenario_churn(int communicators)
{
    for (int round = 0; round < communicators / 2; round++)
        use_briefly(round);

    struct usage before = usage_now();
    for (int round = communicators / 2; round < communicators; round++)
        use_briefly(round);

    struct usage after = usage_now();
    EXPECT(after.files == before.files && after.segments == before.segments &&
               after.heap - before.heap < HEAP_SLACK,
           "leaked %ld files, %ld segments and %ld bytes", after.files - before.files,
           after.segments - before.segments, after.heap - before.heap);
}

/* Many at once, which the ranks then free in different orders. A last one needs the room that they had. */
void scenario_crowd(int communicators)
{
    MPI_Comm *comms = allocate(communicators * sizeof(MPI_Comm));

    for (int i = 0; i < communicators; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        check_sum(comms[i], i);
    }
    for (int i = 0; i < communicators; i++)
        check_sum(comms[i], -i);
    for (int i = 0; i < communicators; i++)
        MPI_Comm_free(&comms[rank_in(MPI_COMM_WORLD) % 2 ? i : communicators - 1 - i]);
    check_sum(MPI_COMM_WORLD, 0);
    MPI_Comm_dup(MPI_COMM_WORLD, comms);
    MPI_Barrier(*comms);
    MPI_Comm_free(comms);
    free(comms);
}

struct worker {
    pthread_t thread;
    MPI_Comm comm;
    int rounds;
};

static void *work(void *argument)
{
    struct worker *worker = argument;

    for (int round = 0; round < worker->rounds; round++) {
        MPI_Comm own;

        MPI_Comm_dup(worker->comm, &own);
        sweep_movements(own, 2 + round);
        sweep_reductions(worker->comm, 2 + round);
        MPI_Comm_free(&own);
    }
    return NULL;
}

void scenario_threads(int rounds)
{
    struct worker workers[THREADS];

    for (int i = 0; i < THREADS; i++) {
        workers[i].rounds = rounds;
        MPI_Comm_split(MPI_COMM_WORLD, 0, (rank_in(MPI_COMM_WORLD) + i) % size_of(MPI_COMM_WORLD),
                       &workers[i].comm);
    }
    for (int i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0, "cannot start a thread");
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        MPI_Comm_free(&workers[i].comm);
    }
}

/* The sender comes to the collective only once the receiver, which is in it already, has matched the message.
 */
void scenario_progress(int unused)
{
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);

    (void)unused;
    for (int receiver = 0; receiver < size; receiver++) {
        int sender = (receiver + size / 2) % size, value = rank;
        MPI_Request request;

        if (rank == receiver)
            MPI_Irecv(&value, 1, MPI_INT, sender, 0, MPI_COMM_WORLD, &request);
        check_sum(MPI_COMM_WORLD, receiver);
        if (rank == sender)
            MPI_Ssend(&value, 1, MPI_INT, receiver, 0, MPI_COMM_WORLD);
        check_sum(MPI_COMM_WORLD, receiver);
        if (rank == receiver)
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT(value == (rank == receiver ? sender : rank), "received %d", value);
    }
}

static void keep_first(void *in, void *out, int *count, MPI_Datatype *type)
{
    (void)type;
    memcpy(out, in, *count * sizeof(int));
}

static void pass_on_types(MPI_Comm comm)
{
    int size = size_of(comm), first = rank_in(comm) + 5;
    long double precise = 1 + 0x1p-60L;
    double complex turn = I, turns = 1;
    MPI_Op op;

    MPI_Op_create(keep_first, false, &op);
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, op, comm);
    MPI_Op_free(&op);
    MPI_Allreduce(MPI_IN_PLACE, &precise, 1, MPI_LONG_DOUBLE, MPI_SUM, comm);
    MPI_Allreduce(MPI_IN_PLACE, &turn, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD, comm);
    for (int i = 0; i < size; i++)
        turns *= I;
    EXPECT(first == 5 && precise > size && turn == turns, "a reduction for the host's MPI is wrong");
}

static int sum_while_finalizing(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    check_sum(MPI_COMM_WORLD, 9);
    return MPI_SUCCESS;
}

static int sum_while_freeing(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)key, (void)value, (void)extra;
    check_sum(comm, 8);
    return MPI_SUCCESS;
}

/* The attribute is older than any that a library keeps, and so is deleted last. */
static void free_with_attribute(bool used)
{
    MPI_Comm comm;
    int key;

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_while_freeing, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    if (used)
        MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    MPI_Comm_free_keyval(&key);
}

/* Calls that the switch cannot take, and then one from within MPI_Finalize, which it can. */
void scenario_passed(int unused)
{
    int rank = rank_in(MPI_COMM_WORLD), value = 1, sum = 0, key;
    MPI_Comm half, inter;

    (void)unused;
    pass_on_types(MPI_COMM_WORLD);
    free_with_attribute(false);
    free_with_attribute(true);
    check_sum(MPI_COMM_SELF, 3);
    MPI_Bcast(NULL, 0, MPI_INT, 0, MPI_COMM_WORLD);

    MPI_Comm_split(MPI_COMM_WORLD, rank == 0, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 0, 0, &inter);
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, inter);
    EXPECT(sum == (rank ? 1 : size_of(MPI_COMM_WORLD) - 1), "the other side's sum is %d", sum);

    int classes[3];
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Bcast(&value, 1, MPI_INT, MAX_RANKS, MPI_COMM_WORLD), &classes[0]);
    MPI_Error_class(MPI_Bcast(&value, -1, MPI_INT, 0, MPI_COMM_WORLD), &classes[1]);
    MPI_Error_class(MPI_Allreduce(&value, &sum, 1, MPI_FLOAT, MPI_BAND, MPI_COMM_WORLD), &classes[2]);
    EXPECT(classes[0] == MPI_ERR_ROOT && classes[1] == MPI_ERR_COUNT && classes[2] == MPI_ERR_OP,
           "the error classes are %d, %d and %d", classes[0], classes[1], classes[2]);

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_while_finalizing, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static int errors_handled;

static void count_error(MPI_Comm *comm, int *error, ...)
{
    (void)comm, (void)error;
    errors_handled++;
}

/* The first `odd` ranks use another operator. With a handler, which 0 leaves out, only that communicator is
 * lost. */
void scenario_mismatch(int odd)
{
    MPI_Op op = rank_in(MPI_COMM_WORLD) < (odd ? odd : 1) ? MPI_MAX : MPI_SUM;
    MPI_Errhandler handler;
    MPI_Comm comm;
    int value = 1;

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    errors_handled = 0;
    if (odd)
        MPI_Comm_set_errhandler(comm, handler);
    EXPECT(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, comm) != MPI_SUCCESS, "a mismatch passed");
    EXPECT(MPI_Barrier(comm) != MPI_SUCCESS && errors_handled == 2, "%d errors were handled", errors_handled);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);
    check_sum(MPI_COMM_WORLD, 0);
}

/* Runs until there is a file "stop". Each rank leaves its process id in "pid.RANK". */
void scenario_loop(int unused)
{
    char name[32];

    (void)unused;
    snprintf(name, sizeof name, "pid.%d", rank_in(MPI_COMM_WORLD));

    FILE *file = fopen(name, "we");
    EXPECT(file && fprintf(file, "%d\n", getpid()) > 0 && fclose(file) == 0, "cannot write %s", name);
    for (int stop = 0; !stop;) {
        sweep_movements(MPI_COMM_WORLD, 500);
        sweep_reductions(MPI_COMM_WORLD, 500);
        stop = access("stop", F_OK) == 0;
        MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
}

static float awkward(int rank, int i)
{
    return (float)((rank * 7919 + i * 104729L) % 1000003 - 500000) / (float)(3 + rank * 1000);
}

/* Prints a hash of sums that round, for comparing ranks and runs. */
void scenario_floats(int unused)
{
    static float sums[FLOATS];
    int size = size_of(MPI_COMM_WORLD);
    uint64_t hash = 0;

    (void)unused;
    for (int i = 0; i < FLOATS; i++)
        sums[i] = awkward(rank_in(MPI_COMM_WORLD), i);
    MPI_Allreduce(MPI_IN_PLACE, sums, FLOATS, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < FLOATS; i++) {
        double exact = 0, magnitude = 0;
        uint32_t bits;

        for (int rank = 0; rank < size; rank++) {
            exact += awkward(rank, i);
            magnitude += fabsf(awkward(rank, i));
        }
        EXPECT(fabs(sums[i] - exact) <= size * 0x1p-24 * magnitude, "sum %d is %g, not %g", i, sums[i],
               exact);
        memcpy(&bits, &sums[i], sizeof bits);
        hash = hash * 1000003 + bits;
    }
    printf("%016llx\n", (unsigned long long)hash);
}

/* One element of more than 2 GiB, in two halves with a gap between them. */
void scenario_giant(int unused)
{
    const size_t half = (1 << 27) + 5, length = 2 * half + 1;
    int64_t *numbers = allocate(length * sizeof *numbers);
    bool is_root = rank_in(MPI_COMM_WORLD) == 0;
    MPI_Datatype type;

    (void)unused;
    for (size_t i = 0; i < length && is_root; i++)
        numbers[i] = (int64_t)i;
    MPI_Type_vector(2, (int)half, (int)half + 1, MPI_INT64_T, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(numbers, 1, type, 0, MPI_COMM_WORLD);
    MPI_Type_free(&type);
    for (size_t i = 0; i < length; i++)
        EXPECT(numbers[i] == (i == half && !is_root ? 0 : (int64_t)i), "number %zu is wrong", i);
    free(numbers);
}
