#include "dataplane/state.h"

#include <stdlib.h>
#include <sys/random.h>

struct port *slot_open_port(struct dataplane *dataplane, unsigned slot, const struct port_config *config,
                            bool *absent, struct dataplane_error *error)
{
    struct port_plan plan;
    bool good = port_check(&dataplane->config, config, &plan, error);
    const struct pools *pools = good ? bank_choose(&dataplane->bank, &plan.pools, error) : NULL;

    *absent = plan.absent;
    if (!pools)
        return NULL;
    return port_open(&(struct port){.switch_config = &dataplane->config,
                                    .config = *config,
                                    .pools = pools,
                                    .readers = dataplane->readers,
                                    .index = slot,
                                    .mtu = plan.pools.mtu,
                                    .node = plan.pools.node},
                     error);
}

void slot_close_port(struct dataplane *dataplane, unsigned slot)
{
    struct slot *self = &dataplane->slots[slot];
    struct port *port = self->port;

    if (!port)
        return;
    self->port = NULL;
    slots_publish(dataplane);
    watch_link(dataplane, slot, false, dataplane_now());
    self->missed += port->driver->missed(port);
    port_close(port);
}

void slot_renew(struct dataplane *dataplane, unsigned slot, const char *name)
{
    struct slot *self = &dataplane->slots[slot];

    if (strcmp(self->last_name, name) != 0)
        mirrors_forget(dataplane, slot);
    lldp_expire(&self->neighbours, NEVER);
    *self = (struct slot){0};
    snprintf(self->last_name, sizeof self->last_name, "%s", name);
    if (getrandom(&self->secret, sizeof self->secret, 0) != sizeof self->secret)
        self->secret = dataplane_now();
    memset(dataplane->drop_logs[slot], 0, sizeof dataplane->drop_logs[slot]);
    for (unsigned i = 0; i < dataplane->config.workers && dataplane->workers[i]; i++) {
        memset(&dataplane->workers[i]->queues[slot].counters, 0, sizeof(struct queue_counters));
        memset(dataplane->workers[i]->drops[slot], 0, sizeof dataplane->workers[i]->drops[slot]);
    }
}

static struct port_rules rules_of(const struct port_config *config)
{
    unsigned vlan = port_untagged_vlan(config);

    return (struct port_rules){
        .vlan = (uint16_t)vlan,
        .own_vlan = (uint16_t)(vlan ? vlan : vlan_set_first(&config->trunk)),
        .engines = !config->no_engines,
        .lldp = config->lldp,
        .storm_limit = config->storm_limit,
        .ecn_threshold_bytes = config->ecn_threshold_bytes,
    };
}

static void add_slot(struct rules *rules, struct slot *slot, unsigned index)
{
    uint64_t bit = slot->port ? port_bit(index) : 0;
    const struct port_config *config = slot->config;
    bool all = !config->vlan && !vlan_set_first(&config->trunk);
    unsigned untagged = port_untagged_vlan(config);

    slot->tagged = (struct vlan_set){0};
    rules->carriers[untagged] |= untagged ? bit : 0;
    for (unsigned vlan = 1; vlan <= VLAN_MAX; vlan++) {
        if (vlan != untagged && (all || vlan_set_has(&config->trunk, vlan))) {
            rules->carriers[vlan] |= bit;
            vlan_set_add(&slot->tagged, vlan);
        }
    }
    if (!slot->port)
        return;
    rules->members |= slot->port->bridges ? bit : 0;
    rules->ports[index] = slot->port;
    rules->of[index] = rules_of(config);
}

void slots_publish(struct dataplane *dataplane)
{
    struct rules *rules = &dataplane->rule_books[++dataplane->generation % 2];

    memset(rules, 0, sizeof *rules);
    rules->generation = dataplane->generation;
    rules->matrices = dataplane->matrices;
    rules->intercept = dataplane->interception.rules;
    memcpy((void *)rules->mirrors, (const void *)dataplane->mirrors, sizeof rules->mirrors);
    for (unsigned i = 0; i < DATAPLANE_PORTS; i++) {
        if (dataplane->slots[i].config)
            add_slot(rules, &dataplane->slots[i], i);
        for (enum mirror_direction direction = 0; direction < MIRROR_DIRECTIONS; direction++)
            rules->of[i].mirrors[direction] = mirrors_of(dataplane, i, direction);
    }
    dataplane->rules = rules;
    for (unsigned i = 0; i < dataplane->launched; i++)
        doorbell_ring(&dataplane->workers[i]->bell);
    readers_wait(dataplane->readers);
    intercept_steer(dataplane);
}

void slots_pin_static_macs(struct dataplane *dataplane)
{
    const struct dataplane_config *config = &dataplane->config;
    struct fdb_entry entries[DATAPLANE_STATIC_MACS];

    for (unsigned i = 0; i < config->static_mac_count; i++) {
        const struct static_mac_config *entry = &config->static_macs[i];

        entries[i] = (struct fdb_entry){
            .station = static_station(config, entry),
            .port = bridge_logical_port(&dataplane->bridge, dataplane->slot_of[entry->port], entry->mac),
        };
    }
    fdb_pin(&dataplane->bridge.fdb, entries, config->static_mac_count);
}
