/* Decides what becomes of each received frame: bridged, answered, or passed to a host or the control thread.
 */
#include "dataplane/bridge/local.h"
#include "dataplane/port/tag.h"
#include "dataplane/state.h"
#include "proto/wire.h"

enum {
    LINK_FRAMES_PER_SECOND = 1000 /* of probes and of LLDP, from one port to the control thread */
};

static enum frame_drop post_notice(struct worker *worker, struct notice notice)
{
    worker->bells_due |= BELL_CONTROL;
    return rte_ring_sp_enqueue_elem(worker->notices, &notice, sizeof notice) == 0 ? DROP_NONE
                                                                                  : DROP_CONTROL_FULL;
}

static enum frame_drop notify_control(struct queue *queue, struct worker *worker, struct rte_mbuf *frame,
                                      struct packet packet)
{
    struct notice notice = {
        .frame = frame,
        .port = (uint16_t)queue->port->index,
        .payload_start = (uint16_t)(packet.transport + UDP_SIZE - frame_data(frame)),
        .payload_size = packet.length - UDP_SIZE,
    };

    return post_notice(worker, notice);
}

static enum frame_drop hand_over(struct queue *queue, struct worker *worker, struct rte_mbuf *frame,
                                 unsigned owner)
{
    unsigned datagrams = frame_batch(frame) ? frame_batch(frame)->segments : 1;

    if (!worker_pass(worker, owner, (struct parcel){frame, queue->port->index, PARCEL_RECEIVED}))
        return DROP_HANDOFF_FULL;
    counter_add(&queue->counters.handoffs, datagrams);
    return DROP_NONE;
}

/* From here to input_frame(), DROP_NONE means that the frame has been taken over. */
static inline enum frame_drop take_udp(struct queue *queue, struct worker *worker, struct rte_mbuf *frame,
                                       const struct packet *packet)
{
    const struct dataplane *dataplane = worker->dataplane;

    if (unlikely(packet->length < UDP_SIZE))
        return DROP_UDP_LENGTH;
    if (unlikely(!queue->rules.engines))
        return DROP_NO_ENGINES;

    unsigned udp_port = load16(packet->transport + UDP_DESTINATION);
    unsigned shard = udp_port - dataplane->config.udp_port - 1;
    bool is_data = shard < dataplane->shards;

    /* The owner verifies the checksum, which brings the payload into the right cache. */
    if (is_data && dataplane->shard_owners[shard] != worker->index)
        return hand_over(queue, worker, frame, dataplane->shard_owners[shard]);

    enum frame_drop verdict = local_check_udp(frame, packet);
    if (unlikely(verdict != DROP_NONE))
        return verdict;
    if (unlikely(!is_data))
        return udp_port == dataplane->config.udp_port ? notify_control(queue, worker, frame, *packet)
                                                      : DROP_UDP_PORT;
    intake_gather(worker, frame, packet, shard);
    return DROP_NONE;
}

static enum frame_drop take_other_ip(struct queue *queue, struct rte_mbuf *frame, struct packet packet)
{
    if (packet.ip[IP4_PROTOCOL] != IPPROTO_ICMP)
        return DROP_IP_PROTOCOL;
    if (!local_answer_ping(frame, &packet))
        return DROP_ICMP;
    forward_back(queue, frame);
    return DROP_NONE;
}

static __rte_always_inline enum frame_drop take_ip(struct queue *queue, struct worker *worker,
                                                   struct rte_mbuf *frame)
{
    struct packet packet;
    enum frame_drop verdict = local_parse_ip(frame, &packet);

    if (unlikely(verdict != DROP_NONE))
        return verdict;
    if (unlikely(load32(packet.ip + IP4_DESTINATION) != worker->dataplane->config.ip))
        return DROP_IP_ADDRESS;
    return likely(packet.ip[IP4_PROTOCOL] == IPPROTO_UDP) ? take_udp(queue, worker, frame, &packet)
                                                          : take_other_ip(queue, frame, packet);
}

static bool from_below(const struct bridge *bridge, const struct queue *queue)
{
    return bridge->uplinks && !bridge_is_uplink(bridge, queue->port->index);
}

/* A broadcast climbs only one uplink, so a switch speaks for its parents. That also holds while they are
 * down. */
static bool answer_arp(struct queue *queue, struct worker *worker, struct rte_mbuf *frame)
{
    const struct dataplane *dataplane = worker->dataplane;
    uint32_t wanted;

    if (!local_arp_request(frame, &wanted))
        return false;
    if (wanted != dataplane->config.ip &&
        !(from_below(&dataplane->bridge, queue) && bridge_parent(&dataplane->bridge, wanted)))
        return false;
    local_answer_arp(frame, dataplane->config.ip);
    forward_back(queue, frame);
    return true;
}

