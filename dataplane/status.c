/* The snapshots behind tribctl. */
#include "dataplane/state.h"

bool dataplane_port_status(struct dataplane *dataplane, unsigned index, struct port_status *status)
{
    if (index >= dataplane->config.port_count)
        return false;

    struct port *port = &dataplane->ports[index];
    *status = (struct port_status){
        .name = port->config->name,
        .kind = port_kind_name(port->config->kind),
        .device = port->config->device,
        .mtu = port->mtu,
        .queues = port->queues,
        .link_up = port_link_up(port),
        .uplink = bridge_is_uplink(&dataplane->bridge, index),
        .state = port_link_up(port) ? "forwarding" : "down",
        .state_reason = "",
        .tagged = &port->config->trunk,
        .steering = port->steering,
        .steering_reason = port->steering_reason,
        .rx_missed = port->driver->missed(port),
    };
    for (unsigned worker = 0; worker < dataplane->config.workers; worker++) {
        const struct queue *queue = &dataplane->workers[worker]->queues[index];

        status->rx_packets += counter_get(&queue->rx_packets);
        status->rx_bytes += counter_get(&queue->rx_bytes);
        status->tx_packets += counter_get(&queue->tx_packets);
        status->tx_bytes += counter_get(&queue->tx_bytes);
        status->tx_dropped += counter_get(&queue->tx_dropped);
        status->handoffs += counter_get(&queue->handoffs);
    }
    return true;
}

bool dataplane_drop_status(const struct dataplane *dataplane, unsigned index, struct drop_status *status)
{
#define X(identifier, name, meaning) {name, meaning, 0, -1},
    static const struct drop_status reasons[] = {FRAME_DROPS(X) WIRE_DROPS(X)};
#undef X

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

bool dataplane_mbuf_status(const struct dataplane *dataplane, unsigned index, struct mbuf_status *status)
{
    return pools_status(&dataplane->pools, index, status);
}

bool dataplane_fdb_status(const struct dataplane *dataplane, uint32_t *cursor, struct fdb_status *status)
{
    struct fdb_entry entry;

    if (!fdb_next(&dataplane->bridge.fdb, cursor, &entry))
        return false;
    *status = (struct fdb_status){.vlan = VLAN_DEFAULT};
    store_mac(status->mac, entry.mac);
    status->port = entry.port == FDB_UPLINKS ? "(uplinks)" : dataplane->config.ports[entry.port].name;
    status->age_s = (unsigned)((dataplane_now() - entry.heard) / SECOND);
    return true;
}
