/* One worker lcore fed from memory through a ring port, beside a bare loop that folds the same buffers in the
 * same order with the same kernel. Only the worker's turns are timed: parsing, transport, folding, and
 * building a frame for each rank. The ranks, and the NIC's share of the work, run between the turns. Rates
 * count payload that arrives. With two lcores the group has a lane on each, and each plays its lane's ranks.
 */
#include "proto/operator.h"
#include "proto/program/image.h"
#include "test/bench/engine_ranks.h"

#include <err.h>
#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_lcore.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    RUNS = 201,       /* short ones, so that all contestants meet the same moods of a shared machine */
    RUN_ROUNDS = 120, /* in each, every rank sends a burst */
    ONCE_ROUNDS = 60,
    MEETING_SPINS = 1 << 18, /* longer than a turn: beyond it, the other lcore has lost its CPU */
};

enum contestant {
    ENGINE,
    BARE,
    ENGINE_REVERSED, /* the worst order: all chunks but the last must be copied to wait for their turn */
    CONTESTANTS
};

struct job {
    struct dataplane *dataplane;
    const struct operator_set *operators;
    unsigned lcores, mtu, runs, rounds;
};

/* Both return nanoseconds for each datagram. */
static double time_engine(const struct job *job, uint64_t (*step)(struct dataplane *), bool reversed)
{
    uint64_t before = ranks_receive(), results = before, spent = 0;

    for (unsigned round = 0; round < job->rounds; round++) {
        ranks_send(reversed);
        spent += step(job->dataplane);
        results = ranks_receive();
    }
    if (rte_lcore_id() == 0)
        rig_service(job->dataplane, NULL);
    /* The very first round asks for credit. */
    if (results - before < (uint64_t)(job->rounds - 1) * RANKS * ranks_shape().burst_chunks)
        errx(EXIT_FAILURE, "the switch stalled");
    return (double)spent / (double)(results - before);
}

static double time_bare_loop(unsigned rounds)
{
    static _Alignas(RTE_CACHE_LINE_SIZE) uint8_t sums[LIMIT_BURST_BYTES + LIMIT_BURST * RTE_CACHE_LINE_SIZE];
    const struct ranks_shape shape = ranks_shape();
    const size_t stride = RTE_ALIGN_CEIL(shape.chunk_bytes, RTE_CACHE_LINE_SIZE);
    const struct reducer *reducer = reduce_find(REDUCE_F32, REDUCE_SUM, reduce_best_isa());
    const void *inputs[RANKS][LIMIT_BURST];
    uint64_t spent = 0;

    for (unsigned round = 0; round < rounds; round++) {
        unsigned first = round * shape.burst_chunks % shape.input_chunks;

        for (unsigned rank = 0; rank < RANKS; rank++)
            for (unsigned i = 0; i < shape.burst_chunks; i++)
                inputs[rank][i] = ranks_input(rank, first + i);

        uint64_t start = dataplane_now();
        for (unsigned rank = 0; rank < RANKS; rank++) {
            for (unsigned i = 0; i < shape.burst_chunks; i++) {
                (rank ? reducer->merge
                      : reducer->lift)(sums + i * stride, inputs[rank][i], shape.chunk_bytes,
                                       inputs[rank][min_u64(i + REDUCE_AHEAD, shape.burst_chunks - 1)]);
                if (rank == RANKS - 1)
                    reducer->finish(sums + i * stride, shape.chunk_bytes);
            }
        }
        spent += dataplane_now() - start;
        for (unsigned i = 0; i < shape.burst_chunks; i++)
            ranks_check(first + i, sums + i * stride);
    }
    return (double)spent / ((double)rounds * RANKS * shape.burst_chunks);
}

static double gbps(double ns)
{
    return 8.0 * ranks_shape().chunk_bytes / ns;
}

/* Of the time-stamp counter, whose rate does not follow the core's clock. */
static double cycles(double ns)
{
    return ns * (double)rte_get_tsc_hz() / SECOND;
}

static void report(const double ns[CONTESTANTS], bool json)
{
    const char *simd = reduce_isa_name(reduce_best_isa());

    if (json) {
        printf("{\"simd\": \"%s\", \"engine_gbps\": %.1f, \"engine_mpps\": %.2f, \"engine_cycles\": %.1f, "
               "\"tsc_ghz\": %.3f, \"bare_gbps\": %.1f, \"reversed_gbps\": %.1f, \"reversed_cycles\": %.1f, "
               "\"checked\": true}\n",
               simd, gbps(ns[ENGINE]), 1000 / ns[ENGINE], cycles(ns[ENGINE]), cycles(1), gbps(ns[BARE]),
               gbps(ns[ENGINE_REVERSED]), cycles(ns[ENGINE_REVERSED]));
        return;
    }

    static const char *const names[CONTESTANTS] = {"engine", "bare loop", "engine, ranks reversed"};
    printf("sum of f32, %d ranks, %s, results checked\n%-24s%8s%8s%12s%10s\n", RANKS, simd, "", "Gb/s",
           "Mpps", "TSC cycles", "of bare");
    for (enum contestant each = 0; each < CONTESTANTS; each++)
        printf("%-24s%8.1f%8.2f%12.0f%10.2f\n", names[each], gbps(ns[each]), 1000 / ns[each],
               cycles(ns[each]), ns[BARE] / ns[each]);
}

