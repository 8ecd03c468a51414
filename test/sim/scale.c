/* Many ranks on three levels: 16 to a leaf, and up to 16 leaves to a pod. */
#include "proto/reduce.h"
#include "test/sim/scenario.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RANKS_PER_LEAF = 16,
    SMALL_STEPS = 4,
    LARGE_BYTES = 65536,
    COSTLY_FROM = 4,
};

/* After the allreduces. From COSTLY_FROM on the work grows with the square of the ranks. */
static const struct call other_calls[] = {
    {.collective = COLLECTIVE_BROADCAST, .count = 3000, .root = 4095},
    {.collective = COLLECTIVE_GATHERV, .count = 1000, .root = 77},
    {.collective = COLLECTIVE_SCATTER, .count = 8, .root = 2048},
    {COLLECTIVE_REDUCE, REDUCE_F16, REDUCE_AVG, 5, 1234},
    {.collective = COLLECTIVE_ALLGATHER, .count = 1},
    {COLLECTIVE_REDUCE_SCATTER, REDUCE_U8, REDUCE_BXOR, 1, 0},
    {.collective = COLLECTIVE_ALLTOALL, .count = 1},
};

static struct job *run_job(struct cluster *cluster, struct world *world, unsigned pods, unsigned leaves,
                           unsigned others)
{
    unsigned size = pods * leaves * RANKS_PER_LEAF, *members = allocate(size * sizeof *members);

    fabric_build(&cluster->fabric, world, pods, leaves, 2);
    cluster_init(cluster, size);
    for (unsigned rank = 0; rank < size; rank++) {
        members[rank] = rank;
        cluster->processes[rank].leaf = rank / RANKS_PER_LEAF;
    }
    struct job *job = job_add(cluster, members, size, SMALL_STEPS + 1 + others);
    free(members);
    for (unsigned i = 0; i <= SMALL_STEPS; i++)
        job->steps[i].call = (struct call){COLLECTIVE_ALLREDUCE, REDUCE_F32, REDUCE_SUM,
                                           i < SMALL_STEPS ? 2 : LARGE_BYTES / 4, 0};
    for (unsigned i = 0; i < others; i++)
        job->steps[SMALL_STEPS + 1 + i].call = other_calls[i];

    fabric_start(&cluster->fabric);
    world_run(world, 200 * MILLISECOND, NULL, NULL);
    for (unsigned rank = 0; rank < size; rank++)
        process_start(&cluster->processes[rank], DEFAULT_TENANT, 2 * 212992);
    cluster_finish(cluster);
    job_require_success(job);
    return job;
}

void scenario_large(struct world *world)
{
    struct cluster cluster;

    world->weather =
        (struct weather){.loss = 0.01, .duplication = 0.001, .reordering = 0.01, .longest_delay = SECOND};
    run_job(&cluster, world, 16, 16,
            world->seed % 2 ? COSTLY_FROM : sizeof other_calls / sizeof *other_calls);
    cluster_conclude(&cluster);
}

static double step_us(const struct job *job, unsigned step)
{
    uint64_t longest = 0;

    for (const struct part *part = job->parts; part < job->parts + job->size; part++)
        longest = max_u64(longest, part->finished_at[step] - part->finished_at[step - 1]);
    return (double)longest / MICROSECOND;
}

static json_t *scale_row(unsigned pods, unsigned leaves)
{
    struct world world;
    struct cluster cluster;
    json_int_t memory[4] = {0}, packets[4] = {0};

    world_init(&world, "--scale", 1);
    const struct job *job = run_job(&cluster, &world, pods, leaves, 0);
    for (const struct sim_switch *self = cluster.fabric.switches;
         self < cluster.fabric.switches + cluster.fabric.count; self++) {
        memory[self->node.level] = (json_int_t)max_u64(memory[self->node.level], self->peak_memory / 1024);
        packets[self->node.level] =
            (json_int_t)max_u64(packets[self->node.level], self->node.received + self->node.sent);
    }
    json_t *row =
        json_pack("{si si sf sf sI sI sI sI sI sI}", "ranks", job->size, "switches", cluster.fabric.count,
                  "8_bytes_us", step_us(job, SMALL_STEPS - 1), "64_kib_us", step_us(job, SMALL_STEPS),
                  "leaf_kib", memory[1], "spine_kib", memory[2], "top_kib", memory[3], "leaf_packets",
                  packets[1], "spine_packets", packets[2], "top_packets", packets[3]);
    cluster_destroy(&cluster);
    world_destroy(&world);
    return row;
}

void scale_table(void)
{
    json_t *rows = json_array();

    for (unsigned width = 2; width <= 16; width *= 2)
        json_array_append_new(rows, scale_row(width, width));
    json_dumpf(rows, stdout, JSON_REAL_PRECISION(4));
    putchar('\n');
    json_decref(rows);
}
