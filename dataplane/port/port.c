#include "dataplane/port/port.h"

#include "dataplane/error.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/envelope.h"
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

static bool check_device_unshared(const struct dataplane_config *config, unsigned index,
                                  struct dataplane_error *error)
{
    const struct port_config *port = &config->ports[index];

    for (const struct port_config *other = config->ports; other < port; other++) {
        if (port->kind == PORT_UDP && other->kind == PORT_UDP)
            return error_set(error,
                             "port \"%s\" already listens on the switch's address; keep one port of kind udp",
                             other->name);
        if (port->device[0] && strcmp(port->device, other->device) == 0)
            return error_set(error, "device \"%s\" already belongs to port \"%s\"", port->device,
                             other->name);
    }
    return true;
}

bool port_check(const struct dataplane_config *config, unsigned index, struct port_plan *plan,
                struct dataplane_error *error)
{
    const struct port_config *port = &config->ports[index];

    *plan = (struct port_plan){.mtu = port->mtu ? port->mtu : PORT_DEFAULT_MTU};
    if (plan->mtu < LIMIT_MTU_MIN || plan->mtu > LIMIT_MTU_MAX)
        error_set(error, "an MTU of %u is outside %d to %d", plan->mtu, LIMIT_MTU_MIN, LIMIT_MTU_MAX);
    else if (check_device_unshared(config, index, error) &&
             kinds[port->kind].driver->check(config, port, plan, error))
        return true;
    return error_blame(error, config, index);
}

void port_set_steering(struct port *port, const char *steering, const char *reason)
{
    port->steering = steering;
    snprintf(port->steering_reason, sizeof port->steering_reason, "%s", reason);
}

bool port_open(struct port *port, const struct dataplane_config *config, unsigned index,
               const struct pools *pools, struct dataplane_error *error)
{
    struct port_plan plan;

    if (!port_check(config, index, &plan, error))
        return false;
    *port = (struct port){
        .driver = kinds[config->ports[index].kind].driver,
        .switch_config = config,
        .config = &config->ports[index],
        .pools = pools,
        .index = index,
        .mtu = plan.mtu,
        .queues = 1,
        .udp_port = config->udp_port,
        .bridges = true,
    };
    if (config->workers == 1)
        port_set_steering(port, "none", "one worker owns every shard");
    else
        port_set_steering(port, "software", "the port has a single queue");

    port->state = calloc(1, port->driver->state_size);
    if (!port->state)
        return error_set(error, "out of memory");
    if (port->driver->open(port, error))
        return true;
    port_close(port);
    return error_blame(error, config, index);
}

void port_close(struct port *port)
{
    if (!port->state)
        return;
    port->driver->close(port);
    free(port->state);
    port->state = NULL;
}

void queue_init(struct queue *queue, struct port *port, struct queue_set *set)
{
    *queue = (struct queue){.port = port, .set = set, .index = QUEUE_NONE};
    if (port->queues > 1)
        queue->index = (int)set->worker;
    else if (port_home(port) == set->worker)
        queue->index = 0;
}

static void count_transmit(struct queue *queue, struct traffic sent, uint64_t dropped)
{
    counter_add(&queue->tx_packets, sent.packets);
    counter_add(&queue->tx_bytes, sent.bytes);
    if (dropped) {
        counter_add(&queue->tx_dropped, dropped);
        queue_count_drops(queue, DROP_TX_FAILED, (unsigned)dropped);
    }
}

void queue_count_burst(struct queue *queue, const struct outgoing *burst, unsigned count, unsigned sent)
{
    struct traffic traffic = {.packets = sent,
                              .bytes = sent ? sent * ENVELOPE_SIZE + burst_size(burst, sent) : 0};

    count_transmit(queue, traffic, count - sent);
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
    struct traffic all = traffic_of(queue->frames, count);
    unsigned sent = queue->port->driver->transmit(queue, queue->frames, count);
    struct traffic left = traffic_of(queue->frames + sent, count - sent);

    count_transmit(queue, (struct traffic){all.packets - left.packets, all.bytes - left.bytes}, left.packets);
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
        queue_count_drops(queue, DROP_HANDOFF_FULL, count - taken);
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
            queue_count_drops(queue, DROP_NO_MBUF, count - i);
            return;
        }
        queue_push(queue, packet);
    }
}

void queue_forward(struct queue *queue, struct rte_mbuf *frame)
{
    if (!fits(queue->port, frame)) {
        queue_count_drops(queue, DROP_TOO_BIG, 1);
        rte_pktmbuf_free(frame);
    } else if (takes_as_it_is(queue->port, frame)) {
        queue_push(queue, frame);
    } else {
        push_finished(queue, frame);
        rte_pktmbuf_free(frame);
    }
}
