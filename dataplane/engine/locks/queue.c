/* Who gets a lock, and when. */
#include "dataplane/engine/space/table.h"

enum {
    WORD_ID,
    WORD_FLAGS,
    WORD_TOKEN
};

static struct hold *first_of(const struct lock *lock)
{
    return list_first(&lock->queue, struct hold, in_lock);
}

static void file(struct hold *hold, struct list *list)
{
    list_remove(&hold->in_holder);
    list_append(list, &hold->in_holder);
}

/* Whether nothing ahead keeps it from being granted. */
static bool is_next(const struct lock *lock, const struct list *previous, bool shared)
{
    const struct hold *ahead = previous == &lock->queue ? NULL : container_of(previous, struct hold, in_lock);

    return !ahead || (shared && ahead->shared && ahead->token);
}

static bool has_lease(const struct table *table, const struct holder *holder)
{
    return holder->expires > table->now || (holder->expires && !list_empty(&holder->renewed));
}

/* A waiter whose lease has ended is about to be removed, which brings us back here. */
static void promote_from(struct table *table, struct lock *lock, struct list *node)
{
    for (; node != &lock->queue && !table->locks.grace_until; node = node->next) {
        struct hold *hold = container_of(node, struct hold, in_lock);

        if (hold->token || !is_next(lock, node->previous, hold->shared) ||
            !has_lease(table, &hold->link->holder))
            break;
        hold->token = ++table->locks.token;
        table->locks.waiters--;
        file(hold, &hold->link->holder.untold);
        link_wake(hold->link);
    }
}

void lock_promote(struct table *table, struct lock *lock)
{
    struct list *node = lock->queue.next;

    while (node != &lock->queue && container_of(node, struct hold, in_lock)->token)
        node = node->next;
    promote_from(table, lock, node);
}

/* Only what stood right behind it can have become grantable. */
void hold_remove(struct table *table, struct hold *hold)
{
    struct lock *lock = hold->lock;
    struct list *behind = hold->in_lock.next;

    table->locks.waiters -= !hold->token;
    list_remove(&hold->in_lock);
    list_remove(&hold->in_holder);
    heap_free(&table->heap, hold);
    if (list_empty(&lock->queue)) {
        index_remove(&table->locks.index, &lock->entry);
        heap_free(&table->heap, lock);
    } else {
        promote_from(table, lock, behind);
    }
}

/* Returns a hold that is on no list, and makes the lock if `lock` is NULL. NULL if memory is short. */
static struct hold *hold_create(struct link *link, const struct request *request, struct lock *lock)
{
    struct table *table = link->config.table;
    struct hold *hold = heap_allocate(&table->heap, sizeof *hold);

    if (hold && !lock) {
        lock = index_create(&table->locks.index, &table->heap, &request->name, sizeof *lock,
                            sizeof *lock + request->name.size);
        if (!lock) {
            heap_free(&table->heap, hold);
            return NULL;
        }
        list_init(&lock->queue);
        index_insert(&table->locks.index, &table->heap, &lock->entry);
    }
    if (!hold)
        return NULL;
    *hold = (struct hold){.block = hold->block,
                          .shared = request->record.words[WORD_FLAGS] & LOCK_SHARED,
                          .id = (uint32_t)request->record.words[WORD_ID],
                          .lock = lock,
                          .link = link};
    list_init(&hold->in_lock);
    list_init(&hold->in_holder);
    return hold;
}

bool locks_acquire(struct link *link, const struct request *request)
{
    struct table *table = link->config.table;
    struct lock *lock = index_find(&table->locks.index, &request->name);
    uint64_t flags = request->record.words[WORD_FLAGS];
    bool is_free =
        !table->locks.grace_until && (!lock || is_next(lock, lock->queue.previous, flags & LOCK_SHARED));

    if (!lock && !table_owns(table, &request->name))
        return link_say(link, OUTCOME_INVALID, 0);
    if (!is_free && flags & LOCK_TRY)
        return link_say(link, OUTCOME_BUSY, 0);
    if (!charter_allows(link))
        return charter_wait(link);
    struct hold *hold = hold_create(link, request, lock);
    if (!hold)
        return link_short(link);

    lease_renew(link);
    list_append(&hold->lock->queue, &hold->in_lock);
    hold->token = is_free ? ++table->locks.token : 0;
    table->locks.waiters += !is_free;
    file(hold, is_free ? &link->holder.holds : &link->holder.waits);
    return link_say(link, is_free ? OUTCOME_OK : OUTCOME_QUEUED, hold->token);
}

