#include "proto/call.h"

#include "proto/reduce.h"
#include "proto/wire.h"

#include <inttypes.h>
#include <stdio.h>

static const struct {
    const char *name;
    unsigned traits;
} collectives[COLLECTIVE_END] = {
#define X(identifier, number, name, traits) [number] = {name, traits},
    COLLECTIVES(X)
#undef X
};

const char *collective_name(unsigned collective)
{
    return collective < COLLECTIVE_END ? collectives[collective].name : NULL;
}

unsigned collective_traits(unsigned collective)
{
    return collective < COLLECTIVE_END ? collectives[collective].traits : 0;
}

void call_write(const struct call *call, uint8_t descriptor[CALL_DESCRIPTOR_SIZE])
{
    memset(descriptor, 0, CALL_DESCRIPTOR_SIZE);
    descriptor[0] = call->collective;
    descriptor[1] = call->type;
    descriptor[2] = call->op;
    wire_store_word(descriptor, 1, call->count);
}

const char *call_text(char out[CALL_TEXT_SIZE], const uint8_t descriptor[CALL_DESCRIPTOR_SIZE])
{
    const char *type = reduce_type_name(descriptor[1]), *op = reduce_op_name(descriptor[2]);

    if (descriptor[0] == COLLECTIVE_BARRIER)
        snprintf(out, CALL_TEXT_SIZE, "barrier");
    else if (descriptor[0] == COLLECTIVE_ALLREDUCE && type && op)
        snprintf(out, CALL_TEXT_SIZE, "allreduce(%s, %" PRIu64 " x %s)", op, wire_load_word(descriptor, 1),
                 type);
    else
        snprintf(out, CALL_TEXT_SIZE, "an unknown operation");
    return out;
}
