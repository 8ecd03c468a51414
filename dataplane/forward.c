/* Sends on the frames that are not for the switch, and its own answers, each tagged as its port wants. */
#include "dataplane/bridge/local.h"
#include "dataplane/port/envelope.h"
#include "dataplane/port/tag.h"
#include "dataplane/state.h"

void forward_back(struct queue *queue, struct rte_mbuf *frame)
{
    if (frame_vlan(frame) != queue->rules.vlan)
        frame_tag(frame);
    queue_forward(queue, frame);
}

static void share_out(struct worker *worker, struct rte_mbuf *frame, uint64_t ports)
{
    if (ports & (ports - 1))
        rte_mbuf_refcnt_update(frame, (int16_t)(__builtin_popcountll(ports) - 1));
    for (; ports; ports &= ports - 1)
        queue_forward(&worker->queues[__builtin_ctzll(ports)], frame);
}

static uint64_t those_that_tag(const struct worker *worker, const struct rte_mbuf *frame, uint64_t ports)
{
    uint64_t tagged = 0;

    for (; ports; ports &= ports - 1)
        if (worker->queues[__builtin_ctzll(ports)].rules.vlan != frame_vlan(frame))
            tagged |= ports & -ports;
    return tagged;
}

static void send_to_all(struct queue *queue, struct worker *worker, struct rte_mbuf *frame, uint64_t ports)
{
    uint64_t tagged = those_that_tag(worker, frame, ports);
    struct rte_mbuf *copy = tagged == ports ? frame : tagged ? frame_copy(queue->port->pools, frame) : NULL;
    if (copy) {
        frame_tag(copy);
        share_out(worker, copy, tagged);
    } else if (tagged) {
        queue_count_drops(queue, DROP_NO_MBUF, 1, frame);
    }
    if (tagged != ports)
        share_out(worker, frame, ports & ~tagged);
}

/* An ARP broadcast climbs one uplink, but the address may be that of a switch which only another leads to.
 * Those get a copy addressed to that switch, so that hosts still hear the request once. */
static void seek_switch(struct queue *queue, struct worker *worker, struct rte_mbuf *frame,
                        struct transit transit, uint64_t covered)
{
    const struct bridge *bridge = &worker->dataplane->bridge;
    uint32_t wanted;

    if (load16(frame_data(frame) + ETH_TYPE) != TYPE_ARP || !local_arp_request(frame, &wanted))
        return;
    transit.destination = mac_of_switch(wanted);

    uint64_t ports = bridge_route(bridge, &transit).ports & bridge->uplinks & ~covered;
    struct rte_mbuf *copy = ports ? frame_copy(queue->port->pools, frame) : NULL;
    if (!copy)
        return;
    store_mac(frame_data(copy), transit.destination);
    send_to_all(queue, worker, copy, ports);
}

static bool calm(struct queue *queue, const struct worker *worker, struct rte_mbuf *frame)
{
    uint64_t destination = load_mac(frame_data(frame));
    enum port_meter kind = destination == MAC_BROADCAST ? METER_BROADCAST
                           : mac_is_group(destination)  ? METER_MULTICAST
                                                        : METER_UNKNOWN;
    unsigned packets = frame_batch(frame) ? frame_batch(frame)->segments : 1;

    if (meter_admits(&queue->port->meters[kind], packets, queue->rules.storm_limit, worker->now))
        return true;
    counter_add(&queue->counters.storm_dropped, packets);
    return false;
}

/* What an outside port may not ask of this switch, it may not ask of the others in the fabric either. */
static bool wants_engines(const struct rte_mbuf *frame)
{
    const uint8_t *data = frame_data(frame), *ip = data + ETH_SIZE;

    return frame->pkt_len >= ETH_SIZE + IP4_SIZE && load16(data + ETH_TYPE) == TYPE_IPV4 &&
           ip[IP4_PROTOCOL] == IPPROTO_UDP && load_mac(data) == mac_of_switch(load32(ip + IP4_DESTINATION));
}

