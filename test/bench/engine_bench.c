/* One worker lcore fed from memory through a ring port, beside a bare loop that folds the same buffers in the
 * same order with the same kernel. Only the worker's turns are timed: parsing, transport, folding, and
 * building a frame for each rank. The ranks, and the NIC's share of the work, run between the turns. Rates
 * count payload that arrives. */
#include "proto/operator.h"
#include "proto/program/image.h"
#include "test/bench/engine_ranks.h"

#include <err.h>
#include <rte_eal.h>
#include <stdlib.h>
#include <string.h>

enum {
    RUNS = 201,       /* short ones, so that all contestants meet the same moods of a shared machine */
    RUN_ROUNDS = 120, /* in each, every rank sends a burst */
    ONCE_ROUNDS = 60,
};

enum contestant {
    ENGINE,
    BARE,
    ENGINE_REVERSED, /* the worst order: all chunks but the last must be copied to wait for their turn */
    CONTESTANTS
};

/* Both return nanoseconds for each datagram. */
static double time_engine(struct dataplane *dataplane, unsigned rounds, bool reversed)
{
    uint64_t before = ranks_receive(), results = before, spent = 0;

    for (unsigned round = 0; round < rounds; round++) {
        ranks_send(reversed);
        spent += rig_step(dataplane);
        results = ranks_receive();
    }
    rig_service(dataplane, NULL);
    if (results - before <
        (uint64_t)(rounds - 1) * RANKS * BURST_CHUNKS) /* the very first round asks for credit */
        errx(EXIT_FAILURE, "the switch stalled");
    return (double)spent / (double)(results - before);
}

static double time_bare_loop(unsigned rounds)
{
    static struct {
        _Alignas(64) uint8_t bytes[CHUNK_BYTES];
    } sums[BURST_CHUNKS];
    const struct reducer *reducer = reduce_find(REDUCE_F32, REDUCE_SUM, reduce_best_isa());
    const void *inputs[RANKS][BURST_CHUNKS];
    uint64_t spent = 0;

    for (unsigned round = 0; round < rounds; round++) {
        unsigned first = round * BURST_CHUNKS % INPUT_CHUNKS;

        for (unsigned rank = 0; rank < RANKS; rank++)
            for (unsigned i = 0; i < BURST_CHUNKS; i++)
                inputs[rank][i] = ranks_input(rank, first + i);

        uint64_t start = dataplane_now();
        for (unsigned rank = 0; rank < RANKS; rank++) {
            for (unsigned i = 0; i < BURST_CHUNKS; i++) {
                (rank ? reducer->merge : reducer->lift)(sums[i].bytes, inputs[rank][i], CHUNK_BYTES);
                if (rank == RANKS - 1)
                    reducer->finish(sums[i].bytes, CHUNK_BYTES);
            }
        }
        spent += dataplane_now() - start;
        for (unsigned i = 0; i < BURST_CHUNKS; i++)
            ranks_check(first + i, sums[i].bytes);
    }
    return (double)spent / ((double)rounds * RANKS * BURST_CHUNKS);
}

static void measure(struct dataplane *dataplane, unsigned runs, unsigned rounds,
                    double median_ns[CONTESTANTS])
{
    double ns[CONTESTANTS][RUNS];

    for (unsigned run = 0; run < runs; run++) {
        ns[ENGINE][run] = time_engine(dataplane, rounds, false);
        ns[BARE][run] = time_bare_loop(rounds);
        ns[ENGINE_REVERSED][run] = time_engine(dataplane, rounds, true);
    }
    for (enum contestant each = 0; each < CONTESTANTS; each++)
        median_ns[each] = rig_median(ns[each], runs);
}

static void report(const double ns[CONTESTANTS], bool json)
{
    const char *simd = reduce_isa_name(reduce_best_isa());
    const double bits = 8.0 * CHUNK_BYTES;

    if (json) {
        printf("{\"simd\": \"%s\", \"engine_gbps\": %.1f, \"engine_mpps\": %.2f, \"bare_gbps\": %.1f, "
               "\"reversed_gbps\": %.1f, \"checked\": true}\n",
               simd, bits / ns[ENGINE], 1000 / ns[ENGINE], bits / ns[BARE], bits / ns[ENGINE_REVERSED]);
        return;
    }

    static const char *const names[CONTESTANTS] = {"engine", "bare loop", "engine, ranks reversed"};
    printf("sum of f32, %d ranks, %s, results checked\n%-24s%8s%8s%10s\n", RANKS, simd, "", "Gb/s", "Mpps",
           "of bare");
    for (enum contestant each = 0; each < CONTESTANTS; each++)
        printf("%-24s%8.1f%8.2f%10.2f\n", names[each], bits / ns[each], 1000 / ns[each], ns[BARE] / ns[each]);
}

/* The built-in sum and each of the program's take turns in one stream. */
static void compare(struct dataplane *dataplane, const struct operator_set *operators)
{
    double ns[1 + OPERATORS_MAX][RUNS];

    for (unsigned run = 0; run < RUNS; run++) {
        for (unsigned each = 0; each <= operators->count; each++) {
            ranks_choose(each ? &(struct call){.type = OPERATOR_TYPE, .op = each - 1}
                              : &(struct call){.type = REDUCE_F32, .op = REDUCE_SUM});
            ns[each][run] = time_engine(dataplane, RUN_ROUNDS, false);
        }
    }
    for (unsigned each = 0; each <= operators->count; each++)
        printf("%s\"%s\": %.1f", each ? ", " : "{", each ? operators->ids[each - 1].name : "sum",
               8.0 * CHUNK_BYTES / rig_median(ns[each], RUNS));
    puts("}");
}

static struct program_image *load(const char *file, struct operator_set *operators)
{
    struct failure why;
    struct program_image *image = program_image_open(file, false, &why);

    if (!image)
        errx(EXIT_FAILURE, "%s", why.text);
    for (unsigned i = 0; i < image->operator_count && i < OPERATORS_MAX; i++)
        operator_set_add(operators, &image->operators[i]);
    return image;
}

int main(int argc, char **argv)
{
    bool json = argc == 2 && strcmp(argv[1], "--json") == 0,
         once = argc == 2 && strcmp(argv[1], "--once") == 0;
    struct operator_set operators = {0};
    struct program_image *image =
        argc == 3 && strcmp(argv[1], "--program") == 0 ? load(argv[2], &operators) : NULL;
    double ns[CONTESTANTS];

    if (argc > 1 && !json && !once && !image) {
        fputs(
            "usage: engine-bench [--json | --once | --program FILE]\n--once checks the results of one run "
            "too short to "
            "measure\n--program prints, as JSON, the Gb/s of a program's float32 sums and the built-in one\n",
            stderr);
        return 2;
    }

    struct dataplane *dataplane = rig_start();
    ranks_start(dataplane, &operators);
    if (image)
        compare(dataplane, &operators);
    else
        measure(dataplane, once ? 1 : RUNS, once ? ONCE_ROUNDS : RUN_ROUNDS, ns);
    rig_stop(dataplane);
    ranks_stop();
    rte_eal_cleanup();
    if (!image)
        report(ns, json);
    program_image_close(image);
    return EXIT_SUCCESS;
}
