/* One worker lcore fed from memory through a ring port, beside a bare loop that folds the same buffers in the
 * same order with the same kernel. Only the worker's turns are timed: parsing, transport, folding, and
 * building a frame for each rank. The ranks, and the NIC's share of the work, run between the turns. Rates
 * count payload that arrives. */
#include "proto/reduce.h"
#include "test/bench/engine_ranks.h"

#include <err.h>
#include <rte_eal.h>
#include <rte_log.h>
#include <sched.h>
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

static void ignore_datagram(void *context, const struct peer *from, const uint8_t *data, size_t length)
{
    (void)context;
    (void)from;
    (void)data;
    (void)length;
}

static void ignore_mail(void *context, const struct mail *mail)
{
    (void)context;
    (void)mail;
}

/* Both return nanoseconds for each datagram. */
static double time_engine(struct dataplane *dataplane, unsigned rounds, bool reversed)
{
    uint64_t before = ranks_receive(), results = before, spent = 0;

    for (unsigned round = 0; round < rounds; round++) {
        ranks_send(reversed);

        uint64_t start = dataplane_now();
        while (dataplane_step(dataplane, 0))
            continue;
        spent += dataplane_now() - start;
        results = ranks_receive();
    }
    dataplane_service(dataplane, &(struct dataplane_handlers){NULL, ignore_datagram, ignore_mail, NULL},
                      dataplane_now());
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

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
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
    for (enum contestant each = 0; each < CONTESTANTS; each++) {
        qsort(ns[each], runs, sizeof(double), compare);
        median_ns[each] = ns[each][runs / 2];
    }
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

static struct dataplane *start_switch(void)
{
    static const struct dataplane_config config = {.ip = BENCH_SWITCH_IP,
                                                   .udp_port = DEFAULT_UDP_PORT,
                                                   .workers = 1,
                                                   .max_connections = RANKS,
                                                   .ports = {{.name = "ring", .kind = PORT_RING}},
                                                   .port_count = 1};
    char lcores[32];
    char *arguments[] = {"engine-bench",         "--no-huge", "--no-shconf", "--no-pci", "--no-telemetry",
                         "--log-level=critical", "-m",        "128",         lcores,     NULL};
    struct dataplane_error error;

    snprintf(lcores, sizeof lcores, "--lcores=0@%d", sched_getcpu());
    setenv("RUNTIME_DIRECTORY", "/dev/null", 1); /* so that the EAL leaves no folder behind */
    rte_log_set_global_level(RTE_LOG_CRIT);
    if (rte_eal_init(RTE_DIM(arguments) - 1, arguments) < 0)
        errx(EXIT_FAILURE, "DPDK could not start");

    struct dataplane *dataplane = dataplane_create(&config, &error);
    if (!dataplane)
        errx(EXIT_FAILURE, "%s", error.text);
    return dataplane;
}

int main(int argc, char **argv)
{
    bool json = argc == 2 && strcmp(argv[1], "--json") == 0,
         once = argc == 2 && strcmp(argv[1], "--once") == 0;
    double ns[CONTESTANTS];

    if (argc > 1 && !json && !once) {
        fputs("usage: engine-bench [--json | --once]\n--once checks the results of one run too short to "
              "measure\n",
              stderr);
        return 2;
    }

    struct dataplane *dataplane = start_switch();
    ranks_start(dataplane);
    measure(dataplane, once ? 1 : RUNS, once ? ONCE_ROUNDS : RUN_ROUNDS, ns);
    if (dataplane_destroy(dataplane) != 0)
        errx(EXIT_FAILURE, "the switch leaked mbufs");
    ranks_stop();
    rte_eal_cleanup();
    report(ns, json);
    return EXIT_SUCCESS;
}
