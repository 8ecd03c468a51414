#include "control/config/conf.h"

#include "control/config/rules.h"
#include "control/config/settings.h"
#include "control/config/source.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct conf *conf_create(void)
{
    struct conf *conf = calloc(1, sizeof *conf);

    if (!conf)
        return NULL;
    config_init(&conf->tree);
    conf->unpinned_workers = 1;
    section_defaults(conf, &switch_section, conf);
    return conf;
}

void conf_destroy(struct conf *conf)
{
    config_destroy(&conf->tree);
    free(conf);
}

bool conf_load(struct conf *conf, const char *path)
{
    conf->path = path;
    if (!source_parse(conf) || !section_read(conf, &switch_section, config_root_setting(&conf->tree), conf))
        return false;
    if (!conf->name[0])
        snprintf(conf->name, sizeof conf->name, "%.15s", text_ip(conf->ip).text);
    return rules_check(conf);
}

const config_setting_t *conf_setting(const struct conf *conf, const char *name)
{
    return config_setting_get_member(config_root_setting(&conf->tree), name);
}

const config_setting_t *conf_entry(const struct conf *conf, const char *list, unsigned index)
{
    const config_setting_t *entries = conf_setting(conf, list);

    return entries ? config_setting_get_elem(entries, index) : NULL;
}

unsigned conf_line(const struct conf *conf, const char *list, unsigned index)
{
    return config_setting_source_line(conf_entry(conf, list, index));
}

const config_setting_t *conf_member(const struct conf *conf, const char *list, unsigned index,
                                    const char *name)
{
    const config_setting_t *entry = conf_entry(conf, list, index);
    const config_setting_t *found = config_setting_get_member(entry, name);

    return found ? found : entry;
}

__attribute__((format(printf, 3, 0))) static void set_error(struct conf *conf, unsigned line,
                                                            const char *format, va_list arguments)
{
    int used = 0;

    if (conf->path && line)
        used = snprintf(conf->error, sizeof conf->error, "%.1000s:%u: ", conf->path, line);
    else if (conf->path)
        used = snprintf(conf->error, sizeof conf->error, "%.1000s: ", conf->path);
    vsnprintf(conf->error + used, sizeof conf->error - (size_t)used, format, arguments);
}

bool conf_fail(struct conf *conf, const config_setting_t *where, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set_error(conf, where ? config_setting_source_line(where) : 0, format, arguments);
    va_end(arguments);
    return false;
}

bool conf_fail_at(struct conf *conf, unsigned line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    set_error(conf, line, format, arguments);
    va_end(arguments);
    return false;
}

bool conf_blame(struct conf *conf, const struct dataplane_error *error)
{
    const config_setting_t *where = error->port < 0 ? NULL : conf_entry(conf, "ports", (unsigned)error->port);

    if (!where && error->static_mac >= 0)
        where = conf_entry(conf, "static_macs", (unsigned)error->static_mac);
    return conf_fail(conf, where, "%s", error->text);
}

unsigned conf_workers(const struct conf *conf)
{
    return conf->workers.count ? conf->workers.count : conf->unpinned_workers;
}

unsigned conf_find_port(const struct conf *conf, const char *name)
{
    unsigned index = 0;

    while (index < conf->port_count && strcmp(conf->ports[index].config.name, name) != 0)
        index++;
    return index;
}

bool conf_port_reopens(const struct conf *conf, const struct conf_port *port)
{
    for (unsigned i = 0; i < conf->parent_count; i++)
        if (strcmp(conf->parents[i].port, port->config.name) == 0)
            return false;
    return port->config.kind != PORT_PCI && port->config.kind != PORT_UDP;
}

void conf_to_dataplane(const struct conf *conf, struct dataplane_config *config)
{
    *config = (struct dataplane_config){
        .ip = conf->ip,
        .udp_port = (uint16_t)conf->udp_port,
        .workers = conf_workers(conf),
        .adaptive = conf->mode == CONF_ADAPTIVE,
        .max_connections = conf->max_connections,
        .ageing_s = conf->ageing_s,
        .port_count = conf->port_count,
        .parent_count = conf->parent_count,
        .static_mac_count = conf->static_mac_count,
    };
    snprintf(config->name, sizeof config->name, "%s", conf->name);
    for (unsigned i = 0; i < conf->port_count; i++) {
        config->ports[i] = conf->ports[i].config;
        config->ports[i].no_engines = !conf->ports[i].engines;
    }
    for (unsigned i = 0; i < conf->static_mac_count; i++)
        config->static_macs[i] = (struct static_mac_config){
            .mac = conf->static_macs[i].mac,
            .vlan = conf->static_macs[i].vlan,
            .port = conf_find_port(conf, conf->static_macs[i].port),
        };
    for (unsigned i = 0; i < conf->parent_count; i++)
        config->parents[i] = (struct parent_config){
            .ip = conf->parents[i].ip,
            .udp_port = (uint16_t)conf->parents[i].udp_port,
            .port = conf_find_port(conf, conf->parents[i].port),
        };
}
