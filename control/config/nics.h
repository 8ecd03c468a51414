/* The machine's Ethernet interfaces and the NICs that wait for DPDK, and which of them a switch may take.
 * Looking changes nothing and needs no privilege. Any thread. */
#ifndef CONTROL_CONFIG_NICS_H
#define CONTROL_CONFIG_NICS_H

#include "control/config/conf.h"

/* In rising order of weight: an interface gets the last that is true of it. */
enum nic_use {
    NIC_FREE,
    NIC_UNFIT,
    NIC_STACKED,
    NIC_MEMBER,
    NIC_UNDER_ADDRESS,
    NIC_ADDRESS,
    NIC_UNDER_DEFAULT,
    NIC_DEFAULT,
};

struct nic {
    char device[PORT_DEVICE_MAX + 1]; /* as a port names it */
    char pci[PORT_DEVICE_MAX + 1];    /* its address on the bus, if it has one */
    char driver[32];
    enum port_kind kind;
    enum nic_use use;
    bool ethernet, physical, link_up;
    int node;
    unsigned index, master, lower; /* interface numbers, or 0 */
};

struct nics {
    struct nic *all; /* the caller's to free */
    unsigned count;
};

/* False, with errno, if the kernel would not list its links, addresses or routes. */
bool nics_inspect(struct nics *nics);

#endif
