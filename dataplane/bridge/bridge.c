#include "dataplane/bridge/bridge.h"

#include <limits.h>
#include <rte_jhash.h>

static uint64_t only(unsigned port)
{
    return UINT64_C(1) << port;
}

void bridge_init(struct bridge *bridge, const struct dataplane_config *config)
{
    bridge->config = config;
    bridge->uplinks = 0;
    bridge->links_up = UINT64_MAX;
    bridge->usable_parents = UINT_MAX;
    for (unsigned i = 0; i < config->parent_count; i++)
        bridge->uplinks |= only(config->parents[i].port);
}

const struct parent_config *bridge_parent(const struct bridge *bridge, uint32_t ip)
{
    for (unsigned i = 0; i < bridge->config->parent_count; i++)
        if (bridge->config->parents[i].ip == ip)
            return &bridge->config->parents[i];
    return NULL;
}

/* A rendezvous hash: both directions of a conversation choose the same parent, however each leaf numbers its
 * parents, so that parent learns both addresses. Parents that the manager distrusts are the last resort. */
static uint64_t choose_uplink(const struct bridge *bridge, uint64_t up, uint64_t conversation)
{
    unsigned usable = atomic_load_explicit(&bridge->usable_parents, memory_order_relaxed);
    uint64_t best = 0, best_score = 0;

    for (unsigned i = 0; i < bridge->config->parent_count; i++) {
        const struct parent_config *parent = &bridge->config->parents[i];
        uint64_t score =
            (uint64_t)(usable >> i & 1) << 32 |
            rte_jhash_3words((uint32_t)conversation, (uint32_t)(conversation >> 32), parent->ip, 0);

        if (up & only(parent->port) && score >= best_score) {
            best = only(parent->port);
            best_score = score;
        }
    }
    return best;
}

static uint64_t distrusted_uplinks(const struct bridge *bridge)
{
    unsigned usable = atomic_load_explicit(&bridge->usable_parents, memory_order_relaxed);
    uint64_t ports = bridge->uplinks;

    for (unsigned i = 0; i < bridge->config->parent_count; i++)
        if (usable >> i & 1)
            ports &= ~only(bridge->config->parents[i].port);
    return ports;
}

/* A switch whose place is not known is sought up every uplink. */
static uint64_t ports_to_switch(const struct bridge *bridge, unsigned vlan, uint64_t mac)
{
    const struct parent_config *parent = bridge_parent(bridge, (uint32_t)mac);

    if (parent)
        return only(parent->port);

    unsigned known = fdb_find(&bridge->fdb, station_of(vlan, mac));
    return known < FDB_UPLINKS && !(distrusted_uplinks(bridge) & only(known)) ? only(known) : UINT64_MAX;
}

struct route bridge_route(const struct bridge *bridge, const struct transit *transit)
{
    uint64_t destination = transit->destination;
    uint64_t allowed =
        transit->open & atomic_load_explicit(&bridge->links_up, memory_order_relaxed) &
        ~(bridge_is_uplink(bridge, transit->arrival) ? bridge->uplinks : only(transit->arrival));

    if (mac_is_switch(destination)) {
        uint64_t ports = ports_to_switch(bridge, transit->vlan, destination);

        return (struct route){allowed & ports, ports == UINT64_MAX};
    }

    unsigned known = mac_is_group(destination)
                         ? FDB_UNKNOWN
                         : fdb_find(&bridge->fdb, station_of(transit->vlan, destination));
    if (known < FDB_UPLINKS)
        return (struct route){allowed & only(known), false};

    uint64_t uplink = choose_uplink(bridge, allowed, transit->source + destination);
    return known == FDB_UPLINKS ? (struct route){uplink, false}
                                : (struct route){uplink | (allowed & ~bridge->uplinks), true};
}
