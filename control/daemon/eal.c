#include "control/daemon/eal.h"

#include <linux/mempolicy.h>
#include <pthread.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>
#include <rte_malloc.h>
#include <rte_version.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ARGUMENTS_MAX = 16 + DATAPLANE_PORTS,
    HELD_LINES = 6,
};

/* DPDK's own threads log too. */
static struct {
    pthread_mutex_t lock;
    FILE *stream;
    bool holding;
    struct phrase held[HELD_LINES]; /* the latest */
    unsigned count;
} dpdk_log = {.lock = PTHREAD_MUTEX_INITIALIZER};

static ssize_t write_log(void *cookie, const char *text, size_t length)
{
    struct phrase line = {""};

    (void)cookie;
    phrase_add(&line, "%.*s", (int)(length - (length && text[length - 1] == '\n')), text);
    if (strcasestr(line.text, "runtime dir") || strstr(line.text, "/dev/null/dpdk"))
        return (ssize_t)length; /* as intended: see eal_start() */
    pthread_mutex_lock(&dpdk_log.lock);
    /* A critical message comes just before an abort. */
    if (dpdk_log.holding && rte_log_cur_msg_loglevel() > (int)RTE_LOG_CRIT)
        dpdk_log.held[dpdk_log.count++ % HELD_LINES] = line;
    else
        complain("DPDK: %s", line.text);
    pthread_mutex_unlock(&dpdk_log.lock);
    return (ssize_t)length;
}

void eal_hold_log(void)
{
    pthread_mutex_lock(&dpdk_log.lock);
    dpdk_log.holding = true;
    pthread_mutex_unlock(&dpdk_log.lock);
}

void eal_release_log(bool failed)
{
    pthread_mutex_lock(&dpdk_log.lock);
    unsigned first = dpdk_log.count > HELD_LINES ? dpdk_log.count - HELD_LINES : 0;
    for (unsigned i = first; failed && i < dpdk_log.count; i++)
        complain("DPDK: %s", dpdk_log.held[i % HELD_LINES].text);
    dpdk_log.holding = false;
    dpdk_log.count = 0;
    pthread_mutex_unlock(&dpdk_log.lock);
}

static void write_lcore(FILE *out, unsigned lcore, const cpu_set_t *cpus)
{
    char *text = machine_cpu_text(cpus);

    fprintf(out, "%s%u@(%s)", lcore ? "," : "", lcore, text ? text : "");
    free(text);
}

static void write_memory(FILE *out, const struct placement *placement)
{
    unsigned nodes = NUMA_NODES;

    while (nodes && !placement->node_bytes[nodes - 1])
        nodes--;
    if (!nodes)
        fprintf(out, " -m %zu", placement->memory_bytes >> 20);
    for (unsigned node = 0; node < nodes; node++)
        fprintf(out, "%s%zu", node ? "," : " --socket-mem=", placement->node_bytes[node] >> 20);
}

/* Without hugepages the EAL knows of no nodes, and the kernel places each page when it is first used. Threads
 * inherit this policy, and fall back to other nodes when this one is full. */
static void prefer_node(int node)
{
    unsigned long mask = 1UL << node;

    syscall(SYS_set_mempolicy, MPOL_PREFERRED, &mask, NUMA_NODES + 1);
}

/* Space-separated; no argument holds a space. Nothing is shared through files, so any number of
 * switches can run side by side. */
static char *derive_arguments(const struct conf *conf, const struct placement *placement,
                              const struct dataplane_needs *needs, bool verbose)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);

    if (!out)
        return NULL;
    fprintf(out, "tribd --log-level=%s --%stelemetry --main-lcore=0 --lcores=", verbose ? "info" : "error",
            conf->dpdk_telemetry ? "" : "no-");
    write_lcore(out, 0, &placement->control);
    for (unsigned i = 0; i < placement->worker_count; i++)
        write_lcore(out, i + 1, &placement->workers[i]);
    write_memory(out, placement);
    fputs(conf->hugepages ? " --in-memory --single-file-segments" : " --no-huge --no-shconf", out);
    /* Physical addresses matter only to a NIC, and only hugepages have stable ones. */
    if (!conf->hugepages || !needs->pci_count)
        fputs(" --iova-mode=va", out);
    if (!needs->pci_count)
        fputs(" --no-pci", out);
    for (unsigned i = 0; i < needs->pci_count; i++)
        fprintf(out, " --allow=%s", needs->pci[i]);
    fclose(out);
    return text;
}

static const char *way_out(int cause)
{
    if (cause == ENOMEM)
        return "lower pool, or raise the limits on memory (ulimit -v and -l)";
    if (cause == EACCES || cause == EPERM)
        return "run tribd as root, or set hugepages = false;";
    return "--verbose shows DPDK's whole log";
}

bool eal_start(struct conf *conf, const struct placement *placement, const struct dataplane_needs *needs,
               bool verbose)
{
    char *text = derive_arguments(conf, placement, needs, verbose);
    char *arguments[ARGUMENTS_MAX + 1] = {0};
    int count = 0;

    if (!text)
        return conf_fail(conf, NULL, "out of memory");
    if (verbose)
        complain("EAL arguments: %s", text);
    for (char *rest = text; rest && count < ARGUMENTS_MAX;)
        arguments[count++] = strsep(&rest, " ");
    dpdk_log.holding = !verbose;
    dpdk_log.stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_log});
    rte_openlog_stream(dpdk_log.stream);
    /* The EAL makes a folder that only telemetry uses, and never removes it. It does without if it cannot. */
    if (!conf->dpdk_telemetry)
        setenv("RUNTIME_DIRECTORY", "/dev/null", 1);
    if (!conf->hugepages && placement->home_node != NODE_ANY)
        prefer_node(placement->home_node);
    int result = rte_eal_init(count, arguments);
    int cause = rte_errno;
    free(text);
    if (result >= 0 && conf->dpdk_telemetry && access(eal_runtime_folder(), W_OK) != 0)
        complain("warning: dpdk_telemetry has no socket, for DPDK could not make its folder; set "
                 "RUNTIME_DIRECTORY to one that tribd can write");
    return result >= 0 ||
           conf_fail(conf, NULL, "DPDK could not start: %s; %s", rte_strerror(cause), way_out(cause));
}

void eal_stop(void)
{
    rte_eal_cleanup();
    rte_openlog_stream(stderr);
    if (dpdk_log.stream)
        fclose(dpdk_log.stream);
}

void *eal_allocate(int node, size_t bytes)
{
    void *memory = node == NODE_ANY ? NULL : rte_malloc_socket("pool", bytes, 64, node);

    return memory ? memory : rte_malloc("pool", bytes, 64);
}

void eal_set_verbose(bool verbose)
{
    rte_log_set_global_level(verbose ? RTE_LOG_INFO : RTE_LOG_ERR);
}

void eal_release(void *context, void *memory)
{
    (void)context;
    rte_free(memory);
}

const char *eal_version(void)
{
    return rte_version();
}

const char *eal_runtime_folder(void)
{
    return rte_eal_get_runtime_dir();
}
