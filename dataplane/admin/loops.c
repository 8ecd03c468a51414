/* Finds cabling loops. Each port sends probes, and one that comes back has gone round a loop, so one of its
 * two ports is blocked. A blocked port still sends and hears probes, which is how it learns that the loop has
 * gone. Control thread only.
 *
 * Switches of our own kind pass on each other's probes here, not in the bridge, so that only one of them
 * acts:
 * - Each probe is passed on once, so it cannot circle and return to a switch that is not part of the loop.
 * - A blocked port lets through only the probes of switches with a lower address. The lowest goes on seeing
 *   the loop, and the others see it broken and unblock.
 * - A parent's probes stop at its children, so it never cuts off a rack for a fault that the leaf can mend.
 */
#include "dataplane/port/tag.h"
#include "dataplane/state.h"
#include "proto/text.h"

#define PROBE_INTERVAL SECOND

enum {
    QUIET_PROBES = 3, /* that must go unanswered before a port is unblocked */

    PROBE_IP = ETH_SIZE,
    PROBE_SLOT = PROBE_IP + 4,
    PROBE_CLIMBED = PROBE_SLOT + 1, /* set once it has gone up an uplink */
    PROBE_VLAN = PROBE_CLIMBED + 1,
    PROBE_SECRET = PROBE_VLAN + 2, /* a port's own, so that a host cannot get another port blocked */
    PROBE_NUMBER = PROBE_SECRET + 8,
};

static bool is_blocked(const struct dataplane *dataplane, unsigned slot)
{
    return dataplane->bridge.blocked & port_bit(slot);
}

/* Only a port that probes can be blocked. */
static bool probes(const struct dataplane *dataplane, unsigned slot)
{
    const struct slot *self = &dataplane->slots[slot];

    return watch_has_neighbours(self) && self->config->loop_detection && self->config->kind != PORT_HOST &&
           !bridge_is_uplink(&dataplane->bridge, slot);
}

static void transmit(struct dataplane *dataplane, unsigned slot, const uint8_t *probe, unsigned vlan)
{
    service_transmit(dataplane, slot, probe, ETH_FRAME_MIN,
                     vlan == dataplane->rules->of[slot].vlan ? 0 : vlan);
}

static void send_probe(struct dataplane *dataplane, unsigned slot, unsigned vlan)
{
    uint8_t probe[ETH_FRAME_MIN] = {[PROBE_SLOT] = (uint8_t)slot};

    store_mac(probe, MAC_PROBE);
    store_mac(probe + ETH_SOURCE, mac_of_port(dataplane->config.ip, slot));
    store16(probe + ETH_TYPE, TYPE_PROBE);
    store32(probe + PROBE_IP, dataplane->config.ip);
    store16(probe + PROBE_VLAN, (uint16_t)vlan);
    memcpy(probe + PROBE_SECRET, &dataplane->slots[slot].secret, sizeof(uint64_t));
    store32(probe + PROBE_NUMBER, ++dataplane->loops.probes_sent);
    transmit(dataplane, slot, probe, vlan);
}

void loops_tend(struct dataplane *dataplane, unsigned slot, uint64_t now)
{
    struct slot *self = &dataplane->slots[slot];
    const struct rules *rules = dataplane->rules;
    bool wanted = probes(dataplane, slot);

    if (wanted && now < self->next_probe)
        return;
    if (is_blocked(dataplane, slot) && (!wanted || ++self->quiet_probes > QUIET_PROBES)) {
        dataplane->bridge.blocked &= ~port_bit(slot);
        fdb_expire(&dataplane->bridge.fdb, now, 0); /* hosts may now lie behind it */
        fdb_touch(&dataplane->bridge.fdb);
        watch_report(dataplane, slot, "is no longer blocked", "");
    }
    if (!wanted)
        return;
    self->next_probe = now + PROBE_INTERVAL;
    send_probe(dataplane, slot, rules->of[slot].own_vlan);
    if (self->suspect_vlan != rules->of[slot].own_vlan &&
        rules->carriers[self->suspect_vlan] & port_bit(slot))
        send_probe(dataplane, slot, self->suspect_vlan);
}

