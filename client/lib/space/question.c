#include "client/lib/space/question.h"

#include "client/lib/error.h"

#include <stdlib.h>

_Static_assert(TRIB_NAME_MAX == SPACE_NAME_MAX, "trib.h and the wire must agree");
_Static_assert(TRIB_VALUE_MAX == SPACE_VALUE_MAX, "trib.h and the wire must agree");
_Static_assert(TRIB_MESSAGE_MAX == SPACE_MESSAGE_MAX, "trib.h and the wire must agree");

struct question_request {
    trib_request request;
    trib_space *space;
    void (*take)(void *output, enum request_code code, const struct record *answer);
    void *output;
    struct exchange exchange;
    uint8_t bytes[]; /* the name, then the data */
};

trib_status space_name(struct record *record, const char *noun, const void *name, size_t size)
{
    if (!name)
        return error_set(TRIB_ERR_ARGUMENT, "the %s's name is NULL", noun);
    if (size < 1 || size > TRIB_NAME_MAX)
        return error_set(TRIB_ERR_ARGUMENT, "the %s's name has %zu bytes; it must have 1 to %d", noun, size,
                         TRIB_NAME_MAX);
    record->name = name;
    record->name_size = (uint8_t)size;
    return TRIB_OK;
}

trib_status space_text_name(struct record *record, const char *noun, const char *name)
{
    return space_name(record, noun, name, name ? strlen(name) : 0);
}

trib_status space_check_bytes(const char *noun, const void *bytes, size_t size, size_t most)
{
    if (size > most)
        return error_set(TRIB_ERR_ARGUMENT, "the %s has %zu bytes; the most is %zu", noun, size, most);
    return bytes || !size ? TRIB_OK : error_set(TRIB_ERR_ARGUMENT, "the %s is NULL", noun);
}

static const char *noun_of(enum request_code code)
{
    if (code <= REQUEST_LIST)
        return code == REQUEST_LIST ? "keys starting with" : "key";
    return code == REQUEST_PUBLISH ? "topic" : "sequence";
}

void space_take_word(void *output, enum request_code code, const struct record *answer)
{
    (void)code;
    memcpy(output, &answer->words[0], sizeof answer->words[0]);
}

static void fail(struct question_request *own, const struct failure *failure)
{
    const struct record *asked = &own->exchange.request;
    trib_status status = (trib_status)failure->fault;

    if (asked->code == REQUEST_CALL)
        request_fail(&own->request, status, "program \"%.*s\": %s", (int)asked->words[0],
                     (const char *)asked->data, failure->text);
    else
        request_fail(&own->request, status, "%s \"%.*s\": %s", noun_of(asked->code), asked->name_size,
                     (const char *)own->bytes, failure->text);
}

static void finish(struct exchange *exchange, const struct record *answer, const struct failure *failure)
{
    struct question_request *own = container_of(exchange, struct question_request, exchange);

    own->space->pending--;
    if (failure) {
        fail(own, failure);
        return;
    }
    if (own->output)
        own->take(own->output, exchange->request.code, answer);
    request_finish(&own->request);
}

/* The name is kept for an error message. The rest is copied only if the request has to wait, or is a call,
 * whose data names the program. */
static void submit(struct question_request *own, trib_space *space, const struct question *question)
{
    const struct record *record = &question->record;
    struct record *kept = &own->exchange.request;
    uint8_t *data = short_copy(own->bytes, record->name, record->name_size);

    own->space = space;
    own->take = question->take;
    own->output = question->output;
    own->exchange.finish = finish;
    kept->code = record->code;
    kept->name_size = record->name_size;
    space->pending++;
    if (!question->more_size && record->code != REQUEST_CALL &&
        space_submit_now(&space->space, &own->exchange, record))
        return;
    *kept = *record;
    kept->name = own->bytes;
    kept->data = data;
    kept->data_size += question->more_size;
    short_copy(short_copy(data, record->data, record->data_size), question->more, question->more_size);
    space_submit(&space->space, &own->exchange);
}

static bool was_sent(const struct space *space, const struct exchange *wanted)
{
    for (unsigned shard = 0; space->lanes && shard < space->opened.shards; shard++) {
        list_each (struct exchange, exchange, &space->lanes[shard].sent, queue) {
            if (exchange == wanted)
                return true;
        }
    }
    return false;
}

static void discard(struct exchange *exchange, const struct record *answer, const struct failure *failure)
{
    (void)answer;
    (void)failure;
    free(exchange);
}

/* Answers are paired with questions by their order, so a question that was sent leaves a stand-in behind.
 * Without memory for that, it stays unfinished. */
static void abandon(struct question_request *own)
{
    struct exchange *exchange = &own->exchange;
    enum request_code code = exchange->request.code;
    struct failure failure = failure_of(FAULT_CANCELLED, INTERRUPTED);

    if (was_sent(&own->space->space, exchange)) {
        struct exchange *stand_in = malloc(sizeof *stand_in);

        if (!stand_in)
            return;
        *stand_in = (struct exchange){.finish = discard, .request.code = code};
        list_push(&exchange->queue, &stand_in->queue);
        if (code != REQUEST_READ && code != REQUEST_LIST)
            failure = failure_of(FAULT_UNKNOWN_OUTCOME,
                                 "the request may or may not have taken effect: " INTERRUPTED);
    }
    list_remove(&exchange->queue);
    finish(exchange, NULL, &failure);
}

trib_status space_ask(trib_space *space, const struct question *question, trib_status posed)
{
    union {
        struct question_request own;
        uint8_t room[sizeof(struct question_request) + RECORD_MAX];
    } local;
    trib_status status = posed == TRIB_OK ? space_enter(space) : posed;

    if (!space || status != TRIB_OK)
        return status;
    request_init(&local.own.request, space->client);
    submit(&local.own, space, question);
    while (request_await(&local.own.request, NEVER) == WAIT_INTERRUPTED)
        abandon(&local.own);
    status = request_result(&local.own.request);
    client_exit(space->client);
    return status;
}

trib_status space_start(trib_space *space, const struct question *question, trib_status posed,
                        trib_request **request)
{
    trib_status status = request_place(request);

    if (status != TRIB_OK || (status = posed) != TRIB_OK || (status = space_enter(space)) != TRIB_OK)
        return status;
    size_t size = question->record.name_size + question->record.data_size + question->more_size;
    struct question_request *own = request_create(space->client, sizeof *own + size, &space->requests);
    if (own) {
        submit(own, space, question);
        progress_defer(space->client);
        *request = &own->request;
    }
    client_exit(space->client);
    return own ? TRIB_OK : error_set(TRIB_ERR_SYSTEM, "out of memory");
}
