/* The engine benchmark's worker with all telemetry that can be turned off, and without it. Short runs of the
 * two take turns in one process, so that they share the memory's layout and the machine's moods. Each side
 * proves that it was what it claims to be. */
#include "dataplane/engine/engine.h"
#include "dataplane/mirror/mirror.h"
#include "dataplane/state.h"
#include "dataplane/telemetry/telemetry.h"
#include "proto/operator.h"
#include "test/bench/engine_ranks.h"

#include <err.h>
#include <rte_eal.h>
#include <stdlib.h>
#include <string.h>

enum {
    RUNS = 401,
    RUN_ROUNDS = 240, /* in each, every rank sends a burst */
    WARM_ROUNDS = 12,
    SAMPLING = 4096, /* as sFlow by default */
    SNAP_BYTES = 128,
};

/* Nanoseconds of the worker's for each datagram. */
static double time_rounds(struct dataplane *dataplane, unsigned rounds)
{
    uint64_t before = ranks_receive(), results = before, spent = 0;

    for (unsigned round = 0; round < rounds; round++) {
        ranks_send(false);
        spent += rig_step(dataplane);
        results = ranks_receive();
    }
    rig_service(dataplane, NULL);
    if (results == before)
        errx(EXIT_FAILURE, "the switch stalled");
    return (double)spent / (double)(results - before);
}

static struct mirror *open_sampler(struct dataplane *dataplane)
{
    struct mirror_config config = {
        .directions[MIRROR_IN] = true, .sampling = SAMPLING, .snap = SNAP_BYTES, .bytes = 1 << 20};
    struct dataplane_error error;
    struct mirror *mirror = dataplane_mirror_open(dataplane, &config, &error);

    if (!mirror)
        errx(EXIT_FAILURE, "%s", error.text);
    return mirror;
}

static size_t count_pairs(const struct dataplane *dataplane)
{
    struct matrix_status matrix;

    if (!dataplane_matrix_status(dataplane, &matrix))
        errx(EXIT_FAILURE, "out of memory");
    free(matrix.pairs);
    return matrix.count;
}

static double time_side(struct dataplane *dataplane, struct pace *pace)
{
    struct mirror *sampler = pace ? open_sampler(dataplane) : NULL;
    struct mirror_ring *ring = NULL;

    ranks_lane()->pace = pace;
    dataplane->config.no_matrix = !pace;
    if (!dataplane_matrix_clear(dataplane))
        errx(EXIT_FAILURE, "out of memory");
    time_rounds(dataplane, WARM_ROUNDS);

    double ns = time_rounds(dataplane, RUN_ROUNDS);
    if (count_pairs(dataplane) != (pace ? 2 * RANKS : 0))
        errx(EXIT_FAILURE, "the matrix has %zu pairs with telemetry %s", count_pairs(dataplane),
             pace ? "on" : "off");
    if (sampler && !mirror_oldest(mirror_memory(sampler), &ring))
        errx(EXIT_FAILURE, "no packet was sampled");
    if (sampler)
        dataplane_mirror_close(dataplane, sampler);
    return ns;
}

int main(int argc, char **argv)
{
    unsigned runs = argc == 2 && strcmp(argv[1], "--once") == 0 ? 1 : RUNS;
    double on_ns[RUNS], off_ns[RUNS], shares[RUNS];

    if (argc > 1 && runs > 1) {
        fputs("usage: telemetry-bench [--once]\n--once checks one run that is too short to measure\n",
              stderr);
        return 2;
    }
    struct dataplane *dataplane = rig_start(1, RIG_MTU);
    ranks_start(dataplane, RIG_MTU, &(struct operator_set){0});
    struct pace *pace = rig_need(ranks_lane()->pace);
    for (unsigned run = 0; run < runs; run++) {
        off_ns[run] = time_side(dataplane, NULL);
        on_ns[run] = time_side(dataplane, pace);
        shares[run] = off_ns[run] / on_ns[run];
    }
    rig_stop(dataplane);
    ranks_stop();
    rte_eal_cleanup();
    printf("{\"on_gbps\": %.1f, \"off_gbps\": %.1f, \"share\": %.4f}\n",
           8.0 * ranks_shape().chunk_bytes / rig_median(on_ns, runs),
           8.0 * ranks_shape().chunk_bytes / rig_median(off_ns, runs), rig_median(shares, runs));
    return EXIT_SUCCESS;
}
