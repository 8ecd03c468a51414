#include "client/mpi/report.h"

#include "client/mpi/world.h"

#include <inttypes.h>
#include <stdio.h>

static uint64_t counts[KIND_COUNT][OUTCOME_COUNT];

static const char *const reasons[OUTCOME_COUNT] = {
#define X(identifier, why) why,
    OUTCOMES(X)
#undef X
};

void report_count(enum kind kind, enum outcome outcome)
{
    __atomic_fetch_add(&counts[kind][outcome], 1, __ATOMIC_RELAXED);
}

static void print_row(enum kind kind, const uint64_t totals[OUTCOME_COUNT])
{
    char why[2 * WHY_BYTES] = "";
    size_t used = 0;
    uint64_t passed = 0;

    for (int outcome = OUTCOME_OFFLOADED + 1; outcome < OUTCOME_COUNT && used < sizeof why; outcome++) {
        passed += totals[outcome];
        if (totals[outcome])
            used += snprintf(why + used, sizeof why - used, "%s%s: %" PRIu64, used ? "; " : "  ",
                             reasons[outcome], totals[outcome]);
    }
    if (passed || totals[OUTCOME_OFFLOADED])
        world_say("%-14s %10" PRIu64 " %10" PRIu64 "%s", kind_name(kind), totals[OUTCOME_OFFLOADED], passed,
                  why);
}

void report_print(void)
{
    uint64_t totals[KIND_COUNT][OUTCOME_COUNT];

    PMPI_Reduce(counts, totals, KIND_COUNT * OUTCOME_COUNT, MPI_UINT64_T, MPI_SUM, 0, world.all);
    if (world.rank != 0)
        return;
    world_say("%-14s %10s %10s  %s", "collective", "offloaded", "passed on", "why");
    for (int kind = 0; kind < KIND_COUNT; kind++)
        print_row(kind, totals[kind]);
}
