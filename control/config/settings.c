#include "control/config/settings.h"

#include <string.h>

const char *const mode_names[] = {[CONF_POLL] = "poll", [CONF_ADAPTIVE] = "adaptive", NULL};

static const char *const log_level_names[] = {
    [CONF_WARNING] = "warning", [CONF_INFO] = "info", [CONF_DEBUG] = "debug", NULL};

const char *const port_kind_names[PORT_KIND_COUNT + 1] = {
#define X(identifier, name) [PORT_##identifier] = (name),
    PORT_KINDS(X)
#undef X
};

#define SETTING(key, kind, owner, field) \
    .name = (key), .type = SETTING_##kind, .offset = offsetof(struct owner, field)
#define RANGE(low, high) .min = (low), .max = (high)
#define LIVE .change = CHANGE_LIVE
#define REOPENS .change = CHANGE_REOPENS

static const struct setting port_settings[] = {
    {SETTING("name", TEXT, conf_port, config.name), RANGE(1, PORT_NAME_MAX), REOPENS, .required = true,
     .example = "\"p0\""},
    {SETTING("kind", CHOICE, conf_port, config.kind), .choices = port_kind_names, REOPENS, .required = true,
     .example = "\"linux\""},
    {SETTING("device", TEXT, conf_port, config.device), RANGE(1, PORT_DEVICE_MAX), REOPENS,
     .example = "\"eth1\""},
    {SETTING("input", TEXT, conf_port, config.input), RANGE(0, PORT_PATH_MAX), REOPENS,
     .example = "\"in.pcap\""},
    {SETTING("output", TEXT, conf_port, config.output), RANGE(0, PORT_PATH_MAX), REOPENS,
     .example = "\"out.pcap\""},
    {SETTING("mtu", INTEGER, conf_port, config.mtu), RANGE(LIMIT_MTU_MIN, LIMIT_MTU_MAX), REOPENS,
     .example = "1500"},
    {SETTING("address", SUBNET, conf_port, config.address), REOPENS, .example = "\"10.77.0.250/16\""},
    {SETTING("gateway", ADDRESS, conf_port, config.gateway), REOPENS, .example = "\"10.77.0.254\""},
    {SETTING("optional", BOOLEAN, conf_port, config.optional), LIVE, .fallback = "false"},
    {SETTING("vlan", INTEGER, conf_port, config.vlan), RANGE(1, VLAN_MAX), LIVE, .example = "10"},
    {SETTING("trunk", VLANS, conf_port, config.trunk), LIVE, .example = "[10, \"20-29\"]"},
    {SETTING("storm_limit", INTEGER, conf_port, config.storm_limit), RANGE(0, 100000000), LIVE,
     .fallback = "0"},
    {SETTING("ecn_threshold", SIZE, conf_port, config.ecn_threshold_bytes), RANGE(0, 1 << 30), LIVE,
     .fallback = "\"512K\""},
    {SETTING("lldp", BOOLEAN, conf_port, config.lldp), LIVE, .fallback = "true"},
    {SETTING("loop_detection", BOOLEAN, conf_port, config.loop_detection), LIVE, .fallback = "true"},
    {SETTING("outside", BOOLEAN, conf_port, outside), LIVE, .fallback = "false"},
    {SETTING("engines", BOOLEAN, conf_port, engines), LIVE, .example = "true"},
    {0},
};

