/* What stands behind a trib_space, and the path that its plain requests share. */
#ifndef CLIENT_LIB_SPACE_SPACE_H
#define CLIENT_LIB_SPACE_SPACE_H

#include "client/lib/request.h"

struct trib_space {
    trib_client *client;
    struct list node, requests, subscriptions;
    size_t pending; /* questions */
    struct space space;
};

/* A request with one answer. Its data is `record.data` followed by `more`. */
struct question {
    struct record record;
    const void *more;
    size_t more_size;
    /* Puts the answer in `output`, which is not NULL. */
    void (*take)(void *output, enum request_code code, const struct record *answer);
    void *output;
};

/* These take the client's lock themselves. `posed` is the result of checking the question's arguments. */
trib_status space_ask(trib_space *space, const struct question *question, trib_status posed);
trib_status space_start(trib_space *space, const struct question *question, trib_status posed,
                        trib_request **request);

/* A `take` for an answer that is one 64-bit word. */
void space_take_word(void *output, enum request_code code, const struct record *answer);

/* Checks a name and puts it in the record. `noun` says what it names. */
trib_status space_name(struct record *record, const char *noun, const void *name, size_t size);
trib_status space_text_name(struct record *record, const char *noun, const char *name);
trib_status space_check_bytes(const char *noun, const void *bytes, size_t size, size_t most);

/* On TRIB_OK the caller holds the client's lock. */
trib_status space_enter(trib_space *space);

/* The rest need the lock. */
trib_status space_free(trib_space *space);

/* topic.c: cancels their waits and frees the handles. */
void space_drop_subscriptions(trib_space *space);

#endif
