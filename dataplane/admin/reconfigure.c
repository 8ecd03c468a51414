/* Changes the ports and their rules under traffic. All that can fail is the opening of ports, so that comes
 * first, and the workers then see everything else change at once. */
#include "dataplane/error.h"
#include "dataplane/state.h"

#include <stdlib.h>

enum {
    NO_SLOT = DATAPLANE_PORTS
};

/* The arrays go by a port's place in the new configuration; the masks by slot. */
struct change {
    struct dataplane *dataplane;
    const struct dataplane_config *wanted;
    unsigned slots[DATAPLANE_PORTS];
    struct port *opened[DATAPLANE_PORTS];
    uint64_t kept;   /* ports that stay open as they are */
    uint64_t taken;  /* by the new configuration */
    uint64_t closed; /* early, because a new port needed the device or the slot */
};

static unsigned find_port(const struct dataplane_config *config, const char *name)
{
    unsigned index = 0;

    while (index < config->port_count && strcmp(config->ports[index].name, name) != 0)
        index++;
    return index;
}

static bool same_device(const struct port_config *a, const struct port_config *b)
{
    return a->kind == b->kind && strcmp(a->device, b->device) == 0 && strcmp(a->input, b->input) == 0 &&
           strcmp(a->output, b->output) == 0 && a->mtu == b->mtu && a->address.ip == b->address.ip &&
           a->address.prefix_length == b->address.prefix_length && a->gateway == b->gateway;
}

static bool is_fixed(const struct port_config *port)
{
    return port->kind == PORT_PCI || port->kind == PORT_UDP;
}

/* The new configuration, with all that cannot change as it is now. */
static struct dataplane_config *merge(const struct dataplane_config *now,
                                      const struct dataplane_config *config)
{
    struct dataplane_config *wanted = malloc(sizeof *wanted);

    if (!wanted)
        return NULL;
    *wanted = *config;
    wanted->ip = now->ip;
    wanted->udp_port = now->udp_port;
    wanted->workers = now->workers;
    wanted->parent_count = 0;
    return wanted;
}

static bool refuse(const struct change *change, const struct port_config *port, const char *what,
                   struct dataplane_error *error)
{
    unsigned index = find_port(change->wanted, port->name);

    error_set(error, "port \"%s\": adding, removing or changing %s needs a restart", port->name, what);
    error->port = index < change->wanted->port_count ? (int)index : -1;
    return false;
}

static bool match_old_port(struct change *change, unsigned slot, struct dataplane_error *error)
{
    const struct port_config *old = change->dataplane->slots[slot].config;
    const struct dataplane_config *wanted = change->wanted;
    unsigned index = find_port(wanted, old->name);
    bool uplink = bridge_is_uplink(&change->dataplane->bridge, slot);

    if (index < wanted->port_count) {
        change->slots[index] = slot;
        change->taken |= port_bit(slot);
        if (uplink && wanted->ports[index].no_engines) {
            error_set(error, "it leads to a parent, which needs the engines; set engines = true;");
            return error_blame(error, wanted, index);
        }
        if (same_device(old, &wanted->ports[index])) {
            change->kept |= port_bit(slot);
            return true;
        }
    }
    if (uplink)
        return refuse(change, old, "an uplink", error);
    return !is_fixed(old) || refuse(change, old, "a port of kind pci or udp", error);
}

