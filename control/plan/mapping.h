/* Maps ranks to hosts so that the sum of bytes times distance is small. It reads no file and no clock, and
 * the same problem always gets the same answer. Main thread only. */
#ifndef CONTROL_PLAN_MAPPING_H
#define CONTROL_PLAN_MAPPING_H

#include "control/plan/matrix.h"

struct problem {
    int ranks, hosts;
    const struct pair *pairs;
    size_t pair_count;
    const int *slots;         /* for each host; together at least `ranks` */
    const uint8_t *distances; /* hosts by hosts, symmetric, and 0 only from a host to itself */
};

static inline int problem_distance(const struct problem *problem, int one, int other)
{
    return problem->distances[(size_t)one * problem->hosts + other];
}

/* A placement has each rank's host. */
double mapping_cost(const struct problem *problem, const int *placement);

/* Returns a new placement. If `present` fits the slots, that is a copy of it unless it costs less. */
int *mapping_find(const struct problem *problem, const int *present);

#endif
