/* A space's requests that have one answer, and the checks of their arguments. Any thread. */
#ifndef CLIENT_LIB_SPACE_QUESTION_H
#define CLIENT_LIB_SPACE_QUESTION_H

#include "client/lib/space/space.h"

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

#endif
