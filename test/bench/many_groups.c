/* many-groups COUNT: every rank joins COUNT groups, and makes checked float32 allreduces on all of them. Rank
 * 0 prints, as JSON, the mean microseconds of a join and of each kind of allreduce. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "client/include/trib.h"

enum {
    GROUPS_MAX = 1000,
    OPERATIONS = 2000, /* of each kind, whatever the number of groups */
    SMALL_FLOATS = 2,
    LARGE_FLOATS = 16384,
    AT_ONCE = 10, /* large operations in flight, so that the ranks' buffers do not grow with the groups */
};

static struct {
    trib_group *groups[GROUPS_MAX];
    unsigned count, next, rank, size;
    float values[AT_ONCE][LARGE_FLOATS];
} job;

static void must(trib_status status)
{
    if (status != TRIB_OK)
        errx(1, "%s", trib_last_error());
}

static double now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double time_joins(trib_client *client)
{
    trib_group_options options = TRIB_GROUP_OPTIONS_INIT;
    char name[16];
    double start = now_us();

    options.name = name;
    for (unsigned i = 0; i < job.count; i++) {
        snprintf(name, sizeof name, "g%u", i);
        must(trib_group_join(client, &options, &job.groups[i]));
    }
    return (now_us() - start) / job.count;
}

static trib_group *next_group(void)
{
    if (job.next == job.count)
        job.next = 0;
    return job.groups[job.next++];
}

/* Each operation has other values, from its number. They are whole, which keeps the sums exact. */
static void reduce_at_once(unsigned first, unsigned operations, unsigned floats)
{
    trib_request *requests[AT_ONCE];
    unsigned sum_of_ranks = job.size * (job.size - 1) / 2;

    for (unsigned n = 0; n < operations; n++) {
        for (unsigned i = 0; i < floats; i++)
            job.values[n][i] = (float)(first + n + i + job.rank);
        must(trib_iallreduce(next_group(), job.values[n], job.values[n], floats, TRIB_F32, TRIB_SUM,
                             &requests[n]));
    }
    for (unsigned n = 0; n < operations; n++) {
        must(trib_wait(requests[n]));
        for (unsigned i = 0; i < floats; i++)
            if (job.values[n][i] != (float)((first + n + i) * job.size + sum_of_ranks))
                errx(1, "rank %u, operation %u: element %u is wrong", job.rank, first + n, i);
    }
}

static double time_allreduces(unsigned at_once, unsigned floats)
{
    for (unsigned first = 0; first < job.count; first += at_once) /* so that no group is timed cold */
        reduce_at_once(first, at_once, floats);

    double start = now_us();
    for (unsigned first = 0; first < OPERATIONS; first += at_once)
        reduce_at_once(first, at_once, floats);
    return (now_us() - start) / OPERATIONS;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    unsigned long count = argc == 2 ? strtoul(argv[1], &end, 10) : 0;
    trib_client *client;
    trib_group *world;

    if (count == 0 || count > GROUPS_MAX || *end)
        errx(2, "usage: many-groups COUNT, from 1 to %d", GROUPS_MAX);
    must(trib_connect(NULL, &client));
    must(trib_group_join(client, NULL, &world)); /* so that no timed join waits for a rank to start */
    job.count = (unsigned)count;
    job.rank = (unsigned)trib_group_rank(world);
    job.size = (unsigned)trib_group_size(world);

    double join_us = time_joins(client), small_us = time_allreduces(1, SMALL_FLOATS);
    double large_us = time_allreduces(AT_ONCE, LARGE_FLOATS);
    must(trib_disconnect(client));
    if (job.rank == 0)
        printf("{\"join_us\": %.1f, \"small_us\": %.1f, \"large_us\": %.1f}\n", join_us, small_us, large_us);
    return 0;
}
