#include "test/mpi/program.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(const char *format, ...)
{
    char text[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "mpi-check: rank %d: %s\n", rank_in(MPI_COMM_WORLD), text);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

int rank_in(MPI_Comm comm)
{
    int rank;

    MPI_Comm_rank(comm, &rank);
    return rank;
}

int size_of(MPI_Comm comm)
{
    int size;

    MPI_Comm_size(comm, &size);
    return size;
}

void *allocate(size_t bytes)
{
    void *memory = calloc(bytes + 1, 1);

    EXPECT(memory, "no memory for %zu bytes", bytes);
    return memory;
}

void check_sum(MPI_Comm comm, int round)
{
    long own = round + rank_in(comm), sum = -1, size = size_of(comm);

    MPI_Allreduce(&own, &sum, 1, MPI_LONG, MPI_SUM, comm);
    EXPECT(sum == size * round + size * (size - 1) / 2, "round %d: the sum is %ld", round, sum);
}

/* Besides the world: its ranks dealt out so that neighbours part, and all but its first rank. */
static void scenario_collectives(int large)
{
    int rank = rank_in(MPI_COMM_WORLD);
    MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_NULL, MPI_COMM_NULL};

    MPI_Comm_split(MPI_COMM_WORLD, 0, rank % 2 * MAX_RANKS - rank, &comms[1]);
    MPI_Comm_split(MPI_COMM_WORLD, rank ? 0 : MPI_UNDEFINED, rank % 2, &comms[2]);
    sweep_operators(MPI_COMM_WORLD);
    for (size_t i = 0; i < 3 && comms[i] != MPI_COMM_NULL; i++) {
        MPI_Barrier(comms[i]);
        sweep_movements(comms[i], 1);
        sweep_movements(comms[i], large);
        sweep_reductions(comms[i], 1);
        sweep_reductions(comms[i], large);
    }
    MPI_Comm_free(&comms[1]); /* the other is left to MPI_Finalize */
}

static void scenario_sums(int rounds)
{
    for (int round = 0; round < rounds; round++)
        check_sum(MPI_COMM_WORLD, round);
}

static void scenario_sizes(int most)
{
    char *bytes = allocate(most);

    for (int size = 1; size <= most; size *= 2) {
        memset(bytes, rank_in(MPI_COMM_WORLD) == 0, size);
        MPI_Bcast(bytes, size, MPI_BYTE, 0, MPI_COMM_WORLD);
        EXPECT(bytes[size - 1] == 1, "a broadcast of %d bytes is wrong", size);
        check_sum(MPI_COMM_WORLD, size);
    }
    free(bytes);
}

static void scenario_abort(int status)
{
    check_sum(MPI_COMM_WORLD, 0);
    if (rank_in(MPI_COMM_WORLD) == 1)
        MPI_Abort(MPI_COMM_WORLD, status);
    check_sum(MPI_COMM_WORLD, 1);
}

static const struct {
    const char *name;
    void (*run)(int number);
} scenarios[] = {
    {"collectives", scenario_collectives},
    {"sums", scenario_sums},
    {"sizes", scenario_sizes},
    {"abort", scenario_abort},
    {"churn", scenario_churn},
    {"crowd", scenario_crowd},
    {"threads", scenario_threads},
    {"progress", scenario_progress},
    {"passed", scenario_passed},
    {"mismatch", scenario_mismatch},
    {"loop", scenario_loop},
    {"floats", scenario_floats},
    {"giant", scenario_giant},
    {"traffic", scenario_traffic},
};

static void run(char *word)
{
    const char *name = strsep(&word, "=");

    for (size_t i = 0; i < COUNT(scenarios); i++) {
        if (strcmp(name, scenarios[i].name) == 0) {
            scenarios[i].run(word ? (int)strtol(word, NULL, 10) : 0);
            return;
        }
    }
    fail("usage: mpi-check SCENARIO[=NUMBER]...; there is no scenario \"%s\"", name);
}

int main(int argc, char **argv)
{
    int provided = MPI_THREAD_MULTIPLE;

    if (argc > 1 && strncmp(argv[1], "threads", strlen("threads")) == 0)
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    else
        MPI_Init(&argc, &argv);
    EXPECT(provided == MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE was refused");
    EXPECT(size_of(MPI_COMM_WORLD) <= MAX_RANKS, "too many ranks");
    for (int i = 1; i < argc; i++)
        run(argv[i]);
    MPI_Finalize();
    return 0;
}
