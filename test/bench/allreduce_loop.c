/* allreduce-loop BYTES: checked float32 allreduces, back to back, until stdin closes. Rank 0 prints the
 * monotonic time at which each one ends, from which the benchmarks read shares of a link and pauses. */
#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "client/include/trib.h"

static void must(trib_status status)
{
    if (status != TRIB_OK)
        errx(1, "%s", trib_last_error());
}

static bool stdin_closed(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char ignored[256];

    return poll(&input, 1, 0) > 0 && read(STDIN_FILENO, ignored, sizeof ignored) <= 0;
}

/* Small whole numbers, whose sums are exact in any order. */
static int pattern(size_t index, size_t round)
{
    return (int)((index + round) % 1021);
}

/* Returns whether to go on. Element 0 counts the votes to stop, so all ranks stop after the same round. */
static bool run_round(trib_group *group, float *values, size_t count, size_t round)
{
    int rank = trib_group_rank(group), size = trib_group_size(group);
    int sum_of_ranks = size * (size - 1) / 2;

    values[0] = stdin_closed();
    for (size_t i = 1; i < count; i++)
        values[i] = (float)(pattern(i, round) + rank);
    must(trib_allreduce(group, values, values, count, TRIB_F32, TRIB_SUM));
    if (rank == 0) {
        struct timespec now;

        clock_gettime(CLOCK_MONOTONIC, &now);
        printf("%lld.%09ld\n", (long long)now.tv_sec, now.tv_nsec);
        fflush(stdout);
    }
    for (size_t i = 1; i < count; i++)
        if (values[i] != (float)(pattern(i, round) * size + sum_of_ranks))
            errx(1, "rank %d, round %zu: element %zu is wrong", rank, round, i);
    return values[0] == 0;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    size_t count = argc == 2 ? strtoull(argv[1], &end, 10) / sizeof(float) : 0;
    trib_client *client;
    trib_group *group;

    if (count == 0 || *end)
        errx(2, "usage: allreduce-loop BYTES, with at least 4");
    float *values = calloc(count, sizeof *values);
    if (!values)
        err(1, "%s bytes", argv[1]);

    must(trib_connect(NULL, &client));
    must(trib_group_join(client, NULL, &group));
    size_t round = 0;
    while (run_round(group, values, count, round))
        round++;
    must(trib_group_leave(group));
    must(trib_disconnect(client));
    free(values);
    return 0;
}
