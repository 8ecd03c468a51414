/* Scenarios in which every job must finish with exact results. */
#include "proto/reduce.h"
#include "test/sim/scenario.h"

static void finish_all(struct cluster *cluster)
{
    cluster_finish(cluster);
    for (unsigned i = 0; i < cluster->job_count; i++)
        job_require_success(&cluster->jobs[i]);
    for (unsigned i = 0; i < cluster->fabric.count; i++) {
        cluster->fabric.switches[i].crash_at_packet = NEVER;
        cluster->fabric.switches[i].restarted = NULL;
    }
    cluster_conclude(cluster);
}

void scenario_weather(struct world *world)
{
    struct cluster cluster;
    unsigned jobs = world_between(world, 1, 3);

    random_cluster(&cluster, world, jobs, world_chance(world, 0.05) ? 3 << 20 : 200000);
    random_start(&cluster);
    finish_all(&cluster);
}

struct saboteur {
    struct cluster *cluster;
    unsigned crashes_left;
    uint64_t downtime_left; /* together the outages stay within the clients' timeout */
    unsigned most_packets;  /* before a crash */
};

/* Counting packets rather than time puts crashes where things happen: in joins, data and recovery. */
static void arm(struct saboteur *saboteur)
{
    struct world *world = saboteur->cluster->world;
    struct fabric *fabric = &saboteur->cluster->fabric;
    struct sim_switch *victim = &fabric->switches[world_between(world, 0, fabric->count - 1)];

    if (!saboteur->crashes_left || victim->crash_at_packet != NEVER)
        return;
    saboteur->crashes_left--;
    victim->crash_at_packet =
        victim->node.received + world_scale(world, saboteur->most_packets / 1500, saboteur->most_packets);
    victim->downtime = world_chance(world, 0.2) ? world_between(world, 0, saboteur->downtime_left)
                                                : world_scale(world, 0, saboteur->downtime_left);
    saboteur->downtime_left -= victim->downtime;
}

static void strike_again(struct sim_switch *self)
{
    arm(self->context);
    arm(self->context);
}

static void toggle_link(struct node *node, void *data)
{
    (void)data;
    const struct sim_switch *self = container_of(node, struct sim_switch, node);
    struct node *parent = node->world->nodes[self->config.parents[0].ip - WORLD_FIRST_IP];

    node->cut_from = node->cut_from ? NULL : parent;
    world_trace(node->world, "%s: the first uplink is %s", self->config.name, node->cut_from ? "down" : "up");
}

/* The second plane of spines stays whole, so there is always a tree to move to. */
static void damage_first_plane(struct cluster *cluster)
{
    struct world *world = cluster->world;
    struct fabric *fabric = &cluster->fabric;
    struct sim_switch *spine =
        &fabric->switches[fabric->leaf_count +
                          2 * world_between(world, 0, (fabric->count - fabric->leaf_count) / 2 - 1)];
    struct node *leaf = &fabric->switches[world_between(world, 0, fabric->leaf_count - 1)].node;
    uint64_t at = world->now + world_scale(world, 0, 100 * MILLISECOND);

    if (world_chance(world, 0.5)) {
        spine->crash_at_packet = spine->node.received + world_scale(world, 1, 500);
        spine->downtime = NEVER;
        return;
    }
    world_schedule(world, at, leaf, toggle_link, NULL);
    world_schedule(world, at + world_between(world, 0, 15 * SECOND), leaf, toggle_link, NULL);
}

static void sabotage(struct saboteur *saboteur)
{
    struct fabric *fabric = &saboteur->cluster->fabric;

    for (unsigned i = 0; i < fabric->count; i++) {
        fabric->switches[i].restarted = strike_again;
        fabric->switches[i].context = saboteur;
    }
    for (unsigned i = 0; i < 3; i++)
        arm(saboteur);
}

void scenario_crash(struct world *world)
{
    struct cluster cluster;
    struct saboteur saboteur = {&cluster, world_between(world, 1, 8), 4 * SECOND, 1500};

    random_cluster(&cluster, world, world_between(world, 1, 2), 200000);
    random_start(&cluster);
    if (cluster.fabric.spines_per_pod == 2 && world_chance(world, 0.6))
        damage_first_plane(&cluster);
    sabotage(&saboteur);
    finish_all(&cluster);
}

void scenario_stages(struct world *world)
{
    struct cluster cluster;
    struct saboteur saboteur = {&cluster, 8, 4 * SECOND, 30000};

    fabric_build(&cluster.fabric, world, 1, 2, 1);
    cluster_init(&cluster, 3);
    cluster.processes[1].leaf = 1;
    struct job *job = job_add(&cluster, (unsigned[]){0, 1, 2}, 3, 2);
    job->depth = 2;
    job->steps[0].call = (struct call){.collective = COLLECTIVE_ALLTOALL + world->seed % 2, .count = 8500000};
    job->steps[0].symmetric = true;
    random_step(&job->steps[1], world, job->size, 100000);
    fabric_start(&cluster.fabric);
    for (unsigned i = 0; i < job->size; i++)
        process_start(&cluster.processes[i], DEFAULT_TENANT, 8 << 20);
    sabotage(&saboteur);
    finish_all(&cluster);
}

static void stop_for_a_while(struct node *node, void *data)
{
    (void)data;
    node->stopped_until = node->world->now + world_between(node->world, 0, 3 * SECOND);
}

void scenario_pool(struct world *world)
{
    struct cluster cluster;

    random_cluster(&cluster, world, world_between(world, 2, PROCESS_JOBS_MAX), 600000);
    for (struct sim_switch *self = cluster.fabric.switches;
         self < cluster.fabric.switches + cluster.fabric.count; self++) {
        size_t least =
            (size_t)cluster.job_count * 4 * LIMIT_WINDOW_MIN * ((cluster.process_count + 1) * 1472 + 192);

        self->port_mtu = 1500;
        self->config.pool_bytes = least + world_scale(world, 0, 2 << 20);
    }
    for (unsigned i = 0; i < cluster.job_count; i++)
        cluster.jobs[i].longest_think = min_u64(cluster.jobs[i].longest_think, 500 * MILLISECOND);
    random_start(&cluster);
    /* A rank that stops in mid-operation makes its group hold memory that others want. */
    for (unsigned i = 0; i < 2; i++)
        world_schedule(world, world->now + world_scale(world, MILLISECOND, 300 * MILLISECOND),
                       &cluster.processes[i].node, stop_for_a_while, NULL);
    finish_all(&cluster);
}

void scenario_marathon(struct world *world)
{
    struct cluster cluster;

    fabric_build(&cluster.fabric, world, 1, 1, 0);
    cluster_init(&cluster, 2);
    struct job *job = job_add(&cluster, (unsigned[]){0, 1}, 2, 100);
    for (unsigned i = 0; i < job->step_count; i++)
        job->steps[i].call = (struct call){COLLECTIVE_ALLREDUCE, REDUCE_I64, REDUCE_SUM, 130000, 0};
    world->weather =
        (struct weather){.loss = 0.0005, .long_delay = 0.0005, .duplication = 0.5, .longest_delay = SECOND};
    fabric_start(&cluster.fabric);
    for (unsigned i = 0; i < 2; i++)
        process_start(&cluster.processes[i], DEFAULT_TENANT, 8 << 20);
    finish_all(&cluster);
}
