/* Measures each size of a plan, and on rank 0 prints the table or the JSON. Main thread only. */
#ifndef CLIENT_CLI_PERF_SWEEP_H
#define CLIENT_CLI_PERF_SWEEP_H

#include "client/cli/perf/measure.h"

/* Stops after the first size that fails or gives a wrong result. Returns an exit status. */
int sweep_run(const struct measure_peer *peer, const struct measure_plan *plan);

#endif
