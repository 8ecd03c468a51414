/* Combines drawn from the seed: any tree, weather and recipe, tables from none to ample, slow ranks, and
 * collectives that compete for the pool. */
#include "dataplane/engine/combine/combine.h"
#include "proto/reduce.h"
#include "test/sim/combine/shuffle.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RECORDS_MAX = 40000, /* of a combine, so that a seed takes milliseconds */
    COLLECTIVE_ROOM = 100000,
};

static void add_rank(struct shuffle *shuffle, unsigned number, unsigned index, struct process *process,
                     unsigned records)
{
    struct world *world = shuffle->world;
    struct shuffler *rank = &shuffle->ranks[index];

    *rank = (struct shuffler){
        .shuffle = shuffle,
        .process = process,
        .membership = {.key.name = "combine",
                       .rank = index,
                       .size = shuffle->size,
                       .join_timeout_ms = 30000,
                       .nonce = world_random(world),
                       .combiner = &rank->combiner},
        .combiner.recipe = shuffle->recipe,
        .unsent = world_chance(world, 0.15) ? 0 : world_between(world, 0, 2 * records / shuffle->size)};
    snprintf(rank->membership.key.job, sizeof rank->membership.key.job, "shuffle%u", number);
    rank->longest_pause = world_chance(world, 0.4) ? world_scale(world, MICROSECOND, 2 * SECOND) : 0;
    rank->sends_at = world_chance(world, 0.2) ? world_scale(world, 0, SECOND) : 0;
    ledger_draw(rank);
}

static void add_shuffle(struct yard *yard, unsigned processes)
{
    struct world *world = yard->cluster.world;
    struct shuffle *shuffle = &yard->shuffles[yard->count];

    shuffle->world = world;
    shuffle->size = world_between(world, 1, SHUFFLE_RANKS_MAX);
    shuffle->recipe.receivers = world_scale(world, 1, shuffle->size);
    shuffle->recipe.field_count = world_scale(world, 0, world_chance(world, 0.1) ? RECIPE_FIELDS_MAX : 4);
    for (unsigned i = 0; i < shuffle->recipe.field_count; i++)
        shuffle->recipe.fields[i] =
            world_chance(world, 0.3) ? FIELD_SUM : world_between(world, 1, FIELD_END - 1);
    unsigned records = (world_chance(world, 0.6) ? world_between : world_scale)(world, 0, RECORDS_MAX);
    shuffle->key_count = (world_chance(world, 0.6) ? world_between : world_scale)(world, 1, RECORDS_MAX / 2);
    shuffle->longest_key = world_chance(world, 0.4) ? ITEM_KEY_MAX : world_between(world, 3, 20);
    shuffle->skewed = world_chance(world, 0.4);
    shuffle->huge_values = world_chance(world, 0.3);
    shuffle->long_keys = world_chance(world, 0.2);
    shuffle->by_hash = world_chance(world, 0.5);
    ledger_init(shuffle);
    for (unsigned i = 0; i < shuffle->size; i++)
        add_rank(shuffle, yard->count, i, &yard->cluster.processes[world_between(world, 0, processes - 1)],
                 records);
    yard->count++;
}

/* Enough to admit everything, and a few pages more. */
static void tighten(struct yard *yard)
{
    struct fabric *fabric = &yard->cluster.fabric;
    unsigned lanes = 0;

    for (unsigned i = 0; i < fabric->count; i++)
        lanes = max_u64(lanes, fabric->switches[i].config.workers);
    for (struct sim_switch *self = fabric->switches; self < fabric->switches + fabric->count; self++) {
        size_t cells = world_scale(fabric->world, 0, (uint64_t)16 * lanes);

        for (unsigned i = 0; i < yard->count; i++)
            cells += (size_t)lanes *
                     combine_appetite(yard->shuffles[i].size, wire_chunk_size(self->port_mtu)).least;
        self->config.pool_bytes =
            cells * combine_cell_size() + (size_t)yard->cluster.job_count * lanes * 2 * COLLECTIVE_ROOM;
    }
}

/* Returns whether the pools are tight. */
static bool build(struct yard *yard, struct world *world, bool with_collectives)
{
    struct cluster *cluster = &yard->cluster;

    random_cluster(cluster, world, 0, 0);
    unsigned processes = cluster->process_count;
    if (with_collectives && processes > 3) {
        processes -= 2;
        struct job *job = job_add(cluster, (unsigned[]){processes, processes + 1}, 2, 4);

        job->longest_think = world_scale(world, MICROSECOND, SECOND);
        for (unsigned i = 0; i < job->step_count; i++)
            job->steps[i].call = (struct call){
                .collective = COLLECTIVE_ALLREDUCE, .type = REDUCE_I64, .op = REDUCE_SUM, .count = 20000};
    }
    for (unsigned i = 0; i < processes; i++)
        cluster->processes[i].node.ops = &shuffler_ops;
    for (unsigned left = world_scale(world, 1, SHUFFLES_MAX); left; left--)
        add_shuffle(yard, processes);
    bool tight = world_chance(world, 0.6);
    if (tight)
        tighten(yard);
    return tight;
}

