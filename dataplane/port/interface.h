/* Kernel network interfaces: looking them up, and changing what a port needs until it closes. Control thread
 * only. */
#ifndef DATAPLANE_PORT_INTERFACE_H
#define DATAPLANE_PORT_INTERFACE_H

#include "dataplane/dataplane.h"

struct interface {
    const char *name;
    int index; /* 0 if none has been claimed */
    bool was_down, was_selective, stripped_tags;
    bool hush_wanted, hushed;
    unsigned former_mtu; /* 0 if unchanged */
};

/* Brings it up, and raises its MTU to `mtu` if that is lower. */
bool interface_claim(struct interface *interface, const char *name, unsigned mtu,
                     struct dataplane_error *error);

/* For AF_XDP: makes it promiscuous, and stops it from taking VLAN tags off. */
bool interface_pass_all(struct interface *interface, struct dataplane_error *error);

/* Linux answers ARP for all of its addresses on every interface, which would lead a host port's traffic past
 * the switch. This stops that, or allows it again, unless the interface has an address of its own. */
void interface_hush(struct interface *interface, bool hush);

/* Whether the name has come to mean another interface, or none. */
bool interface_is_gone(const struct interface *interface);
void interface_restore(struct interface *interface);

/* Gives it an address, and the machine a default route if `gateway` is not 0. Both end with the interface. */
bool interface_set_address(const char *name, struct host_address address, uint32_t gateway,
                           struct dataplane_error *error);

/* 0 if there is no such interface. */
unsigned interface_mtu(const char *name);
bool interface_link_up(const char *name);
bool interface_is_veth(const char *name);

/* To receive from. 0 if the driver does not say. */
unsigned interface_queues(const char *name);

/* The effective set of this process, in its own user namespace. */
bool process_has_capability(unsigned capability);

#endif
