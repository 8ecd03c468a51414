/* trib.h: calls to programs. */
#include "client/lib/error.h"
#include "client/lib/sized.h"
#include "client/lib/space/question.h"

_Static_assert(TRIB_CALL_MAX == SPACE_CALL_MAX, "trib.h and the wire must agree");
_Static_assert(TRIB_NAME_MAX + TRIB_CALL_MAX <= RECORD_DATA_MAX, "a call must fit a record");

static void take_result(void *output, enum request_code code, const struct record *answer)
{
    trib_call_result *result = output;

    (void)code;
    result->yes = (answer->outcome & OUTCOME_APPLIED) != 0;
    result->found = (answer->outcome & OUTCOME_FOUND) != 0;
    result->reserved[0] = result->reserved[1] = 0;
    result->size = min_u64(answer->data_size, TRIB_CALL_MAX);
    *short_copy((uint8_t *)result->reply, answer->data, result->size) = '\0';
}

static trib_status pose(struct question *question, const trib_call_args *given, trib_call_result *result)
{
    trib_call_args args = TRIB_CALL_ARGS_INIT;
    trib_status status = given ? sized_take("trib_call_args", given, &args, sizeof args)
                               : error_set(TRIB_ERR_ARGUMENT, "the arguments are NULL");
    struct record program = {0};

    if (status == TRIB_OK)
        status = space_text_name(&program, "program", args.program);
    if (status == TRIB_OK)
        status = space_check_bytes("key", args.key, args.key_size, TRIB_NAME_MAX);
    if (status == TRIB_OK)
        status = space_check_bytes("request", args.request, args.request_size, TRIB_CALL_MAX);
    *question = (struct question){.record = {.code = REQUEST_CALL,
                                             .words = {program.name_size},
                                             .name = args.key,
                                             .name_size = (uint8_t)args.key_size,
                                             .data = program.name,
                                             .data_size = program.name_size},
                                  .more = args.request,
                                  .more_size = args.request_size,
                                  .take = take_result,
                                  .output = result};
    return status;
}

trib_status trib_call(trib_space *space, const trib_call_args *args, trib_call_result *result)
{
    struct question question;

    return space_ask(space, &question, pose(&question, args, result));
}

trib_status trib_icall(trib_space *space, const trib_call_args *args, trib_call_result *result,
                       trib_request **request)
{
    struct question question;

    return space_start(space, &question, pose(&question, args, result), request);
}
