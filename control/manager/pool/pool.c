/* The pool's books. share.c decides who gets how much. */
#include "control/manager/pool/pool.h"

#include <stdlib.h>

enum {
    HEADROOM_SHARE = 16,
    HEADROOM_MIN = 2 << 20
};

struct tenant *pool_find_tenant(const struct pool *pool, const char *name)
{
    list_each (struct tenant, tenant, &pool->tenants, node) {
        if (strcmp(tenant->config.name, name) == 0)
            return tenant;
    }
    return NULL;
}

static struct tenant *add_tenant(struct pool *pool, const struct tenant_config *config)
{
    struct tenant *tenant = calloc(1, sizeof *tenant);

    if (!tenant)
        return NULL;
    tenant->config = *config;
    if (!config->quota_bytes || config->quota_bytes > pool->capacity)
        tenant->config.quota_bytes = pool->capacity;
    list_init(&tenant->node);
    list_append(&pool->tenants, &tenant->node);
    return tenant;
}

struct tenant *pool_tenant(struct pool *pool, const char *name)
{
    struct tenant *found = pool_find_tenant(pool, name);
    struct tenant_config config = {0};

    strncpy(config.name, name, LIMIT_NAME);
    return found ? found : add_tenant(pool, &config);
}

static void leave_tenant(const struct pool *pool, struct tenant *tenant)
{
    if (--tenant->accounts == 0 && pool->open_to_all) {
        list_remove(&tenant->node);
        free(tenant);
    }
}

bool pool_init(struct pool *pool, const struct manager_config *config, const struct manager_env *env)
{
    *pool =
        (struct pool){.env = env, .capacity = config->pool_bytes, .open_to_all = config->tenant_count == 0};
    list_init(&pool->tenants);
    list_init(&pool->accounts);
    list_init(&pool->active);
    for (unsigned i = 0; i < config->tenant_count; i++) {
        if (!add_tenant(pool, &config->tenants[i]))
            return false;
    }
    return true;
}

static void free_cell(struct pool *pool, struct account *account, struct cell *cell)
{
    list_remove(&cell->account);
    pool->env->release(pool->env->context, cell);
    account->held--;
    account->tenant->used -= account->cell_bytes;
    pool->used -= account->cell_bytes;
}

static void free_account(struct pool *pool, struct account *account)
{
    list_each (struct cell, cell, &account->cells, account)
        free_cell(pool, account, cell);
    leave_tenant(pool, account->tenant);
    list_remove(&account->node);
    list_remove(&account->active);
    free(account->instance);
    free(account);
}

void pool_destroy(struct pool *pool)
{
    list_each (struct account, account, &pool->accounts, node)
        free_account(pool, account);
    list_each (struct tenant, tenant, &pool->tenants, node)
        free(tenant);
}

bool pool_knows(const struct pool *pool, const char *tenant, struct failure *refusal)
{
    if (pool->open_to_all || pool_find_tenant(pool, tenant))
        return true;
    *refusal =
        failure_of(FAULT_REFUSED, "has no tenant \"%s\"; set TRIB_TENANT to one of its `tenants`", tenant);
    return false;
}

bool pool_admits(const struct pool *pool, const char *tenant, size_t needed, struct failure *refusal)
{
    const struct tenant *found = pool_find_tenant(pool, tenant);

    if (!pool_knows(pool, tenant, refusal))
        return false;
    if (pool->reserved + needed > pool->capacity) {
        *refusal =
            failure_of(FAULT_REFUSED,
                       "is out of memory: the group needs %zu bytes, and groups and spaces have reserved "
                       "%zu of the pool's %zu; end a job or raise `pool`",
                       needed, pool->reserved, pool->capacity);
        return false;
    }
    if (found && found->reserved + needed > found->config.quota_bytes) {
        *refusal =
            failure_of(FAULT_REFUSED,
                       "has no room for tenant \"%s\": the group needs %zu bytes, and groups and spaces "
                       "have reserved %zu of its quota of %zu; end a job or raise `quota`",
                       tenant, needed, found->reserved, found->config.quota_bytes);
        return false;
    }
    return true;
}

static void activate(struct pool *pool, struct account *account)
{
    list_append(&pool->active, &account->active);
    pool->unbalanced = true;
}

