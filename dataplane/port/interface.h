/* Kernel network interfaces: looking them up, and changing what a port needs until it closes. Control thread
 * only. */
#ifndef DATAPLANE_PORT_INTERFACE_H
#define DATAPLANE_PORT_INTERFACE_H

#include "dataplane/port/port.h"

struct interface {
    const char *name;
    int index;
    bool was_down;
    unsigned former_mtu; /* 0 if unchanged */
};

/* The check() of kinds that attach to an Ethernet interface by AF_PACKET. */
bool interface_check(const struct dataplane_config *config, const struct port_config *port,
                     struct port_plan *plan, struct dataplane_error *error);

/* Brings it up, and raises its MTU to `mtu` if that is lower. */
bool interface_claim(struct interface *interface, const char *name, unsigned mtu,
                     struct dataplane_error *error);
void interface_restore(const struct interface *interface);

/* 0 if there is no such interface. */
unsigned interface_mtu(const char *name);
bool interface_link_up(const char *name);
bool interface_is_veth(const char *name);

/* The effective set of this process, in its own user namespace. */
bool process_has_capability(unsigned capability);

#endif
