/* In a tree of switches, the cost is a sum over its levels of the bytes that cross each. So the hosts are
 * split where they are farthest apart, Scotch cuts the ranks into parts of those sizes, and each part goes on
 * alone. */
#include "control/plan/graph.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <scotch/scotch.h>

/* Scotch adds weights up in 32 bits. Arcs that are rounded up to 1 add less than as much again. */
#define ARC_WEIGHTS_MAX 0x1p28

struct division {
    const struct graph *graph;
    int *placement;
    int *vertex_of; /* for the ranks that are being cut; else -1 */
    bool packed;    /* uses the fewest parts that hold the ranks */
    double slack;   /* in the parts' sizes. Without any, Scotch cuts a grid up to 40% worse */
};

struct set {
    int *items;
    int count;
};

/* Hosts that are nearer to each other than to the rest. */
struct part {
    struct set hosts;
    int slots;
};

static int compare_parts(const void *a, const void *b)
{
    const struct part *first = a, *second = b;

    return first->slots != second->slots ? second->slots - first->slots
                                         : first->hosts.items[0] - second->hosts.items[0];
}

/* Reorders the hosts by part, and returns the number of parts, which is at least 2. The largest comes first.
 */
static int find_parts(const struct problem *problem, struct set hosts, int ranks, struct part *parts)
{
    int farthest = 0, count = 0;

    for (int i = 1; i < hosts.count; i++)
        farthest = MAX(farthest, problem_distance(problem, hosts.items[0], hosts.items[i]));
    for (int done = 0; done < hosts.count; count++) {
        struct part *part = &parts[count];
        int leader = hosts.items[done];

        *part = (struct part){{hosts.items + done, 0}, 0};
        for (int i = done; i < hosts.count; i++) {
            int host = hosts.items[i];

            if (problem_distance(problem, leader, host) < farthest) {
                hosts.items[i] = hosts.items[done];
                hosts.items[done++] = host;
                part->hosts.count++;
                part->slots = MIN(part->slots + problem->slots[host], ranks);
            }
        }
    }
    qsort(parts, count, sizeof *parts, compare_parts);
    return count;
}

/* The graph among some ranks, as Scotch wants it. Vertices beyond the ranks stand for slots that stay free.
 */
struct cut {
    SCOTCH_Num vertices, *first, *ends, *weights, *part_of;
};

static struct cut cut_among(const struct division *division, struct set ranks, int vertices)
{
    const struct graph *graph = division->graph;
    size_t arcs = 0;
    double total = 0;

    for (int i = 0; i < ranks.count; i++)
        division->vertex_of[ranks.items[i]] = i;
    for (int i = 0; i < ranks.count; i++) {
        for (size_t arc = graph->first[ranks.items[i]]; arc < graph->first[ranks.items[i] + 1]; arc++) {
            if (division->vertex_of[graph->ends[arc]] >= 0)
                arcs++, total += (double)graph->weights[arc];
        }
    }

    double scale = total > ARC_WEIGHTS_MAX ? ARC_WEIGHTS_MAX / total : 1;
    struct cut cut = {vertices, plan_allocate((size_t)vertices + 1, sizeof(SCOTCH_Num)),
                      plan_allocate(arcs, sizeof(SCOTCH_Num)), plan_allocate(arcs, sizeof(SCOTCH_Num)),
                      plan_allocate(vertices, sizeof(SCOTCH_Num))};
    SCOTCH_Num used = 0;

    for (int i = 0; i < ranks.count; i++) {
        for (size_t arc = graph->first[ranks.items[i]]; arc < graph->first[ranks.items[i] + 1]; arc++) {
            if (division->vertex_of[graph->ends[arc]] >= 0) {
                cut.ends[used] = division->vertex_of[graph->ends[arc]];
                cut.weights[used++] = MAX((SCOTCH_Num)((double)graph->weights[arc] * scale), 1);
            }
        }
        cut.first[i + 1] = used;
    }
    for (int i = ranks.count; i < vertices; i++)
        cut.first[i + 1] = used;
    for (int i = 0; i < ranks.count; i++)
        division->vertex_of[ranks.items[i]] = -1;
    return cut;
}

