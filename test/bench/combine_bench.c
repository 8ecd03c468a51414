/* One worker lcore merging records from memory, beside a bare loop over the very same table. The worker's
 * turns are timed whole: frames, transport, decoding, merging and credit. The bare loop gets records that are
 * decoded already, and runs both plainly and with the engine's prefetching; the faster counts. */
#include "test/bench/combine_ranks.h"

#include <err.h>
#include <math.h>
#include <rte_eal.h>
#include <stdlib.h>

enum {
    RUNS = 61,     /* short ones, so that all contestants meet the same moods of a shared machine */
    ROUND = 56000, /* records: about a burst from each rank */
    KEY_BYTES = 12,
    BATCH = 32,
    KEYS_MAX = 10000000,
};

enum contestant {
    ENGINE,
    PLAIN,
    PREFETCHING,
    CONTESTANTS
};

enum spread {
    ZIPF,
    UNIFORM,
    UNIQUE, /* no key repeats, so only the engine runs, and passes records on */
    PAIRS,  /* each key twice in a row, to fill the table */
};

static struct {
    unsigned key_count, serial;
    unsigned short random[3];
    int64_t *owed; /* by key, modulo their count: what has been sent and has not arrived */
    struct item records[ROUND];
    uint64_t values[ROUND];
    uint8_t keys[ROUND * KEY_BYTES];
} load;

/* A key is its number in decimal after a letter, so lengths vary. */
static int64_t *owed_for(const struct item *record)
{
    unsigned number = 0;

    for (unsigned i = 1; i < record->key_size; i++)
        number = number * 10 + record->key[i] - '0';
    return &load.owed[number % load.key_count];
}

static void take(const struct item *record)
{
    *owed_for(record) -= (int64_t)record->values[0];
}

static unsigned draw_key(enum spread spread)
{
    if (spread == ZIPF)
        return (unsigned)pow(load.key_count + 1, erand48(load.random)) - 1;
    if (spread == UNIFORM)
        return nrand48(load.random) % load.key_count;
    return spread == UNIQUE ? load.serial++ : load.serial++ / 2 % load.key_count;
}

static void draw_round(enum spread spread)
{
    uint8_t *key = load.keys;

    for (unsigned i = 0; i < ROUND; i++) {
        unsigned size = snprintf((char *)key, KEY_BYTES, "k%u", draw_key(spread));

        load.values[i] = 1 + nrand48(load.random) % 100;
        load.records[i] = (struct item){.key = key, .values = &load.values[i], .key_size = size};
        key += size;
    }
    for (unsigned i = 0; i < ROUND; i++)
        *owed_for(&load.records[i]) += (int64_t)load.values[i];
}

/* The few keys that found their bucket full are not in the table. */
static inline void merge(const struct records *table, struct held *held, const struct item *record)
{
    if (!held || !records_merge(table, held, record))
        take(record);
}

static void loop_plainly(const struct records *table, uint64_t seed)
{
    for (const struct item *record = load.records; record < load.records + ROUND; record++) {
        uint32_t hash = records_hash(record, seed);

        merge(table, records_guess(table, records_bucket(table, hash), hash), record);
    }
}

static void loop_prefetching(const struct records *table, uint64_t seed)
{
    for (const struct item *batch = load.records; batch < load.records + ROUND; batch += BATCH) {
        uint32_t hashes[BATCH];
        const struct bucket *buckets[BATCH];
        struct held *guesses[BATCH];

        for (unsigned i = 0; i < BATCH; i++) {
            hashes[i] = records_hash(&batch[i], seed);
            buckets[i] = records_bucket(table, hashes[i]);
            __builtin_prefetch(buckets[i]->hashes);
            __builtin_prefetch(buckets[i]->places);
        }
        for (unsigned i = 0; i < BATCH; i++) {
            guesses[i] = records_guess(table, buckets[i], hashes[i]);
            __builtin_prefetch(guesses[i], 1);
        }
        for (unsigned i = 0; i < BATCH; i++)
            merge(table, guesses[i], &batch[i]);
    }
}

/* Millions of records a second. */
static double time_round(struct dataplane *dataplane, const struct junction *junction,
                         enum contestant contestant)
{
    uint64_t start = dataplane_now(), before = junction->records_in;

    if (contestant == ENGINE) {
        uint64_t spent = combine_ranks_send(dataplane, load.records, ROUND);

        return 1000.0 * (double)(junction->records_in - before) / (double)spent;
    }
    (contestant == PLAIN ? loop_plainly : loop_prefetching)(&junction->ways[WAY_DOWN].records,
                                                            junction->seed);
    return 1000.0 * ROUND / (double)(dataplane_now() - start);
}

static void measure(enum spread spread, unsigned runs)
{
    static double rates[CONTESTANTS][RUNS];
    struct dataplane *dataplane = rig_start(1, RIG_MTU);
    const struct junction *junction = combine_ranks_start(dataplane, take);
    uint64_t sent = (uint64_t)runs * ROUND;

    for (; load.serial < 2 * load.key_count; sent += ROUND) {
        draw_round(spread == UNIQUE ? UNIQUE : PAIRS);
        combine_ranks_send(dataplane, load.records, ROUND);
    }
    for (unsigned run = 0; run < runs; run++) {
        for (enum contestant each = 0; each < (spread == UNIQUE ? PLAIN : CONTESTANTS); each++) {
            draw_round(spread);
            rates[each][run] = time_round(dataplane, junction, each);
        }
    }
    uint64_t merged = combine_ranks_finish(dataplane);
    rte_eal_cleanup();
    for (unsigned key = 0; key < load.key_count; key++) {
        if (load.owed[key])
            errx(EXIT_FAILURE, "the total of key %u is wrong", key);
    }
    if (spread != UNIQUE && merged < (sent - load.key_count) / 100 * 99)
        errx(EXIT_FAILURE, "the switch merged too few records");
    printf("{\"engine_mrps\": %.1f, \"plain_mrps\": %.1f, \"prefetching_mrps\": %.1f}\n",
           rig_median(rates[ENGINE], runs), rig_median(rates[PLAIN], runs),
           rig_median(rates[PREFETCHING], runs));
}

int main(int argc, char **argv)
{
    static const char *const names[] = {[ZIPF] = "zipf", [UNIFORM] = "uniform", [UNIQUE] = "unique"};
    bool once = argc == 4 && strcmp(argv[3], "--once") == 0;
    unsigned long keys = argc == 3 || once ? strtoul(argv[2], NULL, 10) : 0;
    enum spread spread = ZIPF;

    while (keys && spread < PAIRS && strcmp(argv[1], names[spread]) != 0)
        spread++;
    if (!keys || keys > KEYS_MAX || spread == PAIRS) {
        fprintf(stderr,
                "usage: combine-bench zipf|uniform|unique KEYS [--once]\nKEYS is 1 to %d. --once checks the "
                "results of one run too short to measure\n",
                KEYS_MAX);
        return 2;
    }
    load.key_count = keys;
    load.owed = rig_need(calloc(keys, sizeof *load.owed));
    measure(spread, once ? 1 : RUNS);
    free(load.owed);
    return EXIT_SUCCESS;
}
