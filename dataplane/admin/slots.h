/* Each configured port has a slot, whose number it keeps through reloads and while its interface is away.
 * Workers know ports by that number, from rules that the control thread replaces whole, under RCU. */
#ifndef DATAPLANE_ADMIN_SLOTS_H
#define DATAPLANE_ADMIN_SLOTS_H

#include "dataplane/admin/addresses.h"
#include "dataplane/bridge/bridge.h"
#include "dataplane/bridge/lldp.h"
#include "dataplane/port/port.h"

struct rules {
    uint64_t generation;
    uint64_t members;                        /* the ports that bridge */
    uint64_t carriers[VLAN_IDS];             /* the open ports that carry each VLAN */
    struct matrix *matrices;                 /* by worker, or NULL */
    const struct intercept_rules *intercept; /* NULL unless a program has a transparent handler or a timer */
    struct mirror *mirrors[MIRRORS];
    struct port *ports[DATAPLANE_PORTS];
    struct port_rules of[DATAPLANE_PORTS];
};

/* The control thread's alone. */
struct slot {
    const struct port_config *config; /* NULL while the slot is free */
    struct port *port;                /* NULL while it is absent */
    char last_name[PORT_NAME_MAX + 1];
    char reason[sizeof(struct dataplane_error)]; /* why it is absent or blocked */
    struct vlan_set tagged;
    uint64_t missed; /* by the ports that it has had before */
    uint64_t link_changes, loops;
    uint64_t up_since; /* 0 while the link is down */
    uint64_t next_open;
    bool watched; /* its link has been looked at */

    uint64_t secret; /* in its loop probes */
    uint64_t next_probe;
    unsigned suspect_vlan, quiet_probes;

    uint64_t next_lldp;
    unsigned quick_lldps;
    bool announced;
    struct neighbours neighbours;
    struct address addresses[ADDRESSES_PER_PORT];
};

static inline uint64_t port_bit(unsigned slot)
{
    return UINT64_C(1) << slot;
}

static inline bool port_carries(const struct port_config *port, unsigned vlan)
{
    if (!port->vlan && !vlan_set_first(&port->trunk))
        return vlan >= 1 && vlan <= VLAN_MAX;
    return vlan && (vlan == port->vlan || vlan_set_has(&port->trunk, vlan));
}

/* 0 if the port drops untagged frames. */
static inline unsigned port_untagged_vlan(const struct port_config *port)
{
    return port->vlan ? port->vlan : port_carries(port, VLAN_DEFAULT) ? VLAN_DEFAULT : 0;
}

static inline uint64_t static_station(const struct dataplane_config *config,
                                      const struct static_mac_config *entry)
{
    return station_of(entry->vlan ? entry->vlan : port_untagged_vlan(&config->ports[entry->port]),
                      entry->mac);
}

/* Opens a port for a slot, which is left alone. The error does not name the port. NULL with `absent` set
 * means that its interface does not exist. */
struct port *slot_open_port(struct dataplane *dataplane, unsigned slot, const struct port_config *config,
                            bool *absent, struct dataplane_error *error);

/* Takes a slot's port from the workers, and closes it. */
void slot_close_port(struct dataplane *dataplane, unsigned slot);

/* Gives a slot that no worker uses to a new port, and starts its counters from zero. */
void slot_renew(struct dataplane *dataplane, unsigned slot, const char *name);

/* Makes rules of the slots, and returns when no worker follows the former ones. */
void slots_publish(struct dataplane *dataplane);

/* Makes the database's static entries those of the configuration. */
void slots_pin_static_macs(struct dataplane *dataplane);

#endif
