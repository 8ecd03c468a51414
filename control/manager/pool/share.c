/* Divides the pool among the lanes that ask for more than their minimum, and hands the cells out. */
#include "control/manager/pool/pool.h"

#include <stdlib.h>

static int by_priority_then_share(const void *left, const void *right)
{
    const struct account *a = *(const struct account *const *)left,
                         *b = *(const struct account *const *)right;
    int a_priority = a->tenant->config.priority, b_priority = b->tenant->config.priority;

    if (a_priority != b_priority)
        return a_priority > b_priority ? -1 : 1;
    return (a->share > b->share) - (a->share < b->share);
}

/* Taken in order of rising demand, this leaves what a modest asker does not need to the others. */
static void take_share(struct account *account, size_t *left, size_t askers)
{
    size_t offered = *left / askers;

    /* What may be slow to come back leaves room for the next groups to start at once. */
    if (account->appetite.lasting)
        offered -= offered / 4;
    account->share = min_u64(account->share, offered) / account->cell_bytes * account->cell_bytes;
    *left -= account->share;
}

static void fit_quotas(struct account **accounts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct tenant *tenant = accounts[i]->tenant;

        accounts[i]->share = (accounts[i]->wanted - accounts[i]->appetite.least) * accounts[i]->cell_bytes;
        tenant->left = tenant->config.quota_bytes - tenant->reserved;
        tenant->askers++;
    }
    qsort((void *)accounts, count, sizeof(struct account *), by_priority_then_share);
    for (size_t i = 0; i < count; i++)
        take_share(accounts[i], &accounts[i]->tenant->left, accounts[i]->tenant->askers--);
}

static void fit_pool(const struct pool *pool, struct account **accounts, size_t count)
{
    size_t left = pool->capacity - pool->reserved;

    qsort((void *)accounts, count, sizeof(struct account *), by_priority_then_share);
    for (size_t i = 0, end = 0; i < count; i++) {
        while (end < count && accounts[end]->tenant->config.priority == accounts[i]->tenant->config.priority)
            end++;
        take_share(accounts[i], &left, end - i);
        accounts[i]->limit = accounts[i]->appetite.least + accounts[i]->share / accounts[i]->cell_bytes;
    }
}

/* What others still owe is handed out when it comes back. */
static void fill(struct pool *pool, struct account *account, unsigned target)
{
    struct tenant *tenant = account->tenant;
    unsigned answered = target == account->limit ? account->wanted : account->answered;
    struct mail mail = {.kind = MAIL_GRANT, .subject = account->instance, .b = account->limit, .c = answered};

    while (account->held < target && pool->used + account->cell_bytes <= pool->capacity &&
           tenant->used + account->cell_bytes <= tenant->config.quota_bytes) {
        struct cell *cell = pool->env->allocate(pool->env->context, account->cell_bytes);

        if (!cell)
            break;
        list_init(&cell->account);
        list_append(&account->cells, &cell->account);
        cell->next = mail.cells;
        mail.cells = cell;
        mail.a++;
        account->held++;
        tenant->used += account->cell_bytes;
        pool->used += account->cell_bytes;
    }
    if (mail.a || account->limit != account->told_limit ||
        (account->appetite.lasting && answered != account->answered))
        pool->env->post(pool->env->context, account->worker, &mail);
    account->told_limit = account->limit;
    account->answered = answered;
}

void pool_balance(struct pool *pool)
{
    size_t count = 0;

    if (!pool->unbalanced)
        return;
    list_each (struct account, account, &pool->active, active)
        count++;
    struct account **accounts = (struct account **)malloc((count + 1) * sizeof(struct account *));
    if (!accounts)
        return;
    count = 0;
    list_each (struct account, account, &pool->active, active)
        accounts[count++] = account;

    fit_quotas(accounts, count);
    fit_pool(pool, accounts, count);
    for (size_t i = 0; i < count; i++)
        fill(pool, accounts[i], accounts[i]->appetite.least);
    for (size_t i = 0; i < count; i++) {
        fill(pool, accounts[i], accounts[i]->limit);
        if (accounts[i]->wanted == accounts[i]->appetite.least &&
            accounts[i]->held == accounts[i]->appetite.least)
            list_remove(&accounts[i]->active);
    }
    free((void *)accounts);
    pool->unbalanced = false;
}
