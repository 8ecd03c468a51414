/* Eight ranks behind a ring port, in one combine with one sum, of which rank 0 receives everything. They run
 * the shipping combiner. Failures end the program. */
#ifndef TEST_BENCH_COMBINE_RANKS_H
#define TEST_BENCH_COMBINE_RANKS_H

#include "dataplane/engine/combine/junction.h"
#include "test/bench/ring_rig.h"

/* `take` gets each record that reaches rank 0. Returns the switch's instance. */
struct junction *combine_ranks_start(struct dataplane *dataplane, void (*take)(const struct item *record));

/* Sends an equal part of the records from each rank, until all that fill chunks have been dealt with. Returns
 * the nanoseconds of the worker's turns. */
uint64_t combine_ranks_send(struct dataplane *dataplane, const struct item *records, unsigned count);

/* Ends the combine, checks its counts, and stops the rig. Returns how many records the switch merged. */
uint64_t combine_ranks_finish(struct dataplane *dataplane);

#endif