struct account *pool_open(struct pool *pool, const char *tenant, struct instance *instance, unsigned worker,
                          size_t cell_bytes)
{
    struct account *account = malloc(sizeof *account);
    struct tenant *found = account ? pool_tenant(pool, tenant) : NULL;

    if (!found) {
        free(account);
        return NULL;
    }
    *account =
        (struct account){.instance = instance,
                         .tenant = found,
                         .worker = worker,
                         .cell_bytes = cell_bytes,
                         .appetite = instance->appetite.least ? instance->appetite : APPETITE_OF_A_WINDOW};
    account->wanted = account->appetite.least;
    list_init(&account->node);
    list_init(&account->active);
    list_init(&account->cells);
    list_append(&pool->accounts, &account->node);
    activate(pool, account);
    found->accounts++;
    found->reserved += account_reserved(account);
    pool->reserved += account_reserved(account);
    instance->owner = account;
    pool->env->post(pool->env->context, worker, &(struct mail){.kind = MAIL_OPEN, .subject = instance});
    return account;
}

void pool_close(struct pool *pool, struct account *account)
{
    account->group = NULL;
    account->tenant->reserved -= account_reserved(account);
    pool->reserved -= account_reserved(account);
    list_remove(&account->active);
    pool->env->post(pool->env->context, account->worker,
                    &(struct mail){.kind = MAIL_CLOSE, .subject = account->instance});
}

void pool_mail(struct pool *pool, const struct mail *mail)
{
    struct account *account = ((struct instance *)mail->subject)->owner;

    pool->unbalanced = true;
    if (mail->kind == MAIL_CLOSED) {
        operators_release(&account->operators);
        free_account(pool, account);
        return;
    }
    for (struct cell *cell = mail->cells, *next; cell; cell = next) {
        next = cell->next;
        free_cell(pool, account, cell);
    }
    account->wanted = mail->b;
    if (account->group)
        activate(pool, account);
}

bool pool_is_starving(const struct pool *pool)
{
    list_each (struct account, account, &pool->active, active) {
        if (account->held < account->appetite.least)
            return true;
    }
    return false;
}

struct tenant *pool_enlist(struct pool *pool, const char *tenant, size_t bytes)
{
    struct tenant *found = pool_tenant(pool, tenant);

    if (!found)
        return NULL;
    found->accounts++;
    if (pool_reserve(pool, found, bytes, true))
        return found;
    leave_tenant(pool, found);
    return NULL;
}

static bool has_room(size_t limit, size_t reserved, size_t bytes, bool essential)
{
    size_t headroom = min_u64(max_u64(limit / HEADROOM_SHARE, HEADROOM_MIN), limit / 2);

    return reserved + bytes + (essential ? 0 : headroom) <= limit;
}

bool pool_reserve(struct pool *pool, struct tenant *tenant, size_t bytes, bool essential)
{
    if (!has_room(pool->capacity, pool->reserved, bytes, essential) ||
        !has_room(tenant->config.quota_bytes, tenant->reserved, bytes, essential))
        return false;
    tenant->reserved += bytes;
    pool->reserved += bytes;
    pool->unbalanced = true;
    return true;
}

void pool_unreserve(struct pool *pool, struct tenant *tenant, size_t bytes)
{
    tenant->reserved -= bytes;
    pool->reserved -= bytes;
    pool->unbalanced = true;
}

bool pool_owes(const struct pool *pool, const struct tenant *tenant, size_t bytes)
{
    return pool->used + bytes > pool->capacity || tenant->used + bytes > tenant->config.quota_bytes;
}

void *pool_draw(struct pool *pool, struct tenant *tenant, size_t bytes)
{
    void *memory = pool_owes(pool, tenant, bytes) ? NULL : pool->env->allocate(pool->env->context, bytes);

    if (memory) {
        tenant->used += bytes;
        pool->used += bytes;
    }
    return memory;
}

void pool_put(struct pool *pool, struct tenant *tenant, void *memory, size_t bytes)
{
    pool->env->release(pool->env->context, memory);
    tenant->used -= bytes;
    pool->used -= bytes;
    pool_unreserve(pool, tenant, bytes);
}