static const struct setting static_mac_settings[] = {
    {SETTING("mac", MAC, conf_static_mac, mac), LIVE, .required = true, .example = "\"02:00:00:00:00:01\""},
    {SETTING("port", TEXT, conf_static_mac, port), RANGE(1, PORT_NAME_MAX), LIVE, .required = true,
     .example = "\"p0\""},
    {SETTING("vlan", INTEGER, conf_static_mac, vlan), RANGE(1, VLAN_MAX), LIVE, .example = "10"},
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
    {SETTING("name", TEXT, tenant_config, name), RANGE(1, LIMIT_NAME), LIVE, .required = true,
     .example = "\"vision\""},
    {SETTING("key_file", KEY, tenant_config, key), RANGE(1, CONF_PATH_MAX), LIVE, .required = true,
     .example = "\"vision.key\""},
    {SETTING("encrypt", BOOLEAN, tenant_config, encrypt), LIVE, .fallback = "false"},
    {SETTING("quota", SIZE, tenant_config, quota_bytes), RANGE(1024, CONF_POOL_MAX), LIVE,
     .example = "\"64M\""},
    {SETTING("priority", INTEGER, tenant_config, priority), RANGE(-1000, 1000), LIVE, .fallback = "0"},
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

static const struct setting program_settings[] = {
    {SETTING("file", TEXT, conf_program, file), RANGE(1, CONF_PATH_MAX), LIVE, .required = true,
     .example = "\"statsd\""},
    {SETTING("name", TEXT, conf_program, name), RANGE(1, CONF_PROGRAM_NAME_MAX), LIVE,
     .example = "\"statsd\""},
    {SETTING("quota", SIZE, conf_program, quota_bytes), RANGE(0, CONF_POOL_MAX), LIVE, .fallback = "0"},
    {SETTING("settings", PAIRS, conf_program, settings), RANGE(0, CONF_PAIRS), LIVE,
     .example = "{ port = \"8125\"; }"},
    {0},
};

static struct phrase name_key(const void *entry)
{
    _Static_assert(offsetof(struct conf_port, config.name) == 0 &&
                       offsetof(struct tenant_config, name) == 0 &&
                       offsetof(struct space_config, name) == 0 && offsetof(struct conf_program, name) == 0,
                   "the name comes first");
    return phrase_of("%s", (const char *)entry);
}

static struct phrase mac_key(const void *entry)
{
    const struct conf_static_mac *fixed = entry;

    return phrase_of("%s@%u", text_mac(fixed->mac).text, fixed->vlan);
}

#define ENTRIES(type, count) sizeof(struct type), offsetof(struct conf, count)

static const struct section space_section = {"space", space_settings, ENTRIES(space_config, space_count),
                                             name_key};
static const struct section port_section = {"port", port_settings, ENTRIES(conf_port, port_count), name_key};
static const struct section static_mac_section = {"static MAC", static_mac_settings,
                                                  ENTRIES(conf_static_mac, static_mac_count), mac_key};
static const struct section parent_section = {"parent", parent_settings, ENTRIES(conf_parent, parent_count),
                                              NULL};
static const struct section tenant_section = {"tenant", tenant_settings, ENTRIES(tenant_config, tenant_count),
                                              name_key};
static const struct section program_section = {"program", program_settings,
                                               ENTRIES(conf_program, program_count), name_key};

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
    {SETTING("max_tenant_connections", INTEGER, conf, limits.connections), RANGE(1, 65000),
     .example = "1000"},
    {SETTING("max_address_connections", INTEGER, conf, limits.address_connections), RANGE(1, 65000),
     .fallback = "2048"},
    {SETTING("max_tenant_groups", INTEGER, conf, limits.groups), RANGE(1, 1000000), .fallback = "16384"},
    {SETTING("max_tenant_waiters", INTEGER, conf, limits.waiters), RANGE(1, MANAGER_CLAIMS_MAX),
     .example = "10000"},
    {SETTING("max_tenant_heap", SIZE, conf, limits.heap_bytes), RANGE(CONF_POOL_MIN, CONF_POOL_MAX),
     .fallback = "\"1G\""},
    {SETTING("max_join_rate", INTEGER, conf, limits.join_rate), RANGE(1, 1000000), .fallback = "10000"},
    {SETTING("uplink_timeout", SECONDS, conf, uplink_timeout_ms), RANGE(50, LIMIT_TIMEOUT_MS),
     .fallback = "2.0"},
    {SETTING("ageing", INTEGER, conf, ageing_s), RANGE(1, 1000000), LIVE, .fallback = "300"},
    {SETTING("log_level", CHOICE, conf, log_level), .choices = log_level_names, LIVE, .fallback = "\"info\""},
    {SETTING("control_socket", TEXT, conf, control_socket), RANGE(1, CHANNEL_PATH_MAX),
     .fallback = "\"" CHANNEL_DEFAULT_PATH "\""},
    {SETTING("ports", LIST, conf, ports), RANGE(1, DATAPLANE_PORTS), REOPENS, .section = &port_section,
     .required = true, .example = "( { name = \"p0\"; kind = \"linux\"; device = \"eth1\"; } )"},
    {SETTING("static_macs", LIST, conf, static_macs), RANGE(0, DATAPLANE_STATIC_MACS), LIVE,
     .section = &static_mac_section, .example = "( { mac = \"02:00:00:00:00:01\"; port = \"p0\"; } )"},
    {SETTING("parents", LIST, conf, parents), RANGE(0, LIMIT_PARENTS), .section = &parent_section,
     .example = "( { address = \"10.77.255.101\"; port = \"up0\"; } )"},
    {SETTING("tenants", LIST, conf, tenants), RANGE(0, CONF_TENANTS), LIVE, .section = &tenant_section,
     .example = "( { name = \"vision\"; key_file = \"vision.key\"; } )"},
    {SETTING("fabric_key_file", KEY, conf, fabric_key), RANGE(1, CONF_PATH_MAX), LIVE,
     .example = "\"fabric.key\""},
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
    {SETTING("http_port", INTEGER, conf, http.port), RANGE(1, UINT16_MAX), LIVE, .example = "9640"},
    {SETTING("http_address", ADDRESS, conf, http.ip), LIVE, .fallback = "\"127.0.0.1\""},
    {SETTING("http_host", TEXT, conf, http.host), RANGE(1, CONF_HOST_MAX), LIVE,
     .example = "\"tor1.example.org\""},
    {SETTING("dpdk_telemetry", BOOLEAN, conf, dpdk_telemetry), .fallback = "false"},
    {SETTING("sflow_collector", ADDRESS, conf, sflow.collector), LIVE, .example = "\"127.0.0.1\""},
    {SETTING("sflow_udp_port", INTEGER, conf, sflow.udp_port), RANGE(1, UINT16_MAX), LIVE,
     .fallback = "6343"},
    {SETTING("sflow_sampling", INTEGER, conf, sflow.sampling), RANGE(0, 1 << 24), LIVE, .fallback = "4096"},
    {SETTING("sflow_interval", SECONDS, conf, sflow.interval_ms), RANGE(100, 3600000), LIVE,
     .fallback = "20.0"},
    {SETTING("programs", LIST, conf, programs), RANGE(0, CONF_PROGRAMS), LIVE, .section = &program_section,
     .example = "( { file = \"statsd\"; } )"},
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