/* On one thread, since Scotch's threads make its answer vary. */
static bool run_scotch(struct cut *cut, const struct part *parts, int count, double slack)
{
    SCOTCH_Num *sizes = plan_allocate(count, sizeof *sizes);
    SCOTCH_Graph plain, bound;
    SCOTCH_Context context;
    SCOTCH_Strat strategy;
    SCOTCH_Arch target;

    for (int i = 0; i < count; i++)
        sizes[i] = parts[i].slots;
    SCOTCH_contextInit(&context);
    SCOTCH_graphInit(&plain);
    SCOTCH_graphInit(&bound);
    SCOTCH_stratInit(&strategy);
    SCOTCH_archInit(&target);

    bool done = SCOTCH_contextThreadSpawn(&context, 1, NULL) == 0 &&
                SCOTCH_graphBuild(&plain, 0, cut->vertices, cut->first, NULL, NULL, NULL,
                                  cut->first[cut->vertices], cut->ends, cut->weights) == 0 &&
                SCOTCH_contextBindGraph(&context, &plain, &bound) == 0 &&
                SCOTCH_archCmpltw(&target, count, sizes) == 0 &&
                SCOTCH_stratGraphMapBuild(&strategy,
                                          SCOTCH_STRATRECURSIVE | SCOTCH_STRATBALANCE | SCOTCH_STRATQUALITY,
                                          count, slack) == 0 &&
                SCOTCH_graphMap(&bound, &target, &strategy, cut->part_of) == 0;

    SCOTCH_archExit(&target);
    SCOTCH_stratExit(&strategy);
    SCOTCH_graphExit(&bound);
    SCOTCH_graphExit(&plain);
    SCOTCH_contextExit(&context);
    free(sizes);
    return done;
}

/* Sorts the ranks by part into `shares`. Those that Scotch put in a part beyond its slots go where there is
 * room, and the refinement finds them a better place. */
static void share_out(struct cut *cut, struct set ranks, const struct part *parts, int count,
                      struct set *shares)
{
    int *copy = memcpy(plan_allocate(ranks.count, sizeof(int)), ranks.items, ranks.count * sizeof(int));

    for (int i = 0; i < ranks.count; i++) {
        SCOTCH_Num part = cut->part_of[i];

        if (part >= 0 && part < count && shares[part].count < parts[part].slots)
            shares[part].count++;
        else
            cut->part_of[i] = -1;
    }
    for (int i = 0, roomy = 0; i < ranks.count; i++) {
        if (cut->part_of[i] >= 0)
            continue;
        while (shares[roomy].count == parts[roomy].slots)
            roomy++;
        cut->part_of[i] = roomy;
        shares[roomy].count++;
    }
    for (int part = 0, start = 0; part < count; part++) {
        shares[part].items = ranks.items + start;
        start += shares[part].count;
        shares[part].count = 0;
    }
    for (int i = 0; i < ranks.count; i++) {
        struct set *share = &shares[cut->part_of[i]];

        share->items[share->count++] = copy[i];
    }
    free(copy);
}

static bool cut_ranks(const struct division *division, struct set ranks, const struct part *parts, int count,
                      struct set *shares)
{
    int slots = 0, taken = 0;

    /* More than twice the slots that are needed would only slow Scotch down. */
    while (taken < count && slots < ranks.count * (division->packed || parts[0].slots == ranks.count ? 1 : 2))
        slots += parts[taken++].slots;
    if (taken <= 1) {
        shares[0] = ranks;
        return true;
    }

    struct cut cut = cut_among(division, ranks, slots);
    bool done = !cut.first[slots] || run_scotch(&cut, parts, taken, division->slack);

    if (done)
        share_out(&cut, ranks, parts, taken, shares);
    free(cut.first);
    free(cut.ends);
    free(cut.weights);
    free(cut.part_of);
    return done;
}

static bool divide(const struct division *division, struct set ranks, struct set hosts)
{
    if (hosts.count == 1 || !ranks.count) {
        for (int i = 0; i < ranks.count; i++)
            division->placement[ranks.items[i]] = hosts.items[0];
        return true;
    }

    struct part *parts = plan_allocate(hosts.count, sizeof *parts);
    int count = find_parts(division->graph->problem, hosts, ranks.count, parts);
    struct set *shares = plan_allocate(count, sizeof *shares);
    bool done = cut_ranks(division, ranks, parts, count, shares);

    for (int part = 0; part < count && done; part++)
        done = divide(division, shares[part], parts[part].hosts);
    free(shares);
    free(parts);
    return done;
}

bool graph_partition(const struct graph *graph, int attempt, int *placement)
{
    const struct problem *problem = graph->problem;
    struct division division = {graph, placement, plan_allocate(problem->ranks, sizeof(int)),
                                .packed = attempt % 4 != 3, .slack = attempt % 2 ? 0.05 : 0.02};
    struct set ranks = {plan_allocate(problem->ranks, sizeof(int)), problem->ranks};
    struct set hosts = {plan_allocate(problem->hosts, sizeof(int)), 0};

    for (int rank = 0; rank < problem->ranks; rank++) {
        ranks.items[rank] = rank;
        division.vertex_of[rank] = -1;
    }
    for (int host = 0; host < problem->hosts; host++) {
        if (problem->slots[host])
            hosts.items[hosts.count++] = host;
    }
    SCOTCH_randomSeed(attempt + 1);
    SCOTCH_randomReset();

    bool done = divide(&division, ranks, hosts);
    free(division.vertex_of);
    free(ranks.items);
    free(hosts.items);
    return done;
}
