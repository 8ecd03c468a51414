/* Links of 10 Gb/s and 2 microseconds, with the world's weather on them. */
#include "proto/wire.h"
#include "test/sim/secrecy.h"

#define LATENCY (2 * MICROSECOND)

enum {
    FRAME_OVERHEAD = 42,
    BITS_PER_NANOSECOND = 10
};

static void deliver(struct node *node, void *data)
{
    struct packet *packet = data;

    if (!node->alive || !packet->count)
        return;
    node->received += packet->count;
    node->ops->receive(node, packet);
    world_poke(node);
}

/* Room for `count` datagrams as long as `sample`, after the packet itself. */
static struct packet *packet_create(struct node *from, const struct peer *to, const struct outgoing *sample,
                                    unsigned count)
{
    struct packet *packet =
        allocate(sizeof *packet + count * (sizeof(struct incoming) + WIRE_HEADER_SIZE + sample->length));

    packet->from = from;
    packet->from_port = from->level ? to->local_udp_port : DEFAULT_UDP_PORT;
    packet->to_port = to->udp_port;
    packet->datagrams[0].data = (const uint8_t *)&packet->datagrams[count];
    return packet;
}

static struct incoming *packet_add(struct packet *packet, const struct outgoing *datagram)
{
    struct incoming *added = &packet->datagrams[packet->count];
    uint8_t *bytes = (uint8_t *)(packet->count++ ? added[-1].data + added[-1].length : added->data);

    memcpy(bytes, datagram->header, WIRE_HEADER_SIZE);
    if (datagram->length)
        memcpy(bytes + WIRE_HEADER_SIZE, datagram->payload, datagram->length);
    *added = (struct incoming){bytes,
                               packet->from->ip,
                               packet->from_port,
                               WIRE_HEADER_SIZE + datagram->length,
                               (uint8_t)(packet->to_port - DEFAULT_UDP_PORT - 1),
                               world_chance(packet->from->world, packet->from->world->weather.congestion)};
    return added;
}

static uint16_t udp_checksum(const struct incoming *datagram)
{
    uint64_t sum = 0;

    for (unsigned i = 0; i < datagram->length; i++)
        sum += (uint64_t)datagram->data[i] << i % 2 * 8;
    return sum % UINT16_MAX;
}

/* The port or the kernel checks the sum, before the code under test sees anything. An encrypted datagram
 * must do without that. */
static void corrupt(struct packet *packet, struct incoming *datagram)
{
    struct world *world = packet->from->world;
    uint16_t sum = udp_checksum(datagram);
    bool encrypted = wire_decode(datagram->data).flags & WIRE_TRAILER;

    ((uint8_t *)datagram->data)[world_between(world, 0, datagram->length - 1)] ^=
        world_between(world, 1, 255);
    packet->count -= !encrypted && udp_checksum(datagram) != sum;
}

/* A datagram with a good checksum that belongs to no connection. */
static void garble(struct world *world, struct incoming *datagram)
{
    for (unsigned i = 1; i < datagram->length; i++) {
        if (i < 8 || i >= WIRE_HEADER_SIZE || world_chance(world, 0.1))
            ((uint8_t *)datagram->data)[i] = (uint8_t)world_random(world);
    }
    datagram->length = world_between(world, 0, datagram->length);
}

static struct incoming *send_alone(struct node *from, struct node *target, const struct peer *to,
                                   const struct outgoing *datagram, uint64_t at)
{
    struct packet *packet = packet_create(from, to, datagram, 1);

    world_schedule(from->world, at, target, deliver, packet);
    return packet_add(packet, datagram);
}

static bool is_control(const struct node *from, const struct peer *to)
{
    return to->udp_port == DEFAULT_UDP_PORT && (!from->level || to->local_udp_port == DEFAULT_UDP_PORT);
}

static struct node *route(struct node *from, const struct peer *to, const struct outgoing *first)
{
    struct world *world = from->world;

    if (from->leaf && wire_seeks_leaf(first->header, WIRE_HEADER_SIZE))
        return from->leaf;
    if (to->ip - WORLD_FIRST_IP >= world->node_count)
        return NULL;
    struct node *target = world->nodes[to->ip - WORLD_FIRST_IP];
    bool cut = from->cut_from == target || target->cut_from == from || (from->leaf && !from->leaf->alive) ||
               (target->leaf && !target->leaf->alive);

    return cut || (!is_control(from, to) && (from->data_blocked || target->data_blocked)) ? NULL : target;
}

static void check_burst(const struct world *world, const struct outgoing *burst, unsigned count)
{
    world_require(world,
                  count >= 1 && count <= LIMIT_BURST &&
                      count * (WIRE_HEADER_SIZE + burst->length) <= LIMIT_BURST_BYTES,
                  "a burst of %u datagrams", count);
    for (unsigned i = 1; i < count; i++)
        world_require(world,
                      i + 1 < count ? burst[i].length == burst->length : burst[i].length <= burst->length,
                      "a burst of uneven datagrams");
}

static void count_traffic(struct traffic *traffic, const struct outgoing *burst, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        bool data = wire_decode(burst[i].header).kind == WIRE_DATA;

        traffic->chunks += data;
        traffic->others += !data;
        traffic->bytes += data ? burst[i].length : 0;
    }
}

void network_send(struct outlet *outlet, const struct peer *to, const struct outgoing *burst, unsigned count)
{
    struct node *from = container_of(outlet, struct node, outlet), *target = route(from, to, burst);
    struct world *world = from->world;
    const struct weather *weather = &world->weather;

    check_burst(world, burst, count);
    secrecy_watch(from, to, burst, count);
    from->sent += count;
    if (!target || WIRE_IP_UDP_SIZE + WIRE_HEADER_SIZE + burst->length > (int)min_u64(from->mtu, target->mtu))
        return;
    if (!is_control(from, to))
        count_traffic(from->level < target->level ? &from->up : &target->down, burst, count);
    uint64_t *free_at = from->level < target->level ? &from->up_free_at : &target->down_free_at;
    *free_at = max_u64(*free_at, world->now) + (uint64_t)count *
                                                   (FRAME_OVERHEAD + WIRE_HEADER_SIZE + burst->length) * 8 /
                                                   BITS_PER_NANOSECOND;

    uint64_t at = *free_at + LATENCY;
    struct packet *packet = packet_create(from, to, burst, count);
    world_schedule(world, at, target, deliver, packet);
    for (unsigned i = 0; i < count; i++) {
        if (world_chance(world, weather->duplication))
            send_alone(from, target, to, &burst[i], at + world_scale(world, 0, weather->longest_delay));
        if (world_chance(world, weather->garbage))
            garble(world, send_alone(from, target, to, &burst[i], at));

        if (world_chance(world, weather->loss))
            continue;
        if (world_chance(world, weather->long_delay))
            send_alone(from, target, to, &burst[i], at + world_between(world, 0, weather->longest_delay));
        else if (world_chance(world, weather->reordering))
            send_alone(from, target, to, &burst[i], at + world_scale(world, 0, MILLISECOND));
        else if (world_chance(world, weather->corruption))
            corrupt(packet, packet_add(packet, &burst[i]));
        else
            packet_add(packet, &burst[i]);
    }
}
