#include "control/plan/job.h"

#include "control/plan/mapping.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define IN_MATRIX "the matrix"

static struct job_cost cost_of(const struct problem *problem, const int *placement)
{
    struct job_cost cost = {mapping_cost(problem, placement), 0};

    for (const struct pair *pair = problem->pairs; pair < problem->pairs + problem->pair_count; pair++) {
        if (problem_distance(problem, placement[pair->from], placement[pair->to]) > FABRIC_RACK_DISTANCE)
            cost.uplink_bytes += pair->bytes;
    }
    return cost;
}

static int *solve(struct job *job, const struct problem *problem, const int *present)
{
    int *planned = mapping_find(problem, present);

    for (const struct pair *pair = problem->pairs; pair < problem->pairs + problem->pair_count; pair++)
        job->bytes += pair->from != pair->to ? pair->bytes : 0;
    job->before = cost_of(problem, present);
    job->after = cost_of(problem, planned);
    if (job->bytes == 0)
        complain("the matrix has no traffic between these ranks, so any placement is as good");
    return planned;
}

static bool check_room(const struct job *job)
{
    return job->ranks <= job->hosts.total ||
           complain("%d ranks do not fit in %" PRId64 " slots; name more hosts, or give their slots as in "
                    "--hosts a:4,b:4 or --slots 4",
                    job->ranks, job->hosts.total);
}

/* A host that the job ran on, but may no longer use, gets no slots. */
static bool place_as_recorded(struct job *job)
{
    const struct matrix *matrix = &job->matrix;
    bool listed = job->hosts.total;

    for (int rank = 0; rank < job->ranks; rank++) {
        if (matrix->host_of[rank] < 0)
            return complain(
                "no row of the matrix gives the host of rank %d; were rows filtered out or deleted?", rank);

        const char *name = matrix->hosts.names[matrix->host_of[rank]];
        int slots = !job->slots ? 1 : names_find(&job->hosts.names, name) < 0 ? job->slots : 0;

        job->present[rank] = hosts_add(&job->hosts, name, listed ? 0 : slots, IN_MATRIX);
        if (job->present[rank] < 0)
            return false;
    }
    return true;
}

/* The matrix and --hosts may call one host by two names. The plan uses the latter. */
static void adopt_listed_names(struct job *job, const struct fabric *fabric)
{
    struct names *recorded = &job->matrix.hosts, renamed = {0};
    const struct names *listed = &job->hosts.names;
    int *places = NULL, *numbers = plan_allocate(recorded->count, sizeof *numbers);

    for (int host = 0; host < recorded->count; host++) {
        const char *name = recorded->names[host];
        int place = names_find(listed, name) < 0 ? fabric_find(fabric, name) : FABRIC_UNKNOWN;

        if (place >= 0 && !places) {
            places = plan_allocate(listed->count, sizeof *places);
            for (int other = 0; other < listed->count; other++)
                places[other] = fabric_find(fabric, listed->names[other]);
        }
        for (int other = 0; place >= 0 && other < listed->count; other++)
            name = places[other] == place ? listed->names[other] : name;
        numbers[host] = names_add(&renamed, name);
    }
    for (int rank = 0; rank < job->matrix.ranks; rank++) {
        if (job->matrix.host_of[rank] >= 0)
            job->matrix.host_of[rank] = numbers[job->matrix.host_of[rank]];
    }
    names_free(recorded);
    *recorded = renamed;
    free(numbers);
    free(places);
}

