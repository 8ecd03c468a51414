/* A client's subscriptions in one space. It queues deliveries for their owner, gives the home credit as the
 * owner takes them, and after a restart subscribes again from where it was. One thread at a time. */
#ifndef PROTO_SPACE_SUBSCRIPTION_H
#define PROTO_SPACE_SUBSCRIPTION_H

#include "proto/space/space.h"

enum {
    SUBSCRIPTION_WINDOW = 1024 /* deliveries that the home may send beyond those taken */
};

/* A message, or `missed` stamps that will not come. */
struct delivery {
    struct list node;
    uint64_t stamp, missed;
    bool restarted;
    size_t size;
    uint8_t data[];
};

struct subscription;

/* Called when the home has taken it, when it has a delivery, or with a failure if it cannot reach the home.
 * It may call subscription_take(), and nothing else here. */
typedef void subscription_notify(struct subscription *subscription, const struct failure *failure);

struct subscription {
    struct space *space;
    subscription_notify *notify; /* NULL once it has been ended */
    void *owner;

    struct list node, deliveries;
    uint32_t id;
    bool known, stale;      /* to the home on this connection; and there it must start afresh */
    uint64_t next;          /* the stamp that the home sends next */
    uint64_t queued, taken; /* deliveries; `taken` counts from the last SUBSCRIBE */
    uint64_t told;          /* `taken`, as of the last credit */
    uint64_t allowance;     /* the credit in the last SUBSCRIBE */
    struct exchange exchange;
    char topic[];
};

/* NULL if memory is short. */
struct subscription *subscription_start(struct space *space, const char *topic, uint64_t from,
                                        subscription_notify *notify, void *owner);

/* The oldest delivery, for the caller to free(), or NULL. */
struct delivery *subscription_take(struct subscription *subscription);

/* It frees itself once the home knows. */
void subscription_end(struct subscription *subscription);

/* For space.c. */
void subscriptions_news(struct space *space, const struct record *news);
void subscriptions_interrupt(struct space *space);
void subscriptions_resume(struct space *space);
void subscriptions_fail(struct space *space, const struct failure *failure);
void subscriptions_free(struct space *space);

#endif
