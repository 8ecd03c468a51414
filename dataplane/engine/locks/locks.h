/* The lock engine. A lock is a queue of holds: first those granted, then those that wait. All of one link's
 * holds share its lease. The disk has a ceiling of the tokens and the longest lease, for which a restarted
 * switch honours only reclaims. Worker only. */
#ifndef DATAPLANE_ENGINE_LOCKS_LOCKS_H
#define DATAPLANE_ENGINE_LOCKS_LOCKS_H

#include "dataplane/engine/space/index.h"
#include "dataplane/engine/space/journal.h"
#include "dataplane/engine/space/survey.h"

struct link;
struct request;

/* What the disk allows. */
struct charter {
    uint64_t ceiling;
    uint32_t lease_ms;
};

struct locks {
    struct index index;
    uint64_t token, waiters;
    uint64_t grace_until; /* 0 once it has passed */
    uint64_t old_ceiling; /* of the tokens that earlier runs may have issued */

    struct charter safe;
    uint32_t stored_lease_ms; /* the longest that this table has to take off the disk again */
    uint32_t used_lease_ms;   /* the longest since the last review */
    uint32_t other_shards;    /* bit s: an earlier run with more shards left a record for s */
    uint64_t writing_in, review_at;

    struct list leases;   /* holders whose lease runs */
    struct list renewed;  /* and those to be stamped again */
    struct list mourning; /* holders whose holds are being removed */
    uint64_t renewed_at, expire_at;
};

/* A link's holds. */
struct holder {
    uint64_t expires; /* 0: it has no lease */
    struct list lease, renewed, mourning;
    struct list waits, untold, holds; /* untold: granted, but it has not been sent the news */
    struct list dead;
    bool lapsed; /* it has yet to be told that */
};

struct lock {
    struct entry entry;
    struct list queue;
};

struct hold {
    struct heap_block block;
    bool shared;
    uint32_t id;
    struct lock *lock;
    struct link *link;
    uint64_t token; /* 0 while it waits */
    struct list in_lock, in_holder;
};

void locks_init(struct table *table);
bool locks_acquire(struct link *link, const struct request *request);
bool locks_reclaim(struct link *link, const struct request *request);
bool locks_release(struct link *link, const struct request *request);
bool locks_renew(struct link *link, const struct request *request);

void locks_tick(struct table *table);
uint64_t locks_deadline(const struct table *table);

void holder_init(struct holder *holder);
void holder_tell(struct link *link);

/* Its link has closed. Unless its client has said that it holds nothing, the lease runs its course. The link
 * then goes on the table's `finished` list. */
void holder_leave(struct link *link, bool release);

bool locks_load(struct table *table, const struct stored *stored);
void locks_settle(struct table *table, struct change *change, bool committed);
bool locks_describe(const struct table *table, const struct entry *entry, struct survey_row *row);

/* Between the files of this folder. */
void lock_promote(struct table *table, struct lock *lock);
void hold_remove(struct table *table, struct hold *hold);
void lease_renew(struct link *link);

/* Whether the disk allows one more hold for this link. If not, charter_wait() deals with the request. */
bool charter_allows(struct link *link);
bool charter_wait(struct link *link);
void charter_review(struct table *table);

#endif
