#include "control/config/numa.h"

#include "control/config/machine.h"
#include "control/config/sysfs.h"

#include <stdlib.h>

int numa_node_of_port(const struct port_config *port)
{
    int node = dataplane_port_node(port);

    return node < NUMA_NODES ? node : NODE_ANY;
}

void numa_inspect(struct numa *numa, const struct conf *conf)
{
    *numa = (struct numa){0};
    for (unsigned node = 0; node < NUMA_NODES; node++) {
        struct phrase folder = phrase_of("/sys/devices/system/node/node%u", node);

        numa->cpus[node] = sysfs_cpus(folder.text, "cpulist");
        numa->hugepage_bytes[node] = sysfs_hugepage_bytes(folder.text);
        if (CPU_COUNT(&numa->cpus[node]))
            numa->count = node + 1;
    }
    for (unsigned i = 0; conf && i < conf->port_count; i++)
        numa->port_nodes[i] = numa_node_of_port(&conf->ports[i].config);
}

int numa_node_of_cpus(const struct numa *numa, const cpu_set_t *cpus)
{
    for (unsigned node = 0; node < numa->count; node++) {
        cpu_set_t common;

        CPU_AND(&common, cpus, &numa->cpus[node]);
        if (CPU_EQUAL(&common, cpus))
            return (int)node;
    }
    return NODE_ANY;
}

uint32_t numa_port_nodes(const struct numa *numa, const struct conf *conf)
{
    uint32_t nodes = 0;

    for (unsigned i = 0; numa->count > 1 && i < conf->port_count; i++)
        if (numa->port_nodes[i] != NODE_ANY)
            nodes |= 1U << numa->port_nodes[i];
    return nodes;
}

int numa_home(const struct numa *numa, const struct conf *conf)
{
    unsigned ports[NUMA_NODES] = {0};
    int home = NODE_ANY;

    if (numa->count < 2)
        return NODE_ANY;
    for (const int *node = numa->port_nodes; node < numa->port_nodes + conf->port_count; node++) {
        if (*node == NODE_ANY)
            continue;
        ports[*node]++;
        if (home == NODE_ANY || ports[*node] > ports[home])
            home = *node;
    }
    for (unsigned node = 0; home == NODE_ANY && conf->workers.count && node < numa->count; node++)
        if (CPU_ISSET(conf->workers.cpus[0], &numa->cpus[node]))
            home = (int)node;
    return home;
}

static struct phrase port_on(const struct numa *numa, const struct conf *conf, uint32_t nodes)
{
    int node = __builtin_ctz(nodes);
    unsigned index = 0;

    while (numa->port_nodes[index] != node)
        index++;
    return phrase_of("port \"%s\" is on NUMA node %d", conf->ports[index].config.name, node);
}

struct phrase numa_cpus_text(const struct numa *numa, unsigned node)
{
    char *text = machine_cpu_text(&numa->cpus[node]);
    struct phrase phrase = phrase_of("%s", text ? text : "?");

    free(text);
    return phrase;
}

struct phrase numa_crossing(const struct numa *numa, const struct conf *conf, const cpu_set_t *workers)
{
    uint32_t ports = numa_port_nodes(numa, conf), served = 0;

    if (!ports)
        return (struct phrase){""};
    for (unsigned i = 0; i < conf_workers(conf); i++) {
        int node = numa_node_of_cpus(numa, &workers[i]);

        served |= node == NODE_ANY ? ports : 1U << node;
    }
    if (ports & ~served)
        return phrase_of("%s, which has no worker, so its packets cross nodes; give workers a CPU from %s",
                         port_on(numa, conf, ports & ~served).text,
                         numa_cpus_text(numa, __builtin_ctz(ports & ~served)).text);
    if (served & ~ports)
        return phrase_of("a worker is on NUMA node %d, which has no port, so its packets cross nodes; choose "
                         "workers from %s",
                         __builtin_ctz(served & ~ports), numa_cpus_text(numa, __builtin_ctz(ports)).text);
    if (ports & (ports - 1))
        return phrase_of("%s and %s, so packets between them cross nodes; NICs on one node are faster",
                         port_on(numa, conf, ports).text, port_on(numa, conf, ports & (ports - 1)).text);
    return (struct phrase){""};
}