void loops_suspect(struct dataplane *dataplane, unsigned slot, unsigned vlan)
{
    if (slot >= DATAPLANE_PORTS || is_blocked(dataplane, slot))
        return;
    dataplane->slots[slot].suspect_vlan = vlan;
    dataplane->slots[slot].next_probe = 0;
}

/* The newer link is the likelier mistake. */
static unsigned choose_victim(const struct dataplane *dataplane, unsigned origin, unsigned arrival)
{
    uint64_t origin_since = dataplane->slots[origin].up_since, since = dataplane->slots[arrival].up_since;

    if (!probes(dataplane, arrival))
        return origin;
    if (origin_since != since)
        return origin_since > since ? origin : arrival;
    return RTE_MAX(origin, arrival);
}

static void hear_own(struct dataplane *dataplane, unsigned arrival, const uint8_t *probe)
{
    unsigned origin = probe[PROBE_SLOT];

    if (origin >= DATAPLANE_PORTS || !probes(dataplane, origin) ||
        memcmp(probe + PROBE_SECRET, &dataplane->slots[origin].secret, sizeof(uint64_t)) != 0)
        return;

    unsigned slot = choose_victim(dataplane, origin, arrival);
    struct slot *victim = &dataplane->slots[slot];
    victim->quiet_probes = 0;
    victim->suspect_vlan = load16(probe + PROBE_VLAN) & TAG_VLAN_MASK;
    if (is_blocked(dataplane, slot))
        return;
    dataplane->bridge.blocked |= port_bit(slot);
    fdb_expire(&dataplane->bridge.fdb, NEVER, 0); /* the loop has taught it wrong places */
    fdb_touch(&dataplane->bridge.fdb);
    victim->loops++;
    if (origin == arrival)
        snprintf(victim->reason, sizeof victim->reason, "there is a loop in the network behind it");
    else
        text_format(victim->reason, sizeof victim->reason, "it forms a loop with port \"%s\"",
                    dataplane->slots[slot == origin ? arrival : origin].last_name);
    watch_report(dataplane, slot, "is blocked", victim->reason);
}

static bool is_new(struct loops *loops, const uint8_t *probe)
{
    uint64_t name;

    memcpy(&name, probe + PROBE_SECRET, sizeof name);
    name += load32(probe + PROBE_NUMBER);
    for (size_t i = 0; i < RTE_DIM(loops->passed); i++)
        if (loops->passed[i] == name)
            return false;
    loops->passed[loops->passed_count++ % RTE_DIM(loops->passed)] = name;
    return true;
}

static void pass_on(struct dataplane *dataplane, unsigned arrival, uint8_t *probe, unsigned vlan)
{
    const struct bridge *bridge = &dataplane->bridge;
    const struct rules *rules = dataplane->rules;
    uint32_t sender = load32(probe + PROBE_IP);
    uint64_t open =
        rules->members & rules->carriers[vlan] & ~(sender < dataplane->config.ip ? 0 : bridge->blocked);
    bool climbed = probe[PROBE_CLIMBED];

    if (!(open & port_bit(arrival)) || bridge_parent(bridge, sender) ||
        (bridge_is_uplink(bridge, arrival) && !climbed) || !is_new(&dataplane->loops, probe))
        return;

    struct transit transit = {open, arrival, vlan, load_mac(probe + ETH_SOURCE), MAC_PROBE};
    for (uint64_t ports = bridge_route(bridge, &transit).ports; ports; ports &= ports - 1) {
        unsigned slot = (unsigned)__builtin_ctzll(ports);

        probe[PROBE_CLIMBED] = climbed || bridge_is_uplink(bridge, slot);
        transmit(dataplane, slot, probe, vlan);
    }
}

void loops_hear(struct dataplane *dataplane, unsigned slot, struct rte_mbuf *frame)
{
    uint8_t *probe = frame_data(frame);

    if (frame->pkt_len < PROBE_NUMBER + sizeof(uint32_t) || load16(probe + ETH_TYPE) != TYPE_PROBE)
        return;
    if (load32(probe + PROBE_IP) == dataplane->config.ip) {
        hear_own(dataplane, slot, probe);
    } else {
        uint8_t copy[ETH_FRAME_MIN] = {0};

        memcpy(copy, probe, PROBE_NUMBER + sizeof(uint32_t));
        pass_on(dataplane, slot, copy, frame_vlan(frame));
    }
}
