/* What can be said of a configuration before anything is opened. */
#include "dataplane/error.h"
#include "dataplane/state.h"

enum {
    BASE_BYTES = 24 << 20,   /* the EAL, the drivers and the forwarding database */
    WORKER_BYTES = 2 << 20,  /* its rings */
    SPARE_BYTES = 128 << 20, /* for what later ports bring of their own */
};

static bool check_limits(const struct dataplane_config *config, struct dataplane_error *error)
{
    unsigned ethdevs = 0;

    if (config->workers < 1 || config->workers > DATAPLANE_WORKERS)
        return error_set(error, "a switch takes 1 to %d workers, not %u", DATAPLANE_WORKERS, config->workers);
    if (config->port_count < 1 || config->port_count > DATAPLANE_PORTS)
        return error_set(error, "a switch takes 1 to %d ports, not %u", DATAPLANE_PORTS, config->port_count);
    if (config->udp_port > UINT16_MAX - LIMIT_SHARDS ||
        (!config->udp_port && (config->port_count > 1 || config->ports[0].kind != PORT_UDP)))
        return error_set(error, "udp_port must be 1 to %d, since data takes the %d ports after it",
                         UINT16_MAX - LIMIT_SHARDS, LIMIT_SHARDS);
    for (unsigned i = 0; i < config->port_count; i++) {
        if (config->ports[i].kind != PORT_LINUX && config->ports[i].kind != PORT_UDP &&
            ++ethdevs > DATAPLANE_ETHDEVS) {
            error_set(error, "DPDK drives at most %d ports; ports of kind linux do not count",
                      DATAPLANE_ETHDEVS);
            return error_blame(error, config, i);
        }
    }
    return true;
}

static bool check_port(const struct dataplane_config *config, unsigned index, struct dataplane_error *error)
{
    const struct port_config *port = &config->ports[index];

    if (port->vlan > VLAN_MAX || vlan_set_has(&port->trunk, 0) || vlan_set_has(&port->trunk, VLAN_MAX + 1))
        return error_set(error, "VLANs go from 1 to %d", VLAN_MAX);
    for (unsigned i = 0; i < config->parent_count; i++)
        if (config->parents[i].port == index && port->no_engines)
            return error_set(error, "it leads to a parent, which needs the engines; set engines = true;");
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

static bool check_static_mac(const struct dataplane_config *config, unsigned index,
                             struct dataplane_error *error)
{
    const struct static_mac_config *entry = &config->static_macs[index];

    if (entry->mac == 0 || mac_is_group(entry->mac) || entry->mac == mac_of_switch(config->ip))
        return error_set(error, "it is zero, a group address or the switch's own; give a host's");
    if (entry->port >= config->port_count || config->ports[entry->port].kind == PORT_UDP)
        return error_set(error, "its port does not bridge; name another");

    const struct port_config *port = &config->ports[entry->port];
    uint64_t station = static_station(config, entry);
    if (station_vlan(station) == 0)
        return error_set(error, "port \"%s\" has no untagged VLAN; give the entry a vlan", port->name);
    if (entry->vlan > VLAN_MAX || !port_carries(port, station_vlan(station)))
        return error_set(error, "port \"%s\" does not carry VLAN %u; add it to the port's trunk", port->name,
                         entry->vlan);
    for (const struct static_mac_config *other = config->static_macs; other < entry; other++)
        if (other->mac == entry->mac && static_station(config, other) == station)
            return error_set(error, "it is listed twice in VLAN %u; remove one", station_vlan(station));
    return true;
}

static bool blame_static_mac(struct dataplane_error *error, const struct dataplane_config *config,
                             unsigned index)
{
    struct dataplane_error cause = *error;
    uint8_t mac[MAC_SIZE];

    store_mac(mac, config->static_macs[index].mac);
    error_set(error, "static MAC %02x:%02x:%02x:%02x:%02x:%02x: %s", mac[0], mac[1], mac[2], mac[3], mac[4],
              mac[5], cause.text);
    error->static_mac = (int)index;
    return false;
}

bool check_settings(const struct dataplane_config *config, struct dataplane_error *error)
{
    if (!check_limits(config, error))
        return false;
    for (unsigned i = 0; i < config->port_count; i++)
        if (!check_port(config, i, error))
            return error_blame(error, config, i);
    if (config->static_mac_count > DATAPLANE_STATIC_MACS)
        return error_set(error, "a switch takes at most %d static MACs", DATAPLANE_STATIC_MACS);
    for (unsigned i = 0; i < config->static_mac_count; i++)
        if (!check_static_mac(config, i, error))
            return blame_static_mac(error, config, i);
    return true;
}

bool check_ports(const struct dataplane_config *config, struct bank *bank, size_t *own_bytes,
                 struct dataplane_error *error)
{
    *own_bytes = 0;
    for (unsigned i = 0; i < config->port_count; i++) {
        struct port_plan plan;

        if (!port_check(config, &config->ports[i], &plan, error) &&
            !(plan.absent && config->ports[i].optional))
            return error_blame(error, config, i);
        bank_plan(bank, &plan.pools);
        *own_bytes += plan.own_bytes;
    }
    return true;
}

bool dataplane_check(const struct dataplane_config *config, struct dataplane_needs *needs,
                     struct dataplane_error *error)
{
    struct bank bank = {0};
    size_t own_bytes;

    if (!check_settings(config, error) || !check_ports(config, &bank, &own_bytes, error))
        return false;
    *needs = (struct dataplane_needs){
        .memory_bytes = BASE_BYTES + (size_t)config->workers * WORKER_BYTES + bank_bytes(&bank) + own_bytes,
        .spare_bytes =
            SPARE_BYTES + pools_bytes(&(struct pool_plan){.workers = config->workers, .mtu = LIMIT_MTU_MAX}),
    };
    for (unsigned i = 0; i < config->port_count; i++)
        if (config->ports[i].kind == PORT_PCI)
            needs->pci[needs->pci_count++] = config->ports[i].device;
    return true;
}
