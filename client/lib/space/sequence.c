/* trib.h: sequences, and publishing, which is taking a number with a message attached. */
#include "client/lib/error.h"
#include "client/lib/space/question.h"

#include <inttypes.h>

static trib_status pose_next(struct question *question, const char *name, uint64_t count, uint64_t *first)
{
    *question = (struct question){
        .record = {.code = REQUEST_NEXT, .words = {count}}, .take = space_take_word, .output = first};
    if (count < 1 || count > SPACE_RANGE_MAX)
        return error_set(TRIB_ERR_ARGUMENT, "a range of %" PRIu64 " numbers: it must have 1 to %" PRIu64,
                         count, SPACE_RANGE_MAX);
    if (!first)
        return error_set(TRIB_ERR_ARGUMENT, "the place for the number is NULL");
    return space_text_name(&question->record, "sequence", name);
}

trib_status trib_seq_next(trib_space *space, const char *name, uint64_t count, uint64_t *first)
{
    struct question question;

    return space_ask(space, &question, pose_next(&question, name, count, first));
}

PIPELINED trib_status trib_iseq_next(trib_space *space, const char *name, uint64_t count, uint64_t *first,
                                     trib_request **request)
{
    struct question question;

    return space_start(space, &question, pose_next(&question, name, count, first), request);
}

static trib_status pose_advance(struct question *question, const char *name, uint64_t used, uint64_t *last)
{
    *question = (struct question){
        .record = {.code = REQUEST_ADVANCE, .words = {used}}, .take = space_take_word, .output = last};
    return space_text_name(&question->record, "sequence", name);
}

trib_status trib_seq_advance(trib_space *space, const char *name, uint64_t used, uint64_t *last)
{
    struct question question;

    return space_ask(space, &question, pose_advance(&question, name, used, last));
}

trib_status trib_iseq_advance(trib_space *space, const char *name, uint64_t used, uint64_t *last,
                              trib_request **request)
{
    struct question question;

    return space_start(space, &question, pose_advance(&question, name, used, last), request);
}

static trib_status pose_publish(struct question *question, const char *topic, const void *data, size_t size,
                                uint64_t *stamp)
{
    *question =
        (struct question){.record = {.code = REQUEST_PUBLISH, .data = data, .data_size = (uint16_t)size},
                          .take = space_take_word,
                          .output = stamp};
    trib_status status = space_check_bytes("message", data, size, TRIB_MESSAGE_MAX);

    return status == TRIB_OK ? space_text_name(&question->record, "topic", topic) : status;
}

trib_status trib_publish(trib_space *space, const char *topic, const void *data, size_t size, uint64_t *stamp)
{
    struct question question;

    return space_ask(space, &question, pose_publish(&question, topic, data, size, stamp));
}

trib_status trib_ipublish(trib_space *space, const char *topic, const void *data, size_t size,
                          uint64_t *stamp, trib_request **request)
{
    struct question question;

    return space_start(space, &question, pose_publish(&question, topic, data, size, stamp), request);
}
