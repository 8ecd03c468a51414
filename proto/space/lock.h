/* A client's locks in one space. All that it holds on one shard share a lease, which it counts from when it
 * sent the last request that the home confirmed, so it gives a lock up before the home does.
 * One thread at a time. */
#ifndef PROTO_SPACE_LOCK_H
#define PROTO_SPACE_LOCK_H

#include "proto/space/space.h"

/* What the owner is told. After REFUSED or RELEASED the lock is no longer the owner's to touch. */
enum lock_news {
    LOCK_GRANTED,
    LOCK_REFUSED, /* with a failure */
    LOCK_LOST,
    LOCK_RELEASED,
};

/* What the owner believes. */
enum lock_phase {
    PHASE_WAITING,
    PHASE_HELD,
    PHASE_LOST,
    PHASE_RELEASING,
    PHASE_ABANDONED,
};

/* What the home knows, on this connection. */
enum lock_standing {
    STANDING_NONE,
    STANDING_QUEUED,
    STANDING_GRANTED,
    STANDING_STALE, /* granted under a lease that we had given up */
};

struct space_lock;

/* The caller fills all of it. `notify` must not call into the space. */
struct lock_wish {
    const char *name;
    bool shared;
    uint64_t deadline; /* 0 asks once */
    void (*notify)(struct space_lock *lock, enum lock_news news, const struct failure *failure);
    void *owner;
};

struct space_lock {
    struct space *space;
    void (*notify)(struct space_lock *lock, enum lock_news news, const struct failure *failure);
    void *owner;
    uint64_t token;

    struct list node, timed;
    struct space_lane *lane; /* while the home may know of it */
    uint64_t deadline;       /* of the wait, or of a held lock that has not been reclaimed yet */
    uint32_t id;
    uint8_t phase, standing, flags;
    struct exchange exchange; /* one at a time */
    char name[];
};

/* NULL if memory is short. */
struct space_lock *lock_acquire(struct space *space, const struct lock_wish *wish);

/* Only while it waits. It is refused at once. */
void lock_cancel(struct space_lock *lock);

/* Only once it has been granted, lost since or not. */
void lock_release(struct space_lock *lock);

/* When its owner must stop believing in it, unless the lease is renewed. 0 if it is lost. */
uint64_t lock_valid_until(const struct space_lock *lock);

/* Reports the locks whose time has run out as lost. */
void locks_expire(struct space *space, uint64_t now);

/* For space.c. */
void locks_news(struct space_lane *lane, const struct record *news);
void locks_interrupt(struct space *space);
void locks_resume(struct space *space);
void locks_fail(struct space *space, const struct failure *failure);
void locks_free(struct space *space);
uint64_t locks_flush(struct space *space, uint64_t now);

#endif
