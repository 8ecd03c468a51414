/* Changes the tenants of a switch that runs. */
#include "control/manager/state.h"

#include <stdlib.h>

struct roster {
    const struct tenant_config *tenants;
    unsigned count;
};

/* What the roster grants this name, or NULL if it shuts it out. */
static const struct tenant_config *terms_of(struct roster roster, const char *name)
{
    static const struct tenant_config unlimited;

    for (unsigned i = 0; i < roster.count; i++) {
        if (strcmp(roster.tenants[i].name, name) == 0)
            return &roster.tenants[i];
    }
    return roster.count ? NULL : &unlimited;
}

/* A new key is meant to shut out whoever has the old one, so for that the clients need not be gone. */
static bool keeps_host(const struct connection *host, const struct tenant_config *terms, struct failure *why)
{
    if (!terms)
        *why = failure_of(FAULT_REFUSED, "tenant \"%s\" has clients; keep it in `tenants`, or end them",
                          host->name);
    else if (terms->encrypt != (host->terms.protection == PROTECTION_ENCRYPTION) &&
             (!terms->key.present || shared_key_equal(&terms->key, &host->terms.key)))
        *why = failure_of(FAULT_REFUSED,
                          "tenant \"%s\" has clients; end them before you change its `encrypt`", host->name);
    else
        return true;
    return false;
}

static bool keeps_users(const struct manager *manager, struct roster roster, struct failure *why)
{
    list_each (struct connection, connection, &manager->connections, node) {
        if (connection->kind == CONNECTION_HOST &&
            !keeps_host(connection, terms_of(roster, connection->name), why))
            return false;
    }
    list_each (struct tenant, tenant, &manager->pool.tenants, node) {
        const struct tenant_config *terms = terms_of(roster, tenant->config.name);

        if (!terms && tenant->accounts) {
            *why = failure_of(FAULT_REFUSED,
                              "tenant \"%s\" has groups or spaces here; keep it in `tenants`, or restart",
                              tenant->config.name);
            return false;
        }
        if (terms && terms->quota_bytes && terms->quota_bytes < tenant->reserved) {
            *why = failure_of(FAULT_REFUSED,
                              "tenant \"%s\" has reserved %zu bytes; give it a `quota` of at least that",
                              tenant->config.name, tenant->reserved);
            return false;
        }
    }
    return true;
}

static bool admits_strangers(const struct pool *pool, struct roster roster)
{
    struct failure ignored;

    for (unsigned i = 0; i < roster.count; i++) {
        if (!pool_knows(pool, roster.tenants[i].name, &ignored))
            return true;
    }
    return !roster.count && !pool->open_to_all;
}

bool manager_prepare_tenants(struct manager *manager, const struct tenant_config *tenants, unsigned count,
                             struct failure *why)
{
    struct roster roster = {tenants, count};

    if (!keeps_users(manager, roster, why))
        return false;
    /* A tenant that came back without its records would be issued its old numbers again. */
    if (manager->hosting.strays && admits_strangers(&manager->pool, roster)) {
        *why = failure_of(FAULT_REFUSED, "a new tenant needs a restart, because the state directory holds "
                                         "records that were not loaded and may be its own");
        return false;
    }
    for (unsigned i = 0; i < count; i++) {
        if (!pool_tenant(&manager->pool, tenants[i].name)) {
            *why = failure_of(FAULT_REFUSED, "out of memory");
            return false;
        }
    }
    return true;
}

void manager_set_tenants(struct manager *manager, const struct tenant_config *tenants, unsigned count,
                         const struct shared_key *fabric_key)
{
    struct pool *pool = &manager->pool;

    pool->open_to_all = count == 0;
    pool->unbalanced = true;
    list_each (struct tenant, tenant, &pool->tenants, node) {
        const struct tenant_config *terms = terms_of((struct roster){tenants, count}, tenant->config.name);

        if (!terms || (pool->open_to_all && !tenant->accounts)) {
            list_remove(&tenant->node);
            free(tenant);
            continue;
        }
        tenant->config.quota_bytes = terms->quota_bytes ? terms->quota_bytes : pool->capacity;
        tenant->config.priority = terms->priority;
        tenant->config.key = terms->key;
        tenant->config.encrypt = terms->encrypt;
    }
    manager->config.fabric_key = *fabric_key;
    access_review(manager);
}