static void compare_with_bare_loop(const struct job *job, bool json)
{
    double ns[CONTESTANTS][RUNS], median_ns[CONTESTANTS];

    for (unsigned run = 0; run < job->runs; run++) {
        ns[ENGINE][run] = time_engine(job, rig_step, false);
        ns[BARE][run] = time_bare_loop(job->rounds);
        ns[ENGINE_REVERSED][run] = time_engine(job, rig_step, true);
    }
    for (enum contestant each = 0; each < CONTESTANTS; each++)
        median_ns[each] = rig_median(ns[each], job->runs);
    report(median_ns, json);
}

/* The built-in sum and each of the program's take turns in one stream. */
static void compare_operators(const struct job *job)
{
    const struct operator_set *operators = job->operators;
    double ns[1 + OPERATORS_MAX][RUNS];

    for (unsigned run = 0; run < job->runs; run++) {
        for (unsigned each = 0; each <= operators->count; each++) {
            ranks_choose(each ? &(struct call){.type = OPERATOR_TYPE, .op = each - 1}
                              : &(struct call){.type = REDUCE_F32, .op = REDUCE_SUM});
            ns[each][run] = time_engine(job, rig_step, false);
        }
    }
    for (unsigned each = 0; each <= operators->count; each++)
        printf("%s\"%s\": %.1f", each ? ", " : "{", each ? operators->ids[each - 1].name : "sum",
               gbps(rig_median(ns[each], job->runs)));
    puts("}");
}

/* Returns once the other lcore has called it too. */
static void meet(void)
{
    static atomic_uint arrivals;
    unsigned own = arrivals++;

    for (unsigned spins = 0; own % 2 == 0 && arrivals == own + 1; spins++)
        if (spins > MEETING_SPINS)
            sched_yield();
}

/* Both workers' turns begin at once, so that they contend for whatever they share, and the slower one
 * counts. */
static uint64_t step_together(struct dataplane *dataplane)
{
    meet();

    uint64_t start = dataplane_now();
    rig_step(dataplane);
    meet();
    return dataplane_now() - start;
}

static int run_second_lane(void *job)
{
    time_engine(job, step_together, false);
    return 0;
}

static void compare_lcores(struct job *job)
{
    double one_ns[RUNS], two_ns[RUNS];

    for (unsigned run = 0; run < job->runs; run++) {
        one_ns[run] = time_engine(job, rig_step, false);
        rte_eal_remote_launch(run_second_lane, job, 1);
        two_ns[run] = time_engine(job, step_together, false) / 2;
        rte_eal_wait_lcore(1);
    }
    printf("{\"one_gbps\": %.1f, \"two_gbps\": %.1f, \"checked\": true}\n",
           gbps(rig_median(one_ns, job->runs)), gbps(rig_median(two_ns, job->runs)));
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

static int start_lane(void *argument)
{
    const struct job *job = argument;

    ranks_start(job->dataplane, job->mtu, job->operators);
    return 0;
}

static int stop_lane(void *unused)
{
    (void)unused;
    ranks_stop();
    return 0;
}

/* One lcore after the other, as only one thread at a time may play the manager. */
static void on_each_lcore(lcore_function_t *function, struct job *job)
{
    function(job);
    for (unsigned lcore = 1; lcore < job->lcores; lcore++) {
        rte_eal_remote_launch(function, job, lcore);
        rte_eal_wait_lcore(lcore);
    }
}

static void usage(void)
{
    fputs("usage: engine-bench [--json] [--once] [--jumbo] [--two-lcores | --program FILE]\n"
          "--once        checks the results of one run that is too short to measure\n"
          "--jumbo       uses MTU 9000 in place of 1500\n"
          "--two-lcores  prints, as JSON, the Gb/s of one lane on one lcore and of two lanes on two\n"
          "--program     prints, as JSON, the Gb/s of a program's float32 sums and the built-in one\n",
          stderr);
    exit(2);
}

int main(int argc, char **argv)
{
    struct operator_set operators = {0};
    struct job job = {
        .operators = &operators, .lcores = 1, .mtu = RIG_MTU, .runs = RUNS, .rounds = RUN_ROUNDS};
    struct program_image *image = NULL;
    bool json = false;

    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--json") == 0) {
            json = true;
        } else if (strcmp(argv[i], "--once") == 0) {
            job.runs = 1;
            job.rounds = ONCE_ROUNDS;
        } else if (strcmp(argv[i], "--jumbo") == 0) {
            job.mtu = LIMIT_MTU_MAX;
        } else if (strcmp(argv[i], "--two-lcores") == 0 && !image) {
            job.lcores = 2;
        } else if (strcmp(argv[i], "--program") == 0 && i + 1 < argc && !image && job.lcores == 1) {
            image = load(argv[++i], &operators);
        } else {
            usage();
        }
    }

    job.dataplane = rig_start(job.lcores, job.mtu);
    on_each_lcore(start_lane, &job);
    if (image)
        compare_operators(&job);
    else if (job.lcores > 1)
        compare_lcores(&job);
    else
        compare_with_bare_loop(&job, json);
    rig_stop(job.dataplane);
    on_each_lcore(stop_lane, &job);
    rte_eal_cleanup();
    program_image_close(image);
    return EXIT_SUCCESS;
}
