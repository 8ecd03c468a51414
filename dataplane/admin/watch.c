/* The control thread's periodic look at every port: its interface, its link and its LLDP neighbours. */
#include "dataplane/state.h"
#include "proto/text.h"

#define SWEEP_INTERVAL (200 * MILLISECOND)
#define OPEN_RETRY SECOND /* after a failure other than a missing interface */
#define LLDP_INTERVAL (30 * SECOND)

enum {
    LLDP_TTL_S = 120,
    LLDP_QUICK = 3, /* frames a second apart, for a new link or neighbour */
};

void watch_report(struct dataplane *dataplane, unsigned slot, const char *event, const char *detail)
{
    char line[sizeof dataplane->slots->reason + 128];

    if (!dataplane->log)
        return;
    text_format(line, sizeof line, "port \"%s\" %s%s%s", dataplane->slots[slot].last_name, event,
                detail[0] ? ": " : "", detail);
    dataplane->log(dataplane->log_context, line);
}

bool watch_has_neighbours(const struct slot *slot)
{
    return slot->port && slot->up_since && slot->port->bridges && slot->config->kind != PORT_PCAP;
}

void watch_link(struct dataplane *dataplane, unsigned slot, bool up, uint64_t now)
{
    struct slot *self = &dataplane->slots[slot];
    bool first = !self->watched;

    self->watched = true;
    if (!first && up == (self->up_since != 0))
        return;
    self->up_since = up ? now : 0;
    self->next_probe = self->next_lldp = 0;
    self->quick_lldps = LLDP_QUICK;
    if (up) {
        dataplane->bridge.links_up |= port_bit(slot);
    } else {
        dataplane->bridge.links_up &= ~port_bit(slot);
        dataplane->bridge.blocked &= ~port_bit(slot);
        fdb_expire(&dataplane->bridge.fdb, 0, port_bit(slot));
        lldp_expire(&self->neighbours, NEVER);
    }
    fdb_touch(&dataplane->bridge.fdb);
    if (!first) {
        self->link_changes++;
        watch_report(dataplane, slot, up ? "is up" : "is down", "");
    }
}

void watch_reopen(struct dataplane *dataplane, unsigned slot, uint64_t now)
{
    struct slot *self = &dataplane->slots[slot];
    struct dataplane_error error;
    bool absent;

    self->port = slot_open_port(dataplane, slot, self->config, &absent, &error);
    if (self->port) {
        slots_publish(dataplane);
        watch_link(dataplane, slot, port_link_up(self->port), now);
        return;
    }
    self->next_open = absent ? 0 : now + OPEN_RETRY;
    if (absent)
        snprintf(error.text, sizeof error.text, "waiting for the interface \"%s\"", self->config->device);
    if (strcmp(self->reason, error.text) != 0)
        watch_report(dataplane, slot, "is absent", error.text);
    snprintf(self->reason, sizeof self->reason, "%s", error.text);
}

static void announce(struct dataplane *dataplane, unsigned slot, unsigned ttl_s)
{
    struct slot *self = &dataplane->slots[slot];
    uint8_t frame[LLDP_FRAME_MAX];
    unsigned length = lldp_write(&(struct lldp_self){.source_mac = mac_of_port(dataplane->config.ip, slot),
                                                     .ip = dataplane->config.ip,
                                                     .name = dataplane->config.name,
                                                     .port = self->config,
                                                     .vlan = port_untagged_vlan(self->config),
                                                     .ttl_s = ttl_s},
                                 frame);

    service_transmit(dataplane, slot, frame, length, 0);
    self->announced = ttl_s > 0;
}

static void tend_lldp(struct dataplane *dataplane, unsigned slot, uint64_t now)
{
    struct slot *self = &dataplane->slots[slot];

    lldp_expire(&self->neighbours, self->config->lldp ? now : NEVER);
    if (!self->config->lldp && self->announced)
        announce(dataplane, slot, 0);
    if (!self->config->lldp || now < self->next_lldp)
        return;
    announce(dataplane, slot, LLDP_TTL_S);
    self->quick_lldps -= self->quick_lldps > 0;
    self->next_lldp = now + (self->quick_lldps ? SECOND : LLDP_INTERVAL);
}

void watch_hear_lldp(struct dataplane *dataplane, unsigned slot, const struct rte_mbuf *frame, uint64_t now)
{
    struct slot *self = &dataplane->slots[slot];
    enum lldp_outcome outcome = lldp_hear(&self->neighbours, frame_data(frame), frame->pkt_len, now);

    if (outcome == LLDP_REFUSED)
        service_count_drop(dataplane, slot, DROP_LLDP, frame);
    if (outcome == LLDP_NEW && !self->quick_lldps) {
        self->quick_lldps = LLDP_QUICK;
        self->next_lldp = 0;
    }
}

void watch_say_goodbye(struct dataplane *dataplane)
{
    for (unsigned i = 0; i < DATAPLANE_PORTS; i++)
        if (dataplane->slots[i].announced && dataplane->slots[i].up_since)
            announce(dataplane, i, 0);
}

static bool has_host_port(const struct dataplane_config *config)
{
    for (unsigned i = 0; i < config->port_count; i++)
        if (config->ports[i].kind == PORT_HOST)
            return true;
    return false;
}

static void tend_port(struct dataplane *dataplane, unsigned slot, uint64_t now)
{
    struct slot *self = &dataplane->slots[slot];

    if (self->port && interface_is_gone(&self->port->interface))
        slot_close_port(dataplane, slot);
    if (!self->port && now >= self->next_open)
        watch_reopen(dataplane, slot, now);
    watch_link(dataplane, slot, self->port && port_link_up(self->port), now);
}

void watch_sweep(struct dataplane *dataplane, uint64_t now)
{
    const struct dataplane_config *config = &dataplane->config;
    uint64_t life = config->ageing_s * SECOND;
    bool hush = has_host_port(config);

    for (unsigned i = 0; i < config->port_count; i++)
        tend_port(dataplane, dataplane->slot_of[i], now);
    for (unsigned i = 0; i < config->port_count; i++) {
        unsigned slot = dataplane->slot_of[i];

        if (dataplane->slots[slot].port)
            interface_hush(&dataplane->slots[slot].port->interface, hush);
        if (watch_has_neighbours(&dataplane->slots[slot])) {
            loops_tend(dataplane, slot, now);
            tend_lldp(dataplane, slot, now);
        }
    }
    fdb_expire(&dataplane->bridge.fdb, life && now > life ? now - life : 0,
               ~dataplane->bridge.links_up | dataplane->bridge.blocked);
    status_measure_load(dataplane, now);
    dataplane->next_sweep = now + SWEEP_INTERVAL;
}
