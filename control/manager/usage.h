/* What each tenant takes of a switch besides its pool, and the limits on that. An open switch cannot tell
 * tenants apart, so there all names count as one. Refusals are worded to follow the switch's name.
 * Control thread only. */
#ifndef CONTROL_MANAGER_USAGE_H
#define CONTROL_MANAGER_USAGE_H

#include "proto/list.h"
#include "proto/message.h"

struct manager;

/* It lasts as long as the manager, since what counts against it may outlast a tenant's removal. */
struct usage {
    struct list node;
    char tenant[LIMIT_NAME + 1];
    unsigned connections, waiters, forming, groups;
    size_t heap_bytes;
    uint64_t joins_paid_until, recoveries_paid_until; /* when those admitted would be over, at the rate */
};

struct usage *usage_of(struct manager *manager, const char *tenant);

/* The first two count a join if they admit it. An offer `founds` a formation if it has none to enter. */
bool usage_admits_host(struct manager *manager, const char *tenant, uint32_t ip, struct failure *refusal);
bool usage_admits_offer(struct manager *manager, const struct offer *offer, bool founds,
                        struct failure *refusal);
bool usage_admits_group(struct manager *manager, const char *tenant, struct failure *refusal);

#endif
