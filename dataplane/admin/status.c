/* The snapshots behind tribctl. */
#include "dataplane/state.h"

static void add_counters(struct port_status *status, const struct queue_counters *counters)
{
    status->rx_packets += counter_get(&counters->rx_packets);
    status->rx_bytes += counter_get(&counters->rx_bytes);
    status->tx_packets += counter_get(&counters->tx_packets);
    status->tx_bytes += counter_get(&counters->tx_bytes);
    status->tx_dropped += counter_get(&counters->tx_dropped);
    status->handoffs += counter_get(&counters->handoffs);
    status->storm_dropped += counter_get(&counters->storm_dropped);
    status->ecn_marked += counter_get(&counters->ecn_marked);
}

static void describe_open_port(struct port_status *status, struct port *port, bool blocked)
{
    status->mtu = port->mtu;
    status->queues = port->queues;
    status->node = port->node;
    status->workers = port->workers;
    status->steering = port->steering;
    status->steering_reason = port->steering_reason;
    status->rx_missed += port->driver->missed(port);
    status->state = blocked ? "blocked" : status->link_up ? "forwarding" : "down";
    if (!blocked)
        status->state_reason = "";
}

bool dataplane_port_status(struct dataplane *dataplane, unsigned index, struct port_status *status)
{
    if (index >= dataplane->config.port_count)
        return false;

    unsigned number = dataplane->slot_of[index];
    const struct slot *slot = &dataplane->slots[number];
    if (slot->port) /* so that what is shown is both fresh and what the bridge goes by */
        watch_link(dataplane, number, port_link_up(slot->port), dataplane_now());
    *status = (struct port_status){
        .name = slot->config->name,
        .kind = port_kind_name(slot->config->kind),
        .device = slot->config->device,
        .number = number,
        .mtu = slot->config->mtu,
        .link_up = slot->up_since != 0,
        .uplink = bridge_is_uplink(&dataplane->bridge, number),
        .engines = !slot->config->no_engines,
        .state = "absent",
        .state_reason = slot->reason,
        .vlan = port_untagged_vlan(slot->config),
        .tagged = &slot->tagged,
        .node = NODE_ANY,
        .link_changes = slot->link_changes,
        .loops = slot->loops,
        .steering = "none",
        .steering_reason = "the port is absent",
        .rx_missed = slot->missed,
    };
    if (slot->port)
        describe_open_port(status, slot->port, dataplane->bridge.blocked & port_bit(number));
    for (unsigned worker = 0; worker < dataplane->config.workers; worker++)
        add_counters(status, &dataplane->workers[worker]->queues[number].counters);
    return true;
}

#define X(identifier, name, meaning, advice) {name, meaning, advice, 0, -1},
static const struct drop_status reasons[DROP_REASONS] = {FRAME_DROPS(X) WIRE_DROPS(X)};
#undef X

bool dataplane_drop_status(const struct dataplane *dataplane, unsigned index, struct drop_status *status)
{
    if (index >= RTE_DIM(reasons))
        return false;
    *status = reasons[index];
    if (index < DROP_COUNT)
        status->count = dataplane->drops[index];
    else
        status->wire_reason = (int)index - DROP_COUNT;
    for (unsigned i = 0; i < dataplane->config.workers; i++) {
        const struct worker *worker = dataplane->workers[i];

        status->count += index < DROP_COUNT ? counter_get(&worker->set.drops[index])
                                            : host_drops(worker->host, status->wire_reason);
    }
    return true;
}

bool dataplane_port_drop_status(const struct dataplane *dataplane, uint32_t *cursor,
                                struct port_drop_status *status)
{
    const struct dataplane_config *config = &dataplane->config;

