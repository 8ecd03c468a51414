#include "control/daemon/daemon.h"

#include "control/config/settings.h"
#include "control/counters/dpdk.h"
#include "control/daemon/capture.h"
#include "control/daemon/claim.h"
#include "control/daemon/eal.h"
#include "control/daemon/http.h"
#include "control/daemon/keeping.h"
#include "control/daemon/loop.h"
#include "control/daemon/notify.h"
#include "control/daemon/programs.h"
#include "control/daemon/sflow.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static sigset_t handled_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGCHLD};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaddset(&set, numbers[i]);
    return set;
}

void daemon_block_signals(sigset_t *before)
{
    sigset_t set = handled_signals();

    sigprocmask(SIG_BLOCK, &set, before);
}

bool daemon_stops(const struct signalfd_siginfo *signal)
{
    struct sigaction inherited;

    /* A blocked signal arrives even if it is ignored, as nohup has arranged. */
    if (signal->ssi_signo == SIGHUP)
        return sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN;
    return signal->ssi_signo == SIGTERM || signal->ssi_signo == SIGINT || signal->ssi_signo == SIGQUIT;
}

/* Many ports and workers pass the usual soft limit, and both DPDK and libevent abort when they run out. */
static bool make_room_for_descriptors(struct conf *conf)
{
    unsigned least = 40 + conf_workers(conf) * (5 + conf->port_count);
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return true;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_max >= least ||
           conf_fail(conf, NULL, "the switch needs at least %u open files, but ulimit -n allows %u; raise it",
                     least, (unsigned)limit.rlim_max);
}

static bool plan(struct daemon *daemon)
{
    struct dataplane_error error = {.port = -1, .static_mac = -1};
    struct machine machine;

    if (!make_room_for_descriptors(daemon->conf))
        return false;
    conf_to_dataplane(daemon->conf, &daemon->dataplane_config);
    if (!dataplane_check(&daemon->dataplane_config, &daemon->needs, &error))
        return conf_blame(daemon->conf, &error);
    machine_inspect(&machine, daemon->conf);
    if (!machine_place(&machine, daemon->conf, daemon->needs.memory_bytes, &daemon->placement))
        return false;
    /* Ordinary memory cannot grow for ports that come later, and costs nothing until it is used. */
    if (!daemon->conf->hugepages)
        daemon->placement.memory_bytes +=
            MIN(daemon->needs.spare_bytes, machine.memory_bytes - daemon->placement.memory_bytes) >> 21 << 21;
    for (unsigned i = 0; i < daemon->placement.worker_count; i++)
        daemon->dataplane_config.worker_nodes[i] =
            numa_node_of_cpus(&machine.numa, &daemon->placement.workers[i]);
    for (unsigned i = 0; i < WARNING_COUNT; i++)
        if (daemon->placement.warnings[i].text[0])
            complain("warning: %s", daemon->placement.warnings[i].text);
    return true;
}

bool daemon_check(struct conf *conf)
{
    struct daemon daemon = {.conf = conf};

    return (plan(&daemon) && claim_check(conf) && keeping_check(conf) && daemon_programs_check(conf)) ||
           complain("%s", conf->error);
}

static void post_mail(void *context, unsigned worker, const struct mail *mail)
{
    const struct daemon *daemon = context;

    dataplane_post(daemon->dataplane, worker, mail);
}

static void use_uplinks(void *context, unsigned mask)
{
    const struct daemon *daemon = context;

    dataplane_use_uplinks(daemon->dataplane, mask);
}

static void *allocate(void *context, size_t bytes)
{
    const struct daemon *daemon = context;

    return eal_allocate(daemon->placement.home_node, bytes);
}

bool daemon_is_verbose(const struct daemon *daemon)
{
    return daemon->role->verbose || daemon->conf->log_level == CONF_DEBUG;
}

void daemon_log(void *context, const char *line)
{
    const struct daemon *daemon = context;

    if (daemon->role->verbose || (!daemon->role->wraps && daemon->conf->log_level >= CONF_INFO))
        complain("%s", line);
}

static bool create_manager(struct daemon *daemon)
{
    struct conf *conf = daemon->conf;
    struct manager_config config = {
        .ip = conf->ip,
        .udp_port = dataplane_udp_port(daemon->dataplane),
        .workers = daemon->placement.worker_count,
        .shards = dataplane_shards(daemon->dataplane),
        .max_connections = conf->max_connections,
        .limits = conf->limits,
        .pool_bytes = conf->pool_bytes,
        .uplink_timeout_ms = conf->uplink_timeout_ms,
        .parent_count = conf->parent_count,
        .tenants = conf->tenants,
        .tenant_count = conf->tenant_count,
        .fabric_key = conf->fabric_key,
    };
    struct manager_env env = {
        .outlet = dataplane_outlet(daemon->dataplane),
        .context = daemon,
        .post = post_mail,
        .allocate = allocate,
        .release = eal_release,
        .use_uplinks = use_uplinks,
        .log = daemon_log,
    };

    keeping_configure(daemon, &config, &env);
    daemon_programs_configure(daemon, &env);
    memcpy(config.name, conf->name, sizeof config.name);
    for (unsigned i = 0; i < conf->parent_count; i++)
        config.parents[i] = dataplane_parent(daemon->dataplane, i);
    if (getrandom(config.seed, sizeof config.seed, 0) != sizeof config.seed)
        return conf_fail(conf, NULL, "cannot get random bytes from the kernel: %s", strerror(errno));
    daemon->started = dataplane_now();
    daemon->manager = manager_create(&config, &env, daemon->started);
    return daemon->manager || conf_fail(conf, conf_setting(conf, "max_connections"),
                                        "out of memory for the connections; lower max_connections");
}

