/* Every event changes a lock's phase or standing, and reconcile() then sends whichever request brings the
 * home in line with the owner. */
#include "proto/space/lock.h"

#include <stdlib.h>

#define TIMEOUT_GRAIN MILLISECOND

enum {
    RENEWALS_PER_LEASE = 4,
    DRIFT_SHARE = 64, /* this part of a lease is given up, in case the home's clock runs faster */
};

static void answered(struct exchange *exchange, const struct record *answer, const struct failure *failure);

static uint64_t lease_of(const struct space *space)
{
    return space->opened.lease_ms * MILLISECOND;
}

static bool is_busy(const struct space_lock *lock)
{
    return !list_empty(&lock->exchange.queue);
}

static void set_standing(struct space_lock *lock, enum lock_standing standing)
{
    if (lock->lane)
        lock->lane->held += (standing == STANDING_GRANTED) - (lock->standing == STANDING_GRANTED);
    lock->standing = standing;
}

static void ask(struct space_lock *lock, enum request_code code)
{
    struct record *request = &lock->exchange.request;

    request->code = code;
    request->words[0] = lock->id;
    request->words[1] = code == REQUEST_RELEASE ? 0 : lock->flags;
    request->words[2] = code == REQUEST_RECLAIM ? lock->token : 0;
    if (!lock->lane) {
        lock->lane = space_lane_of(lock->space, request);
        /* The request itself starts the lease. */
        if (lock->lane->locks++ == 0)
            lock->lane->renew_at = 0;
    }
    space_submit_to(lock->lane, &lock->exchange);
}

static void destroy(struct space_lock *lock)
{
    id_give_back(&lock->space->lock_ids, lock->id);
    list_remove(&lock->node);
    free(lock);
}

/* It may free the lock. */
static void reconcile(struct space_lock *lock)
{
    bool wanted = lock->phase == PHASE_WAITING || lock->phase == PHASE_HELD;

    if (is_busy(lock))
        return;
    if (lock->standing != STANDING_NONE) {
        if (!wanted || lock->standing == STANDING_STALE) {
            set_standing(lock, STANDING_STALE);
            ask(lock, REQUEST_RELEASE);
        }
        return;
    }
    if (lock->lane)
        lock->lane->locks--;
    lock->lane = NULL;
    if (wanted && lock->space->state == SPACE_OPEN)
        ask(lock, lock->phase == PHASE_HELD ? REQUEST_RECLAIM : REQUEST_ACQUIRE);
    if (lock->phase == PHASE_RELEASING)
        lock->notify(lock, LOCK_RELEASED, NULL);
    if (lock->phase >= PHASE_RELEASING)
        destroy(lock);
}

static void refuse(struct space_lock *lock, const struct failure *failure)
{
    lock->phase = PHASE_ABANDONED;
    list_remove(&lock->timed);
    lock->notify(lock, LOCK_REFUSED, failure);
}

static void lose(struct space_lock *lock)
{
    lock->phase = PHASE_LOST;
    lock->notify(lock, LOCK_LOST, NULL);
}

static void take_grant(struct space_lock *lock, uint64_t token)
{
    bool fresh = lock->space->session->clock.real < lock->lane->valid_until;

    set_standing(lock, fresh ? STANDING_GRANTED : STANDING_STALE);
    if (fresh && lock->phase == PHASE_WAITING) {
        lock->phase = PHASE_HELD;
        lock->token = token;
        list_remove(&lock->timed);
        lock->notify(lock, LOCK_GRANTED, NULL);
    }
}

static void extend(struct space_lane *lane, uint64_t sent_at)
{
    uint64_t lease = lease_of(lane->space);

    lane->valid_until = max_u64(lane->valid_until, sent_at + lease - lease / DRIFT_SHARE);
    lane->renew_at = max_u64(lane->renew_at, sent_at + lease / RENEWALS_PER_LEASE);
}

/* A reclaim that found the home's memory or disk full is tried again for as long as the lock lasts. */
static void take_refusal(struct space_lock *lock, const struct failure *failure)
{
    if (lock->phase == PHASE_HELD && !failure) {
        lose(lock);
    } else if (lock->phase == PHASE_WAITING && failure) {
        refuse(lock, failure);
    } else if (lock->phase == PHASE_WAITING) {
        struct failure busy = failure_of(FAULT_TIMEOUT, "it is not free");

        refuse(lock, &busy);
    }
}

static void answered(struct exchange *exchange, const struct record *answer, const struct failure *failure)
{
    struct space_lock *lock = container_of(exchange, struct space_lock, exchange);

    if (exchange->request.code == REQUEST_RELEASE) {
        set_standing(lock, STANDING_NONE);
    } else if (failure || answer->outcome == OUTCOME_BUSY) {
        take_refusal(lock, failure);
    } else {
        extend(lock->lane, exchange->sent_at);
        if (answer->outcome == OUTCOME_QUEUED)
            set_standing(lock, STANDING_QUEUED);
        else
            take_grant(lock, answer->words[0]);
    }
    reconcile(lock);
}

struct space_lock *lock_acquire(struct space *space, const struct lock_wish *wish)
{
    size_t size = strlen(wish->name);
    struct space_lock *lock = malloc(sizeof *lock + size + 1);

