/* Which NUMA node has each CPU, NIC and hugepage, and what follows from that for a switch. On a machine
 * with one node nothing does. Control thread only. */
#ifndef CONTROL_CONFIG_NUMA_H
#define CONTROL_CONFIG_NUMA_H

#include "control/config/conf.h"

enum {
    NUMA_NODES = 32,
};

struct numa {
    unsigned count; /* the highest node's number, plus one */
    cpu_set_t cpus[NUMA_NODES];
    uint64_t hugepage_bytes[NUMA_NODES]; /* free */
    int port_nodes[DATAPLANE_PORTS];
};

/* `conf` may be NULL. */
void numa_inspect(struct numa *numa, const struct conf *conf);

/* NODE_ANY if it has none, or one past NUMA_NODES. */
int numa_node_of_port(const struct port_config *port);

/* NODE_ANY unless one node has them all. */
int numa_node_of_cpus(const struct numa *numa, const cpu_set_t *cpus);

struct phrase numa_cpus_text(const struct numa *numa, unsigned node);

/* A bit for each node that has a port. */
uint32_t numa_port_nodes(const struct numa *numa, const struct conf *conf);

/* The node that has the most ports, or else that of the first worker. */
int numa_home(const struct numa *numa, const struct conf *conf);

/* Empty, or how workers on these CPUs make packets cross between nodes. */
struct phrase numa_crossing(const struct numa *numa, const struct conf *conf, const cpu_set_t *workers);

#endif
