/* Local search. Scotch balances its parts only roughly and sees one level of the fabric at a time, so on its
 * own it misses the best placement even of a few ranks. */
#include "control/plan/graph.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    KICK_RANKS_MAX = 8,
};

struct search {
    const struct graph *graph;
    const struct problem *problem;
    int *host_of;
    int *used, *first, *next; /* each host's ranks, as a list that ends with -1 */
    int64_t *costs;           /* of the rank at hand, for each host that it could be on */
    int64_t *pull;            /* the weight of its arcs to each host; all zero between ranks */
    int64_t steps;
    uint64_t random;
};

static int random_below(struct search *search, int limit)
{
    search->random = search->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((search->random >> 33) % (uint64_t)limit);
}

static void enter(struct search *search, int rank, int host)
{
    search->host_of[rank] = host;
    search->next[rank] = search->first[host];
    search->first[host] = rank;
    search->used[host]++;
}

static void move(struct search *search, int rank, int host)
{
    int *link = &search->first[search->host_of[rank]];

    while (*link != rank)
        link = &search->next[*link];
    *link = search->next[rank];
    search->used[search->host_of[rank]]--;
    enter(search, rank, host);
}

/* With `other` at -1 the rank takes a free slot. */
static void swap(struct search *search, int rank, int host, int other)
{
    if (other >= 0)
        move(search, other, search->host_of[rank]);
    move(search, rank, host);
}

static void load(struct search *search, const int *placement)
{
    memset(search->used, 0, search->problem->hosts * sizeof(int));
    memset(search->first, -1, search->problem->hosts * sizeof(int));
    for (int rank = 0; rank < search->problem->ranks; rank++)
        enter(search, rank, placement[rank]);
    search->steps -= search->problem->ranks + search->problem->hosts;
}

static void weigh_hosts(struct search *search, int rank)
{
    const struct graph *graph = search->graph;
    int hosts = search->problem->hosts;

    memset(search->costs, 0, hosts * sizeof *search->costs);
    for (size_t arc = graph->first[rank]; arc < graph->first[rank + 1]; arc++)
        search->pull[search->host_of[graph->ends[arc]]] += graph->weights[arc];
    for (size_t arc = graph->first[rank]; arc < graph->first[rank + 1]; arc++) {
        int peer = search->host_of[graph->ends[arc]];
        int64_t pull = search->pull[peer];

        for (int host = 0; pull && host < hosts; host++)
            search->costs[host] += pull * problem_distance(search->problem, peer, host);
        search->steps -= pull ? hosts : 1;
        search->pull[peer] = 0;
    }
    search->steps -= hosts;
}

/* What `other` adds to the change in cost if it swaps with `rank`. An arc between the two keeps its length,
 * but the rank's side has counted it as vanishing. */
static int64_t change_for(struct search *search, int other, int rank)
{
    const struct graph *graph = search->graph;
    int from = search->host_of[other], to = search->host_of[rank];
    int64_t change = 0;

    for (size_t arc = graph->first[other]; arc < graph->first[other + 1]; arc++) {
        int peer = search->host_of[graph->ends[arc]];
        int longer =
            problem_distance(search->problem, to, peer) - problem_distance(search->problem, from, peer);

        change += graph->weights[arc] * (graph->ends[arc] == rank ? -longer : longer);
    }
    search->steps -= (int64_t)(graph->first[other + 1] - graph->first[other]) + 1;
    return change;
}

/* A swap that pays does so for at least one of its ranks, so it is enough to look where this one gains. */
static bool improve(struct search *search, int rank)
{
    int64_t best = 0;
    int best_host = -1, best_other = -1;

    weigh_hosts(search, rank);
    for (int host = 0; host < search->problem->hosts; host++) {
        int64_t own = search->costs[host] - search->costs[search->host_of[rank]];

        if (own >= 0)
            continue;
        if (search->used[host] < search->problem->slots[host] && own < best)
            best = own, best_host = host, best_other = -1;
        for (int other = search->first[host]; other >= 0; other = search->next[other]) {
            int64_t change = own + change_for(search, other, rank);

            if (change < best)
                best = change, best_host = host, best_other = other;
        }
    }
    if (best_host >= 0)
        swap(search, rank, best_host, best_other);
    return best_host >= 0;
}

/* Returns twice the cost that it reaches. */
static int64_t descend(struct search *search)
{
    const struct graph *graph = search->graph;
    int ranks = search->problem->ranks;
    int64_t cost = 0;

    for (int rank = 0, settled = 0; settled < ranks && search->steps > 0; rank = (rank + 1) % ranks)
        settled = improve(search, rank) ? 0 : settled + 1;
    for (int rank = 0; rank < ranks; rank++) {
        for (size_t arc = graph->first[rank]; arc < graph->first[rank + 1]; arc++)
            cost += graph->weights[arc] * problem_distance(search->problem, search->host_of[rank],
                                                           search->host_of[graph->ends[arc]]);
    }
    return cost;
}

/* To a slot of the host, taken at random. */
static void throw_to(struct search *search, int rank, int host)
{
    int other = search->first[host];

    if (host == search->host_of[rank] || !search->problem->slots[host])
        return;
    for (int skip = random_below(search, MIN(search->problem->slots[host], search->used[host] + 1));
         skip && other >= 0; skip--)
        other = search->next[other];
    swap(search, rank, host, other);
}

/* Ranks that talk much return to each other one by one, so some kicks move a host's ranks together. */
static void exchange_hosts(struct search *search, int one, int other)
{
    for (int rank = 0; rank < search->problem->ranks; rank++) {
        if (search->host_of[rank] == one || search->host_of[rank] == other)
            move(search, rank, one + other - search->host_of[rank]);
    }
    while (search->used[one] > search->problem->slots[one])
        move(search, search->first[one], other);
    while (search->used[other] > search->problem->slots[other])
        move(search, search->first[other], one);
}

static void kick(struct search *search)
{
    const struct problem *problem = search->problem;
    bool whole_hosts = random_below(search, 2);

    for (int left = 1 + random_below(search, KICK_RANKS_MAX); left; left--) {
        int rank = random_below(search, problem->ranks), host = random_below(search, problem->hosts);

        if (whole_hosts)
            exchange_hosts(search, search->host_of[rank], host);
        else
            throw_to(search, rank, host);
    }
}

void graph_refine(const struct graph *graph, int *placement, int kicks, int64_t steps)
{
    const struct problem *problem = graph->problem;
    size_t ranks = problem->ranks, hosts = problem->hosts;
    int *lists = plan_allocate(2 * (ranks + hosts), sizeof *lists);
    int64_t *sums = plan_allocate(2 * hosts, sizeof *sums), best = INT64_MAX;
    struct search search = {graph,
                            problem,
                            .host_of = lists,
                            .next = lists + ranks,
                            .used = lists + 2 * ranks,
                            .first = lists + 2 * ranks + hosts,
                            .costs = sums,
                            .pull = sums + hosts,
                            .steps = steps};

    for (int round = 0; round <= kicks && search.steps > 0; round++) {
        load(&search, placement);
        if (round)
            kick(&search);

        int64_t cost = descend(&search);
        if (cost <= best) {
            best = cost;
            memcpy(placement, search.host_of, ranks * sizeof *placement);
        }
    }
    free(lists);
    free(sums);
}
