/* Which ports a frame leaves by. The uplinks are one logical port, so a fabric needs no spanning tree.
 * The control thread writes a struct bridge, and every worker reads it. Sets of ports are bit masks. */
#ifndef DATAPLANE_BRIDGE_BRIDGE_H
#define DATAPLANE_BRIDGE_BRIDGE_H

#include "dataplane/bridge/fdb.h"
#include "dataplane/port/headers.h"

struct bridge {
    struct fdb fdb;
    const struct dataplane_config *config;
    uint64_t uplinks;
    _Atomic uint64_t links_up, blocked;
    atomic_uint usable_parents;
};

/* Leaves the database alone. */
void bridge_init(struct bridge *bridge, const struct dataplane_config *config);

static inline bool bridge_is_uplink(const struct bridge *bridge, unsigned port)
{
    return bridge->uplinks >> port & 1;
}

/* What the database calls the port that an address was heard on. Any uplink leads to every host, but in three
 * levels only some lead to a given switch. */
static inline unsigned bridge_logical_port(const struct bridge *bridge, unsigned port, uint64_t mac)
{
    return bridge_is_uplink(bridge, port) && !mac_is_switch(mac) ? FDB_UPLINKS : port;
}

/* The parent that has this address, or NULL. */
const struct parent_config *bridge_parent(const struct bridge *bridge, uint32_t ip);

/* A frame on its way through. */
struct transit {
    uint64_t open; /* the ports that bridge its VLAN and are not blocked */
    unsigned arrival, vlan;
    uint64_t source, destination;
};

struct route {
    uint64_t ports;
    bool flooded; /* otherwise there is one port at most */
};

struct route bridge_route(const struct bridge *bridge, const struct transit *transit);

#endif
