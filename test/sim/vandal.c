/* A rank whose datagrams are damaged after the checksum is made, as by a faulty or hostile program. */
#include "test/sim/scenario.h"

#define PATIENCE (100 * SECOND)

static void damage(struct world *world, struct outgoing *datagram, uint8_t *payload)
{
    struct wire_header header = wire_decode(datagram->header);

    switch (world_between(world, 0, 6)) {
    case 0:
        header.code ^= 1U << world_between(world, 0, 15);
        break;
    case 1:
        header.code = (header.code & (CODE_OPENS | CODE_KIND)) ^ world_between(world, 0, 7) << 13;
        header.code |= world_between(world, 0, 11);
        break;
    case 2:
        header.offset += world_scale(world, 0, UINT16_MAX) - 3;
        break;
    case 3:
        header.mark += world_scale(world, 1, UINT32_MAX);
        header.credit += world_scale(world, 0, UINT16_MAX);
        break;
    case 4:
        datagram->length = world_scale(world, 0, LIMIT_MTU_MIN - WIRE_IP_UDP_SIZE - WIRE_HEADER_SIZE);
        break;
    default: /* mostly in the descriptor, a tile's header or a notice */
        payload[world_between(world, 0, 2 * PREFIX_MAX - 1)] ^= world_scale(world, 1, UINT8_MAX);
    }
    wire_encode(datagram->header, &header);
}

static void send_damaged(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                         unsigned count)
{
    struct process *process = container_of(outlet, struct process, node.outlet);
    struct world *world = process->cluster->world;

    for (unsigned i = 0; i < count; i++) {
        struct outgoing datagram = burst[i];
        struct wire_header header = wire_decode(datagram.header);
        uint8_t payload[LIMIT_MTU_MAX];

        if (header.kind == WIRE_DATA && header.stream &&
            header.stream == process->parts[0]->membership.stream &&
            world_chance(world, prefix_of(header.code) ? 0.3 : 0.03)) {
            memset(payload, 0, sizeof payload);
            datagram.payload = datagram.length ? memcpy(payload, burst[i].payload, datagram.length) : payload;
            damage(world, &datagram, payload);
        }
        network_send(outlet, to, &datagram, 1);
    }
}

static bool has_finished(void *subject)
{
    const struct job *job = subject;

    for (unsigned rank = 0; rank < job->size; rank++) {
        if (!job->parts[rank].over_at)
            return false;
    }
    return true;
}

/* Its own group may fail, wait for ever or be wrong. Another, on the same hosts and switches, may not. */
void scenario_vandal(struct world *world)
{
    struct cluster cluster;

    random_cluster(&cluster, world, 2, 50000);
    cluster.jobs[0].unchecked = true;
    cluster.jobs[0].longest_think = cluster.jobs[1].longest_think = 0;
    random_start(&cluster);
    world->weather = (struct weather){0};
    cluster.jobs[0].parts->process->node.outlet.send = send_damaged;
    world_run(world, PATIENCE, has_finished, &cluster.jobs[1]);
    job_require_success(&cluster.jobs[1]);
    world_run(world, 20 * MILLISECOND, NULL, NULL);
    for (unsigned i = 0; i < cluster.process_count; i++) {
        if (cluster.processes[i].node.alive)
            process_kill(&cluster.processes[i]);
    }
    cluster_conclude(&cluster);
}
