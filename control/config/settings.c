#include "control/config/settings.h"

#include <string.h>

const char *const mode_names[] = {[CONF_POLL] = "poll", [CONF_ADAPTIVE] = "adaptive", NULL};

const char *const port_kind_names[PORT_KIND_COUNT + 1] = {
#define X(identifier, name) [PORT_##identifier] = (name),
    PORT_KINDS(X)
#undef X
};

#define SETTING(key, kind, owner, field) \
    .name = (key), .type = SETTING_##kind, .offset = offsetof(struct owner, field)
#define RANGE(low, high) .min = (low), .max = (high)

static const struct setting port_settings[] = {
    {SETTING("name", TEXT, port_config, name), RANGE(1, PORT_NAME_MAX), .required = true,
     .example = "\"p0\""},
    {SETTING("kind", CHOICE, port_config, kind), .choices = port_kind_names, .required = true,
     .example = "\"linux\""},
    {SETTING("device", TEXT, port_config, device), RANGE(1, PORT_DEVICE_MAX), .example = "\"eth1\""},
    {SETTING("input", TEXT, port_config, input), RANGE(0, PORT_PATH_MAX), .example = "\"in.pcap\""},
    {SETTING("output", TEXT, port_config, output), RANGE(0, PORT_PATH_MAX), .example = "\"out.pcap\""},
    {SETTING("mtu", INTEGER, port_config, mtu), RANGE(LIMIT_MTU_MIN, LIMIT_MTU_MAX), .example = "1500"},
    {0},
};

static const struct setting parent_settings[] = {
    {SETTING("address", ADDRESS, conf_parent, ip), .required = true, .example = "\"10.77.255.101\""},
    {SETTING("port", TEXT, conf_parent, port), RANGE(1, PORT_NAME_MAX), .required = true,
     .example = "\"up0\""},
    {SETTING("udp_port", INTEGER, conf_parent, udp_port), RANGE(1, CONF_UDP_PORT_MAX), .fallback = "7640"},
    {0},
};

static const struct setting tenant_settings[] = {
    {SETTING("name", TEXT, tenant_config, name), RANGE(1, LIMIT_NAME), .required = true,
     .example = "\"vision\""},
    {SETTING("quota", SIZE, tenant_config, quota_bytes), RANGE(1024, CONF_POOL_MAX), .example = "\"64M\""},
    {SETTING("priority", INTEGER, tenant_config, priority), RANGE(-1000, 1000), .fallback = "0"},
    {0},
};

static const struct setting space_settings[] = {
    {SETTING("name", TEXT, space_config, name), RANGE(1, LIMIT_SPACE_NAME), .required = true,
     .example = "\"cache\""},
    {SETTING("durable", BOOLEAN, space_config, durable), .fallback = "true"},
    {SETTING("home", ADDRESS, space_config, home.ip), .example = "\"10.77.255.1\""},
    {SETTING("home_udp_port", INTEGER, space_config, home.udp_port), RANGE(1, CONF_UDP_PORT_MAX),
     .fallback = "7640"},
    {0},
};

static const struct section space_section = {"space", space_settings, sizeof(struct space_config),
                                             offsetof(struct conf, space_count)};
static const struct section port_section = {"port", port_settings, sizeof(struct port_config),
                                            offsetof(struct conf, port_count)};
static const struct section parent_section = {"parent", parent_settings, sizeof(struct conf_parent),
                                              offsetof(struct conf, parent_count)};
static const struct section tenant_section = {"tenant", tenant_settings, sizeof(struct tenant_config),
                                              offsetof(struct conf, tenant_count)};

static const struct setting switch_settings[] = {
    {SETTING("name", TEXT, conf, name), RANGE(1, LIMIT_NAME), .example = "\"leaf0\""},
    {SETTING("address", ADDRESS, conf, ip), .required = true, .example = "\"10.77.255.1\""},
    {SETTING("udp_port", INTEGER, conf, udp_port), RANGE(1, CONF_UDP_PORT_MAX), .fallback = "7640"},
    {SETTING("mode", CHOICE, conf, mode), .choices = mode_names, .fallback = "\"poll\""},
    {SETTING("workers", CPUS, conf, workers), RANGE(1, DATAPLANE_WORKERS), .example = "[2, 3]"},
    {SETTING("control_cpus", CPUS, conf, control_cpus), RANGE(1, CPU_SETSIZE), .example = "[0]"},
    {SETTING("hugepages", BOOLEAN, conf, hugepages), .fallback = "false"},
    {SETTING("pool", SIZE, conf, pool_bytes), RANGE(CONF_POOL_MIN, CONF_POOL_MAX), .fallback = "\"256M\""},
    {SETTING("max_connections", INTEGER, conf, max_connections), RANGE(1, 65000), .fallback = "4096"},
    {SETTING("uplink_timeout", SECONDS, conf, uplink_timeout_ms), RANGE(50, LIMIT_TIMEOUT_MS),
     .fallback = "2.0"},
    {SETTING("ageing", INTEGER, conf, ageing_s), RANGE(1, 1000000), .fallback = "300"},
    {SETTING("control_socket", TEXT, conf, control_socket), RANGE(1, CHANNEL_PATH_MAX),
     .fallback = "\"" CHANNEL_DEFAULT_PATH "\""},
    {SETTING("ports", LIST, conf, ports), RANGE(1, DATAPLANE_PORTS), .section = &port_section,
     .required = true, .example = "( { name = \"p0\"; kind = \"linux\"; device = \"eth1\"; } )"},
    {SETTING("parents", LIST, conf, parents), RANGE(0, LIMIT_PARENTS), .section = &parent_section,
     .example = "( { address = \"10.77.255.101\"; port = \"up0\"; } )"},
    {SETTING("tenants", LIST, conf, tenants), RANGE(0, CONF_TENANTS), .section = &tenant_section,
     .example = "( { name = \"vision\"; quota = \"64M\"; } )"},
    {SETTING("state_directory", TEXT, conf, state_directory), RANGE(1, CONF_PATH_MAX),
     .example = "\"/var/lib/tributary\""},
    {SETTING("state_limit", SIZE, conf, state_limit_bytes), RANGE(1 << 20, INT64_C(1) << 40),
     .fallback = "\"16G\""},
    {SETTING("home", ADDRESS, conf, home.ip), .example = "\"10.77.255.1\""},
    {SETTING("home_udp_port", INTEGER, conf, home.udp_port), RANGE(1, CONF_UDP_PORT_MAX), .fallback = "7640"},
    {SETTING("spaces", LIST, conf, spaces), RANGE(0, MANAGER_SPACES_MAX), .section = &space_section,
     .example = "( { name = \"cache\"; durable = false; } )"},
    {SETTING("max_lease", SECONDS, conf, max_lease_ms), RANGE(SPACE_LEASE_MIN_MS, LIMIT_TIMEOUT_MS),
     .fallback = "60.0"},
    {SETTING("topic_history", SIZE, conf, topic_history_bytes), RANGE(4 << 10, INT64_C(1) << 30),
     .fallback = "\"1M\""},
    {0},
};

const struct section switch_section = {.noun = "switch", .settings = switch_settings};

const struct setting *section_find(const struct section *section, const char *name)
{
    for (const struct setting *setting = section->settings; setting->name; setting++)
        if (strcmp(setting->name, name) == 0)
            return setting;
    return NULL;
}
