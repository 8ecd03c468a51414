#include "control/config/rules.h"

#include "control/config/settings.h"

#include <string.h>

static bool no_such_port(struct conf *conf, const config_setting_t *name, const char *subject)
{
    struct suggestion suggestion = {.written = config_setting_get_string(name)};

    for (unsigned i = 0; i < conf->port_count; i++)
        suggestion_offer(&suggestion, conf->ports[i].config.name);
    return conf_fail(conf, name, "%s: there is no port \"%s\"; %s", subject, suggestion.written,
                     suggestion_text(&suggestion).text);
}

static bool carries(const struct port_config *port, unsigned vlan)
{
    return vlan == port->vlan || vlan_set_has(&port->trunk, vlan) ||
           (!port->vlan && !vlan_set_first(&port->trunk));
}

static bool check_static_mac(struct conf *conf, unsigned index)
{
    struct conf_static_mac *entry = &conf->static_macs[index];
    struct phrase subject = phrase_of("static MAC %s", text_mac(entry->mac).text);
    const config_setting_t *where = conf_member(conf, "static_macs", index, "port");
    unsigned found = conf_find_port(conf, entry->port);

    if (found == conf->port_count)
        return no_such_port(conf, where, subject.text);
    const struct port_config *port = &conf->ports[found].config;
    if (port->kind == PORT_UDP)
        return conf_fail(conf, where, "%s: port \"%s\" bridges nothing; name another", subject.text,
                         port->name);
    if (!entry->vlan)
        entry->vlan = port->vlan ? port->vlan : VLAN_DEFAULT;
    if (!carries(port, entry->vlan))
        return conf_fail(conf, conf_member(conf, "static_macs", index, "vlan"),
                         "%s: port \"%s\" does not carry VLAN %u; give this entry a vlan that it does",
                         subject.text, port->name, entry->vlan);
    for (unsigned i = 0; i < index; i++)
        if (conf->static_macs[i].mac == entry->mac && conf->static_macs[i].vlan == entry->vlan)
            return conf_fail(conf, conf_member(conf, "static_macs", index, "mac"),
                             "%s is already listed for VLAN %u on line %u; remove one", subject.text,
                             entry->vlan, conf_line(conf, "static_macs", i));
    return true;
}

static bool check_parent(struct conf *conf, unsigned index)
{
    const struct conf_parent *parent = &conf->parents[index];
    const config_setting_t *where = conf_member(conf, "parents", index, "address");
    struct phrase address = text_ip(parent->ip);
    unsigned port = conf_find_port(conf, parent->port);

    if (port == conf->port_count)
        return no_such_port(conf, conf_member(conf, "parents", index, "port"),
                            phrase_of("parent %s", address.text).text);
    if (!conf->ports[port].engines)
        return conf_fail(
            conf, conf_member(conf, "parents", index, "port"),
            "parent %s: port \"%s\" offers no engines, which an uplink needs; give it engines = true;",
            address.text, parent->port);
    /* Only sockets tell two switches on one address apart: a MAC is made from the address alone. */
    bool sockets = conf->ports[port].config.kind == PORT_UDP;
    if (!parent->ip || (parent->ip == conf->ip && (!sockets || parent->udp_port == conf->udp_port)))
        return conf_fail(conf, where, "parent %s is this switch itself; give the address of the switch above",
                         address.text);
    for (unsigned i = 0; i < index; i++)
        if (conf->parents[i].ip == parent->ip && (!sockets || conf->parents[i].udp_port == parent->udp_port))
            return conf_fail(conf, where, "parent %s is already listed on line %u; remove one", address.text,
                             conf_line(conf, "parents", i));
    return true;
}

static bool check_tenant(struct conf *conf, unsigned index)
{
    const struct tenant_config *tenant = &conf->tenants[index];

    for (unsigned i = 0; i < index; i++)
        if (strcmp(conf->tenants[i].name, tenant->name) == 0)
            return conf_fail(conf, conf_member(conf, "tenants", index, "name"),
                             "tenant \"%s\" is already defined on line %u; rename one", tenant->name,
                             conf_line(conf, "tenants", i));
    if (tenant->quota_bytes > conf->pool_bytes)
        return conf_fail(conf, conf_member(conf, "tenants", index, "quota"),
                         "tenant \"%s\": its quota of %s is more than the pool of %s; lower it or raise pool",
                         tenant->name, text_size(tenant->quota_bytes).text, text_size(conf->pool_bytes).text);
    return true;
}