    if (!lock)
        return NULL;
    *lock = (struct space_lock){
        .space = space,
        .notify = wish->notify,
        .owner = wish->owner,
        .deadline = wish->deadline,
        .flags = (wish->shared ? LOCK_SHARED : 0) | (wish->deadline ? 0 : LOCK_TRY),
        .exchange = {.finish = answered,
                     .request = {.name = (const uint8_t *)lock->name, .name_size = (uint8_t)size}}};
    if (!id_take(&space->lock_ids, lock, &lock->id)) {
        free(lock);
        return NULL;
    }
    memcpy(lock->name, wish->name, size + 1);
    list_init(&lock->node);
    list_init(&lock->timed);
    list_init(&lock->exchange.queue);
    list_append(&space->locks, &lock->node);
    if (wish->deadline && wish->deadline != NEVER) {
        list_append(&space->timed_locks, &lock->timed);
        space->timeout_at = min_u64(space->timeout_at, wish->deadline);
    }
    if (space->state == SPACE_OPEN)
        ask(lock, REQUEST_ACQUIRE);
    return lock;
}

void lock_cancel(struct space_lock *lock)
{
    struct failure failure = failure_of(FAULT_CANCELLED, "the wait was cancelled");

    refuse(lock, &failure);
    reconcile(lock);
}

void lock_release(struct space_lock *lock)
{
    lock->phase = PHASE_RELEASING;
    reconcile(lock);
}

uint64_t lock_valid_until(const struct space_lock *lock)
{
    if (lock->phase != PHASE_HELD)
        return 0;
    return lock->standing == STANDING_GRANTED ? lock->lane->valid_until : lock->deadline;
}

void locks_expire(struct space *space, uint64_t now)
{
    bool due = now >= space->reclaim_by;

    for (unsigned shard = 0; space->lanes && shard < space->opened.shards; shard++)
        due |= space->lanes[shard].held && now >= space->lanes[shard].valid_until;
    if (!due)
        return;
    space->reclaim_by = NEVER;
    list_each (struct space_lock, lock, &space->locks, node) {
        if (lock->phase == PHASE_HELD && now >= lock_valid_until(lock)) {
            lose(lock);
            reconcile(lock);
        } else if (lock->phase == PHASE_HELD && lock->standing != STANDING_GRANTED) {
            space->reclaim_by = min_u64(space->reclaim_by, lock->deadline);
        }
    }
}

static void take_lapse(struct space_lane *lane)
{
    list_each (struct space_lock, lock, &lane->space->locks, node) {
        if (lock->lane != lane || is_busy(lock))
            continue;
        if (lock->phase == PHASE_HELD)
            lose(lock);
        else
            set_standing(lock, STANDING_NONE);
        reconcile(lock);
    }
}

void locks_news(struct space_lane *lane, const struct record *news)
{
    struct space_lock *lock = id_find(&lane->space->lock_ids, news->words[0]);

    if (news->code == REPLY_LAPSE) {
        take_lapse(lane);
    } else if (lock && lock->lane == lane && lock->standing == STANDING_QUEUED) {
        take_grant(lock, news->words[1]);
        reconcile(lock);
    }
}

void locks_interrupt(struct space *space)
{
    list_each (struct space_lock, lock, &space->locks, node) {
        if (lock->phase == PHASE_HELD) {
            lock->deadline = lock_valid_until(lock);
            space->reclaim_by = min_u64(space->reclaim_by, lock->deadline);
        }
        set_standing(lock, STANDING_NONE);
        reconcile(lock);
    }
}

void locks_resume(struct space *space)
{
    locks_expire(space, space->session->clock.real);
    list_each (struct space_lock, lock, &space->locks, node)
        reconcile(lock);
}

void locks_fail(struct space *space, const struct failure *failure)
{
    list_each (struct space_lock, lock, &space->locks, node) {
        if (lock->phase == PHASE_WAITING) {
            refuse(lock, failure);
            reconcile(lock);
        }
    }
}

void locks_free(struct space *space)
{
    list_each (struct space_lock, lock, &space->locks, node) {
        lock->notify(lock, LOCK_RELEASED, NULL);
        destroy(lock);
    }
    free(space->lock_ids.slots);
}

static void time_out(struct space *space, uint64_t now)
{
    struct failure failure = failure_of(FAULT_TIMEOUT, "it was not granted in time");

    space->timeout_at = NEVER;
    list_each (struct space_lock, lock, &space->timed_locks, timed) {
        if (now >= lock->deadline) {
            refuse(lock, &failure);
            reconcile(lock);
        } else {
            space->timeout_at = min_u64(space->timeout_at, max_u64(lock->deadline, now + TIMEOUT_GRAIN));
        }
    }
}

static void renewed(struct exchange *exchange, const struct record *answer, const struct failure *failure)
{
    (void)answer;
    if (!failure)
        extend(container_of(exchange, struct space_lane, renewal), exchange->sent_at);
}

/* A renewal concerns no name, so it goes ahead of a backlog that would hold it up. */
static uint64_t renew(struct space_lane *lane, uint64_t now)
{
    if (!lane->locks || !list_empty(&lane->renewal.queue))
        return NEVER;
    if (!lane->renew_at)
        lane->renew_at = now + lease_of(lane->space) / RENEWALS_PER_LEASE;
    if (now < lane->renew_at)
        return lane->renew_at;
    lane->renew_at = now + lease_of(lane->space) / RENEWALS_PER_LEASE;
    lane->renewal.finish = renewed;
    lane->renewal.request.code = REQUEST_RENEW;
    list_append(lane->unsent.next, &lane->renewal.queue);
    return NEVER;
}

uint64_t locks_flush(struct space *space, uint64_t now)
{
    if (list_empty(&space->locks))
        return NEVER;
    locks_expire(space, now);
    if (now >= space->timeout_at)
        time_out(space, now);

    uint64_t deadline = min_u64(space->timeout_at, space->reclaim_by);
    for (unsigned shard = 0; space->lanes && shard < space->opened.shards; shard++) {
        struct space_lane *lane = &space->lanes[shard];

        deadline = min_u64(deadline, min_u64(renew(lane, now), lane->held ? lane->valid_until : NEVER));
    }
    return deadline;
}
