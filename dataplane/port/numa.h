/* Keeps a port's work on its NIC's NUMA node. Sets of workers are bit masks. Control thread only. */
#ifndef DATAPLANE_PORT_NUMA_H
#define DATAPLANE_PORT_NUMA_H

#include "dataplane/dataplane.h"

/* The workers on a node, or all of them if it has none or is NODE_ANY. */
unsigned numa_workers(const struct dataplane_config *config, int node);

/* Deals things out to a set of workers: returns the one whose turn it is. */
unsigned numa_deal(unsigned workers, unsigned turn);

#endif
