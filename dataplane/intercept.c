/* The workers' side of transparent handlers. */
#include "dataplane/bridge/local.h"
#include "dataplane/port/offload.h"
#include "dataplane/port/tag.h"
#include "dataplane/state.h"

static struct program_seat *seat_of(const struct interceptor *self)
{
    return &self->program->seats[self->program->worker];
}

static struct trib_context *context_of(const struct interceptor *self)
{
    struct trib_context *context = &seat_of(self)->context;

    context->now_ns = self->worker->now;
    return context;
}

static void tally(const struct interceptor *self, enum program_tally which, uint64_t count)
{
    counter_add(&seat_of(self)->tallies[which], count);
}

static uint64_t open_ports(const struct worker *worker, unsigned vlan)
{
    return worker->rules->members & worker->rules->carriers[vlan] &
           ~atomic_load_explicit(&worker->dataplane->bridge.blocked, memory_order_relaxed);
}

static struct route route_of(const struct worker *worker, const struct trail *trail)
{
    unsigned vlan = trail->tci & TAG_VLAN_MASK;
    struct transit transit = {
        .open = open_ports(worker, vlan),
        .arrival = trail->arrival,
        .vlan = vlan,
        .source = trail->source_mac,
        .destination = trail->destination_mac,
    };

    return bridge_route(&worker->dataplane->bridge, &transit);
}

/* Without "don't fragment", since nobody would hear that it was too long for a router. */
static void write_frame(uint8_t *out, const struct trail *trail, uint16_t id, const void *data, size_t length)
{
    uint8_t *ip = out + ETH_SIZE, *udp = out + ENVELOPE_UDP;
    unsigned udp_length = UDP_SIZE + (unsigned)length;

    memset(out, 0, ETH_FRAME_MIN);
    store_mac(out, trail->destination_mac);
    store_mac(out + ETH_SOURCE, trail->source_mac);
    store16(out + ETH_TYPE, TYPE_IPV4);
    ip[0] = IP4_PLAIN;
    ip[IP4_TOS] = trail->tos;
    store16(ip + IP4_LENGTH, (uint16_t)(IP4_SIZE + udp_length));
    store16(ip + IP4_ID, id);
    ip[IP4_TTL] = IP4_DEFAULT_TTL;
    ip[IP4_PROTOCOL] = IPPROTO_UDP;
    store32(ip + IP4_SOURCE, trail->from.ip);
    store32(ip + IP4_DESTINATION, trail->to.ip);
    checksum_renew_ip4(ip);
    store16(udp, trail->from.port);
    store16(udp + UDP_DESTINATION, trail->to.port);
    store16(udp + UDP_LENGTH, (uint16_t)udp_length);
    if (length)
        memcpy(udp + UDP_SIZE, data, length);
    checksum_store_udp(udp + UDP_CHECKSUM,
                       checksum_pseudo(ip, IPPROTO_UDP, udp_length) + checksum_bytes(udp, udp_length));
}

/* True if it went to any of the ports. */
static bool send_by(struct interceptor *self, uint64_t ports, const struct trail *trail, const void *data,
                    size_t length)
{
    bool sent = false;

    for (self->next_id++; ports; ports &= ports - 1) {
        struct queue *queue = &self->worker->queues[__builtin_ctzll(ports)];
        struct rte_mbuf *frame =
            length <= queue->port->mtu - IP4_SIZE - UDP_SIZE
                ? frame_new(queue->port->pools, RTE_MAX(ENVELOPE_SIZE + length, (size_t)ETH_FRAME_MIN))
                : NULL;

        if (!frame)
            continue;
        write_frame(frame_data(frame), trail, self->next_id, data, length);
        frame->vlan_tci = trail->tci;
        forward_back(queue, frame);
        self->worker->sent = sent = true;
    }
    return sent;
}

static bool emit(struct program_wire *wire, unsigned match, const void *data, size_t length)
{
    struct interceptor *self = container_of(wire, struct interceptor, wire);
    const struct trail *trail = self->in_hand && match == self->match_in_hand ? self->in_hand
                                : match < self->program->match_count          ? &self->trails[match]
                                                                              : NULL;
    bool sent =
        trail && trail->to.port && send_by(self, route_of(self->worker, trail).ports, trail, data, length);

    tally(self, sent ? TALLY_EMITTED : TALLY_UNSENT, 1);
    return sent;
}

static bool send_back(struct interceptor *self, const struct trail *asked, const void *data, size_t length)
{
    struct trail back = *asked;

    back.source_mac = asked->destination_mac;
    back.destination_mac = asked->source_mac;
    back.from = asked->to;
    back.to = asked->from;
    return send_by(self, port_bit(asked->arrival) & open_ports(self->worker, asked->tci & TAG_VLAN_MASK),
                   &back, data, length);
}

