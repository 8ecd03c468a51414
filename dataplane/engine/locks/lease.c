/* Leases: their renewal, their end, and the wait for those of an earlier run. */
#include "dataplane/engine/space/table.h"

enum {
    MOURNED_AT_ONCE = 256 /* so that a client with a million locks does not stop the worker when it dies */
};

void locks_init(struct table *table)
{
    struct locks *locks = &table->locks;

    list_init(&locks->leases);
    list_init(&locks->renewed);
    list_init(&locks->mourning);
    locks->token = locks->old_ceiling = table->config.floor;
    locks->grace_until = table->config.grace_until;
    locks->expire_at = locks->review_at = NEVER;
}

void holder_init(struct holder *holder)
{
    struct list *lists[] = {&holder->lease,  &holder->renewed, &holder->mourning, &holder->waits,
                            &holder->untold, &holder->holds,   &holder->dead};

    for (size_t i = 0; i < sizeof lists / sizeof(struct list *); i++)
        list_init(lists[i]);
}

static void stamp(struct link *link)
{
    link->holder.expires = link->config.table->now + link->config.lease_ms * MILLISECOND;
}

/* The worker reads its clock before its ports, and may be stopped in between, so `now` can be earlier than
 * the moment from which the client counts. The next reading cannot, and locks_tick() stamps the lease again.
 */
void lease_renew(struct link *link)
{
    struct locks *locks = &link->config.table->locks;

    stamp(link);
    list_append(&locks->leases, &link->holder.lease);
    list_append(&locks->renewed, &link->holder.renewed);
    locks->renewed_at = link->config.table->now;
    locks->expire_at = min_u64(locks->expire_at, link->holder.expires);
    locks->used_lease_ms = max_u64(locks->used_lease_ms, link->config.lease_ms);
}

bool locks_renew(struct link *link, const struct request *request)
{
    bool covered = link->config.lease_ms <= link->config.table->locks.safe.lease_ms;

    (void)request;
    if (!covered && !charter_allows(link))
        return charter_wait(link);
    lease_renew(link);
    return link_say(link, OUTCOME_OK, 0);
}

/* Nothing is granted to it meanwhile, because it has no lease. */
static void remove_unknown_holds(struct table *table, struct holder *holder)
{
    uint64_t expires = holder->expires;

    holder->expires = 0;
    while (!list_empty(&holder->waits))
        hold_remove(table, list_first(&holder->waits, struct hold, in_holder));
    while (!list_empty(&holder->untold))
        hold_remove(table, list_first(&holder->untold, struct hold, in_holder));
    holder->expires = expires;
}

static void end_lease(struct link *link)
{
    struct table *table = link->config.table;
    struct holder *holder = &link->holder;

    holder->lapsed |=
        !list_empty(&holder->waits) || !list_empty(&holder->untold) || !list_empty(&holder->holds);
    holder->expires = 0;
    list_remove(&holder->lease);
    list_remove(&holder->renewed);
    remove_unknown_holds(table, holder);
    list_splice(&holder->dead, &holder->holds);
    list_append(&table->locks.mourning, &holder->mourning);
    link_wake(link);
}

void holder_leave(struct link *link, bool release)
{
    if (release || list_empty(&link->holder.holds))
        end_lease(link);
    else
        remove_unknown_holds(link->config.table, &link->holder);
}

static void expire(struct table *table)
{
    table->locks.expire_at = NEVER;
    list_each (struct link, link, &table->locks.leases, holder.lease) {
        if (link->holder.expires <= table->now)
            end_lease(link);
        else
            table->locks.expire_at = min_u64(table->locks.expire_at, link->holder.expires);
    }
}

static void mourn(struct table *table)
{
    for (unsigned count = 0; count < MOURNED_AT_ONCE && !list_empty(&table->locks.mourning); count++) {
        struct link *link = container_of(list_pop(&table->locks.mourning), struct link, holder.mourning);

        if (!list_empty(&link->holder.dead)) {
            hold_remove(table, list_first(&link->holder.dead, struct hold, in_holder));
            list_append(&table->locks.mourning, &link->holder.mourning);
        } else if (link->closed && !link->holder.expires) {
            list_remove(&link->node);
            list_append(&table->finished, &link->node);
        }
    }
}

static void end_grace(struct table *table)
{
    const struct index *index = &table->locks.index;

    table->locks.grace_until = 0;
    for (uint32_t bucket = 0; bucket < index->size && table->locks.waiters; bucket++) {
        for (struct entry *entry = *index_bucket(index, bucket); entry; entry = entry->next)
            lock_promote(table, container_of(entry, struct lock, entry));
    }
}

void locks_tick(struct table *table)
{
    struct locks *locks = &table->locks;

    while (!list_empty(&locks->renewed) && table->now > locks->renewed_at)
        stamp(container_of(list_pop(&locks->renewed), struct link, holder.renewed));
    if (table->now >= locks->expire_at)
        expire(table);
    mourn(table);
    if (locks->grace_until && table->now >= locks->grace_until)
        end_grace(table);
    if (table->now >= locks->review_at)
        charter_review(table);
}

uint64_t locks_deadline(const struct table *table)
{
    const struct locks *locks = &table->locks;

    if (!list_empty(&locks->renewed) || !list_empty(&locks->mourning))
        return table->now + 1;
    return min_u64(min_u64(locks->expire_at, locks->review_at),
                   locks->grace_until ? locks->grace_until : NEVER);
}
