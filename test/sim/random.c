/* Fabrics, jobs and weather drawn from the seed. */
#include "test/sim/scenario.h"

enum {
    PROCESSES_MAX = 11
};

static double sometimes(struct world *world, unsigned most_per_mille)
{
    return world_chance(world, 0.6) ? (double)world_scale(world, 1, most_per_mille) / 1000 : 0;
}

struct weather random_weather(struct world *world)
{
    struct weather weather = {.longest_delay = world_scale(world, MILLISECOND, 20 * SECOND)};

    weather.loss = sometimes(world, 150);
    weather.duplication = sometimes(world, 200);
    weather.reordering = sometimes(world, 300);
    weather.long_delay = sometimes(world, 30);
    weather.corruption = sometimes(world, 20);
    weather.congestion = sometimes(world, 20);
    weather.garbage = sometimes(world, 20);
    return weather;
}

static void random_fabric(struct fabric *fabric, struct world *world)
{
    static const uint16_t mtus[] = {1500, 1500, 1500, 9000, 9000, 1400};
    unsigned levels = world_between(world, 1, 3), pods = levels == 3 ? world_between(world, 2, 3) : 1;
    unsigned leaves = levels == 1 ? 1 : world_between(world, 4 - levels, 3),
             spines = levels == 1 ? 0 : world_between(world, 1, 2);

    fabric_build(fabric, world, pods, leaves, spines);
    /* A group cannot move to a spine with a smaller MTU than it could know of, so the upper levels agree. */
    uint16_t upper_mtu = mtus[world_between(world, 0, 5)];
    for (struct sim_switch *self = fabric->switches; self < fabric->switches + fabric->count; self++) {
        self->config.workers = world_scale(world, 1, 4);
        self->port_mtu = self->node.level == 1 ? mtus[world_between(world, 0, 5)] : upper_mtu;
        self->slow_mail = world_chance(world, 0.3);
    }
}

static void random_reduction(struct world *world, struct call *call)
{
    do {
        call->type = world_between(world, 1, world_chance(world, 0.5) ? REDUCE_F64 : REDUCE_F32_AS_BF16);
        call->op = world_chance(world, 0.4) ? REDUCE_SUM : world_between(world, REDUCE_SUM, REDUCE_AVG);
    } while (!reduce_find(call->type, call->op, REDUCE_PORTABLE));
}

/* `largest_bytes` is about what one rank sends or receives. */
void random_step(struct step *step, struct world *world, unsigned size, uint64_t largest_bytes)
{
    struct call *call = &step->call;

    *call =
        (struct call){.collective = world_chance(world, 0.15) ? COLLECTIVE_ALLREDUCE
                                                              : world_between(world, 1, COLLECTIVE_END - 1)};
    if (call->collective == COLLECTIVE_BARRIER)
        return;
    if (step_is(step, TRAIT_REDUCES))
        random_reduction(world, call);
    if (step_is(step, TRAIT_ROOTED))
        call->root = world_between(world, 0, size - 1);
    step->spread = world_between(world, SPREAD_EVEN, SPREAD_SKEWED);
    step->symmetric = world_chance(world, 0.5);
    if (!step_has_one_input(step) || !step_has_one_output(step))
        largest_bytes = 2 * largest_bytes / (size + 1);
    uint64_t bytes = world_chance(world, 0.3) ? world_between(world, 0, largest_bytes)
                                              : world_scale(world, 0, largest_bytes);
    /* Often right at the end of a chunk. */
    if (bytes > 1440 && world_chance(world, 0.2))
        bytes = bytes / 1440 * 1440 - 8 * world_between(world, 0, 5) + 8;
    /* The oracle pays by the element. */
    call->count = bytes / (step_is(step, TRAIT_REDUCES) ? max_u64(step_wire_element(step), 4) : 1);
}

void random_cluster(struct cluster *cluster, struct world *world, unsigned job_count, uint64_t largest_bytes)
{
    unsigned members[PROCESSES_MAX], count = world_between(world, 2, PROCESSES_MAX);

    random_fabric(&cluster->fabric, world);
    cluster_init(cluster, count);
    for (unsigned i = 0; i < count; i++) {
        cluster->processes[i].leaf = world_between(world, 0, cluster->fabric.leaf_count - 1);
        if (world_chance(world, 0.05))
            cluster->processes[i].node.mtu = 1300;
    }
    for (unsigned number = 0; number < job_count; number++) {
        for (unsigned i = 0; i < count; i++) {
            unsigned other = world_between(world, 0, i);

            members[i] = other < i ? members[other] : i;
            members[other] = i;
        }
        unsigned size = number ? world_between(world, 1, count) : count;
        struct job *job = job_add(cluster, members, size, world_between(world, 1, 8));
        job->depth = world_between(world, 1, JOB_DEPTH_MAX);
        job->longest_think = world_chance(world, 0.7) ? world_scale(world, MICROSECOND, 12 * SECOND) : 0;
        for (unsigned i = 0; i < job->step_count; i++)
            random_step(&job->steps[i], world, size, largest_bytes);
    }
}

void random_start(struct cluster *cluster)
{
    static const uint32_t buffers[] = {2 * 212992, 8 << 20, 65536};
    struct world *world = cluster->world;

    world->weather = random_weather(world);
    fabric_start(&cluster->fabric);
    world_run(world, world_scale(world, 0, 500 * MILLISECOND), NULL, NULL);
    for (unsigned i = 0; i < cluster->process_count; i++)
        process_start(&cluster->processes[i], DEFAULT_TENANT, buffers[world_between(world, 0, 2)]);
}

void cluster_conclude(struct cluster *cluster)
{
    cluster->world->weather = (struct weather){0};
    world_run(cluster->world, 32 * SECOND, NULL, NULL);
    fabric_require_clean(&cluster->fabric);
    cluster_destroy(cluster);
}
