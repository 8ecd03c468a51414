#include "control/manager/state.h"

#include <stdlib.h>

struct usage *usage_of(struct manager *manager, const char *tenant)
{
    if (manager->pool.open_to_all || !pool_find_tenant(&manager->pool, tenant))
        return &manager->common_usage;
    list_each (struct usage, usage, &manager->usages, node) {
        if (strcmp(usage->tenant, tenant) == 0)
            return usage;
    }
    struct usage *usage = calloc(1, sizeof *usage);
    if (!usage)
        return &manager->common_usage;
    strncpy(usage->tenant, tenant, LIMIT_NAME);
    list_push(&manager->usages, &usage->node);
    return usage;
}

static bool is_below(const struct usage *usage, size_t used, size_t limit, const char *what,
                     const char *setting, struct failure *refusal)
{
    if (!limit || used < limit)
        return true;
    if (usage->tenant[0])
        *refusal = failure_of(FAULT_REFUSED, "has reached its limit of %zu %s for tenant \"%s\"; raise `%s`",
                              limit, what, usage->tenant, setting);
    else
        *refusal =
            failure_of(FAULT_REFUSED, "has reached its limit of %zu %s; raise `%s`", limit, what, setting);
    return false;
}

/* Unless it is told otherwise, a switch keeps a quarter for the other tenants. */
static unsigned share_of(const struct manager *manager, unsigned setting, unsigned whole)
{
    const struct list *tenants = &manager->pool.tenants;
    bool shared = !manager->pool.open_to_all && tenants->next != tenants->previous;

    return setting || !shared ? setting : whole - whole / 4;
}

/* A second's worth may come at once. After a crash all groups come back together, so those have an allowance
 * of their own, with room for every group. */
static bool count_join(const struct manager *manager, struct usage *usage, bool recovery,
                       struct failure *refusal)
{
    unsigned rate = manager->config.limits.join_rate;
    uint64_t *paid_until = recovery ? &usage->recoveries_paid_until : &usage->joins_paid_until;

    if (!rate)
        return true;
    uint64_t cost = SECOND / rate, start = max_u64(*paid_until, manager->now);
    if (start + cost > manager->now + SECOND + (recovery ? MANAGER_CLAIMS_MAX * cost : 0))
        return is_below(usage, rate, rate, "new connections and groups a second", "max_join_rate", refusal);
    *paid_until = start + cost;
    return true;
}

static unsigned connections_from(const struct manager *manager, const struct usage *usage, uint32_t ip)
{
    unsigned count = 0;

    list_each (struct connection, connection, &manager->connections, node)
        count += connection->usage == usage && connection->channel.path.config.peer.ip == ip;
    return count;
}

bool usage_admits_host(struct manager *manager, const char *tenant, uint32_t ip, struct failure *refusal)
{
    const struct tenant_limits *limits = &manager->config.limits;
    struct usage *usage = usage_of(manager, tenant);

    if (!is_below(usage, usage->connections,
                  share_of(manager, limits->connections, manager->config.max_connections), "connections",
                  "max_tenant_connections", refusal) ||
        !count_join(manager, usage, false, refusal))
        return false;
    return !limits->address_connections || usage->connections < limits->address_connections ||
           is_below(usage, connections_from(manager, usage, ip), limits->address_connections,
                    "connections from one address", "max_address_connections", refusal);
}

bool usage_admits_offer(struct manager *manager, const struct offer *offer, bool founds,
                        struct failure *refusal)
{
    const struct tenant_limits *limits = &manager->config.limits;
    struct usage *usage = usage_of(manager, offer->key.tenant);

    if (!is_below(usage, usage->waiters, share_of(manager, limits->waiters, MANAGER_CLAIMS_MAX),
                  "ranks and leaves waiting for groups to form", "max_tenant_waiters", refusal))
        return false;
    return !founds ||
           (is_below(usage, usage->forming, limits->groups, "forming groups", "max_tenant_groups", refusal) &&
            count_join(manager, usage, offer->roster, refusal));
}

bool usage_admits_group(struct manager *manager, const char *tenant, struct failure *refusal)
{
    const struct tenant_limits *limits = &manager->config.limits;
    const struct usage *usage = usage_of(manager, tenant);

    return is_below(usage, usage->groups, limits->groups, "groups", "max_tenant_groups", refusal) &&
           is_below(usage, usage->heap_bytes, limits->heap_bytes, "bytes of bookkeeping for groups",
                    "max_tenant_heap", refusal);
}