/* Switches take each other's word for a tenant, so the open and the closed must not mix. */
static bool check_fabric_key(struct conf *conf)
{
    const config_setting_t *key = conf_setting(conf, "fabric_key_file");

    if (key && !conf->tenant_count)
        return conf_fail(conf, key,
                         "fabric_key_file needs tenants, or this switch's hosts could speak for any "
                         "tenant of the fabric; list the same tenants as on the other switches");
    if (!key && conf->tenant_count && conf->parent_count)
        return conf_fail(
            conf, conf_setting(conf, "parents"),
            "a switch with tenants and parents needs a fabric_key_file; make one with `trib keygen`, "
            "and give it to every switch");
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
            return conf_fail(conf, conf_member(conf, "spaces", index, "name"),
                             "space \"%s\" is already defined on line %u; rename one", space->name,
                             conf_line(conf, "spaces", i));
    if (is_default || strcmp(space->name, VOLATILE_SPACE) == 0) {
        if (config_setting_get_member(entry, "durable") && space->durable != is_default)
            return conf_fail(conf, conf_member(conf, "spaces", index, "durable"),
                             "space \"%s\" is %s durable; define a space with another name", space->name,
                             is_default ? "always" : "never");
        space->durable = is_default;
    }
    return check_home(conf, &space->home, config_setting_get_member(entry, "home"),
                      config_setting_get_member(entry, "home_udp_port"));
}

static bool check_program(struct conf *conf, unsigned index)
{
    struct conf_program *program = &conf->programs[index];
    const char *slash = strrchr(program->file, '/'), *base = slash ? slash + 1 : program->file;
    size_t length = strlen(base);

    if (length > 3 && strcmp(base + length - 3, ".so") == 0)
        length -= 3;
    if (!program->name[0] && (!length || length > CONF_PROGRAM_NAME_MAX))
        return conf_fail(conf, conf_member(conf, "programs", index, "file"),
                         "\"%s\" does not give this program a name of 1 to %d bytes; add name = \"...\";",
                         program->file, CONF_PROGRAM_NAME_MAX);
    if (!program->name[0])
        memcpy(program->name, base, length);
    for (unsigned i = 0; i < index; i++)
        if (strcmp(conf->programs[i].name, program->name) == 0)
            return conf_fail(conf, conf_member(conf, "programs", index, "name"),
                             "program \"%s\" is already listed on line %u; give one another name",
                             program->name, conf_line(conf, "programs", i));
    if (program->quota_bytes > conf->pool_bytes &&
        config_setting_get_member(conf_entry(conf, "programs", index), "quota"))
        return conf_fail(
            conf, conf_member(conf, "programs", index, "quota"),
            "program \"%s\": its quota of %s is more than the pool of %s; lower it or raise pool",
            program->name, text_size(program->quota_bytes).text, text_size(conf->pool_bytes).text);
    return true;
}

/* A setting that does nothing without another is a slip worth telling. */
static bool check_monitoring(struct conf *conf)
{
    static const char *const needs[][2] = {
        {"http_address", "http_port"},         {"http_host", "http_port"},
        {"sflow_udp_port", "sflow_collector"}, {"sflow_sampling", "sflow_collector"},
        {"sflow_interval", "sflow_collector"},
    };
    const config_setting_t *collector = conf_setting(conf, "sflow_collector");

    for (size_t i = 0; i < sizeof needs / sizeof *needs; i++)
        if (conf_setting(conf, needs[i][0]) && !conf_setting(conf, needs[i][1]))
            return conf_fail(conf, conf_setting(conf, needs[i][0]), "%s needs %s; add that, or remove this",
                             needs[i][0], needs[i][1]);
    if (strpbrk(conf->http.host, ":/ "))
        return conf_fail(conf, conf_setting(conf, "http_host"),
                         "http_host \"%s\" is not a host name; leave out the scheme, the port and the path",
                         conf->http.host);
    return !collector || conf->sflow.collector ||
           conf_fail(conf, collector,
                     "sflow_collector 0.0.0.0 names no machine; give the collector's address");
}

bool rules_check(struct conf *conf)
{
    for (unsigned i = 0; i < conf->port_count; i++)
        if (!rules_check_port(conf, i))
            return false;
    for (unsigned i = 0; i < conf->static_mac_count; i++)
        if (!check_static_mac(conf, i))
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
    for (unsigned i = 0; i < conf->program_count; i++)
        if (!check_program(conf, i))
            return false;
    return check_fabric_key(conf) && check_monitoring(conf) &&
           check_home(conf, &conf->home, conf_setting(conf, "home"), conf_setting(conf, "home_udp_port"));
}