static void note_address(struct queue *queue, struct worker *worker, const struct rte_mbuf *frame)
{
    struct sighting sighting = {load_mac(frame_data(frame) + ETH_SOURCE), queue->port->index,
                                local_arp_sender(frame)};

    if (sighting.ip && !bridge_is_uplink(&worker->dataplane->bridge, sighting.port) &&
        meter_admits(&queue->port->meters[METER_ARP], 1, LINK_FRAMES_PER_SECOND, worker->now)) {
        rte_ring_sp_enqueue_elem(worker->sightings, &sighting, sizeof sighting);
        worker->bells_due |= BELL_CONTROL;
    }
}

static bool seeks_leaf(const struct worker *worker, struct rte_mbuf *frame, struct packet *packet)
{
    return !frame_batch(frame) && local_parse_ip(frame, packet) == DROP_NONE &&
           packet->ip[IP4_PROTOCOL] == IPPROTO_UDP && packet->length >= UDP_SIZE &&
           load16(packet->transport + UDP_DESTINATION) == worker->dataplane->config.udp_port &&
           wire_seeks_leaf(packet->transport + UDP_SIZE, packet->length - UDP_SIZE) &&
           local_check_udp(frame, packet) == DROP_NONE;
}

/* Everything but IPv4 for the switch's own MAC address. */
static __rte_noinline enum frame_drop take_other(struct queue *queue, struct worker *worker,
                                                 struct rte_mbuf *frame, bool ours)
{
    uint16_t type = load16(frame_data(frame) + ETH_TYPE);
    struct packet packet;

    if (type == TYPE_ARP)
        note_address(queue, worker, frame);
    if (type == TYPE_ARP && answer_arp(queue, worker, frame))
        return DROP_NONE;
    if (ours)
        return type == TYPE_ARP ? DROP_ARP : DROP_ETHERTYPE;
    if (type == TYPE_IPV4 && queue->rules.engines && mac_is_switch(load_mac(frame_data(frame))) &&
        from_below(&worker->dataplane->bridge, queue) && seeks_leaf(worker, frame, &packet))
        return notify_control(queue, worker, frame, packet);
    if (unlikely(worker->rules->intercept) && intercept_frame(queue, worker, frame))
        return DROP_NONE;
    return forward_frame(queue, worker, frame);
}

/* False if no station can have this address. */
static inline bool note_source(struct queue *queue, struct worker *worker, const struct rte_mbuf *frame)
{
    uint64_t source = load_mac(frame_data(frame) + ETH_SOURCE),
             station = station_of(frame_vlan(frame), source);
    uint64_t *place = source_place(&worker->caches, station, queue->port->index);

    if (likely(*place == station))
        return true;
    if (!caches_note_source(queue, worker, source, station))
        return false;
    *place = station;
    return true;
}

/* Takes the tag off. A tag that names no VLAN only gives a priority. */
static enum frame_drop untag(const struct queue *queue, struct rte_mbuf *frame)
{
    if (frame->pkt_len < ETH_SIZE + VLAN_SIZE)
        return DROP_RUNT;
    if (frame->ol_flags & FRAME_OFFLOADED && frame_offload(frame)->checksum_start < ETH_SIZE + VLAN_SIZE)
        return DROP_OFFLOAD;
    frame_untag(frame);
    if (frame_vlan(frame) == 0)
        frame->vlan_tci |= queue->rules.vlan;
    /* A later switch that takes the first tag off would put such a frame in the VLAN of its second. */
    return frame_vlan(frame) == queue->rules.vlan && load16(frame_data(frame) + ETH_TYPE) == TYPE_VLAN
               ? DROP_VLAN
               : DROP_NONE;
}

static enum frame_drop take_link_frame(struct queue *queue, struct worker *worker, struct rte_mbuf *frame,
                                       enum port_meter meter)
{
    if (!meter_admits(&queue->port->meters[meter], 1, LINK_FRAMES_PER_SECOND, worker->now))
        return DROP_CONTROL_FULL;
    return post_notice(worker, (struct notice){.frame = frame, .port = (uint16_t)queue->port->index});
}

static __rte_always_inline enum frame_drop take_admitted(struct queue *queue, struct worker *worker,
                                                         struct rte_mbuf *frame)
{
    const uint8_t *data = frame_data(frame);

    if (unlikely(!note_source(queue, worker, frame)))
        return DROP_SOURCE;

    bool ours = load_mac(data) == mac_of_switch(worker->dataplane->config.ip);
    return ours && load16(data + ETH_TYPE) == TYPE_IPV4 ? take_ip(queue, worker, frame)
                                                        : take_other(queue, worker, frame, ours);
}