static struct hold *find_granted(struct table *table, const struct lock *lock, uint64_t token)
{
    list_each (struct hold, hold, &lock->queue, in_lock) {
        table->effort++;
        if (!hold->token || hold->token == token)
            return hold->token ? hold : NULL;
    }
    return NULL;
}

static bool may_restore(const struct locks *locks, const struct lock *lock, uint64_t token, bool shared)
{
    const struct hold *first = lock ? first_of(lock) : NULL;

    return locks->grace_until && token && token <= locks->old_ceiling &&
           (!first || !first->token || (shared && first->shared));
}

/* It takes a hold over from a connection that has ended, or restores one that a restart forgot. */
bool locks_reclaim(struct link *link, const struct request *request)
{
    struct table *table = link->config.table;
    struct lock *lock = index_find(&table->locks.index, &request->name);
    const uint64_t *words = request->record.words;
    struct hold *hold = lock ? find_granted(table, lock, words[WORD_TOKEN]) : NULL;

    if (!hold && !(may_restore(&table->locks, lock, words[WORD_TOKEN], words[WORD_FLAGS] & LOCK_SHARED) &&
                   table_owns(table, &request->name)))
        return link_say(link, OUTCOME_BUSY, 0);
    if (!charter_allows(link))
        return charter_wait(link);
    if (!hold) {
        if (!(hold = hold_create(link, request, lock)))
            return link_short(link);
        hold->token = words[WORD_TOKEN];
        list_append(hold->lock->queue.next, &hold->in_lock);
    }
    lease_renew(link);
    hold->link = link;
    hold->id = (uint32_t)words[WORD_ID];
    file(hold, &link->holder.holds);
    return link_say(link, OUTCOME_OK, hold->token);
}

static struct hold *find_own(const struct lock *lock, const struct link *link, uint64_t id)
{
    list_each (struct hold, hold, &lock->queue, in_lock) {
        link->config.table->effort++;
        if (hold->link == link && hold->id == id)
            return hold;
    }
    return NULL;
}

bool locks_release(struct link *link, const struct request *request)
{
    struct table *table = link->config.table;
    struct lock *lock = index_find(&table->locks.index, &request->name);
    struct hold *hold = lock ? find_own(lock, link, request->record.words[WORD_ID]) : NULL;

    if (hold)
        hold_remove(table, hold);
    return link_say(link, OUTCOME_OK, 0);
}

void holder_tell(struct link *link)
{
    struct holder *holder = &link->holder;

    if (holder->lapsed && pipe_has_room(&link->pipe)) {
        holder->lapsed = false;
        pipe_write(&link->pipe, &(struct record){.code = REPLY_LAPSE});
    }
    while (!list_empty(&holder->untold) && pipe_has_room(&link->pipe)) {
        struct hold *hold = list_first(&holder->untold, struct hold, in_holder);

        file(hold, &holder->holds);
        pipe_write(&link->pipe, &(struct record){.code = REPLY_GRANT, .words = {hold->id, hold->token}});
    }
}

bool locks_describe(const struct table *table, const struct entry *entry, struct survey_row *row)
{
    const struct lock *lock = (const struct lock *)entry;
    const struct hold *first = first_of(lock);

    row->lock.token = first->token;
    row->lock.shared = first->shared;
    row->lock.ip = first->link->ip;
    row->lock.udp_port = first->link->udp_port;
    row->lock.lease_left_ms = (max_u64(first->link->holder.expires, table->now) - table->now) / MILLISECOND;
    list_each (struct hold, hold, &lock->queue, in_lock)
        ++*(hold->token ? &row->lock.holders : &row->lock.waiters);
    return true;
}
