#include "control/manager/show/totals.h"

#include "control/manager/state.h"

struct manager_totals manager_totals(const struct manager *manager)
{
    const struct pool *pool = &manager->pool;
    struct manager_totals totals = {
        .pool = {pool->capacity, pool->reserved, pool->used},
        .connections = manager->connection_count,
    };

    list_each (struct group, group, &manager->groups, node)
        totals.groups++;
    return totals;
}

void manager_each_tenant(const struct manager *manager,
                         void (*visit)(void *context, const char *name, const struct pool_totals *totals),
                         void *context)
{
    list_each (struct tenant, tenant, &manager->pool.tenants, node)
        visit(context, tenant->config.name,
              &(struct pool_totals){tenant->config.quota_bytes, tenant->reserved, tenant->used});
}