/* From Linux 6.12 a thread that asks for a short time slice gets its turn sooner when it wakes beside a
 * busy one. It takes no privilege, and older kernels ignore it. The store's thread inherits it. */
static void ask_for_short_slices(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {
        .size = sizeof attributes,
        .policy = SCHED_OTHER,
        .nice = getpriority(PRIO_PROCESS, 0),
        .runtime_ns = 100 * MICROSECOND,
    };

    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static bool start_parts(struct daemon *daemon)
{
    struct dataplane_error error = {.port = -1, .static_mac = -1};

    ask_for_short_slices();
    daemon->dataplane = dataplane_create(&daemon->dataplane_config, &error);
    if (!daemon->dataplane)
        return conf_blame(daemon->conf, &error);
    if (!create_manager(daemon) || !keeping_start(daemon) || !daemon_programs_start(daemon))
        return false;
    return dataplane_start(daemon->dataplane, &error) || conf_blame(daemon->conf, &error);
}

static bool stop_parts(struct daemon *daemon)
{
    if (!daemon->dataplane)
        return true;
    if (daemon->manager)
        programs_stop(daemon->manager);
    dataplane_stop(daemon->dataplane);
    keeping_close(daemon);
    if (daemon->manager)
        manager_destroy(daemon->manager);
    unsigned lost = dataplane_destroy(daemon->dataplane);
    return !lost || complain("%u packet buffers were never returned, which is a bug in tribd", lost);
}

struct phrase daemon_summary(const struct daemon *daemon)
{
    const struct conf *conf = daemon->conf;
    unsigned workers = daemon->placement.worker_count;
    struct phrase url = http_url(daemon->http);

    return phrase_of("%s at %s:%u, %u port%s, %u worker%s in %s mode, pool %s%s%s%s", conf->name,
                     text_ip(conf->ip).text, dataplane_udp_port(daemon->dataplane), conf->port_count,
                     conf->port_count == 1 ? "" : "s", workers, workers == 1 ? "" : "s",
                     mode_names[conf->mode], text_size(conf->pool_bytes).text, *url.text ? ", serving " : "",
                     url.text, conf->tenant_count ? "" : "; " DAEMON_IS_OPEN);
}

static void announce(const struct daemon *daemon)
{
    struct phrase summary = daemon_summary(daemon);

    complain("ready: %s", summary.text);
    notify_send("READY=1", summary.text);
    if (daemon->role->ready)
        daemon->role->ready(daemon->role->context, dataplane_udp_port(daemon->dataplane));
}

static bool start_monitoring(struct daemon *daemon)
{
    struct conf *conf = daemon->conf;

    if (conf->dpdk_telemetry && !dpdk_telemetry_register(conf->control_socket))
        return conf_fail(conf, conf_setting(conf, "dpdk_telemetry"), "DPDK refused the telemetry commands");
    return http_listen(daemon->http, conf);
}

static bool serve(struct daemon *daemon, int listener)
{
    sigset_t signals = handled_signals();
    bool eal = eal_start(daemon->conf, &daemon->placement, &daemon->needs, daemon_is_verbose(daemon));
    struct loop *loop = eal && start_parts(daemon) ? loop_create(daemon, listener, &signals) : NULL;
    bool good = (loop && start_monitoring(daemon) && sflow_prepare(daemon, daemon->conf, &daemon->sflow)) ||
                complain("%s", daemon->conf->error);

    eal_release_log(!good);
    if (good) {
        announce(daemon);
        good = loop_run(loop) || complain("the event loop failed: %s", strerror(errno));
        notify_send("STOPPING=1", NULL);
    }
    captures_end(daemon);
    sflow_settle(daemon, NULL, true);
    if (loop)
        loop_destroy(loop);
    good &= stop_parts(daemon);
    if (eal)
        eal_stop();
    return good;
}

bool daemon_run(struct conf *conf, const struct role *role)
{
    struct daemon daemon = {.conf = conf, .role = role};
    struct claim claim;

    daemon_block_signals(NULL);
    signal(SIGPIPE, SIG_IGN);
    if (role->wraps) /* then it is for the command, which has its copy, to say when it is ready */
        unsetenv("NOTIFY_SOCKET");
    /* The socket comes first: taking it waits out a killed predecessor, which may still hold the ports. */
    if (!claim_take(conf, &claim))
        return complain("%s", conf->error);
    bool good =
        plan(&daemon) && keeping_open(&daemon) ? serve(&daemon, claim.fd) : complain("%s", conf->error);
    keeping_close(&daemon);
    claim_release(conf, &claim);
    if (daemon.reloads)
        conf_destroy(daemon.conf);
    return good;
}