enum frame_drop forward_frame(struct queue *queue, struct worker *worker, struct rte_mbuf *frame)
{
    const struct bridge *bridge = &worker->dataplane->bridge;
    const uint8_t *data = frame_data(frame);
    struct transit transit = {
        .open = worker->rules->members & worker->rules->carriers[frame_vlan(frame)] &
                ~atomic_load_explicit(&bridge->blocked, memory_order_relaxed),
        .arrival = queue->port->index,
        .vlan = frame_vlan(frame),
        .source = load_mac(data + ETH_SOURCE),
        .destination = load_mac(data),
    };

    /* The first address of the block is the spanning tree's, which must pass for other bridges to see loops.
     */
    if (transit.destination > MAC_LINK_LOCAL && transit.destination <= MAC_LINK_LOCAL + 15)
        return DROP_LINK_LOCAL;
    if (!queue->rules.engines && wants_engines(frame))
        return DROP_NO_ENGINES;

    struct route route = bridge_route(bridge, &transit);
    if (!route.ports)
        return DROP_FILTERED;
    /* Without its first tag, a frame would hop into the VLAN of its second. */
    if (load16(data + ETH_TYPE) == TYPE_VLAN)
        route.ports = those_that_tag(worker, frame, route.ports);
    if (!route.ports)
        return DROP_VLAN;
    if (!route.flooded)
        caches_add_shortcut(queue, worker, frame, &worker->queues[__builtin_ctzll(route.ports)]);
    else if (queue->rules.storm_limit && !calm(queue, worker, frame))
        return DROP_STORM;
    if (mac_is_group(transit.destination))
        seek_switch(queue, worker, frame, transit, route.ports);
    send_to_all(queue, worker, frame, route.ports);
    return DROP_NONE;
}

/* A peer's port has gone, is down or is blocked, but the peer may have been heard on another since. */
static __rte_noinline struct queue *find_way(struct worker *worker, const struct peer *to, uint64_t unblocked)
{
    const struct bridge *bridge = &worker->dataplane->bridge;
    struct queue *queue = &worker->queues[to->port];
    unsigned vlan = to->vlan ? to->vlan : queue->rules.own_vlan;
    unsigned heard = fdb_find(&bridge->fdb, station_of(vlan, load_mac(to->mac)));

    if (heard < FDB_UPLINKS && !bridge_is_uplink(bridge, to->port) &&
        (to->vlan || worker->queues[heard].rules.own_vlan == vlan))
        queue = &worker->queues[heard];
    /* A link that seems down is tried all the same, since it is looked at only now and then. */
    return queue->port && unblocked & worker->rules->carriers[vlan] & port_bit(queue->port->index) ? queue
                                                                                                   : NULL;
}

void forward_burst(struct worker *worker, const struct peer *to, const struct outgoing *burst, unsigned count)
{
    const struct bridge *bridge = &worker->dataplane->bridge;
    struct queue *queue = &worker->queues[to->port];
    uint64_t unblocked = ~atomic_load_explicit(&bridge->blocked, memory_order_relaxed);
    uint64_t usable = unblocked & atomic_load_explicit(&bridge->links_up, memory_order_relaxed) &
                      worker->rules->carriers[to->vlan ? to->vlan : queue->rules.own_vlan];

    if (unlikely(!(usable & port_bit(to->port))))
        queue = find_way(worker, to, unblocked);
    worker->sent = true;
    if (unlikely(!queue || !queue->rules.engines)) {
        queue_count_unsent(queue ? queue : &worker->queues[to->port],
                           queue ? DROP_NO_ENGINES : DROP_TX_FAILED, count, to, burst);
        return;
    }
    matrix_add(worker->matrix, matrix_key(worker->set.ip, to->ip), MATRIX_OWN,
               (struct traffic){count, count * ENVELOPE_SIZE + burst_size(burst, count)});
    queue_send(queue, to, burst, count);
}
