/* The switch's engine memory. Admission reserves a minimum for every lane or refuses. What is left goes
 * to the lanes that ask: by priority, equally within one priority, and within their tenant's quota.
 * Control thread only. */
#ifndef CONTROL_MANAGER_POOL_POOL_H
#define CONTROL_MANAGER_POOL_POOL_H

#include "control/manager/group/operators.h"
#include "control/manager/manager.h"
#include "dataplane/engine/engine.h"
#include "proto/failure.h"

struct tenant {
    struct tenant_config config; /* with the quota filled in */
    struct list node;
    unsigned accounts;
    size_t reserved, used;
    size_t left; /* these two only while shares are worked out */
    unsigned askers;
};

struct group;

/* One engine instance's memory. It outlives its group until the worker has let go. */
struct account {
    struct list node, active, cells;
    struct instance *instance; /* owned */
    struct group *group;       /* NULL once closing */
    struct tenant *tenant;
    struct operator_holds operators;
    unsigned worker;
    size_t cell_bytes;
    struct appetite appetite;
    unsigned held, wanted, limit, told_limit, answered; /* in cells */
    size_t share;                                       /* bytes beyond the minimum */
};

struct pool {
    const struct manager_env *env;
    size_t capacity, reserved, used;
    bool open_to_all, unbalanced;
    struct list tenants, accounts;
    struct list active; /* accounts that want or hold other than the minimum */
};

bool pool_init(struct pool *pool, const struct manager_config *config, const struct manager_env *env);
void pool_destroy(struct pool *pool);

struct tenant *pool_find_tenant(const struct pool *pool, const char *name);

/* Adds it, without a quota, if it is new. NULL when memory is short. */
struct tenant *pool_tenant(struct pool *pool, const char *name);

/* These two give the reason for a refusal, worded to follow the switch's name. */
bool pool_knows(const struct pool *pool, const char *tenant, struct failure *refusal);
bool pool_admits(const struct pool *pool, const char *tenant, size_t needed, struct failure *refusal);

/* Takes over the instance and mails it to the worker. If it returns NULL it has done neither. */
struct account *pool_open(struct pool *pool, const char *tenant, struct instance *instance, unsigned worker,
                          size_t cell_bytes);
void pool_close(struct pool *pool, struct account *account);

/* Takes MAIL_REPORT or MAIL_CLOSED. The latter frees the account. */
void pool_mail(struct pool *pool, const struct mail *mail);

/* What spaces keep is reserved for as long as they keep it, so it is never asked back.
 * This reserves `bytes` for good and keeps the tenant, or returns NULL. */
struct tenant *pool_enlist(struct pool *pool, const char *tenant, size_t bytes);

/* What is not `essential` leaves the last of the pool and of the quota free, so that a client can still come
 * and delete something. */
bool pool_reserve(struct pool *pool, struct tenant *tenant, size_t bytes, bool essential);
void pool_unreserve(struct pool *pool, struct tenant *tenant, size_t bytes);

/* Whether groups have yet to give back memory before this much that is reserved can be drawn. */
bool pool_owes(const struct pool *pool, const struct tenant *tenant, size_t bytes);

/* Reserved memory, or NULL. pool_put() also ends its reservation. */
void *pool_draw(struct pool *pool, struct tenant *tenant, size_t bytes);
void pool_put(struct pool *pool, struct tenant *tenant, void *memory, size_t bytes);

/* Whether a lane still lacks some of the least that it was admitted with. */
bool pool_is_starving(const struct pool *pool);

static inline size_t account_reserved(const struct account *account)
{
    return account->appetite.least * account->cell_bytes;
}

/* If `unbalanced`: works out limits and hands out cells. */
void pool_balance(struct pool *pool);

#endif
