/* What each kind of port needs, and what no two ports may share. */
#include "control/config/rules.h"
#include "control/config/settings.h"

#include <net/if.h>
#include <rte_pci.h>
#include <string.h>

#define KIND(name) (1U << PORT_##name)
#define ATTACHING (KIND(LINUX) | KIND(AF_PACKET) | KIND(AF_XDP))
#define INTERFACES (ATTACHING | KIND(TAP) | KIND(HOST))

/* The settings that only some kinds have. */
static const struct {
    const char *name;
    unsigned kinds;
} particulars[] = {
    {"device", INTERFACES | KIND(PCI) | KIND(MEMIF)},
    {"input", KIND(PCAP)},
    {"output", KIND(PCAP)},
    {"address", KIND(HOST)},
    {"gateway", KIND(HOST)},
    {"optional", ATTACHING},
    {"vlan", ~KIND(UDP)},
    {"trunk", ~KIND(UDP)},
    {"storm_limit", ~KIND(UDP)},
};

static bool is_given(const struct conf *conf, unsigned index, const char *name)
{
    return config_setting_get_member(conf_entry(conf, "ports", index), name);
}

static bool check_particulars(struct conf *conf, unsigned index)
{
    const struct port_config *port = &conf->ports[index].config;

    for (size_t i = 0; i < sizeof particulars / sizeof *particulars; i++) {
        const char *name = particulars[i].name;
        struct phrase kinds = {""};

        if (particulars[i].kinds >> port->kind & 1 || !is_given(conf, index, name))
            continue;
        for (unsigned kind = 0; kind < PORT_KIND_COUNT; kind++)
            if (particulars[i].kinds >> kind & 1)
                phrase_list(&kinds, port_kind_names[kind]);
        return conf_fail(conf, conf_member(conf, "ports", index, name),
                         "port \"%s\": a %s port has no %s; remove it, or choose a kind from: %s", port->name,
                         port_kind_names[port->kind], name, kinds.text);
    }
    return true;
}

static const char *device_example(enum port_kind kind)
{
    if (kind == PORT_PCI)
        return "0000:3b:00.0";
    if (kind == PORT_MEMIF)
        return "/run/tributary/memif0.sock";
    return ATTACHING >> kind & 1 ? "eth1" : "trib0";
}

static bool check_device(struct conf *conf, unsigned index)
{
    struct port_config *port = &conf->ports[index].config;
    const config_setting_t *where = conf_member(conf, "ports", index, "device");
    const char *kind = port_kind_names[port->kind];
    struct rte_pci_addr address;
    bool interface = INTERFACES >> port->kind & 1;

    if (!interface && port->kind != PORT_PCI && port->kind != PORT_MEMIF)
        return true;
    if (!port->device[0])
        return conf_fail(conf, where, "port \"%s\": a %s port needs a device, as in device = \"%s\";",
                         port->name, kind, device_example(port->kind));
    if (port->kind == PORT_PCI) {
        if (rte_pci_addr_parse(port->device, &address) != 0)
            return conf_fail(
                conf, where,
                "port \"%s\": \"%s\" is not a PCI address such as \"0000:3b:00.0\"; for a kernel "
                "interface write kind = \"linux\";",
                port->name, port->device);
        rte_pci_device_name(&address, port->device, sizeof port->device);
    } else if (interface && (strlen(port->device) >= IFNAMSIZ || strpbrk(port->device, "/: "))) {
        return conf_fail(conf, where,
                         "port \"%s\": \"%s\" is not an interface name, which has at most %d bytes and no "
                         "space, slash or colon",
                         port->name, port->device, IFNAMSIZ - 1);
    }
    return true;
}

static bool check_files(struct conf *conf, unsigned index)
{
    const struct port_config *port = &conf->ports[index].config;

    for (unsigned i = 0; port->output[0] && i < conf->port_count; i++)
        if (strcmp(port->output, conf->ports[i].config.input) == 0 ||
            (i < index && strcmp(port->output, conf->ports[i].config.output) == 0 &&
             strcmp(port->output, "/dev/null") != 0))
            return conf_fail(conf, conf_member(conf, "ports", index, "output"),
                             "port \"%s\": its output would overwrite \"%s\", which port \"%s\" uses on line "
                             "%u; choose another file",
                             port->name, port->output, conf->ports[i].config.name,
                             conf_line(conf, "ports", i));
    return true;
}

static bool check_port_is_new(struct conf *conf, unsigned index)
{
    const struct port_config *port = &conf->ports[index].config;

    for (unsigned i = 0; i < index; i++) {
        const struct port_config *other = &conf->ports[i].config;
        unsigned line = conf_line(conf, "ports", i);

        if (strcmp(port->name, other->name) == 0)
            return conf_fail(conf, conf_member(conf, "ports", index, "name"),
                             "port \"%s\" is already defined on line %u; rename one", port->name, line);
        if (port->device[0] && strcmp(port->device, other->device) == 0)
            return conf_fail(conf, conf_member(conf, "ports", index, "device"),
                             "port \"%s\": device \"%s\" already belongs to port \"%s\" on line %u",
                             port->name, port->device, other->name, line);
        if (port->kind == PORT_UDP && other->kind == PORT_UDP)
            return conf_fail(conf, conf_member(conf, "ports", index, "kind"),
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
                     text_ip(conf->ip).text, port_kind_names[port->kind], port->name);
}

static bool check_host(struct conf *conf, unsigned index)
{
    const struct port_config *port = &conf->ports[index].config;
    const struct host_address *own = &port->address;

    if (own->ip && own->ip == conf->ip)
        return conf_fail(conf, conf_member(conf, "ports", index, "address"),
                         "port \"%s\": %s is the switch's address; give the server another", port->name,
                         text_ip(own->ip).text);
    if (port->gateway &&
        (!own->ip || port->gateway == own->ip || (port->gateway ^ own->ip) >> (32 - own->prefix_length)))
        return conf_fail(
            conf, conf_member(conf, "ports", index, "gateway"),
            "port \"%s\": gateway %s must be another machine in the subnet of the port's address", port->name,
            text_ip(port->gateway).text);
    return true;
}

bool rules_check_port(struct conf *conf, unsigned index)
{
    struct conf_port *port = &conf->ports[index];

    if (!is_given(conf, index, "engines"))
        port->engines = !port->outside;
    return check_particulars(conf, index) && check_device(conf, index) && check_port_is_new(conf, index) &&
           check_files(conf, index) && check_address(conf, &port->config) && check_host(conf, index);
}
