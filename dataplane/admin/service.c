/* The control thread's ends of the rings. */
#include "dataplane/port/tag.h"
#include "dataplane/state.h"

#include <stdlib.h>

#define BACKLOG_RETRY (200 * MICROSECOND)

enum {
    SERVICE_BUDGET =
        256 /* items from one ring in one call, so that a flood cannot starve timers and tribctl */
};

void service_count_drop(struct dataplane *dataplane, unsigned slot, enum frame_drop reason,
                        const struct rte_mbuf *sample)
{
    struct drop_log *log = &dataplane->drop_logs[slot][reason];

    dataplane->drops[reason]++;
    if (drop_log_count(log, 1, dataplane_now()) && sample)
        drop_log_sample(log, frame_data(sample), sample->data_len, sample->pkt_len);
}

static enum frame_drop pass(struct worker *worker, struct parcel parcel)
{
    if (rte_ring_sp_enqueue_elem(worker->parcels[worker->index], &parcel, sizeof parcel) == 0)
        return DROP_NONE;
    rte_pktmbuf_free(parcel.frame);
    return DROP_HANDOFF_FULL;
}

static enum frame_drop send_datagram(const struct pools *pools, struct worker *worker, const struct peer *to,
                                     const struct outgoing *datagram)
{
    struct rte_mbuf *message = frame_new(pools, sizeof *to + WIRE_HEADER_SIZE + datagram->length);

    if (!message)
        return DROP_NO_MBUF;
    memcpy(frame_data(message), to, sizeof *to);
    memcpy(frame_data(message) + sizeof *to, datagram->header, WIRE_HEADER_SIZE);
    if (datagram->length)
        memcpy(frame_data(message) + sizeof *to + WIRE_HEADER_SIZE, datagram->payload, datagram->length);
    return pass(worker, (struct parcel){message, to->port, PARCEL_SEND});
}

static void send_burst(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                       unsigned count)
{
    struct dataplane *dataplane = container_of(outlet, struct dataplane, outlet);
    const struct port *port = dataplane->slots[to->port].port;
    struct worker *worker = dataplane->workers[port ? port->home : 0];

    for (unsigned i = 0; i < count; i++) {
        enum frame_drop verdict =
            send_datagram(port ? port->pools : dataplane->bank.sets, worker, to, &burst[i]);

        if (verdict != DROP_NONE)
            service_count_drop(dataplane, to->port, verdict, NULL);
    }
    doorbell_ring(&worker->bell);
}

void service_transmit(struct dataplane *dataplane, unsigned slot, const uint8_t *data, unsigned length,
                      unsigned tag)
{
    const struct port *port = dataplane->slots[slot].port;
    struct worker *worker = dataplane->workers[port->home];
    struct rte_mbuf *frame = frame_new(port->pools, length);

    if (!frame) {
        service_count_drop(dataplane, slot, DROP_NO_MBUF, NULL);
        return;
    }
    memcpy(frame_data(frame), data, length);
    frame->vlan_tci = (uint16_t)tag;
    if (tag)
        frame_tag(frame);
    if (pass(worker, (struct parcel){frame, slot, PARCEL_TRANSMIT}) != DROP_NONE)
        service_count_drop(dataplane, slot, DROP_HANDOFF_FULL, NULL);
    doorbell_ring(&worker->bell);
}

void service_init(struct dataplane *dataplane)
{
    dataplane->outlet.send = send_burst;
    doorbell_arm(&dataplane->bell);
}

struct outlet *dataplane_outlet(struct dataplane *dataplane)
{
    return &dataplane->outlet;
}

static void backlog_append(struct backlog *backlog, const struct mail *mail)
{
    if (backlog->end == backlog->capacity) {
        backlog->capacity = backlog->capacity ? 2 * backlog->capacity : RING_MAIL;

        struct mail *items = reallocarray(backlog->items, backlog->capacity, sizeof *items);
        if (!items) /* lost mail would corrupt groups, whereas jobs survive a restart */
            rte_panic("out of memory for a worker's mail\n");
        backlog->items = items;
    }
    backlog->items[backlog->end++] = *mail;
}

/* Returns whether mail is left. */
static bool backlog_push(struct backlog *backlog, struct worker *worker)
{
    if (backlog->end == 0)
        return false;
    backlog->first +=
        rte_ring_sp_enqueue_burst_elem(worker->mail_in, backlog->items + backlog->first, sizeof(struct mail),
                                       (unsigned)(backlog->end - backlog->first), NULL);
    doorbell_ring(&worker->bell);
    if (backlog->first == backlog->end)
        backlog->first = backlog->end = 0;
    return backlog->end > 0;
}

void dataplane_post(struct dataplane *dataplane, unsigned worker, const struct mail *mail)
{
    backlog_append(&dataplane->backlogs[worker], mail);
    /* The caller's deadline for dataplane_service() does not allow for a backlog yet. */
    if (backlog_push(&dataplane->backlogs[worker], dataplane->workers[worker]))
        doorbell_ring(&dataplane->bell);
}

void dataplane_use_uplinks(struct dataplane *dataplane, unsigned mask)
{
    if (atomic_exchange(&dataplane->bridge.usable_parents, mask) != mask)
        fdb_touch(&dataplane->bridge.fdb);
}

int dataplane_fd(const struct dataplane *dataplane)
{
    return dataplane->bell.fd;
}

