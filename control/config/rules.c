#include "control/config/rules.h"

#include "control/config/settings.h"

#include <net/if.h>
#include <rte_pci.h>
#include <string.h>

static unsigned line_of(const struct conf *conf, const char *list, unsigned index)
{
    return config_setting_source_line(conf_entry(conf, list, index));
}

/* A member of a list's entry, or the entry if it lacks one. */
static const config_setting_t *member(const struct conf *conf, const char *list, unsigned index,
                                      const char *name)
{
    const config_setting_t *entry = conf_entry(conf, list, index);
    const config_setting_t *found = config_setting_get_member(entry, name);

    return found ? found : entry;
}

static bool names_interface(enum port_kind kind)
{
    return kind == PORT_LINUX || kind == PORT_AF_PACKET || kind == PORT_TAP;
}

static bool check_device(struct conf *conf, unsigned index)
{
    struct port_config *port = &conf->ports[index];
    const config_setting_t *where = member(conf, "ports", index, "device");
    const char *kind = port_kind_names[port->kind];
    struct rte_pci_addr address;

    if (port->kind != PORT_PCI && !names_interface(port->kind))
        return !port->device[0] ||
               conf_fail(conf, where, "port \"%s\": a %s port has no device; remove it", port->name, kind);
    if (!port->device[0])
        return conf_fail(conf, where, "port \"%s\": a %s port needs a device, as in device = \"%s\";",
                         port->name, kind, port->kind == PORT_PCI ? "0000:3b:00.0" : "eth1");
    if (port->kind == PORT_PCI) {
        if (rte_pci_addr_parse(port->device, &address) != 0)
            return conf_fail(
                conf, where,
                "port \"%s\": \"%s\" is not a PCI address such as \"0000:3b:00.0\"; for a kernel "
                "interface write kind = \"linux\";",
                port->name, port->device);
        rte_pci_device_name(&address, port->device, sizeof port->device);
    } else if (strlen(port->device) >= IFNAMSIZ || strpbrk(port->device, "/: ")) {
        return conf_fail(conf, where,
                         "port \"%s\": \"%s\" is not an interface name, which has at most %d bytes and no "
                         "space, slash or colon",
                         port->name, port->device, IFNAMSIZ - 1);
    }
    return true;
}

static bool check_files(struct conf *conf, unsigned index)
{
    const struct port_config *port = &conf->ports[index];
    const char *given = port->input[0] ? "input" : "output";

    if (port->kind != PORT_PCAP && (port->input[0] || port->output[0]))
        return conf_fail(conf, member(conf, "ports", index, given),
                         "port \"%s\": only a pcap port has an %s; remove it", port->name, given);
    for (unsigned i = 0; port->output[0] && i < conf->port_count; i++)
        if (strcmp(port->output, conf->ports[i].input) == 0 ||
            (i < index && strcmp(port->output, conf->ports[i].output) == 0 &&
             strcmp(port->output, "/dev/null") != 0))
            return conf_fail(conf, member(conf, "ports", index, "output"),
                             "port \"%s\": its output would overwrite \"%s\", which port \"%s\" uses on line "
                             "%u; choose another file",
                             port->name, port->output, conf->ports[i].name, line_of(conf, "ports", i));
    return true;
}

static bool check_port_is_new(struct conf *conf, unsigned index)
{
    const struct port_config *port = &conf->ports[index];

    for (unsigned i = 0; i < index; i++) {
        const struct port_config *other = &conf->ports[i];
        unsigned line = line_of(conf, "ports", i);

        if (strcmp(port->name, other->name) == 0)
            return conf_fail(conf, member(conf, "ports", index, "name"),
                             "port \"%s\" is already defined on line %u; rename one", port->name, line);
        if (port->device[0] && strcmp(port->device, other->device) == 0)
            return conf_fail(conf, member(conf, "ports", index, "device"),
                             "port \"%s\": device \"%s\" already belongs to port \"%s\" on line %u",
                             port->name, port->device, other->name, line);
        if (port->kind == PORT_UDP && other->kind == PORT_UDP)
            return conf_fail(conf, member(conf, "ports", index, "kind"),
                             "port \"%s\": port \"%s\" on line %u already binds the switch's address; keep "
                             "one udp port",
                             port->name, other->name, line);
    }
    return true;
}

static bool check_address(struct conf *conf, const struct port_config *port)
{
    unsigned network = conf->ip >> 24;

    if (port->kind == PORT_UDP || (network != 0 && network != 127))
        return true;
    return conf_fail(conf, conf_setting(conf, "address"),
                     "address %s cannot be reached through the %s port \"%s\"; choose a free address in the "
                     "hosts' subnet",
                     conf_ip_text(conf->ip).text, port_kind_names[port->kind], port->name);
}