/* All but untagged unicast on a port that takes it. */
static __rte_noinline enum frame_drop take_unusual(struct queue *queue, struct worker *worker,
                                                   struct rte_mbuf *frame, bool blocked)
{
    enum frame_drop verdict =
        load16(frame_data(frame) + ETH_TYPE) == TYPE_VLAN ? untag(queue, frame) : DROP_NONE;

    if (verdict != DROP_NONE)
        return verdict;

    uint64_t destination = load_mac(frame_data(frame));
    if (destination == MAC_PROBE)
        return take_link_frame(queue, worker, frame, METER_PROBES);
    if (destination == MAC_LLDP && queue->rules.lldp && load16(frame_data(frame) + ETH_TYPE) == TYPE_LLDP)
        return take_link_frame(queue, worker, frame, METER_LLDP);
    if (blocked)
        return DROP_BLOCKED;
    if (!(worker->rules->carriers[frame_vlan(frame)] & port_bit(queue->port->index)))
        return DROP_VLAN;
    return take_admitted(queue, worker, frame);
}

static inline enum frame_drop input_frame(struct queue *queue, struct worker *worker, struct rte_mbuf *frame,
                                          bool blocked)
{
    const uint8_t *data = frame_data(frame);

    if (unlikely(frame->pkt_len < ETH_SIZE))
        return DROP_RUNT;
    if (unlikely(frame->pkt_len > queue->port->mtu + ETH_SIZE_MAX) && !frame_batch(frame))
        return DROP_OVERSIZE;
    frame->vlan_tci = queue->rules.vlan;
    if (unlikely(blocked || !queue->rules.vlan || data[0] & 1 || load16(data + ETH_TYPE) == TYPE_VLAN))
        return take_unusual(queue, worker, frame, blocked);
    return take_admitted(queue, worker, frame);
}

/* Takes the first frame, and any that can follow it unchecked. Returns their number. */
static inline unsigned input_run(struct queue *queue, struct worker *worker, struct rte_mbuf **frames,
                                 unsigned count, bool blocked)
{
    unsigned gathered = worker->intake.frame_count, length = frames[0]->pkt_len, followers = 0;
    uint64_t pair = matrix_key_of(frames[0]);
    struct traffic traffic = {0};

    traffic_add(&traffic, frames[0]);

    enum frame_drop verdict = input_frame(queue, worker, frames[0], blocked);
    if (unlikely(verdict != DROP_NONE)) {
        if (frames[0]->pkt_len < length) /* so that the sample shows its tag */
            frame_tag(frames[0]);
        queue_drop(queue, verdict, frames[0]);
        return 1;
    }
    if (worker->intake.frame_count > gathered && frames[0]->pkt_len == length) /* it had no tag */
        followers = intake_gather_followers(&worker->intake, frames, count);
    matrix_add(worker->matrix, pair, worker->intake.port,
               (struct traffic){traffic.packets + followers, traffic.bytes + (uint64_t)followers * length});
    return 1 + followers;
}

void input_frames(struct worker *worker, struct queue *queue, struct rte_mbuf **frames, unsigned count)
{
    struct traffic traffic = {0};

    /* The headers, the protocol's own included, span two cache lines. */
    for (unsigned i = 0; i < count; i++) {
        rte_prefetch0(frame_data(frames[i]));
        rte_prefetch0(frame_data(frames[i]) + RTE_CACHE_LINE_SIZE);
        traffic_add(&traffic, frames[i]);
    }
    counter_add(&queue->counters.rx_packets, traffic.packets);
    counter_add(&queue->counters.rx_bytes, traffic.bytes);
    if (queue->rules.mirrors[MIRROR_IN])
        mirror_frames(queue, &(struct passage){MIRROR_IN, frames, count, traffic.packets});

    caches_renew(worker);
    worker->intake.port = queue->port->index;

    bool blocked = atomic_load_explicit(&worker->dataplane->bridge.blocked, memory_order_relaxed) &
                   port_bit(queue->port->index);
    for (unsigned i = 0; i < count; i++) {
        if (worker->caches.has_shortcuts)
            i += caches_take_shortcuts(queue, worker, frames + i, count - i);
        if (i == count)
            break;

        i += input_run(queue, worker, frames + i, count - i, blocked) - 1;
    }
    intake_deliver(worker);
}

void input_handed_over(struct worker *worker, struct rte_mbuf *frame, unsigned port)
{
    if (port != worker->intake.port && worker->intake.datagram_count)
        intake_deliver(worker);
    worker->intake.port = port;

    enum frame_drop verdict = take_ip(&worker->queues[port], worker, frame);
    if (verdict != DROP_NONE)
        queue_drop(&worker->queues[port], verdict, frame);
}
