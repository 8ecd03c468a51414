#include "proto/call.h"

#include "proto/number.h"
#include "proto/operator.h"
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

void call_write(const struct call *call, unsigned stage, uint8_t descriptor[CALL_DESCRIPTOR_SIZE])
{
    wire_store_word(descriptor, 0,
                    (uint64_t)call->collective << 56 | (uint64_t)call_code(call) << 40 |
                        min_u64(stage, UINT8_MAX) << 32 | call->root);
    wire_store_word(descriptor, 1, collective_traits(call->collective) & TRAIT_VARIES ? 0 : call->count);
}

void call_write_sizes(uint64_t total, uint64_t digest, uint8_t descriptor[CALL_DESCRIPTOR_SIZE])
{
    wire_store_word(descriptor, 0, wire_load_word(descriptor, 0) | min_u64(total, UINT32_MAX));
    wire_store_word(descriptor, 1, digest);
}

const char *call_text(char out[CALL_TEXT_SIZE], const uint8_t descriptor[CALL_DESCRIPTOR_SIZE],
                      const struct operator_set *operators)
{
    const char *name = collective_name(descriptor[0]), *op = reduce_op_name(descriptor[2]);
    const char *type = reduce_type_name(descriptor[1]);
    unsigned traits = collective_traits(descriptor[0]);
    uint32_t root_or_total = (uint32_t)wire_load_word(descriptor, 0);
    uint64_t count = wire_load_word(descriptor, 1);
    bool digested = traits & TRAIT_VARIES;
    char rest[CALL_TEXT_SIZE / 2] = "";

    if (descriptor[1] == OPERATOR_TYPE && descriptor[2] < operators->count) {
        op = operators->ids[descriptor[2]].name;
        type = "element";
    }
    if (traits & TRAIT_ROOTED)
        snprintf(rest, sizeof rest, ", root %" PRIu32, root_or_total);
    else if (digested)
        snprintf(rest, sizeof rest, "%s in all, sizes with digest %016" PRIx64,
                 root_or_total == UINT32_MAX ? " or more" : "", count);

    if (!name || (traits & TRAIT_REDUCES && (!type || !op)))
        snprintf(out, CALL_TEXT_SIZE, "an unknown operation");
    else if (descriptor[0] == COLLECTIVE_BARRIER || descriptor[0] == COLLECTIVE_ALLTOALLV)
        snprintf(out, CALL_TEXT_SIZE, "%s", name);
    else if (digested && traits & TRAIT_ROOTED)
        snprintf(out, CALL_TEXT_SIZE, "%s(root %" PRIu32 ")", name, root_or_total);
    else if (traits & TRAIT_REDUCES)
        snprintf(out, CALL_TEXT_SIZE, "%s(%s, %" PRIu64 " x %s%s)", name, op,
                 digested ? root_or_total : count, type, rest);
    else
        snprintf(out, CALL_TEXT_SIZE, "%s(%" PRIu64 " bytes%s)", name, digested ? root_or_total : count,
                 rest);
    return out;
}