static bool reply(struct program_wire *wire, const void *data, size_t length)
{
    struct interceptor *self = container_of(wire, struct interceptor, wire);
    bool sent = self->in_hand && send_back(self, self->in_hand, data, length);

    tally(self, TALLY_UNSENT, !sent);
    return sent;
}

void interceptor_init(struct interceptor *interceptor, struct program *program, struct worker *worker)
{
    *interceptor = (struct interceptor){.program = program, .worker = worker, .wire = {emit, reply}};
    seat_of(interceptor)->wire = &interceptor->wire;
}

/* False if the program could not emit all of it. */
static bool flush(struct interceptor *self)
{
    const struct counter *unsent = &seat_of(self)->tallies[TALLY_UNSENT];
    uint64_t before = counter_get(unsent);

    if (self->holding && self->program->image->declared.flush)
        self->program->image->declared.flush(context_of(self));
    self->holding = counter_get(unsent) != before;
    return !self->holding;
}

static struct trail trail_of(const struct queue *queue, const struct rte_mbuf *frame,
                             const struct packet *packet)
{
    return (struct trail){
        .source_mac = load_mac(frame_data(frame) + ETH_SOURCE),
        .destination_mac = load_mac(frame_data(frame)),
        .from = {load32(packet->ip + IP4_SOURCE), load16(packet->transport)},
        .to = {load32(packet->ip + IP4_DESTINATION), load16(packet->transport + UDP_DESTINATION)},
        .tci = frame->vlan_tci,
        .arrival = (uint8_t)queue->port->index,
        .tos = packet->ip[IP4_TOS] & (uint8_t)~ECN_CONGESTED,
    };
}

/* What has been absorbed must end where its senders sent it. If it is stuck, it may yet go by another hop. */
static bool may_join(struct interceptor *self, const struct trail *last, const struct trail *trail)
{
    bool same_server = last->to.ip == trail->to.ip && !((last->tci ^ trail->tci) & TAG_VLAN_MASK);

    return !last->to.port || (same_server && last->destination_mac == trail->destination_mac) ||
           flush(self) || same_server;
}

/* A server would discard what was emitted in the name of such a sender. */
static bool is_martian(uint32_t ip)
{
    return ip >> 24 == 0 || ip >> 24 == IN_LOOPBACKNET || ip >> 24 >= 224;
}

static bool is_intact(const struct rte_mbuf *frame, const struct packet *packet)
{
    enum frame_drop verdict = local_check_udp(frame, packet);

    return verdict == DROP_NONE ||
           (verdict == DROP_UDP_CHECKSUM && !load16(packet->transport + UDP_CHECKSUM));
}

/* Copies of a flooded frame reach switches that are not on its way. One that added it to what it holds would
 * have the server count it twice. */
static bool may_see(const struct interceptor *self, const struct trail *trail)
{
    struct route route = route_of(self->worker, trail);

    return route.ports &&
           !(self->program->image->declared.flush && (route.flooded || is_martian(trail->from.ip)));
}

static void pass(struct queue *queue, struct worker *worker, struct rte_mbuf *frame)
{
    enum frame_drop verdict = forward_frame(queue, worker, frame);

    if (verdict != DROP_NONE)
        queue_drop(queue, verdict, frame);
}

static enum trib_verdict judge(struct interceptor *self, const struct trail *trail,
                               const struct trib_datagram *datagram)
{
    self->in_hand = trail;
    self->match_in_hand = datagram->match;
    enum trib_verdict verdict = self->program->image->declared.datagram(context_of(self), datagram);
    self->in_hand = NULL;

    switch (verdict) {
    case TRIB_ABSORB:
        self->trails[datagram->match] = *trail;
        self->holding = true;
        tally(self, TALLY_ABSORBED, 1);
        return verdict;
    case TRIB_DROP:
        tally(self, TALLY_DROPPED, 1);
        return verdict;
    case TRIB_ANSWERED:
        tally(self, TALLY_ANSWERED, 1);
        return verdict;
    default:
        tally(self, TALLY_PASSED, 1);
        return TRIB_PASS;
    }
}

static void pass_segment(struct queue *queue, struct worker *worker, struct rte_mbuf *batch, unsigned index)
{
    struct rte_mbuf *segment = offload_cut(queue->port->pools, batch, index);

    if (!segment) {
        queue_count_drops(queue, DROP_NO_MBUF, 1, batch);
        return;
    }
    segment->vlan_tci = batch->vlan_tci;
    pass(queue, worker, segment);
}