static bool plan_ranks(struct job *job, const struct fabric *fabric, int *places)
{
    struct matrix *matrix = &job->matrix;

    if (job->hosts.total)
        adopt_listed_names(job, fabric);

    bool recorded = matrix->hosts.names;
    if (job->ranks && (job->ranks < matrix->ranks || (recorded && job->ranks > matrix->ranks)))
        return complain("--ranks is %d, but the matrix has %d; leave it out", job->ranks, matrix->ranks);
    if (!recorded && !job->hosts.total)
        return complain(
            "the matrix has no column source_host; name the hosts with --hosts or --hostfile, in the "
            "order of the ranks");
    job->ranks = job->ranks ? job->ranks : matrix->ranks;
    job->present = memcpy(plan_allocate(job->ranks, sizeof(int)), job->hosts.order, job->ranks * sizeof(int));
    if ((recorded && !place_as_recorded(job)) || !check_room(job))
        return false;

    int usable = 0;
    while (usable < job->hosts.names.count && job->hosts.slots[usable])
        usable++;

    uint8_t *distances = fabric_distances(fabric, &job->hosts.names, usable, places);
    struct problem problem = {job->ranks,    job->hosts.names.count, matrix->pairs,
                              matrix->count, job->hosts.slots,       distances};

    if (distances)
        job->planned = solve(job, &problem, job->present);
    free(distances);
    return job->planned;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Only the user knows which rank ran where, so this says what it assumes. */
static bool assume_hosts(struct job *job, const struct fabric *fabric)
{
    const struct names *seen = &job->matrix.hosts;
    char **sorted =
        memcpy(plan_allocate(seen->count, sizeof *sorted), seen->names, seen->count * sizeof *sorted);
    struct phrase list = {""};
    bool good = true;

    qsort(sorted, seen->count, sizeof *sorted, compare_names);
    for (int i = 0; i < seen->count && good; i++) {
        if (strchr(sorted[i], ':') || fabric_find(fabric, sorted[i]) < 0)
            continue;
        good = hosts_add(&job->hosts, sorted[i], job->slots ? job->slots : 1, IN_MATRIX) >= 0;
        phrase_list(&list, sorted[i]);
    }
    free(sorted);
    if (good && !job->hosts.total)
        return complain("no host of the matrix is in the topology; are both of one fabric?");
    if (good)
        complain("without --hosts, the ranks are taken to have filled these in order: %s", list.text);
    return good;
}

/* Rewrites the pairs in the numbers of `places`, and drops those with an end elsewhere. Both switches of a
 * pair count its traffic, so a pair that is listed twice keeps the larger count. */
static bool keep_pairs_among(struct matrix *matrix, const struct fabric *fabric, const int *places, int count)
{
    int *numbers = plan_allocate(matrix->hosts.count, sizeof *numbers);
    size_t listed = pairs_merge(matrix->pairs, matrix->count, false);
    double dropped = 0;
    bool good = true;

    for (int host = 0; host < matrix->hosts.count && good; host++) {
        int place = fabric_find(fabric, matrix->hosts.names[host]);

        good =
            place != FABRIC_AMBIGUOUS ||
            complain("\"%.80s\" of the matrix fits several hosts of the topology", matrix->hosts.names[host]);
        numbers[host] = -1;
        for (int i = 0; i < count; i++)
            numbers[host] = places[i] == place ? i : numbers[host];
    }
    matrix->count = 0;
    for (size_t i = 0; i < listed && good; i++) {
        struct pair pair = {numbers[matrix->pairs[i].from], numbers[matrix->pairs[i].to],
                            matrix->pairs[i].bytes};

        if (pair.from >= 0 && pair.to >= 0)
            matrix->pairs[matrix->count++] = pair;
        else
            dropped += pair.bytes;
    }
    if (dropped > 0)
        complain("left out %s to or from addresses that are not the job's",
                 text_size(dropped < 0x1p64 ? (uint64_t)dropped : UINT64_MAX).text);
    free(numbers);
    return good;
}

/* Only a rack's own leaf sees the traffic within it, and a plan that lacks that would scatter the rack. */
static void look_for_unseen_rack(const struct problem *problem, const struct names *names)
{
    bool *seen = plan_allocate(problem->ranks, sizeof *seen);
    int unseen = -1;

    for (const struct pair *pair = problem->pairs; pair < problem->pairs + problem->pair_count; pair++)
        seen[pair->from] |= problem_distance(problem, pair->from, pair->to) == FABRIC_RACK_DISTANCE;
    for (int host = 0; host < problem->ranks && unseen < 0; host++) {
        bool rack_seen = false;
        int members = 0;

        for (int other = 0; other < problem->ranks; other++) {
            if (problem_distance(problem, host, other) <= FABRIC_RACK_DISTANCE)
                members++, rack_seen |= seen[other];
        }
        unseen = members > 1 && !rack_seen ? host : -1;
    }
    if (unseen >= 0)
        complain(
            "the matrix has no traffic within the rack of %s; if there was some, add the matrix of its leaf",
            names->names[unseen]);
    free(seen);
}

/* The switch cannot tell a host's ranks apart, so they move together, as one rank of the problem. Hosts are
 * numbered as they were listed, so those in use come first. */
static bool plan_hosts(struct job *job, const struct fabric *fabric, int *places)
{
    struct hosts *hosts = &job->hosts;
    int used = 0;

    if (!hosts->total && !assume_hosts(job, fabric))
        return false;
    for (int host = 0; host < hosts->names.count; host++) {
        if (hosts->slots[host] != hosts->slots[0])
            return complain(
                "%s has %d slots and %s has %d, but a matrix of hosts can only exchange equal hosts; "
                "record the ranks with TRIB_MPI_MATRIX",
                hosts->names.names[0], hosts->slots[0], hosts->names.names[host], hosts->slots[host]);
    }
    if (!job->ranks && hosts->total > PLAN_RANKS_MAX)
        return complain("the hosts have more than %d slots, the most ranks that can be placed",
                        PLAN_RANKS_MAX);
    job->ranks = job->ranks ? job->ranks : (int)hosts->total;
    if (!check_room(job))
        return false;
    job->present = memcpy(plan_allocate(job->ranks, sizeof(int)), hosts->order, job->ranks * sizeof(int));
    for (int rank = 0; rank < job->ranks; rank++)
        used = job->present[rank] < used ? used : job->present[rank] + 1;

    uint8_t *distances = fabric_distances(fabric, &hosts->names, hosts->names.count, places);
    int *ones = plan_allocate(hosts->names.count, sizeof *ones), *same = plan_allocate(used, sizeof *same);

    for (int host = 0; host < hosts->names.count; host++)
        ones[host] = 1;
    for (int host = 0; host < used; host++)
        same[host] = host;
    if (distances && keep_pairs_among(&job->matrix, fabric, places, used)) {
        struct problem problem = {used, hosts->names.count, job->matrix.pairs, job->matrix.count,
                                  ones, distances};
        int *moved = solve(job, &problem, same);

        look_for_unseen_rack(&problem, &hosts->names);
        job->planned = plan_allocate(job->ranks, sizeof(int));
        for (int rank = 0; rank < job->ranks; rank++)
            job->planned[rank] = moved[job->present[rank]];
        free(moved);
    }
    free(same);
    free(ones);
    free(distances);
    return job->planned;
}

bool job_plan(struct job *job, const struct fabric *fabric)
{
    if (job->matrix.kind == MATRIX_EMPTY)
        return complain("the matrix has no rows; record it while the job runs");

    int *places = plan_allocate(PLAN_HOSTS_MAX, sizeof *places);
    bool planned = (job->matrix.kind == MATRIX_OF_RANKS ? plan_ranks : plan_hosts)(job, fabric, places);

    free(places);
    return planned;
}

void job_destroy(struct job *job)
{
    matrix_free(&job->matrix);
    names_free(&job->hosts.names);
    free(job->present);
    free(job->planned);
    free(job);
}
