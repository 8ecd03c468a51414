/* trib.h: atomic operators. */
#include "client/lib/error.h"
#include "client/lib/sized.h"
#include "client/lib/space/question.h"

#define X(identifier, name) _Static_assert((int)TRIB_##identifier == (int)REQUEST_##identifier, #identifier);
ATOMIC_OPS(X)
#undef X
_Static_assert((int)TRIB_EQ == COMPARE_EQ && (int)TRIB_GE == COMPARE_GE && (int)TRIB_LE == COMPARE_LE,
               "trib.h and the wire must agree");

const char *trib_atomic_op_name(trib_atomic_op op)
{
#define X(identifier, name) [TRIB_##identifier] = (name),
    static const char *const names[] = {ATOMIC_OPS(X)};
#undef X

    return (size_t)op < sizeof names / sizeof *names ? names[op] : NULL;
}

static void take_result(void *output, enum request_code code, const struct record *answer)
{
    trib_atomic_result *result = output;
    bool integer = code >= REQUEST_CAADD;

    result->found = (answer->outcome & OUTCOME_FOUND) != 0;
    result->reserved[0] = result->reserved[1] = 0;
    result->applied = (answer->outcome & OUTCOME_APPLIED) != 0;
    result->old = integer ? (int64_t)answer->words[0] : 0;
    result->ttl_ms = integer ? 0 : answer->words[0];
    result->size = min_u64(answer->data_size, TRIB_VALUE_MAX);
    *short_copy((uint8_t *)result->value, answer->data, result->size) = '\0';
}

static trib_status pose_values(struct question *question, const trib_atomic_args *args)
{
    bool expects = args->op == TRIB_CAS && args->expected;
    trib_status status = space_check_bytes("value", args->value, args->value_size, TRIB_VALUE_MAX);

    question->more = args->value;
    question->more_size = args->value_size;
    if (status != TRIB_OK || !expects)
        return status;
    question->record.words[0] = 1 + args->expected_size;
    question->record.data = args->expected;
    question->record.data_size = (uint16_t)args->expected_size;
    return space_check_bytes("expected value", args->expected, args->expected_size, TRIB_VALUE_MAX);
}

static trib_status pose(struct question *question, const trib_atomic_args *given, trib_atomic_result *result)
{
    trib_atomic_args args = TRIB_ATOMIC_ARGS_INIT;
    trib_status status = given ? sized_take("trib_atomic_args", given, &args, sizeof args)
                               : error_set(TRIB_ERR_ARGUMENT, "the arguments are NULL");
    struct record *record = &question->record;

    *question = (struct question){.record.code = args.op, .take = take_result, .output = result};
    if (status != TRIB_OK || (status = space_name(record, "key", args.key, args.key_size)) != TRIB_OK)
        return status;
    if (!trib_atomic_op_name(args.op))
        return error_set(TRIB_ERR_ARGUMENT, "%d is not a trib_atomic_op", args.op);
    if (args.op == TRIB_READ || args.op == TRIB_DELETE)
        return TRIB_OK;
    if (args.ttl_ms > SPACE_TTL_MAX_MS)
        return error_set(TRIB_ERR_ARGUMENT,
                         "a key's time to live is 100 years at most; use 0 for a permanent key");
    record->words[1] = args.ttl_ms;
    if (args.op == TRIB_WRITE || args.op == TRIB_CAS)
        return pose_values(question, &args);
    record->words[0] = (uint64_t)args.operand;
    if (args.op != TRIB_CAADD && args.op != TRIB_CASUB)
        return TRIB_OK;
    record->words[2] = (uint64_t)args.bound;
    record->words[3] = args.compare;
    return args.compare >= TRIB_EQ && args.compare <= TRIB_LE
               ? TRIB_OK
               : error_set(TRIB_ERR_ARGUMENT, "%d is not a trib_compare", args.compare);
}

trib_status trib_atomic(trib_space *space, const trib_atomic_args *args, trib_atomic_result *result)
{
    struct question question;

    return space_ask(space, &question, pose(&question, args, result));
}

trib_status trib_iatomic(trib_space *space, const trib_atomic_args *args, trib_atomic_result *result,
                         trib_request **request)
{
    struct question question;

    return space_start(space, &question, pose(&question, args, result), request);
}

static trib_status pose_fetch(struct question *question, trib_atomic_op op, const char *key, int64_t operand,
                              int64_t *old)
{
    *question = (struct question){
        .record = {.code = op, .words = {(uint64_t)operand}}, .take = space_take_word, .output = old};
    if (op < TRIB_FAA || op > TRIB_FAXOR)
        return error_set(TRIB_ERR_ARGUMENT,
                         "trib_fetch takes TRIB_FAA to TRIB_FAXOR, not %d; see trib_atomic", op);
    return space_text_name(&question->record, "key", key);
}

trib_status trib_fetch(trib_space *space, trib_atomic_op op, const char *key, int64_t operand, int64_t *old)
{
    struct question question;

    return space_ask(space, &question, pose_fetch(&question, op, key, operand, old));
}

PIPELINED trib_status trib_ifetch(trib_space *space, trib_atomic_op op, const char *key, int64_t operand,
                                  int64_t *old, trib_request **request)
{
    struct question question;

    return space_start(space, &question, pose_fetch(&question, op, key, operand, old), request);
}

static trib_atomic_args args_for(trib_atomic_op op, const char *key)
{
    return (trib_atomic_args){
        .struct_size = sizeof(trib_atomic_args), .op = op, .key = key, .key_size = key ? strlen(key) : 0};
}

static trib_status require_key(trib_space *space, trib_atomic_op op, const char *key,
                               trib_atomic_result *result)
{
    trib_atomic_args args = args_for(op, key);
    trib_atomic_result own;

    result = result ? result : &own;
    result->found = 0;
    trib_status status = trib_atomic(space, &args, result);
    if (status != TRIB_OK || result->found)
        return status;
    return error_set(TRIB_ERR_NOT_FOUND, "space \"%s\" has no key \"%s\"", space->space.name, key);
}

trib_status trib_read(trib_space *space, const char *key, trib_atomic_result *result)
{
    return require_key(space, TRIB_READ, key, result);
}

trib_status trib_delete(trib_space *space, const char *key)
{
    return require_key(space, TRIB_DELETE, key, NULL);
}

trib_status trib_write(trib_space *space, const char *key, const void *value, size_t size)
{
    trib_atomic_args args = args_for(TRIB_WRITE, key);

    args.value = value;
    args.value_size = size;
    return trib_atomic(space, &args, NULL);
}
