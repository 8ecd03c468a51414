/* What stands behind a trib_space. The client's lock guards it. */
#ifndef CLIENT_LIB_SPACE_SPACE_H
#define CLIENT_LIB_SPACE_SPACE_H

#include "client/lib/request.h"

struct trib_space {
    trib_client *client;
    struct list node, requests, subscriptions;
    size_t pending; /* questions */
    struct space space;
};

/* On TRIB_OK the caller holds the client's lock. */
trib_status space_enter(trib_space *space);

/* The rest need the lock. */
trib_status space_free(trib_space *space);

/* topic.c: cancels their waits and frees the handles. */
void space_drop_subscriptions(trib_space *space);

#endif
