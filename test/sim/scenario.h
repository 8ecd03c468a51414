/* What the simulator can run. Each scenario draws everything from the world's seed, and fails through
 * world_require(). */
#ifndef TEST_SIM_SCENARIO_H
#define TEST_SIM_SCENARIO_H

#include "test/sim/job.h"

/* X(name, what it shows) */
#define SCENARIOS(X)                                                                                \
    X(weather, "exact results under loss, duplication, reordering, delay and corruption")           \
    X(crash, "the same bits although switches crash, stay dead or lose links, during recovery too") \
    X(pool, "exact results while windows grow and shrink in a pool that is too small")              \
    X(traffic, "a link carries only the bytes that have to cross it, in few datagrams")             \
    X(stages, "an all-to-all so large that it takes several stages survives crashes")               \
    X(vandal, "a rank that sends nonsense harms no switch, host or other group")                    \
    X(death, "every rank is told which rank died")                                                  \
    X(mismatch, "every rank is told which rank called with other arguments")                        \
    X(absence, "a switch that stays away, or that data cannot reach, is named in time")             \
    X(marathon, "old copies of datagrams do no harm after the 16-bit numbers have wrapped")         \
    X(spaces, "keys, sequences, topics and locks are right, and nothing fails, in any weather")     \
    X(havoc, "they stay right through pauses, deaths, partitions, crashes and a full disk")         \
    X(combine, "exact totals on any tree, in any weather, with tiny tables and slow receivers")     \
    X(mishap, "a combine is exact or fails cleanly after deaths, aborts, crashes and bad records")  \
    X(large, "4,096 ranks on three levels, under loss; an even seed adds the costliest collectives")

#define X(name, purpose) void scenario_##name(struct world *world);
SCENARIOS(X)
#undef X

/* scale.c: prints how latency, memory and packets grow with the number of ranks, as JSON. */
void scale_table(void);

/* random.c. Between the two calls a scenario may change switches' configurations and jobs. */
struct weather random_weather(struct world *world);
void random_cluster(struct cluster *cluster, struct world *world, unsigned job_count, uint64_t largest_bytes);
void random_step(struct step *step, struct world *world, unsigned size, uint64_t largest_bytes);
void random_start(struct cluster *cluster);

/* Waits out every timeout, requires that nothing is left on the switches, and frees the cluster. */
void cluster_conclude(struct cluster *cluster);

#endif
