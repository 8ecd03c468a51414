/* trib.h: locks. A trib_lock is a space_lock, whose owner is the one request that waits for news of it. */
#include "proto/space/lock.h"

#include "client/lib/error.h"
#include "client/lib/space/question.h"

struct lock_request {
    trib_request request;
    struct space_lock *lock;
    trib_lock **granted;
};

static struct space_lock *inside(const trib_lock *lock)
{
    return (struct space_lock *)lock;
}

static trib_space *space_of(const trib_lock *lock)
{
    return container_of(inside(lock)->space, trib_space, space);
}

static trib_status enter(const trib_lock *lock)
{
    return lock ? space_enter(space_of(lock)) : error_set(TRIB_ERR_ARGUMENT, "the lock is NULL");
}

static struct failure loss_of(const struct space_lock *lock)
{
    return failure_of(FAULT_LOST, "it is lost: switch %s did not confirm its lease of %g s in time",
                      lock->space->session->dialer.reply.name, lock->space->opened.lease_ms / 1000.0);
}

static void fail(trib_request *request, const struct space_lock *lock, struct failure failure)
{
    request_fail(request, (trib_status)failure.fault, "lock \"%s\": %s", lock->name, failure.text);
}

static void notify(struct space_lock *lock, enum lock_news news, const struct failure *failure)
{
    struct lock_request *own = lock->owner;

    lock->owner = NULL;
    if (!own)
        return;
    if (news == LOCK_GRANTED)
        *own->granted = (trib_lock *)lock;
    if (news == LOCK_REFUSED || news == LOCK_LOST)
        fail(&own->request, lock, failure ? *failure : loss_of(lock));
    else
        request_finish(&own->request);
}

static void cancel_wait(trib_request *request)
{
    lock_cancel(((struct lock_request *)request)->lock);
}

static trib_status enter_to_acquire(trib_space *space, const char *name, trib_lock_mode mode,
                                    trib_lock **lock)
{
    if (!lock)
        return error_set(TRIB_ERR_ARGUMENT, "the place for the lock is NULL");
    *lock = NULL;
    if (mode != TRIB_EXCLUSIVE && mode != TRIB_SHARED)
        return error_set(TRIB_ERR_ARGUMENT, "%d is not a trib_lock_mode", mode);
    trib_status status = space_text_name(&(struct record){0}, "lock", name);
    return status == TRIB_OK ? space_enter(space) : status;
}

static void acquire(struct lock_request *own, trib_space *space, const char *name, trib_lock_mode mode,
                    uint32_t timeout_ms)
{
    struct lock_wish wish = {.name = name, .shared = mode == TRIB_SHARED, .notify = notify, .owner = own};

    if (timeout_ms)
        wish.deadline = progress_deadline(timeout_ms);
    own->request.cancel = cancel_wait;
    own->lock = lock_acquire(&space->space, &wish);
    if (!own->lock)
        request_fail(&own->request, TRIB_ERR_SYSTEM, "out of memory");
}

trib_status trib_lock_acquire(trib_space *space, const char *name, trib_lock_mode mode, uint32_t timeout_ms,
                              trib_lock **lock)
{
    struct lock_request own = {.granted = lock};
    trib_status status = enter_to_acquire(space, name, mode, lock);

    if (!space || status != TRIB_OK)
        return status;
    request_init(&own.request, space->client);
    acquire(&own, space, name, mode, timeout_ms);
    if (request_await(&own.request, NEVER) == WAIT_INTERRUPTED)
        cancel_wait(&own.request);
    status = request_result(&own.request);
    /* The switch must hear now that we have left its queue. */
    if (status != TRIB_OK)
        progress_hand_over(space->client);
    client_exit(space->client);
    return status;
}

static struct lock_request *create(trib_space *space, trib_request **request)
{
    struct lock_request *own = request_create(space->client, sizeof *own, &space->requests);

    *request = own ? &own->request : NULL;
    return own;
}

static trib_status leave(trib_space *space, const struct lock_request *own)
{
    progress_defer(space->client);
    client_exit(space->client);
    return own ? TRIB_OK : error_set(TRIB_ERR_SYSTEM, "out of memory");
}

