/* The nouns of tribctl that describe the ports and the bridge. */
#include "control/common/row.h"
#include "control/config/describe.h"
#include "control/daemon/answers.h"
#include "control/daemon/show_peers.h"
#include "dataplane/port/headers.h"

json_t *show_port(const struct request *request)
{
    json_t *rows = json_array();
    struct port_status port;

    for (unsigned i = 0; dataplane_port_status(request->daemon->dataplane, i, &port); i++) {
        json_t *row = add_row(rows);

        put_text(row, "name", port.name);
        put_text(row, "kind", port.kind);
        put_text(row, "device", port.device);
        put_text(row, "link", port.link_up ? "up" : "down");
        put_text(row, "state", port.state);
        put_flag(row, "uplink", port.uplink);
        put_number(row, "mtu", port.mtu);
        put_number(row, "queues", port.queues);
        put_number(row, "rx_packets", port.rx_packets);
        put_number(row, "rx_bytes", port.rx_bytes);
        put_number(row, "rx_missed", port.rx_missed);
        put_number(row, "tx_packets", port.tx_packets);
        put_number(row, "tx_bytes", port.tx_bytes);
        put_number(row, "tx_dropped", port.tx_dropped);
        put_number(row, "handoffs", port.handoffs);
        put_text(row, "steering", port.steering);
        put_text(row, "steering_reason", port.steering_reason);
    }
    return rows;
}

static json_t *worker_numbers(unsigned mask)
{
    json_t *workers = json_array();

    for (; mask; mask &= mask - 1)
        json_array_append_new(workers, json_integer(__builtin_ctz(mask)));
    return workers;
}

json_t *show_link(const struct request *request)
{
    json_t *rows = json_array();
    struct port_status port;

    for (unsigned i = 0; dataplane_port_status(request->daemon->dataplane, i, &port); i++) {
        json_t *row = add_row(rows);

        put_text(row, "port", port.name);
        put_text(row, "state", port.state);
        put_flag(row, "engines", port.engines);
        put_number_if(row, "node", port.node != NODE_ANY, (uint64_t)port.node);
        json_object_set_new(row, "workers", worker_numbers(port.workers));
        put_number(row, "link_changes", port.link_changes);
        put_number(row, "loops", port.loops);
        put_number(row, "storm_dropped", port.storm_dropped);
        put_number(row, "ecn_marked", port.ecn_marked);
        put_port_health(row, request->daemon, port.number);
        put_text(row, "state_reason", port.state_reason);
    }
    return rows;
}

json_t *show_vlan(const struct request *request)
{
    json_t *rows = json_array();
    struct port_status port;

    for (unsigned i = 0; dataplane_port_status(request->daemon->dataplane, i, &port); i++) {
        json_t *row = add_row(rows);

        put_text(row, "port", port.name);
        put_number_if(row, "untagged", port.vlan, port.vlan);
        json_object_set_new(row, "tagged", port.tagged ? describe_vlans(port.tagged) : json_array());
    }
    return rows;
}

json_t *show_fdb(const struct request *request)
{
    json_t *rows = json_array();
    struct fdb_status entry;

    for (uint32_t cursor = 0; dataplane_fdb_status(request->daemon->dataplane, &cursor, &entry);) {
        json_t *row = add_row(rows);

        put_text(row, "mac", text_mac(load_mac(entry.mac)).text);
        put_number(row, "vlan", entry.vlan);
        put_text(row, "port", entry.port);
        put_flag(row, "static", entry.is_static);
        put_number(row, "age_s", entry.age_s);
    }
    return rows;
}

json_t *show_lldp(const struct request *request)
{
    json_t *rows = json_array();
    struct neighbour_status neighbour;

    for (unsigned i = 0; dataplane_neighbour_status(request->daemon->dataplane, i, &neighbour); i++) {
        json_t *row = add_row(rows);

        put_text(row, "port", neighbour.port);
        put_text(row, "system_name", neighbour.system_name);
        put_text(row, "chassis_id", neighbour.chassis_id);
        put_text(row, "port_id", neighbour.port_id);
        put_text(row, "port_description", neighbour.port_description);
        put_text(row, "address", neighbour.address);
        put_number(row, "expires_s", neighbour.expires_s);
        put_text(row, "system_description", neighbour.system_description);
    }
    return rows;
}
