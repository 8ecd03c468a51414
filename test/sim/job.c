#include "test/sim/job.h"

#include "test/sim/secrecy.h"

#include <stdio.h>
#include <stdlib.h>

#define HANG (200 * SECOND)

static struct process *process_of(struct node *node)
{
    return container_of(node, struct process, node);
}

static void think(struct part *part)
{
    struct world *world = part->job->cluster->world;

    if (part->job->longest_think && world_chance(world, 0.3))
        part->busy_until = world->now + world_scale(world, 0, part->job->longest_think);
}

/* The buffers are overwritten and freed at once, as an application may do. */
static void finish(struct operation *operation, const struct failure *failure)
{
    struct pending *pending = container_of(operation, struct pending, operation);
    struct part *part = pending->part;
    struct world *world = part->job->cluster->world;
    unsigned step = pending->step->number;

    if (!failure) {
        world_require(world, step == part->finished && step + 1 != part->odd_step,
                      "step %u of job %u should not have finished", step, part->job->number);
        world_require(world, part->job->unchecked || buffers_are_right(pending),
                      "wrong result of %s in step %u of job %u on rank %u",
                      collective_name(operation->call.collective), step, part->job->number,
                      part->membership.rank);
        part->finished_at[part->finished++] = world->now;
        think(part);
        /* The application may have more to start, although nothing arrives. */
        part->process->roused = true;
    }
    buffers_free(pending);
}

static void start_step(struct part *part)
{
    unsigned step = part->started++;
    struct pending *pending = &part->pending[step % JOB_DEPTH_MAX];

    *pending = (struct pending){.part = part,
                                .step = step + 1 == part->odd_step ? &part->odd : &part->job->steps[step]};
    buffers_prepare(pending);
    pending->operation.finish = finish;
    session_submit(&part->membership, &pending->operation);
}

/* Returns when the application next wants to act. */
static uint64_t advance(struct part *part)
{
    const struct job *job = part->job;
    struct session *session = &part->process->session;
    uint64_t now = job->cluster->world->now;

    if (now < part->busy_until)
        return part->busy_until;
    if (!part->joined)
        session_join(session, &part->membership, now);
    part->joined = true;
    while (part->membership.epoch && part->membership.state != MEMBERSHIP_OVER &&
           part->started < min_u64(job->step_count, part->finished + job->depth))
        start_step(part);
    if (part->finished == job->step_count && !part->leaving) {
        part->leaving = true;
        session_leave(session, &part->membership);
    }
    return NEVER;
}

static void stop(struct process *process)
{
    session_close(&process->session);
    process->node.alive = false;
    process->cluster->running--;
}

static bool is_over(struct part *part)
{
    struct world *world = part->job->cluster->world;

    if (part->membership.state == MEMBERSHIP_OVER && !part->over_at) {
        part->over_at = world->now;
        world_trace(world, "job %u rank %u is over after %u steps in epoch %u: %s", part->job->number,
                    part->membership.rank, part->finished, part->membership.epoch,
                    part->membership.failure.text);
    }
    return part->over_at;
}

static uint64_t run(struct node *node)
{
    struct process *process = process_of(node);
    uint64_t next = NEVER;
    bool all_over = true;

    for (unsigned i = 0; i < process->part_count; i++)
        next = min_u64(next, advance(process->parts[i]));
    process->roused = false;
    next = min_u64(next, session_flush(&process->session, node->world->now));
    if (process->roused)
        next = node->world->now;
    for (unsigned i = 0; i < process->part_count; i++)
        all_over &= is_over(process->parts[i]);
    if (all_over && (!session_connected(&process->session) || channel_drained(&process->session.channel)))
        stop(process);
    return next;
}

static void receive(struct node *node, const struct packet *packet)
{
    if (node->received >= process_of(node)->die_at_packet)
        process_kill(process_of(node));
    else
        session_receive(&process_of(node)->session, packet->datagrams, packet->count, node->world->now);
}

static const struct node_ops process_ops = {receive, run};