trib_status trib_ilock_acquire(trib_space *space, const char *name, trib_lock_mode mode, uint32_t timeout_ms,
                               trib_lock **lock, trib_request **request)
{
    trib_status status = request_place(request);

    if (status != TRIB_OK || (status = enter_to_acquire(space, name, mode, lock)) != TRIB_OK)
        return status;
    struct lock_request *own = create(space, request);
    if (own) {
        own->granted = lock;
        acquire(own, space, name, mode, timeout_ms);
    }
    return leave(space, own);
}

/* For how much longer it is held; 0 if it is lost. */
static uint64_t time_left(struct space_lock *lock)
{
    uint64_t now = progress_now();

    locks_expire(lock->space, now);
    return max_u64(lock_valid_until(lock), now) - now;
}

static void cancel_watch(trib_request *request)
{
    struct space_lock *lock = ((struct lock_request *)request)->lock;

    lock->owner = NULL;
    fail(request, lock, failure_of(FAULT_CANCELLED, "the watch was cancelled"));
}

/* A lost lock has nothing left that the switch could confirm. */
static void release(struct lock_request *own, struct space_lock *lock)
{
    bool held = time_left(lock);

    if (lock->owner)
        cancel_watch(lock->owner);
    if (held)
        lock->owner = own;
    else
        fail(&own->request, lock, loss_of(lock));
    lock_release(lock);
}

trib_status trib_lock_release(trib_lock *lock)
{
    trib_status status = lock ? enter(lock) : TRIB_OK;
    struct lock_request own;

    if (!lock || status != TRIB_OK)
        return status;
    trib_client *client = space_of(lock)->client;
    uint64_t deadline = lock_valid_until(inside(lock));
    request_init(&own.request, client);
    release(&own, inside(lock));
    /* A switch that is away lets go by itself when the lease ends. */
    enum wait_end end = request_await(&own.request, deadline);
    if (end == WAIT_DONE)
        status = request_result(&own.request);
    else
        inside(lock)->owner = NULL;
    if (end == WAIT_INTERRUPTED)
        status = error_set(TRIB_ERR_CANCELLED, "lock \"%s\": " INTERRUPTED "; it is released all the same",
                           inside(lock)->name);
    progress_defer(client);
    client_exit(client);
    return status;
}

trib_status trib_ilock_release(trib_lock *lock, trib_request **request)
{
    trib_status status = request_place(request);

    if (status != TRIB_OK || (status = enter(lock)) != TRIB_OK)
        return status;
    trib_space *space = space_of(lock);
    struct lock_request *own = create(space, request);
    if (own)
        release(own, inside(lock));
    return leave(space, own);
}

uint64_t trib_lock_token(const trib_lock *lock)
{
    return lock ? inside(lock)->token : 0;
}

trib_status trib_lock_check(trib_lock *lock, uint32_t *remaining_ms)
{
    trib_status status = enter(lock);

    if (remaining_ms)
        *remaining_ms = 0;
    if (!lock || status != TRIB_OK)
        return status;
    uint64_t left = time_left(inside(lock));
    if (remaining_ms)
        *remaining_ms = (uint32_t)(left / MILLISECOND);
    if (!left)
        status = error_set(TRIB_ERR_LOST, "lock \"%s\": %s", inside(lock)->name, loss_of(inside(lock)).text);
    client_exit(space_of(lock)->client);
    return status;
}

trib_status trib_ilock_watch(trib_lock *lock, trib_request **request)
{
    trib_status status = request_place(request);

    if (status != TRIB_OK || (status = enter(lock)) != TRIB_OK)
        return status;
    trib_space *space = space_of(lock);
    if (inside(lock)->owner) {
        client_exit(space->client);
        return error_set(TRIB_ERR_ARGUMENT, "lock \"%s\" is being watched already", inside(lock)->name);
    }
    struct lock_request *own = create(space, request);
    if (own) {
        own->lock = inside(lock);
        own->request.cancel = cancel_watch;
        if (time_left(own->lock))
            own->lock->owner = own;
        else
            fail(&own->request, own->lock, loss_of(own->lock));
    }
    return leave(space, own);
}
