/* A problem's traffic as an undirected graph, and the two ways of placing it. Main thread only. */
#ifndef CONTROL_PLAN_GRAPH_H
#define CONTROL_PLAN_GRAPH_H

#include "control/plan/mapping.h"

/* Rank r's arcs are those from first[r] up to first[r + 1]. The weights are bytes in both directions, scaled
 * down only if a cost could otherwise overflow. */
struct graph {
    const struct problem *problem;
    size_t *first;
    int *ends;
    int64_t *weights;
};

/* partition.c. Lets Scotch divide the ranks among pods, then racks, then hosts. Each `attempt` gives another
 * placement. False if Scotch failed. */
bool graph_partition(const struct graph *graph, int attempt, int *placement);

/* refine.c. Moves and swaps ranks while that pays. Then, `kicks` times, it upsets a few and tries again. It
 * stops early after about `steps` steps. */
void graph_refine(const struct graph *graph, int *placement, int kicks, int64_t steps);

#endif