/* Whatever else has happened, a receiver that says that it has everything is right. */
static void check_receivers(const struct shuffle *shuffle, bool ample)
{
    for (const struct shuffler *rank = shuffle->ranks; rank < shuffle->ranks + shuffle->size; rank++) {
        const struct failure *failure = &rank->membership.failure;
        bool receives = rank->membership.rank < shuffle->recipe.receivers;

        world_trace(shuffle->world, "%s rank %u: %s", rank->membership.key.job, rank->membership.rank,
                    failure->text);
        for (unsigned other = 0;
             other < shuffle->recipe.receivers && rank->joined && !failure->fault && !shuffle->garbled;
             other++)
            world_require(shuffle->world, shuffle->ranks[other].combiner.complete,
                          "rank %u was told too early that all is well", rank->membership.rank);
        if (!receives || !rank->combiner.complete || shuffle->garbled)
            continue;
        unsigned keys = ledger_check(rank);
        world_require(shuffle->world,
                      !ample || shuffle->huge_values || shuffle->long_keys ||
                          rank->combiner.records_received <= keys + keys / 20,
                      "the switches left too many of rank %u's records unmerged", rank->membership.rank);
    }
}

/* Each rank that lives has succeeded, or has a failure with one of these words. */
static void require_outcome(const struct shuffle *shuffle, bool may_succeed, const char *const *words)
{
    for (const struct shuffler *rank = shuffle->ranks; rank < shuffle->ranks + shuffle->size; rank++) {
        const struct failure *failure = &rank->membership.failure;
        bool expected = rank->process->died_at || (may_succeed && !failure->fault);

        for (const char *const *word = words; *word; word++)
            expected |= strstr(failure->text, *word) != NULL;
        world_require(shuffle->world, expected, "rank %u of %s ended with \"%s\"", rank->membership.rank,
                      rank->membership.key.job, failure->text);
    }
}

static void conclude(struct yard *yard)
{
    for (struct shuffle *shuffle = yard->shuffles; shuffle < yard->shuffles + yard->count; shuffle++) {
        for (unsigned i = 0; i < shuffle->size; i++)
            combiner_free(&shuffle->ranks[i].combiner);
        ledger_free(shuffle);
    }
    cluster_conclude(&yard->cluster);
    free(yard);
}

#define STALLED "took back the memory of the stalled combine"

void scenario_combine(struct world *world)
{
    struct yard *yard = allocate(sizeof *yard);
    bool tight = build(yard, world, world_chance(world, 0.3));

    random_start(&yard->cluster);
    cluster_finish(&yard->cluster);
    for (unsigned i = 0; i < yard->count; i++) {
        bool contended = tight && yard->count + yard->cluster.job_count > 1;

        check_receivers(&yard->shuffles[i], !tight);
        require_outcome(&yard->shuffles[i], true, (const char *[]){contended ? STALLED : NULL, NULL});
    }
    if (yard->cluster.job_count)
        job_require_success(yard->cluster.jobs);
    conclude(yard);
}

/* What may go wrong, and the words that name it. */
struct mishap {
    bool certain, spreads; /* the first combine cannot succeed; the others may fail too */
    const char *words[8];
};

static struct mishap plan_mishap(struct yard *yard)
{
    struct world *world = yard->cluster.world;
    struct shuffle *shuffle = yard->shuffles;
    struct shuffler *rank = &shuffle->ranks[world_between(world, 0, shuffle->size - 1)];
    struct fabric *fabric = &yard->cluster.fabric;
    struct sim_switch *victim = &fabric->switches[world_between(world, 0, fabric->count - 1)];

    rank->vice_at = world_between(world, 0, rank->unsent);
    switch (world_between(world, shuffle->size == 1, 5)) {
    case 0:
        rank->combiner.recipe.receivers = rank->combiner.recipe.receivers % shuffle->size + 1;
        rank->membership.combiner = world_chance(world, 0.5) ? &rank->combiner : NULL;
        return (struct mishap){true, false, {STALLED, "opened a combine of", "did not join"}};
    case 1:
        rank->vice = VICE_ABORTS;
        return (struct mishap){true, false, {STALLED, "aborted"}};
    case 2:
        rank->vice = VICE_GARBLES;
        shuffle->garbled = true;
        return (struct mishap){false, false, {STALLED, "records that are not valid", "arrived and"}};
    case 3:
        rank->process->die_at_packet = world_scale(world, 1, 300);
        return (struct mishap){false, true, {STALLED, "died", "did not join", "did not come back"}};
    default:
        victim->crash_at_packet = world_scale(world, 1, 1000);
        victim->downtime = world_chance(world, 0.3) ? NEVER : world_scale(world, MILLISECOND, 3 * SECOND);
        return (struct mishap){false, true, {"switch", "did not join", "no tree", "died"}};
    }
}

void scenario_mishap(struct world *world)
{
    struct yard *yard = allocate(sizeof *yard);

    build(yard, world, false);
    struct mishap mishap = plan_mishap(yard);
    random_start(&yard->cluster);
    cluster_finish(&yard->cluster);
    for (unsigned i = 0; i < yard->count; i++) {
        check_receivers(&yard->shuffles[i], false);
        require_outcome(&yard->shuffles[i], i > 0 || !mishap.certain,
                        i == 0 || mishap.spreads ? mishap.words : (const char *[]){STALLED, NULL});
    }
    conclude(yard);
}