/* False if the frame is to go on as it is. */
static bool handle(struct queue *queue, const struct intercept_match *match, struct rte_mbuf *frame)
{
    struct interceptor *self = match->interceptor;
    const struct offload *batch = frame_batch(frame);
    struct packet packet;
    enum frame_drop flaw = local_parse_ip(frame, &packet);

    if (self->closed)
        return false;
    /* What the program cannot see must not overtake what it holds. */
    if (flaw == DROP_FRAGMENT)
        flush(self);
    if (flaw != DROP_NONE || !is_intact(frame, &packet))
        return false;

    struct trail trail = trail_of(queue, frame, &packet);
    if (!may_see(self, &trail)) {
        flush(self);
        return false;
    }
    if (!may_join(self, &self->trails[match->index], &trail))
        return false;

    struct trib_datagram datagram = {
        .from = trail.from, .to = trail.to, .vlan = frame_vlan(frame), .match = match->index};
    for (unsigned i = 0, offset = UDP_SIZE; i < offload_packets(frame); i++, offset += datagram.size) {
        datagram.data = packet.transport + offset;
        datagram.size =
            batch ? RTE_MIN((unsigned)batch->segment_size, packet.length - offset) : packet.length - offset;

        enum trib_verdict verdict = judge(self, &trail, &datagram);
        if (verdict == TRIB_DROP)
            queue_count_drops(queue, DROP_PROGRAM, 1, frame);
        else if (verdict == TRIB_PASS && batch)
            pass_segment(queue, self->worker, frame, i);
        else if (verdict == TRIB_PASS) {
            pass(queue, self->worker, frame);
            return true;
        }
    }
    rte_pktmbuf_free(frame);
    return true;
}

static bool handle_or_count(struct queue *queue, const struct intercept_match *match, struct rte_mbuf *frame)
{
    if (is_later_fragment(frame_data(frame) + ETH_SIZE))
        return false;
    if (handle(queue, match, frame))
        return true;
    tally(match->interceptor, TALLY_PASSED, offload_packets(frame));
    return false;
}

/* Programs stay out of the switches' own protocol, and serve no port that is denied the engines. */
static const struct intercept_match *match_of(const struct queue *queue, const struct worker *worker,
                                              const struct rte_mbuf *frame)
{
    const uint8_t *data = frame_data(frame);

    return worker->rules->intercept && queue->rules.engines && load16(data + ETH_TYPE) == TYPE_IPV4 &&
                   !mac_is_switch(load_mac(data)) && !mac_is_group(load_mac(data))
               ? intercept_match(worker->rules->intercept, frame)
               : NULL;
}

bool intercept_frame(struct queue *queue, struct worker *worker, struct rte_mbuf *frame)
{
    const struct intercept_match *match = match_of(queue, worker, frame);
    unsigned datagrams = offload_packets(frame);

    if (!match)
        return false;
    if (match->worker == worker->index)
        return handle_or_count(queue, match, frame);
    /* To bridge it past an owner that is overloaded would get it by a filter, and out of its order. */
    if (worker_pass(worker, match->worker, (struct parcel){frame, queue->port->index, PARCEL_MATCHED}))
        counter_add(&queue->counters.handoffs, datagrams);
    else
        queue_drop(queue, DROP_HANDOFF_FULL, frame);
    return true;
}

/* The port or the program may have gone since the frame was passed on. */
void intercept_handed_over(struct worker *worker, struct rte_mbuf *frame, unsigned port)
{
    struct queue *queue = &worker->queues[port];
    const struct intercept_match *match = match_of(queue, worker, frame);

    if (!queue->port)
        queue_drop(queue, DROP_TX_FAILED, frame);
    else if (!match || match->worker != worker->index || !handle_or_count(queue, match, frame))
        pass(queue, worker, frame);
}

static uint64_t tend(struct interceptor *self)
{
    struct trib_context *context = context_of(self);

    if (self->closing && !self->closed) {
        flush(self);
        self->closed = true;
    }
    if (self->closed || !self->program->image->declared.timer)
        return NEVER;
    if (context->wake_at_ns && context->wake_at_ns <= context->now_ns) {
        context->wake_at_ns = 0;
        self->program->image->declared.timer(context);
    }
    return context->wake_at_ns ? context->wake_at_ns : NEVER;
}

uint64_t intercept_tend(struct worker *worker, uint64_t deadline)
{
    const struct intercept_rules *rules = worker->rules->intercept;

    for (unsigned i = 0; i < rules->interceptor_count; i++) {
        uint64_t due = rules->interceptors[i]->worker == worker ? tend(rules->interceptors[i]) : NEVER;

        deadline = RTE_MIN(deadline, due);
    }
    return deadline;
}
