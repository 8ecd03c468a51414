/* A switch's settings, read from its file or made up by `tribd --local`, and errors that name the file,
 * the line and the cause. Control thread only. */
#ifndef CONTROL_CONFIG_CONF_H
#define CONTROL_CONFIG_CONF_H

#include "control/common/channel.h"
#include "control/manager/manager.h"
#include "dataplane/dataplane.h"

#include <libconfig.h>
#include <sched.h>

enum {
    CONF_TENANTS = 256,
    CONF_PROGRAMS = 16,
    CONF_PROGRAM_NAME_MAX = 31,
    CONF_PAIRS = 32,
    CONF_PAIR_KEY_MAX = 31,
    CONF_PAIR_VALUE_MAX = 255,
    CONF_HOST_MAX = 253,
    CONF_PATH_MAX = 1023,
    CONF_UDP_PORT_MAX = UINT16_MAX - LIMIT_SHARDS,
};

#define CONF_POOL_MIN (INT64_C(64) << 10)
#define CONF_POOL_MAX (INT64_C(256) << 30)

enum conf_mode {
    CONF_POLL,
    CONF_ADAPTIVE
};

enum conf_log_level {
    CONF_WARNING,
    CONF_INFO,
    CONF_DEBUG
};

struct cpu_list {
    unsigned count;
    unsigned cpus[CPU_SETSIZE];
};

struct conf_port {
    struct port_config config; /* without no_engines */
    bool outside, engines;
};

struct conf_static_mac {
    uint64_t mac;
    unsigned vlan;
    char port[PORT_NAME_MAX + 1];
};

struct conf_parent {
    uint32_t ip;
    unsigned udp_port;
    char port[PORT_NAME_MAX + 1];
};

struct conf_pairs {
    unsigned count;
    struct {
        char key[CONF_PAIR_KEY_MAX + 1];
        char value[CONF_PAIR_VALUE_MAX + 1];
    } all[CONF_PAIRS];
};

struct conf_program {
    char name[CONF_PROGRAM_NAME_MAX + 1]; /* by default the file's, without its folder and ".so" */
    char file[CONF_PATH_MAX + 1];         /* a path if it holds a slash, else an installed program */
    size_t quota_bytes;
    struct conf_pairs settings;
};

struct conf_http {
    uint32_t ip;
    unsigned port; /* 0: off, unless any_port */
    bool any_port;
    char host[CONF_HOST_MAX + 1];
};

struct conf_sflow {
    uint32_t collector; /* 0: off */
    unsigned udp_port;
    unsigned sampling;    /* one packet in so many; 0: none */
    unsigned interval_ms; /* between a port's counter samples */
};

struct conf {
    char name[LIMIT_NAME + 1];
    uint32_t ip;
    unsigned udp_port; /* 0: any free range */
    enum conf_mode mode;
    struct cpu_list workers;
    unsigned unpinned_workers; /* how many to run when `workers` is empty */
    struct cpu_list control_cpus;
    bool hugepages;
    size_t pool_bytes;
    unsigned max_connections;
    struct tenant_limits limits;
    unsigned uplink_timeout_ms;
    unsigned ageing_s;
    enum conf_log_level log_level;
    char control_socket[CHANNEL_PATH_MAX + 1];
    struct conf_port ports[DATAPLANE_PORTS];
    unsigned port_count;
    struct conf_static_mac static_macs[DATAPLANE_STATIC_MACS];
    unsigned static_mac_count;
    struct conf_parent parents[LIMIT_PARENTS];
    unsigned parent_count;
    struct shared_key fabric_key;
    struct tenant_config tenants[CONF_TENANTS];
    unsigned tenant_count;
    char state_directory[CONF_PATH_MAX + 1]; /* empty: none */
    size_t state_limit_bytes;
    struct home_config home;
    struct space_config spaces[MANAGER_SPACES_MAX];
    unsigned space_count;
    unsigned max_lease_ms;
    size_t topic_history_bytes;
    struct conf_http http;
    bool dpdk_telemetry;
    struct conf_sflow sflow;
    struct conf_program programs[CONF_PROGRAMS];
    unsigned program_count;

    const char *path; /* NULL if there is no file */
    config_t tree;    /* kept so that later faults can name their line */
    char error[2048];
};

/* With every default filled in. NULL when memory is short. */
struct conf *conf_create(void);
void conf_destroy(struct conf *conf);

/* Reads and checks the file without looking at the machine. Keeps `path`. On failure see conf->error. */
bool conf_load(struct conf *conf, const char *path);

/* After that, reads the key files, and checks that this machine can encrypt if a tenant requires it. */
bool conf_load_keys(struct conf *conf);

/* A top-level setting, or an entry of a top-level list. NULL if the file does not have it. */
const config_setting_t *conf_setting(const struct conf *conf, const char *name);
const config_setting_t *conf_entry(const struct conf *conf, const char *list, unsigned index);

unsigned conf_line(const struct conf *conf, const char *list, unsigned index);

/* A member of a list's entry, or the entry if it lacks one. */
const config_setting_t *conf_member(const struct conf *conf, const char *list, unsigned index,
                                    const char *name);

/* Set conf->error to "FILE:LINE: message" and return false. NULL or 0 leaves the line out. */
bool conf_fail(struct conf *conf, const config_setting_t *where, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool conf_fail_at(struct conf *conf, unsigned line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same, at the line of the port or static MAC that the dataplane refused. */
bool conf_blame(struct conf *conf, const struct dataplane_error *error);

unsigned conf_workers(const struct conf *conf);

/* The port's index, or port_count if there is none of that name. */
unsigned conf_find_port(const struct conf *conf, const char *name);

/* Whether a running switch can close and open it. */
bool conf_port_reopens(const struct conf *conf, const struct conf_port *port);

void conf_to_dataplane(const struct conf *conf, struct dataplane_config *config);

#endif
