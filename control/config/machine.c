#include "control/config/machine.h"

#include "control/config/sysfs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#define MEBIBYTE (UINT64_C(1) << 20)
#define PROGRAM_BYTES (192 * MEBIBYTE) /* address space for DPDK's libraries, stacks and the C heap */

static void limit_memory(struct machine *machine, uint64_t bytes, const char *limit)
{
    if (bytes < machine->memory_bytes) {
        machine->memory_bytes = bytes;
        machine->memory_limit = limit;
    }
}

static void inspect_memory(struct machine *machine)
{
    struct phrase group = {"/sys/fs/cgroup"};
    size_t root = strlen(group.text);
    struct rlimit limit;

    machine->memory_bytes = sysfs_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX / 1024) * 1024;
    machine->memory_limit = "the machine's free memory";
    phrase_add(&group, "%s", sysfs_field("/proc/self", "cgroup", "0::").text);
    for (; strlen(group.text) >= root; *strrchr(group.text, '/') = 0)
        limit_memory(machine, sysfs_number(group.text, "memory.max", "", UINT64_MAX),
                     "the cgroup's memory.max");
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        limit_memory(machine, limit.rlim_cur - MIN(limit.rlim_cur, PROGRAM_BYTES), "ulimit -v");
    /* The EAL's memory is one anonymous file. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
        limit_memory(machine, limit.rlim_cur, "ulimit -f");
}

void machine_inspect(struct machine *machine, const struct conf *conf)
{
    cpu_set_t all;

    *machine = (struct machine){.hugepage_bytes = sysfs_hugepage_bytes("/sys/kernel/mm")};
    inspect_memory(machine);
    numa_inspect(&machine->numa, conf);
    /* Asking for every CPU and seeing what is granted covers cpusets and offline CPUs alike. */
    memset(&all, 0xff, sizeof all);
    sched_getaffinity(0, sizeof all, &machine->inherited);
    sched_setaffinity(0, sizeof all, &all);
    sched_getaffinity(0, sizeof all, &machine->usable);
    sched_setaffinity(0, sizeof all, &machine->inherited);
}

char *machine_cpu_text(const cpu_set_t *cpus)
{
    char *text = NULL;
    size_t length = 0;
    const char *separator = "";
    FILE *out = open_memstream(&text, &length);

    if (!out)
        return NULL;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        unsigned first = cpu;

        if (!CPU_ISSET(cpu, cpus))
            continue;
        while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
            cpu++;
        fprintf(out, "%s%u", separator, first);
        if (cpu > first)
            fprintf(out, "-%u", cpu);
        separator = ",";
    }
    fclose(out);
    return text;
}

static bool check_cpus(const struct machine *machine, struct conf *conf, const char *name,
                       const struct cpu_list *list)
{
    for (unsigned i = 0; i < list->count; i++) {
        if (CPU_ISSET(list->cpus[i], &machine->usable))
            continue;
        char *usable = machine_cpu_text(&machine->usable);
        conf_fail(conf, conf_setting(conf, name),
                  "%s: CPU %u is missing, offline or outside this process's cpuset; choose from: %s", name,
                  list->cpus[i], usable ? usable : "?");
        free(usable);
        return false;
    }
    return true;
}

static cpu_set_t set_of(const unsigned *cpus, unsigned count)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    for (unsigned i = 0; i < count; i++)
        CPU_SET(cpus[i], &set);
    return set;
}

static cpu_set_t without(const cpu_set_t *cpus, const cpu_set_t *unwanted)
{
    cpu_set_t rest;

    CPU_AND(&rest, cpus, unwanted);
    CPU_XOR(&rest, cpus, &rest);
    return rest;
}

/* Those of the CPUs that are on the node, or all of them if none is. */
static cpu_set_t near(const struct machine *machine, int node, cpu_set_t cpus)
{
    cpu_set_t common;

    if (node == NODE_ANY)
        return cpus;
    CPU_AND(&common, &cpus, &machine->numa.cpus[node]);
    return CPU_COUNT(&common) ? common : cpus;
}

/* Returns the CPUs on which a worker spins. */
static cpu_set_t place_workers(const struct machine *machine, const struct conf *conf,
                               struct placement *placement)
{
    cpu_set_t spinning = set_of(NULL, 0);
    cpu_set_t open = near(machine, placement->home_node, machine->inherited);
    unsigned last = CPU_SETSIZE - 1;

    while (last && !CPU_ISSET(last, &open))
        last--;
    placement->worker_count = conf_workers(conf);
    for (unsigned i = 0; i < placement->worker_count; i++) {
        if (conf->workers.count)
            placement->workers[i] = set_of(&conf->workers.cpus[i], 1);
        else
            placement->workers[i] = conf->mode == CONF_POLL ? set_of(&last, 1) : open;
        if (conf->mode == CONF_POLL)
            CPU_OR(&spinning, &spinning, &placement->workers[i]);
    }
    return spinning;
}

