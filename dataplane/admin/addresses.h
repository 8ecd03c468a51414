/* The IPv4 hosts behind each port, as their ARP frames give them away. They are for people to see: nothing is
 * forwarded by them, and so they do not age. Control thread only. */
#ifndef DATAPLANE_ADMIN_ADDRESSES_H
#define DATAPLANE_ADMIN_ADDRESSES_H

#include "dataplane/dataplane.h"

enum {
    ADDRESSES_PER_PORT = 64
};

struct address {
    uint64_t mac, heard;
    uint32_t ip; /* 0: the entry is free */
};

struct address_status {
    const char *port;
    struct address address;
};

/* In a full table it takes the place of the one that has been silent longest. */
void addresses_hear(struct dataplane *dataplane, unsigned slot, struct address sender);

/* Those heard since their link last came up. Start with *cursor = 0. */
bool addresses_next(const struct dataplane *dataplane, unsigned *cursor, struct address_status *status);

/* The name of the port that reaches a peer. */
const char *addresses_port_of(const struct dataplane *dataplane, const struct peer *peer);

#endif