/* Gives its port to whatever the handler has just dropped. */
static void log_handler_drops(struct dataplane *dataplane, const struct notice *notice,
                              const struct dataplane_handlers *handlers, const struct incoming *datagram)
{
    for (enum wire_drop reason = 0; handlers->drops && reason < WIRE_DROP_COUNT; reason++) {
        uint64_t count = handlers->drops(handlers->context, reason) - dataplane->handler_drops[reason];
        struct drop_log *log = &dataplane->drop_logs[notice->port][DROP_COUNT + reason];

        dataplane->handler_drops[reason] += count;
        if (count && drop_log_count(log, count, dataplane_now()))
            intake_sample_datagram(log, notice->frame, datagram->data, datagram->length);
    }
}

static void open_datagrams(struct dataplane *dataplane, const struct notice *notice,
                           const struct dataplane_handlers *handlers)
{
    const uint8_t *data = frame_data(notice->frame), *payload = data + notice->payload_start;
    const struct offload *batch = frame_batch(notice->frame);
    unsigned vlan = frame_vlan(notice->frame);
    size_t left = notice->payload_size;
    struct peer from = {
        .ip = load32(data + ETH_SIZE + IP4_SOURCE),
        .udp_port = load16(payload - UDP_SIZE),
        .mtu = (uint16_t)dataplane->slots[notice->port].port->mtu,
        .local_udp_port = dataplane->config.udp_port,
        .port = notice->port,
        .vlan = (uint16_t)(vlan == dataplane->rules->of[notice->port].vlan ? 0 : vlan),
    };

    memcpy(from.mac, data + ETH_SOURCE, MAC_SIZE);
    do {
        size_t length = batch ? RTE_MIN(left, (size_t)batch->segment_size) : left;

        handlers->datagram(handlers->context, &from, payload, length);
        log_handler_drops(dataplane, notice, handlers,
                          &(struct incoming){.data = payload, .length = (uint16_t)length});
        payload += length;
        left -= length;
    } while (left);
}

static void open_notice(struct dataplane *dataplane, const struct notice *notice,
                        const struct dataplane_handlers *handlers, uint64_t now)
{
    if (!dataplane->slots[notice->port].port)
        service_count_drop(dataplane, notice->port, DROP_FILTERED, notice->frame);
    else if (notice->payload_start)
        open_datagrams(dataplane, notice, handlers);
    else if (load_mac(frame_data(notice->frame)) == MAC_PROBE)
        loops_hear(dataplane, notice->port, notice->frame);
    else
        watch_hear_lldp(dataplane, notice->port, notice->frame, now);
    rte_pktmbuf_free(notice->frame);
}

static void learn(struct dataplane *dataplane, const struct sighting *sighting, uint64_t now)
{
    unsigned port = (unsigned)sighting->port;

    if (port < FDB_UPLINKS && (dataplane->bridge.blocked & port_bit(port) || !dataplane->slots[port].port))
        return;
    if (sighting->ip) {
        addresses_hear(dataplane, port, (struct address){sighting->station, now, sighting->ip});
        return;
    }

    unsigned before = fdb_learn(&dataplane->bridge.fdb, sighting->station, port, now);
    if (before != FDB_UNKNOWN) {
        loops_suspect(dataplane, before, station_vlan(sighting->station));
        loops_suspect(dataplane, port, station_vlan(sighting->station));
    }
}

static void serve_worker(struct dataplane *dataplane, struct worker *worker,
                         const struct dataplane_handlers *handlers, uint64_t now)
{
    struct sighting sighting;
    struct mail mail;
    struct notice notice;

    for (unsigned i = 0;
         i < SERVICE_BUDGET && rte_ring_sc_dequeue_elem(worker->sightings, &sighting, sizeof sighting) == 0;
         i++)
        learn(dataplane, &sighting, now);
    for (unsigned i = 0;
         i < SERVICE_BUDGET && rte_ring_sc_dequeue_elem(worker->mail_out, &mail, sizeof mail) == 0; i++)
        handlers->mail(handlers->context, &mail);
    for (unsigned i = 0;
         i < SERVICE_BUDGET && rte_ring_sc_dequeue_elem(worker->notices, &notice, sizeof notice) == 0; i++)
        open_notice(dataplane, &notice, handlers, now);
}

static bool has_work(const struct dataplane *dataplane)
{
    for (unsigned i = 0; i < dataplane->config.workers; i++) {
        const struct worker *worker = dataplane->workers[i];

        if (!rte_ring_empty(worker->sightings) || !rte_ring_empty(worker->mail_out) ||
            !rte_ring_empty(worker->notices))
            return true;
    }
    return false;
}

uint64_t dataplane_service(struct dataplane *dataplane, const struct dataplane_handlers *handlers,
                           uint64_t now)
{
    bool backlogged = false;

    dataplane->log = handlers->log;
    dataplane->log_context = handlers->context;
    doorbell_disarm(&dataplane->bell);
    doorbell_silence(&dataplane->bell);
    for (unsigned i = 0; i < dataplane->config.workers; i++)
        serve_worker(dataplane, dataplane->workers[i], handlers, now);
    for (unsigned i = 0; i < dataplane->config.workers; i++)
        backlogged |= backlog_push(&dataplane->backlogs[i], dataplane->workers[i]);
    if (now >= dataplane->next_sweep)
        watch_sweep(dataplane, now);

    doorbell_arm(&dataplane->bell);
    if (has_work(dataplane))
        doorbell_ring(&dataplane->bell);
    return backlogged ? now + BACKLOG_RETRY : dataplane->next_sweep;
}
