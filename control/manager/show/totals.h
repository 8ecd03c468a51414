/* What a switch and each of its tenants hold, as numbers for metrics. Control thread only. */
#ifndef CONTROL_MANAGER_SHOW_TOTALS_H
#define CONTROL_MANAGER_SHOW_TOTALS_H

#include <stdint.h>

struct manager;

struct pool_totals {
    uint64_t limit_bytes, reserved_bytes, held_bytes;
};

struct manager_totals {
    struct pool_totals pool;
    uint64_t connections, groups;
};

struct manager_totals manager_totals(const struct manager *manager);

void manager_each_tenant(const struct manager *manager,
                         void (*visit)(void *context, const char *name, const struct pool_totals *totals),
                         void *context);

#endif
