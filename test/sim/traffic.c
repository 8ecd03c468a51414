/* What each collective may put on each link, when nothing is lost. */
#include "test/sim/scenario.h"

#include <inttypes.h>

enum {
    NOTICE_SIZE = 32,
    GREETINGS = 24, /* notes and acknowledgements that begin and end an epoch */
};

/* What has to cross a link one way. */
struct need {
    uint64_t bytes, blocks, largest;
};

static bool is_below(const struct process *process, const struct node *node)
{
    return node == &process->node || node == process->node.leaf;
}

/* A block that goes to several ranks, or is folded from several, crosses once. */
static struct need need_of(const struct job *job, const struct node *node, enum direction way)
{
    const struct step *step = job->steps;
    bool reduces = step_is(step, TRAIT_REDUCES), copies = step_has_one_input(step);
    uint64_t counted[LIMIT_RANKS / 64] = {0};
    struct need need = {0};

    for (unsigned from = 0; from < job->size; from++) {
        for (unsigned to = 0; to < job->size; to++) {
            bool sent = is_below(job->parts[from].process, node),
                 got = is_below(job->parts[to].process, node);
            uint64_t bytes = oracle_count(job, step, from, to) * step_wire_element(step);
            unsigned which = reduces ? (copies ? 0 : to) : from;

            need.largest = max_u64(need.largest, bytes);
            if ((way == WAY_OUT ? !sent : !got) || (sent == got && !reduces))
                continue;
            need.blocks++;
            if (!bytes || ((reduces || copies) && bit_get(counted, which)))
                continue;
            bit_set(counted, which);
            need.bytes += bytes;
        }
    }
    return need;
}

/* Tiles pad blocks that vary to the largest, and an all-to-all's datagrams to one length. */
static uint64_t allowance(const struct job *job, const struct need *need, const struct traffic *traffic)
{
    const struct step *step = job->steps;
    uint64_t chunk_size = job->parts->membership.layout.chunk_size, bytes = traffic->chunks * PREFIX_MAX;
    bool exchanges = !step_has_one_input(step) && !step_has_one_output(step);
    bool packed = need->largest <= (exchanges ? LIMIT_PACKED : chunk_size / 2);

    if (step_is(step, TRAIT_VARIES))
        bytes += (uint64_t)job->size * job->size * NOTICE_SIZE + (packed ? need->blocks * need->largest : 0);
    return bytes + (exchanges && packed ? traffic->chunks * job->size * need->largest : 0);
}

static void check_link(const struct job *job, const struct node *node, enum direction way)
{
    const struct traffic *traffic = way == WAY_OUT ? &node->up : &node->down;
    const struct world *world = job->cluster->world;
    struct need need = need_of(job, node, way);
    const char *name = collective_name(job->steps->call.collective), *how = way == WAY_OUT ? "sent" : "got";

    world_require(
        world, traffic->bytes >= need.bytes && traffic->bytes <= need.bytes + allowance(job, &need, traffic),
        "in %s, a node of level %u %s %" PRIu64 " bytes for %" PRIu64, name, node->level, how, traffic->bytes,
        need.bytes);
    if (node->level)
        return;
    const struct terms *terms = &job->parts->membership.member.terms;
    bool small = !step_is(job->steps, TRAIT_VARIES) && need.largest <= LIMIT_PACKED &&
                 need.largest * job->size * terms->widest <= terms->chunk_size - PREFIX_MAX;
    uint64_t chunks = small ? 1 : 2 * need.bytes / terms->chunk_size + 2 * job->size + 2;
    world_require(world, traffic->chunks <= chunks,
                  "in %s, a rank %s %" PRIu64 " chunks for %" PRIu64 " bytes", name, how, traffic->chunks,
                  need.bytes);
    /* Whatever the others move, it pays only for its own chunks. */
    uint64_t own = node->up.chunks + node->down.chunks;
    world_require(world, traffic->others <= (uint64_t)GREETINGS * terms->lanes + own / 2,
                  "in %s, a rank with %" PRIu64 " chunks %s %" PRIu64 " other datagrams", name, own, how,
                  traffic->others);
}

void scenario_traffic(struct world *world)
{
    struct cluster cluster;

    random_cluster(&cluster, world, 1, world_chance(world, 0.1) ? 2 << 20 : 100000);
    struct job *job = cluster.jobs;
    job->step_count = 1;
    job->longest_think = 0;
    for (unsigned i = 0; i < cluster.fabric.count; i++)
        cluster.fabric.switches[i].slow_mail = false;
    fabric_start(&cluster.fabric);
    world_run(world, SECOND, NULL, NULL);
    for (unsigned i = 0; i < cluster.process_count; i++)
        process_start(&cluster.processes[i], DEFAULT_TENANT, 8 << 20);
    cluster_finish(&cluster);
    job_require_success(job);

    for (enum direction way = 0; way < DIRECTIONS; way++) {
        for (unsigned i = 0; i < cluster.process_count; i++)
            check_link(job, &cluster.processes[i].node, way);
        for (unsigned i = 0; i < cluster.fabric.leaf_count; i++) {
            if (cluster.fabric.switches[i].node.up.chunks)
                check_link(job, &cluster.fabric.switches[i].node, way);
        }
    }
    cluster_conclude(&cluster);
}