    while (*cursor < DROP_REASONS * config->port_count) {
        unsigned reason = *cursor / config->port_count, index = *cursor % config->port_count;
        unsigned slot = dataplane->slot_of[index];
        const struct drop_log *logs[1 + DATAPLANE_WORKERS] = {&dataplane->drop_logs[slot][reason]};

        ++*cursor;
        for (unsigned i = 0; i < config->workers; i++)
            logs[1 + i] = &dataplane->workers[i]->drops[slot][reason];
        *status = (struct port_drop_status){.name = reasons[reason].name,
                                            .meaning = reasons[reason].meaning,
                                            .advice = reasons[reason].advice,
                                            .port = config->ports[index].name};
        drop_log_merge(logs, 1 + config->workers, status);
        if (status->count)
            return true;
    }
    return false;
}

void status_measure_load(struct dataplane *dataplane, uint64_t now)
{
    struct load *load = &dataplane->load;

    if (now < load->measured + SECOND)
        return;
    for (unsigned i = 0; i < dataplane->config.workers; i++) {
        uint64_t busy_ns = counter_get(&dataplane->workers[i]->busy_ns);

        /* A turn counts when it ends, and may have begun in the second before. */
        load->shares[i] = RTE_MIN((double)(busy_ns - load->busy_ns[i]) / (double)(now - load->measured), 1.0);
        load->busy_ns[i] = busy_ns;
    }
    load->measured = now;
}

bool dataplane_lcore_status(const struct dataplane *dataplane, unsigned index, struct lcore_status *status)
{
    if (index >= dataplane->config.workers)
        return false;
    *status = (struct lcore_status){
        .worker = index,
        .lcore = index + 1,
        .busy_ns = counter_get(&dataplane->workers[index]->busy_ns),
        .busy_share = dataplane->load.shares[index],
    };
    status->total_ns = dataplane_now() - dataplane->load.started;
    return true;
}

bool dataplane_mbuf_status(const struct dataplane *dataplane, unsigned index, struct mbuf_status *status)
{
    return index / POOL_KIND_COUNT < dataplane->bank.count &&
           pools_status(&dataplane->bank.sets[index / POOL_KIND_COUNT], index % POOL_KIND_COUNT, status);
}

bool dataplane_fdb_status(const struct dataplane *dataplane, uint32_t *cursor, struct fdb_status *status)
{
    struct fdb_entry entry;

    if (!fdb_next(&dataplane->bridge.fdb, cursor, &entry))
        return false;
    *status = (struct fdb_status){
        .port = entry.port == FDB_UPLINKS ? "(uplinks)" : dataplane->slots[entry.port].last_name,
        .vlan = station_vlan(entry.station),
        .is_static = entry.is_static,
        .age_s = entry.is_static ? 0 : (unsigned)((dataplane_now() - entry.heard) / SECOND),
    };
    store_mac(status->mac, entry.station);
    return true;
}

bool dataplane_neighbour_status(const struct dataplane *dataplane, unsigned index,
                                struct neighbour_status *status)
{
    for (unsigned i = 0; i < dataplane->config.port_count; i++) {
        const struct slot *slot = &dataplane->slots[dataplane->slot_of[i]];

        if (index >= slot->neighbours.count) {
            index -= slot->neighbours.count;
            continue;
        }

        const struct neighbour *neighbour = slot->neighbours.all[index];
        uint64_t now = dataplane_now();
        *status = (struct neighbour_status){
            .port = slot->config->name,
            .chassis_id = neighbour->texts[NEIGHBOUR_CHASSIS_ID],
            .port_id = neighbour->texts[NEIGHBOUR_PORT_ID],
            .port_description = neighbour->texts[NEIGHBOUR_PORT_DESCRIPTION],
            .system_name = neighbour->texts[NEIGHBOUR_SYSTEM_NAME],
            .system_description = neighbour->texts[NEIGHBOUR_SYSTEM_DESCRIPTION],
            .address = neighbour->texts[NEIGHBOUR_ADDRESS],
            .expires_s = neighbour->expiry > now ? (unsigned)((neighbour->expiry - now) / SECOND) : 0,
        };
        return true;
    }
    return false;
}