/* Connections remember their slot. So a port gets the one that it had before, or else one never used. */
static unsigned choose_slot(const struct change *change, const char *name)
{
    unsigned best = NO_SLOT, best_score = 0;

    for (unsigned i = 0; i < DATAPLANE_PORTS; i++) {
        const struct slot *slot = &change->dataplane->slots[i];
        unsigned score = slot->config                         ? 1
                         : strcmp(slot->last_name, name) == 0 ? 4
                         : slot->last_name[0]                 ? 2
                                                              : 3;

        if (!(change->taken & port_bit(i)) && score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

static bool assign_slots(struct change *change, struct dataplane_error *error)
{
    const struct dataplane_config *wanted = change->wanted;

    for (unsigned i = 0; i < wanted->port_count; i++)
        change->slots[i] = NO_SLOT;
    for (unsigned slot = 0; slot < DATAPLANE_PORTS; slot++)
        if (change->dataplane->slots[slot].config && !match_old_port(change, slot, error))
            return false;
    for (unsigned i = 0; i < wanted->port_count; i++) {
        if (change->slots[i] == NO_SLOT) {
            change->slots[i] = choose_slot(change, wanted->ports[i].name);
            change->taken |= port_bit(change->slots[i]);
        }
        if (!(change->kept & port_bit(change->slots[i])) && is_fixed(&wanted->ports[i]))
            return refuse(change, &wanted->ports[i], "a port of kind pci or udp", error);
    }
    return true;
}

/* The slots whose ports must close before this one can open. */
static uint64_t in_the_way(const struct change *change, unsigned index)
{
    const char *device = change->wanted->ports[index].device;
    uint64_t slots = 0;

    for (unsigned i = 0; i < DATAPLANE_PORTS; i++) {
        const struct port_config *old = change->dataplane->slots[i].config;

        if (old && (i == change->slots[index] || (device[0] && strcmp(old->device, device) == 0)))
            slots |= port_bit(i);
    }
    return slots;
}

/* What would be refused for its own sake is found while the old port is still open. */
static bool could_open(const struct change *change, unsigned index, struct dataplane_error *error)
{
    const struct port_config *port = &change->wanted->ports[index];
    struct port_plan plan;

    return !port_kind_attaches(port->kind) || port_check(change->wanted, port, &plan, error) ||
           (plan.absent && port->optional);
}

static bool open_port(struct change *change, unsigned index, struct dataplane_error *error)
{
    const struct port_config *port = &change->wanted->ports[index];
    bool absent;

    for (uint64_t slots = in_the_way(change, index); slots; slots &= slots - 1) {
        slot_close_port(change->dataplane, (unsigned)__builtin_ctzll(slots));
        change->closed |= slots & -slots;
    }
    change->opened[index] = slot_open_port(change->dataplane, change->slots[index], port, &absent, error);
    return change->opened[index] || (absent && port->optional);
}

static bool open_ports(struct change *change, struct dataplane_error *error)
{
    enum step {
        CHECK,
        OPEN_HARMLESS,
        OPEN_OTHERS,
        STEPS
    };

    for (enum step step = CHECK; step < STEPS; step++) {
        for (unsigned i = 0; i < change->wanted->port_count; i++) {
            if (change->kept & port_bit(change->slots[i]))
                continue;
            if (step == CHECK ? !could_open(change, i, error)
                              : step == (in_the_way(change, i) ? OPEN_OTHERS : OPEN_HARMLESS) &&
                                    !open_port(change, i, error))
                return error_blame(error, change->wanted, i);
        }
    }
    return true;
}

static void undo(const struct change *change)
{
    for (unsigned i = 0; i < change->wanted->port_count; i++)
        port_close(change->opened[i]);
    for (uint64_t slots = change->closed; slots; slots &= slots - 1)
        watch_reopen(change->dataplane, (unsigned)__builtin_ctzll(slots), dataplane_now());
}

static bool same_vlans(const struct port_config *a, const struct port_config *b)
{
    return a->vlan == b->vlan && memcmp(&a->trunk, &b->trunk, sizeof a->trunk) == 0;
}

/* Returns the slots whose learnt addresses no longer hold. */
static uint64_t fill_slots(const struct change *change)
{
    struct dataplane *dataplane = change->dataplane;
    uint64_t moved = 0;

    for (unsigned i = 0; i < change->wanted->port_count; i++) {
        const struct port_config *port = &change->wanted->ports[i];
        struct slot *slot = &dataplane->slots[change->slots[i]];

        if (!slot->config || strcmp(slot->last_name, port->name) != 0)
            slot_renew(dataplane, change->slots[i], port->name);
        else if (!same_vlans(slot->config, port))
            moved |= port_bit(change->slots[i]);
        if (!(change->kept & port_bit(change->slots[i])))
            slot->port = change->opened[i];
        slot->config = &dataplane->config.ports[i];
        slot->next_open = slot->next_lldp = 0;
        dataplane->slot_of[i] = (uint8_t)change->slots[i];
    }
    return moved;
}

/* Workers read the other fields of the configuration meanwhile. */
static void copy_settings(struct dataplane_config *config, const struct dataplane_config *wanted)
{
    memcpy(config->name, wanted->name, sizeof config->name);
    memcpy(config->ports, wanted->ports, sizeof config->ports);
    memcpy(config->static_macs, wanted->static_macs, sizeof config->static_macs);
    config->ageing_s = wanted->ageing_s;
    config->port_count = wanted->port_count;
    config->static_mac_count = wanted->static_mac_count;
}

static void commit(const struct change *change)
{
    struct dataplane *dataplane = change->dataplane;

    for (unsigned i = 0; i < DATAPLANE_PORTS; i++) {
        if (dataplane->slots[i].config && !(change->taken & port_bit(i))) {
            slot_close_port(dataplane, i);
            dataplane->slots[i].config = NULL;
        }
    }

    uint64_t moved = fill_slots(change);
    copy_settings(&dataplane->config, change->wanted);
    slots_publish(dataplane);
    slots_pin_static_macs(dataplane);
    fdb_expire(&dataplane->bridge.fdb, 0, moved);
    watch_sweep(dataplane, dataplane_now());
}

bool dataplane_reconfigure(struct dataplane *dataplane, const struct dataplane_config *config,
                           struct dataplane_error *error)
{
    struct dataplane_config *wanted = merge(&dataplane->config, config);
    struct change change = {.dataplane = dataplane, .wanted = wanted};

    if (!wanted)
        return error_set(error, "out of memory");

    bool planned = check_settings(wanted, error) && assign_slots(&change, error);
    bool opened = planned && open_ports(&change, error);
    if (opened)
        commit(&change);
    else if (planned)
        undo(&change);
    free(wanted);
    return opened;
}
