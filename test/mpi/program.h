/* mpi-check: an ordinary MPI program that checks its own results. It knows nothing of Tributary. Every rank
 * can work out every other's input, so the expected values need no communication. */
#ifndef TEST_MPI_PROGRAM_H
#define TEST_MPI_PROGRAM_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The sweeps use the forms with large counts where MPI has them, and the scenarios the older ones. */
#if MPI_VERSION >= 4
#define WIDEST(name) name##_c
typedef MPI_Count count_t;
typedef MPI_Aint place_t;
#else
#define WIDEST(name) name
typedef int count_t;
typedef int place_t;
#endif

enum {
    MAX_RANKS = 16
};

#define EXPECT(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

int rank_in(MPI_Comm comm);
int size_of(MPI_Comm comm);
void *allocate(size_t bytes);

/* An allreduce that differs with `round`. */
void check_sum(MPI_Comm comm, int round);

void sweep_movements(MPI_Comm comm, int units);
void sweep_reductions(MPI_Comm comm, int count);
void sweep_operators(MPI_Comm comm);

/* Each takes the number from the command line. */
void scenario_churn(int communicators);
void scenario_crowd(int communicators);
void scenario_threads(int rounds);
void scenario_progress(int unused);
void scenario_passed(int unused);
void scenario_mismatch(int odd);
void scenario_loop(int unused);
void scenario_floats(int unused);
void scenario_giant(int unused);
void scenario_traffic(int unused);

#endif
