#include "dataplane/port/port.h"

#include "dataplane/error.h"
#include "dataplane/mirror/copy.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/ecn.h"
#include "dataplane/port/envelope.h"
#include "dataplane/port/numa.h"
#include "dataplane/port/offload.h"

#include <stdlib.h>

static const struct {
    const char *name;
    const struct port_driver *driver;
} kinds[PORT_KIND_COUNT] = {
#define X(identifier, name) {name, &DRIVER_##identifier},
    PORT_KINDS(X)
#undef X
};

const char *port_kind_name(enum port_kind kind)
{
    return kinds[kind].name;
}

bool port_check(const struct dataplane_config *config, const struct port_config *port, struct port_plan *plan,
                struct dataplane_error *error)
{
    *plan = (struct port_plan){.pools = {.workers = config->workers,
                                         .mtu = port->mtu ? port->mtu : PORT_DEFAULT_MTU,
                                         .node = dataplane_port_node(port)}};
    if (plan->pools.mtu < LIMIT_MTU_MIN || plan->pools.mtu > LIMIT_MTU_MAX)
        return error_set(error, "an MTU of %u is outside %d to %d", port->mtu, LIMIT_MTU_MIN, LIMIT_MTU_MAX);
    return kinds[port->kind].driver->check(config, port, plan, error);
}

bool port_interface_up(struct port *port)
{
    return interface_link_up(port->config.device);
}

void port_set_steering(struct port *port, const char *steering, const char *reason)
{
    port->steering = steering;
    snprintf(port->steering_reason, sizeof port->steering_reason, "%s", reason);
}

struct port *port_open(const struct port *draft, struct dataplane_error *error)
{
    const struct dataplane_config *config = draft->switch_config;
    const struct port_driver *driver = kinds[draft->config.kind].driver;
    struct port *port = aligned_alloc(_Alignof(struct port), sizeof *port);
    void *state = calloc(1, driver->state_size);

    if (!port || !state) {
        free(port);
        free(state);
        error_set(error, "out of memory");
        return NULL;
    }
    *port = *draft;
    port->driver = driver;
    port->state = state;
    port->queues = 1;
    port->udp_port = config->udp_port;
    port->bridges = true;
    port->workers = numa_workers(config, port->node);
    if (config->workers == 1)
        port_set_steering(port, "none", "one worker owns every shard");
    else
        port_set_steering(port, "software", "the port has a single queue");
    if (!driver->open(port, error)) {
        port_close(port);
        return NULL;
    }
    port->home = numa_deal(port->workers, port->queues > 1 ? 0 : port->index);
    if (port->queues == 1)
        port->workers = 1U << port->home;
    return port;
}

void port_close(struct port *port)
{
    if (!port)
        return;
    port->driver->close(port);
    interface_restore(&port->interface);
    free(port->state);
    free(port);
}

void queue_attach(struct queue *queue, struct port *port, const struct port_rules *rules)
{
    queue->port = port;
    queue->index = QUEUE_NONE;
    queue->backlog_bytes = 0;
    if (!port) { /* the VLAN stays, so that its peers can be sought on other ports */
        queue->rules.engines = false;
        return;
    }
    queue->rules = *rules;
    if (port->queues > 1 && queue->set->worker < port->queues)
        queue->index = (int)queue->set->worker;
    else if (port->home == queue->set->worker)
        queue->index = 0;
}

void queue_count_drops(struct queue *queue, enum frame_drop reason, uint64_t count,
                       const struct rte_mbuf *sample)
{
    counter_add(&queue->set->drops[reason], count);
    if (drop_log_count(&queue->drops[reason], count, queue->set->now) && sample)
        drop_log_sample(&queue->drops[reason], frame_data(sample), sample->data_len, sample->pkt_len);
}

void queue_drop(struct queue *queue, enum frame_drop reason, struct rte_mbuf *frame)
{
    queue_count_drops(queue, reason, offload_packets(frame), frame);
    rte_pktmbuf_free(frame);
}

void queue_count_unsent(struct queue *queue, enum frame_drop reason, unsigned count, const struct peer *to,
                        const struct outgoing *first)
{
    uint8_t head[ENVELOPE_SIZE + WIRE_HEADER_SIZE];

    counter_add(&queue->set->drops[reason], count);
    if (!drop_log_count(&queue->drops[reason], count, queue->set->now))
        return;
    envelope_write(head, queue->set->ip, to, outgoing_size(first));
    memcpy(head + ENVELOPE_SIZE, first->header, WIRE_HEADER_SIZE);
    drop_log_sample(&queue->drops[reason], head, sizeof head, sizeof head + first->length);
}

