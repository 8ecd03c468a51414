/* Who may connect, with which key, and whether encrypted. A link between switches carries every tenant's
 * traffic, so it is encrypted if either end has a tenant that requires it. */
#include "control/manager/state.h"
#include "proto/secure/proof.h"

static struct access_terms terms_for(const struct shared_key *key, bool encrypt)
{
    return (struct access_terms){*key, !key->present ? PROTECTION_NONE
                                       : encrypt     ? PROTECTION_ENCRYPTION
                                                     : PROTECTION_KEY};
}

static struct access_terms access_for_tenant(const struct manager *manager, const char *name)
{
    const struct tenant *tenant = pool_find_tenant(&manager->pool, name);

    return tenant ? terms_for(&tenant->config.key, tenant->config.encrypt) : (struct access_terms){0};
}

struct access_terms access_for_switches(const struct manager *manager)
{
    bool encrypt = false;

    list_each (struct tenant, tenant, &manager->pool.tenants, node)
        encrypt |= tenant->config.encrypt;
    return terms_for(&manager->config.fabric_key, encrypt);
}

static bool has_keyed_tenants(const struct manager *manager)
{
    list_each (struct tenant, tenant, &manager->pool.tenants, node) {
        if (tenant->config.key.present)
            return true;
    }
    return false;
}

static bool refuse(struct failure *refusal, struct failure reason)
{
    *refusal = reason;
    return false;
}

#define REFUSE(...) refuse(refusal, failure_of(FAULT_REFUSED, __VA_ARGS__))

static bool admits_host(const struct manager *manager, const struct handshake *request,
                        struct access_terms *terms, struct failure *refusal)
{
    if (!pool_knows(&manager->pool, request->name, refusal))
        return false;
    *terms = access_for_tenant(manager, request->name);
    if (!terms->protection && request->protection)
        return REFUSE(
            "has no tenants, so it cannot prove a key; give it `tenants`, or set TRIB_KEY_FILE=none "
            "to use it unprotected");
    if (terms->protection && !request->protection)
        return REFUSE("needs the key of tenant \"%s\"; set TRIB_KEY_FILE to its file", request->name);
    if (terms->protection && !proof_holds(&terms->key, request))
        return REFUSE("has another key for tenant \"%s\"; set TRIB_KEY_FILE to a copy of its `key_file`",
                      request->name);
    /* Were only this host's link encrypted, its data would still reach the other ranks in the clear. */
    if (request->protection > terms->protection)
        return REFUSE("does not encrypt for tenant \"%s\", which this client requires; give the tenant "
                      "`encrypt = true` on every switch",
                      request->name);
    return true;
}

static bool admits_switch(const struct manager *manager, const struct handshake *request,
                          struct access_terms *terms, struct failure *refusal)
{
    *terms = access_for_switches(manager);
    if (!terms->protection && (request->protection || has_keyed_tenants(manager)))
        return REFUSE("has no `fabric_key_file`; give every switch the same one, and `tenants`");
    if (terms->protection && (!request->protection || !proof_holds(&terms->key, request)))
        return REFUSE("takes only switches that have its fabric key; give every switch the same "
                      "`fabric_key_file`");
    terms->protection = max_u64(terms->protection, request->protection);
    return true;
}

bool access_admits(const struct manager *manager, const struct handshake *request, struct access_terms *terms,
                   struct failure *refusal)
{
    if (!(request->role == ROLE_HOST ? admits_host : admits_switch)(manager, request, terms, refusal))
        return false;
    return terms->protection != PROTECTION_ENCRYPTION || !gcm_obstacle() ||
           REFUSE("cannot encrypt: %s", gcm_obstacle());
}

bool access_encrypts(const struct manager *manager, const char *tenant)
{
    return access_for_tenant(manager, tenant).protection == PROTECTION_ENCRYPTION;
}

bool access_agrees(const struct manager *manager, const struct seal *seal, struct failure *refusal)
{
    return seal->encrypted == access_encrypts(manager, seal->key.tenant) ||
           REFUSE("and switch %s differ in `encrypt` for tenant \"%s\"; make it the same on every switch",
                  seal->root, seal->key.tenant);
}

/* A host may stay on a switch that has become open. A link may not: the other end would go on taking its
 * word for a tenant. */
static const char *objection(const struct manager *manager, const struct connection *connection,
                             const struct access_terms *for_switches)
{
    bool host = connection->kind == CONNECTION_HOST;
    struct access_terms terms = host ? access_for_tenant(manager, connection->name) : *for_switches;

    if ((terms.protection || !host) && !shared_key_equal(&terms.key, &connection->terms.key))
        return "was cut off, because its key has changed";
    if (!host && !terms.protection && has_keyed_tenants(manager))
        return "was cut off, because it has proved no key";
    return terms.protection > connection->terms.protection ? "must connect again, with encryption" : NULL;
}

void access_review(struct manager *manager)
{
    struct access_terms for_switches = access_for_switches(manager);
    unsigned hosts = 0;

    for (unsigned i = 0; i < manager->config.parent_count; i++)
        dialer_set_terms(&manager->dialers[i], &for_switches);
    list_each (struct connection, connection, &manager->connections, node) {
        const char *why = objection(manager, connection, &for_switches);

        if (why) {
            hosts += connection->kind == CONNECTION_HOST;
            path_part(&connection->channel.path);
            connection_close(manager, connection, why);
        }
    }
    if (hosts)
        manager_log(manager, "ended %u connection%s of hosts that have not proved their tenant's new key",
                    hosts, hosts == 1 ? "" : "s");
}
