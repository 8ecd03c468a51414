/* What `trib perf` will measure, worked out from its command line. Main thread only. */
#ifndef CLIENT_CLI_PERF_PLAN_H
#define CLIENT_CLI_PERF_PLAN_H

#include "client/cli/options.h"

/* Completes options->plan. Returns an exit status, and has said why if it is not 0. */
int plan_complete(struct options *options);

#endif