static void count_transmit(struct queue *queue, struct traffic sent, uint64_t dropped)
{
    counter_add(&queue->counters.tx_packets, sent.packets);
    counter_add(&queue->counters.tx_bytes, sent.bytes);
    queue->unmeasured_bytes += sent.bytes;
    queue->overflowed = dropped;
    if (dropped)
        counter_add(&queue->counters.tx_dropped, dropped);
}

void queue_count_burst(struct queue *queue, const struct peer *to, const struct outgoing *burst,
                       unsigned count, unsigned sent)
{
    struct traffic traffic = {.packets = sent,
                              .bytes = sent ? sent * ENVELOPE_SIZE + burst_size(burst, sent) : 0};

    count_transmit(queue, traffic, count - sent);
    if (sent < count)
        queue_count_unsent(queue, DROP_TX_FAILED, count - sent, to, &burst[sent]);
}

static struct traffic traffic_of(struct rte_mbuf **frames, unsigned count)
{
    struct traffic traffic = {0};

    for (unsigned i = 0; i < count; i++)
        traffic_add(&traffic, frames[i]);
    return traffic;
}

static unsigned transmit(struct queue *queue, unsigned count)
{
    if (unlikely(ecn_congested(queue)))
        ecn_mark_frames(queue, queue->frames, count);

    struct traffic all = traffic_of(queue->frames, count);
    if (unlikely(queue->rules.mirrors[MIRROR_OUT]))
        mirror_frames(queue, &(struct passage){MIRROR_OUT, queue->frames, count, all.packets});

    unsigned sent = queue->port->driver->transmit(queue, queue->frames, count);
    struct traffic left = traffic_of(queue->frames + sent, count - sent);

    count_transmit(queue, (struct traffic){all.packets - left.packets, all.bytes - left.bytes}, left.packets);
    if (sent < count)
        queue_count_drops(queue, DROP_TX_FAILED, left.packets, queue->frames[sent]);
    return sent;
}

void queue_flush(struct queue *queue)
{
    unsigned count = queue->waiting, taken;

    if (count == 0)
        return;
    if (queue->index != QUEUE_NONE || queue->port->shared_transmit) {
        taken = transmit(queue, count);
    } else {
        taken = queue->set->relay(queue->set, queue->port, queue->frames, count);
        if (taken < count)
            queue_count_drops(queue, DROP_HANDOFF_FULL,
                              traffic_of(queue->frames + taken, count - taken).packets, queue->frames[taken]);
    }
    rte_pktmbuf_free_bulk(queue->frames + taken, count - taken);
    queue->waiting = 0;
}

static bool fits(const struct port *port, struct rte_mbuf *frame)
{
    const struct offload *batch = frame_batch(frame);
    unsigned length = batch ? (unsigned)batch->header_size + batch->segment_size : frame->pkt_len;

    return length <=
           port->mtu + (type_is_vlan(load16(frame_data(frame) + ETH_TYPE)) ? ETH_SIZE_MAX : ETH_SIZE);
}

static bool takes_as_it_is(const struct port *port, struct rte_mbuf *frame)
{
    const struct offload *batch = frame_batch(frame);

    if (batch && batch->protocol == IPPROTO_UDP)
        return atomic_load_explicit(&port->takes_udp_batches, memory_order_relaxed);
    return port->takes_offloads || !(frame->ol_flags & FRAME_OFFLOADED);
}

/* Copies, because a flooded frame may be waiting unfinished at another port. */
static void push_finished(struct queue *queue, struct rte_mbuf *frame)
{
    for (unsigned i = 0, count = offload_packets(frame); i < count; i++) {
        struct rte_mbuf *packet = offload_cut(queue->port->pools, frame, i);

        if (!packet) {
            queue_count_drops(queue, DROP_NO_MBUF, count - i, frame);
            return;
        }
        queue_push(queue, packet);
    }
}

void queue_forward(struct queue *queue, struct rte_mbuf *frame)
{
    if (!fits(queue->port, frame)) {
        queue_drop(queue, DROP_TOO_BIG, frame);
    } else if (takes_as_it_is(queue->port, frame)) {
        queue_push(queue, frame);
    } else {
        push_finished(queue, frame);
        rte_pktmbuf_free(frame);
    }
}