static bool check_parent(struct conf *conf, unsigned index)
{
    const struct conf_parent *parent = &conf->parents[index];
    const config_setting_t *where = member(conf, "parents", index, "address");
    struct phrase address = conf_ip_text(parent->ip);
    unsigned port = conf_find_port(conf, parent->port);

    if (port == conf->port_count) {
        struct suggestion suggestion = {.written = parent->port};

        for (unsigned i = 0; i < conf->port_count; i++)
            suggestion_offer(&suggestion, conf->ports[i].name);
        return conf_fail(conf, member(conf, "parents", index, "port"),
                         "parent %s: there is no port \"%s\"; %s", address.text, parent->port,
                         suggestion_text(&suggestion).text);
    }
    /* Only sockets tell two switches on one address apart: a MAC is made from the address alone. */
    bool sockets = conf->ports[port].kind == PORT_UDP;
    if (!parent->ip || (parent->ip == conf->ip && (!sockets || parent->udp_port == conf->udp_port)))
        return conf_fail(conf, where, "parent %s is this switch itself; give the address of the switch above",
                         address.text);
    for (unsigned i = 0; i < index; i++)
        if (conf->parents[i].ip == parent->ip && (!sockets || conf->parents[i].udp_port == parent->udp_port))
            return conf_fail(conf, where, "parent %s is already listed on line %u; remove one", address.text,
                             line_of(conf, "parents", i));
    return true;
}

static bool check_tenant(struct conf *conf, unsigned index)
{
    const struct tenant_config *tenant = &conf->tenants[index];

    for (unsigned i = 0; i < index; i++)
        if (strcmp(conf->tenants[i].name, tenant->name) == 0)
            return conf_fail(conf, member(conf, "tenants", index, "name"),
                             "tenant \"%s\" is already defined on line %u; rename one", tenant->name,
                             line_of(conf, "tenants", i));
    if (tenant->quota_bytes > conf->pool_bytes)
        return conf_fail(conf, member(conf, "tenants", index, "quota"),
                         "tenant \"%s\": its quota of %s is more than the pool of %s; lower it or raise pool",
                         tenant->name, text_size(tenant->quota_bytes).text, text_size(conf->pool_bytes).text);
    return true;
}

/* `address` and `udp_port` are the home's two settings, or NULL. */
static bool check_home(struct conf *conf, const struct home_config *home, const config_setting_t *address,
                       const config_setting_t *udp_port)
{
    if (udp_port && !address)
        return conf_fail(conf, udp_port, "home_udp_port needs a home beside it; add one, or remove this");
    if (address && !home->ip)
        return conf_fail(conf, address, "home 0.0.0.0 names no switch; give the address of one");
    return home->ip != conf->ip || home->udp_port != conf->udp_port || !address || conf->state_directory[0] ||
           conf_fail(conf, address, "this switch is named as a home, so it needs a state_directory");
}

static bool check_space(struct conf *conf, unsigned index)
{
    struct space_config *space = &conf->spaces[index];
    const config_setting_t *entry = conf_entry(conf, "spaces", index);
    bool is_default = strcmp(space->name, DEFAULT_SPACE) == 0;

    for (unsigned i = 0; i < index; i++)
        if (strcmp(conf->spaces[i].name, space->name) == 0)
            return conf_fail(conf, member(conf, "spaces", index, "name"),
                             "space \"%s\" is already defined on line %u; rename one", space->name,
                             line_of(conf, "spaces", i));
    if (is_default || strcmp(space->name, VOLATILE_SPACE) == 0) {
        if (config_setting_get_member(entry, "durable") && space->durable != is_default)
            return conf_fail(conf, member(conf, "spaces", index, "durable"),
                             "space \"%s\" is %s durable; define a space with another name", space->name,
                             is_default ? "always" : "never");
        space->durable = is_default;
    }
    return check_home(conf, &space->home, config_setting_get_member(entry, "home"),
                      config_setting_get_member(entry, "home_udp_port"));
}

bool rules_check(struct conf *conf)
{
    for (unsigned i = 0; i < conf->port_count; i++)
        if (!check_device(conf, i) || !check_port_is_new(conf, i) || !check_files(conf, i) ||
            !check_address(conf, &conf->ports[i]))
            return false;
    for (unsigned i = 0; i < conf->parent_count; i++)
        if (!check_parent(conf, i))
            return false;
    for (unsigned i = 0; i < conf->tenant_count; i++)
        if (!check_tenant(conf, i))
            return false;
    for (unsigned i = 0; i < conf->space_count; i++)
        if (!check_space(conf, i))
            return false;
    return check_home(conf, &conf->home, conf_setting(conf, "home"), conf_setting(conf, "home_udp_port"));
}