static void place_threads(const struct machine *machine, const struct conf *conf, struct placement *placement)
{
    cpu_set_t spinning = place_workers(machine, conf, placement);
    cpu_set_t wanted = machine->inherited;
    const char *crowding = NULL;

    if (conf->control_cpus.count)
        wanted = set_of(conf->control_cpus.cpus, conf->control_cpus.count);
    placement->control = without(&wanted, &spinning);
    if (!CPU_COUNT(&placement->control) && !conf->control_cpus.count)
        placement->control = without(&machine->usable, &spinning);
    if (!CPU_COUNT(&placement->control)) {
        placement->control = wanted;
        crowding = "the control thread shares a CPU with a polling worker";
    }
    /* DPDK takes memory from the node of the thread that asks for it. */
    if (!conf->control_cpus.count)
        placement->control = near(machine, placement->home_node, placement->control);
    if (conf->mode == CONF_POLL && (unsigned)CPU_COUNT(&spinning) < placement->worker_count)
        crowding = "polling workers share a CPU";
    if (crowding)
        phrase_add(&placement->warnings[WARNING_CROWDING],
                   "%s, which adds milliseconds of delay; give each its own, or set mode = \"adaptive\";",
                   crowding);
}

static bool check_memory(const struct machine *machine, struct conf *conf, uint64_t bytes)
{
    if (conf->hugepages && bytes > machine->hugepage_bytes)
        return conf_fail(conf, conf_setting(conf, "hugepages"),
                         "the switch needs %s of hugepages (%s for the pool), but %s are free; add %" PRIu64
                         " pages to /sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages, lower pool, or "
                         "set hugepages = false;",
                         text_size(bytes).text, text_size(conf->pool_bytes).text,
                         text_size(machine->hugepage_bytes).text,
                         (bytes - machine->hugepage_bytes + 2 * MEBIBYTE - 1) / (2 * MEBIBYTE));
    if (!conf->hugepages && bytes > machine->memory_bytes)
        return conf_fail(
            conf, conf_setting(conf, "pool"),
            "the switch needs %s of memory (%s for the pool), but %s allows %s; lower %s or make "
            "more memory available",
            text_size(bytes).text, text_size(conf->pool_bytes).text, machine->memory_limit,
            text_size(machine->memory_bytes).text, conf->path ? "pool" : "--pool");
    return true;
}

static uint64_t whole_pages(uint64_t bytes)
{
    return (bytes + 2 * MEBIBYTE - 1) & ~(2 * MEBIBYTE - 1);
}

/* The home node gets everything, and each other node with a port gets room for queues and buffers. */
static void place_hugepages(const struct machine *machine, const struct conf *conf, size_t dataplane_bytes,
                            struct placement *placement)
{
    uint32_t nodes = numa_port_nodes(&machine->numa, conf) | 1U << placement->home_node;

    for (int node = 0; node < NUMA_NODES; node++) {
        uint64_t bytes =
            node == placement->home_node ? placement->memory_bytes : whole_pages(dataplane_bytes);
        uint64_t available = machine->numa.hugepage_bytes[node];

        if (!(nodes >> node & 1))
            continue;
        placement->node_bytes[node] = bytes;
        if (bytes <= available)
            continue;
        memset(placement->node_bytes, 0, sizeof placement->node_bytes);
        placement->warnings[WARNING_MEMORY] = phrase_of(
            "NUMA node %d has %s of free hugepages and needs %s, so memory will cross nodes; add %" PRIu64
            " pages to /sys/devices/system/node/node%d/hugepages/hugepages-2048kB/nr_hugepages",
            node, text_size(available).text, text_size(bytes).text,
            whole_pages(bytes - available) / (2 * MEBIBYTE), node);
        return;
    }
}

bool machine_place(const struct machine *machine, struct conf *conf, size_t dataplane_bytes,
                   struct placement *placement)
{
    /* The heap's headers and holes come on top of the bytes that the pool counts. */
    uint64_t bytes = dataplane_bytes + conf->pool_bytes + conf->pool_bytes / 8;

    *placement =
        (struct placement){.memory_bytes = whole_pages(bytes), .home_node = numa_home(&machine->numa, conf)};
    if (!check_cpus(machine, conf, "workers", &conf->workers) ||
        !check_cpus(machine, conf, "control_cpus", &conf->control_cpus))
        return false;
    place_threads(machine, conf, placement);
    placement->warnings[WARNING_CROSSING] = numa_crossing(&machine->numa, conf, placement->workers);
    if (conf->hugepages && placement->home_node != NODE_ANY)
        place_hugepages(machine, conf, dataplane_bytes, placement);
    return check_memory(machine, conf, placement->memory_bytes);
}
