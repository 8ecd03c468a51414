#include "dataplane/port/numa.h"

#include "dataplane/port/port.h"

#include <rte_pci.h>
#include <stdio.h>
#include <stdlib.h>

static int read_node(const char *folder, const char *name, const char *rest)
{
    char path[PORT_DEVICE_MAX + 64], text[16];

    snprintf(path, sizeof path, "%s/%s/%s", folder, name, rest);

    FILE *file = fopen(path, "re");
    if (!file)
        return NODE_ANY;
    long node = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : NODE_ANY;
    fclose(file);
    return node < 0 ? NODE_ANY : (int)node;
}

int dataplane_port_node(const struct port_config *port)
{
    struct rte_pci_addr address;
    char name[PCI_PRI_STR_SIZE];

    if (port->kind == PORT_PCI && rte_pci_addr_parse(port->device, &address) == 0) {
        rte_pci_device_name(&address, name, sizeof name);
        return read_node("/sys/bus/pci/devices", name, "numa_node");
    }
    if (!port_kind_attaches(port->kind))
        return NODE_ANY;

    /* A virtio device lies one level below its PCI function. */
    int node = read_node("/sys/class/net", port->device, "device/numa_node");
    return node != NODE_ANY ? node : read_node("/sys/class/net", port->device, "device/../numa_node");
}

unsigned numa_workers(const struct dataplane_config *config, int node)
{
    unsigned near = 0;

    for (unsigned i = 0; i < config->workers; i++)
        near |= (unsigned)(config->worker_nodes[i] == node) << i;
    return near && node != NODE_ANY ? near : (1U << config->workers) - 1;
}

unsigned numa_deal(unsigned workers, unsigned turn)
{
    for (turn %= (unsigned)__builtin_popcount(workers); turn > 0; turn--)
        workers &= workers - 1;
    return (unsigned)__builtin_ctz(workers);
}