void process_start(struct process *process, const char *tenant, uint32_t socket_buffer)
{
    struct cluster *cluster = process->cluster;
    struct world *world = cluster->world;
    const struct sim_switch *named =
        &cluster->fabric.switches[world_between(world, 0, cluster->fabric.count - 1)];
    struct session_config config = {
        .outlet = &process->node.outlet,
        .address = {.ip = named->node.ip, .udp_port = DEFAULT_UDP_PORT, .mtu = LIMIT_MTU_MAX},
        .tenant = tenant,
        .terms = secrecy_terms(world),
        .timeout_ms = DEFAULT_TIMEOUT_MS,
        .receive_buffer = socket_buffer,
        .send_buffer = socket_buffer,
        .nonce = world_random(world)};

    process->node.leaf = &cluster->fabric.switches[process->leaf].node;
    session_init(&process->session, &config, world->now);
    for (unsigned i = 0; i < process->part_count; i++)
        think(process->parts[i]);
    process->node.alive = true;
    cluster->running++;
    world_poke(&process->node);
}

static void send_nothing(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                         unsigned count)
{
    (void)outlet, (void)to, (void)burst, (void)count;
}

void process_kill(struct process *process)
{
    world_trace(process->cluster->world, "process %td dies", process - process->cluster->processes);
    process->node.outlet.send = send_nothing;
    process->died_at = process->cluster->world->now;
    list_each (struct membership, membership, &process->session.memberships, node)
        membership_quit(&process->session, membership, &(struct failure){.fault = FAULT_SYSTEM});
    stop(process);
}

struct job *job_add(struct cluster *cluster, const unsigned *members, unsigned size, unsigned step_count)
{
    struct job *job = &cluster->jobs[cluster->job_count];

    *job = (struct job){cluster,
                        cluster->job_count++,
                        size,
                        step_count,
                        allocate(step_count * sizeof *job->steps),
                        allocate(size * sizeof *job->parts),
                        .depth = 1};
    for (unsigned i = 0; i < step_count; i++)
        job->steps[i].number = i;
    for (unsigned rank = 0; rank < size; rank++) {
        struct part *part = &job->parts[rank];

        part->job = job;
        part->process = &cluster->processes[members[rank]];
        part->process->parts[part->process->part_count++] = part;
        part->finished_at = allocate(step_count * sizeof *part->finished_at);
        part->membership = (struct membership){.key.name = "world",
                                               .rank = rank,
                                               .size = size,
                                               .join_timeout_ms = 60000,
                                               .nonce = world_random(cluster->world)};
        snprintf(part->membership.key.job, sizeof part->membership.key.job, "job%u-%u", job->number,
                 (unsigned)cluster->world->seed);
    }
    return job;
}

void cluster_init(struct cluster *cluster, unsigned process_count)
{
    cluster->world = cluster->fabric.world;
    cluster->processes = allocate(process_count * sizeof *cluster->processes);
    cluster->process_count = process_count;
    cluster->job_count = cluster->running = 0;
    for (struct process *process = cluster->processes; process < cluster->processes + process_count;
         process++) {
        world_add(cluster->world, &process->node, &process_ops);
        process->cluster = cluster;
        process->die_at_packet = NEVER;
    }
}

void cluster_destroy(struct cluster *cluster)
{
    for (struct job *job = cluster->jobs; job < cluster->jobs + cluster->job_count; job++) {
        for (unsigned i = 0; i < job->step_count; i++)
            free(job->steps[i].reduced);
        for (unsigned rank = 0; rank < job->size; rank++)
            free(job->parts[rank].finished_at);
        free(job->steps);
        free(job->parts);
    }
    free(cluster->processes);
    fabric_destroy(&cluster->fabric);
}

static bool all_ended(void *cluster)
{
    return ((struct cluster *)cluster)->running == 0;
}

void cluster_finish(struct cluster *cluster)
{
    if (world_run(cluster->world, HANG, all_ended, cluster))
        return;
    for (unsigned i = 0; i < cluster->fabric.count; i++) {
        const struct sim_switch *self = &cluster->fabric.switches[i];

        if (self->node.alive)
            fprintf(stderr, "%s: %s\n", self->config.name, json_dumps(manager_show_groups(self->manager), 0));
    }
    world_require(cluster->world, false, "%u processes hang", cluster->running);
}

void job_require_success(const struct job *job)
{
    for (const struct part *part = job->parts; part < job->parts + job->size; part++) {
        world_require(job->cluster->world, part->finished == job->step_count,
                      "rank %u of job %u failed in step %u: %s", part->membership.rank, job->number,
                      part->finished, part->membership.failure.text);
        world_require(job->cluster->world,
                      part->membership.failure.fault != FAULT_RANK_DIED &&
                          part->membership.failure.fault != FAULT_MISMATCH,
                      "rank %u of job %u could not leave: %s", part->membership.rank, job->number,
                      part->membership.failure.text);
    }
}
