/* Scenarios in which a job must fail, on every rank, with the right reason and in time. */
#include "test/sim/scenario.h"

#include <stdio.h>

#define TIMEOUT (DEFAULT_TIMEOUT_MS * MILLISECOND)

static void require_failure(const struct part *part, enum fault fault, const char *named)
{
    const struct failure *failure = &part->membership.failure;

    world_require(part->job->cluster->world, failure->fault == fault && strstr(failure->text, named),
                  "rank %u should be told fault %d about \"%s\", but got %d: %s", part->membership.rank,
                  fault, named, failure->fault, failure->text);
}

static void require_in_time(const struct part *part, uint64_t since, uint64_t allowed)
{
    world_require(part->job->cluster->world, part->over_at <= since + allowed,
                  "rank %u was told only after %.3f s", part->membership.rank,
                  (double)(part->over_at - since) / SECOND);
}

static bool has_formed(void *subject)
{
    const struct job *job = subject;

    for (unsigned rank = 0; rank < job->size; rank++) {
        if (!job->parts[rank].membership.epoch)
            return false;
    }
    return true;
}

static struct job *start_one_job(struct cluster *cluster, struct world *world)
{
    random_cluster(cluster, world, 1, 100000);
    cluster->jobs->longest_think = min_u64(cluster->jobs->longest_think, 100 * MILLISECOND);
    random_start(cluster);
    return cluster->jobs;
}

void scenario_death(struct world *world)
{
    struct cluster cluster;
    struct job *job = start_one_job(&cluster, world);
    const struct part *victim = &job->parts[world_between(world, 0, job->size - 1)];
    char name[32];

    world_require(world, world_run(world, TIMEOUT, has_formed, job), "the group did not form");
    victim->process->die_at_packet = victim->process->node.received + world_scale(world, 1, 100);
    cluster_finish(&cluster);
    snprintf(name, sizeof name, "rank %u died", victim->membership.rank);
    for (const struct part *part = job->parts; part < job->parts + job->size; part++) {
        if (part == victim || part->finished == job->step_count)
            continue;
        require_failure(part, FAULT_RANK_DIED, name);
        /* Its last datagrams, if delayed, are signs of life too. */
        require_in_time(part, victim->process->died_at, TIMEOUT + world->weather.longest_delay + 2 * SECOND);
    }
    cluster_conclude(&cluster);
}

/* Another collective, root or size. */
static struct step odd_version(struct world *world, const struct job *job, const struct step *agreed)
{
    struct step odd = *agreed;

    if (agreed->call.collective == COLLECTIVE_BARRIER || world_chance(world, 0.3)) {
        while (odd.call.collective == agreed->call.collective)
            random_step(&odd, world, job->size, 100000);
    } else if (step_is(agreed, TRAIT_ROOTED) && world_chance(world, 0.5)) {
        odd.call.root = (odd.call.root + world_between(world, 1, job->size - 1)) % job->size;
    } else {
        odd.excess = world_scale(world, 1, 20000);
    }
    return odd;
}

void scenario_mismatch(struct world *world)
{
    struct cluster cluster;
    struct job *job = start_one_job(&cluster, world);
    struct part *odd = &job->parts[world_between(world, 0, job->size - 1)];
    char name[32];

    odd->odd_step = world_between(world, 1, job->step_count);
    odd->odd = odd_version(world, job, &job->steps[odd->odd_step - 1]);
    cluster_finish(&cluster);
    snprintf(name, sizeof name, "rank %u called", odd->membership.rank);
    for (const struct part *part = job->parts; part < job->parts + job->size; part++) {
        require_failure(part, FAULT_MISMATCH, name);
        world_require(world, part->finished < odd->odd_step, "rank %u got past the step in dispute",
                      part->membership.rank);
    }
    cluster_conclude(&cluster);
}

static void block_data(struct cluster *cluster, const struct job *job)
{
    uint64_t since = cluster->world->now;

    cluster->processes[0].node.data_blocked = true;
    cluster_finish(cluster);
    for (const struct part *part = job->parts; part < job->parts + job->size; part++) {
        require_failure(
            part, part->membership.failure.fault == FAULT_RANK_DIED ? FAULT_RANK_DIED : FAULT_UNREACHABLE,
            "does not reach it");
        require_in_time(part, since, 2 * TIMEOUT);
    }
}

static void remove_leaf(struct cluster *cluster, const struct job *job)
{
    struct world *world = cluster->world;
    struct sim_switch *victim = &cluster->fabric.switches[cluster->processes[0].leaf];

    world_run(world, world_scale(world, 0, 10 * MILLISECOND), NULL, NULL);
    uint64_t since = world->now;
    switch_crash(victim, NEVER);
    cluster_finish(cluster);
    for (const struct part *part = job->parts; part < job->parts + job->size; part++) {
        if (part->finished < job->step_count)
            require_failure(part, FAULT_UNREACHABLE, victim->config.name);
        require_in_time(part, since, TIMEOUT + SECOND);
    }
}

void scenario_absence(struct world *world)
{
    struct cluster cluster;
    struct job *job = start_one_job(&cluster, world);

    world->weather = (struct weather){0};
    if (world_chance(world, 0.3)) {
        block_data(&cluster, job);
    } else {
        world_require(world, world_run(world, TIMEOUT, has_formed, job), "the group did not form");
        remove_leaf(&cluster, job);
    }
    cluster_conclude(&cluster);
}
