#include "control/plan/graph.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Effort is counted in steps and not in time, so that the answer does not depend on the machine. */
enum {
    ATTEMPTS_MIN = 2,
    ATTEMPTS_MAX = 8,
    ATTEMPTS_SIZE = 200000, /* ranks and arcs, over all attempts */
    REFINE_STEPS = 200000000,
    KICKS_PER_RANK = 40,
    KICK_STEPS = 50000000,
};

#define TOTAL_WEIGHT_MAX 0x1p53 /* times a distance of 255 and a few, it fits an int64_t */

double mapping_cost(const struct problem *problem, const int *placement)
{
    double cost = 0;

    for (const struct pair *pair = problem->pairs; pair < problem->pairs + problem->pair_count; pair++)
        cost += pair->bytes * problem_distance(problem, placement[pair->from], placement[pair->to]);
    return cost;
}

static struct graph graph_of(const struct problem *problem)
{
    struct pair *arcs = plan_allocate(2 * problem->pair_count, sizeof *arcs);
    size_t count = 0;
    double total = 0;

    for (const struct pair *pair = problem->pairs; pair < problem->pairs + problem->pair_count; pair++) {
        if (pair->from != pair->to && pair->bytes > 0) {
            arcs[count++] = *pair;
            arcs[count++] = (struct pair){pair->to, pair->from, pair->bytes};
            total += pair->bytes;
        }
    }
    count = pairs_merge(arcs, count, true);

    double scale = total > TOTAL_WEIGHT_MAX ? TOTAL_WEIGHT_MAX / total : 1;
    struct graph graph = {problem, plan_allocate((size_t)problem->ranks + 1, sizeof(size_t)),
                          plan_allocate(count, sizeof(int)), plan_allocate(count, sizeof(int64_t))};
    for (size_t i = 0; i < count; i++) {
        graph.first[arcs[i].from + 1]++;
        graph.ends[i] = arcs[i].to;
        graph.weights[i] = MAX((int64_t)(arcs[i].bytes * scale), 1);
    }
    for (int rank = 0; rank < problem->ranks; rank++)
        graph.first[rank + 1] += graph.first[rank];
    free(arcs);
    return graph;
}

/* Puts the ranks where `present` has them as far as there is room, and the others in the first free slots. */
static void fit(const struct problem *problem, const int *present, int *placement)
{
    int *used = plan_allocate(problem->hosts, sizeof *used);

    for (int rank = 0; rank < problem->ranks; rank++) {
        bool room = used[present[rank]] < problem->slots[present[rank]];

        placement[rank] = room ? present[rank] : -1;
        used[present[rank]] += room;
    }
    for (int rank = 0, host = 0; rank < problem->ranks; rank++) {
        if (placement[rank] >= 0)
            continue;
        while (used[host] == problem->slots[host])
            host++;
        placement[rank] = host;
        used[host]++;
    }
    free(used);
}

static void keep_if_better(const struct problem *problem, const int *candidate, int *best)
{
    if (mapping_cost(problem, candidate) < mapping_cost(problem, best))
        memcpy(best, candidate, problem->ranks * sizeof *best);
}

int *mapping_find(const struct problem *problem, const int *present)
{
    struct graph graph = graph_of(problem);
    size_t bytes = problem->ranks * sizeof(int), size = graph.first[problem->ranks] + problem->ranks;
    int *best = plan_allocate(problem->ranks, sizeof *best),
        *candidate = plan_allocate(problem->ranks, sizeof *best);
    int attempts = (int)MIN(MAX(ATTEMPTS_SIZE / size, ATTEMPTS_MIN), ATTEMPTS_MAX);

    fit(problem, present, best);
    memcpy(candidate, best, bytes);
    for (int attempt = -1; attempt < attempts; attempt++) {
        if (attempt >= 0 && !graph_partition(&graph, attempt, candidate)) {
            complain("Scotch failed, so this plan may be far from the best");
            break;
        }
        graph_refine(&graph, candidate, 0, REFINE_STEPS / attempts);
        keep_if_better(problem, candidate, best);
    }
    memcpy(candidate, best, bytes);
    graph_refine(&graph, candidate, KICKS_PER_RANK * problem->ranks, KICK_STEPS);
    keep_if_better(problem, candidate, best);
    free(candidate);
    free(graph.first);
    free(graph.ends);
    free(graph.weights);
    return best;
}
