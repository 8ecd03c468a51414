/* The packet buffers of the whole switch: one set of pools for each NUMA node that has a NIC, and one more if
 * a port that comes later needs larger buffers. Sets last until the end, because their frames may wait in any
 * port's queue. Control thread only. */
#ifndef DATAPLANE_PORT_BANK_H
#define DATAPLANE_PORT_BANK_H

#include "dataplane/port/frame.h"

enum {
    BANK_SETS = 16
};

struct bank {
    unsigned count;
    struct pool_plan plans[BANK_SETS];
    struct pools sets[BANK_SETS];
};

/* Before bank_create(): makes room for one port. */
void bank_plan(struct bank *bank, const struct pool_plan *port);
size_t bank_bytes(const struct bank *bank);
bool bank_create(struct bank *bank, struct dataplane_error *error);

/* The set that suits a port best, or NULL if none does and memory is short. */
const struct pools *bank_choose(struct bank *bank, const struct pool_plan *port,
                                struct dataplane_error *error);

/* Returns how many mbufs were still in use. */
unsigned bank_destroy(struct bank *bank);

#endif
