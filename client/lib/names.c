/* The names of the values in trib.h, those of loaded operators among them. */
#include "client/lib/operator.h"

#define X(identifier, ...) \
    _Static_assert((int)TRIB_##identifier == (int)REDUCE_##identifier, "trib.h and the wire must agree");
REDUCE_TYPES(X)
REDUCE_OPS(X)
#undef X

struct loaded_op loaded_ops[TRIB_OP_LAST_LOADED - TRIB_OP_FIRST_LOADED + 1];
_Atomic unsigned loaded_op_count;

const trib_op_info *trib_op_describe(trib_op op)
{
    return loaded_op(op) ? &loaded_op(op)->info : NULL;
}

const char *trib_version(void)
{
    return TRIB_BUILD_VERSION;
}

/* A switch without a default, so that the compiler points out a status that has no name. */
const char *trib_status_name(trib_status status)
{
#define NAME(status) \
    case status:     \
        return #status
    switch (status) {
        NAME(TRIB_OK);
        NAME(TRIB_PENDING);
        NAME(TRIB_ERR_ARGUMENT);
        NAME(TRIB_ERR_SYSTEM);
        NAME(TRIB_ERR_UNREACHABLE);
        NAME(TRIB_ERR_REFUSED);
        NAME(TRIB_ERR_INCOMPLETE);
        NAME(TRIB_ERR_MISMATCH);
        NAME(TRIB_ERR_RANK_DIED);
        NAME(TRIB_ERR_RANK_LEFT);
        NAME(TRIB_ERR_FORKED);
        NAME(TRIB_ERR_UNKNOWN_OUTCOME);
        NAME(TRIB_ERR_LOST);
        NAME(TRIB_ERR_TIMEOUT);
        NAME(TRIB_ERR_FULL);
        NAME(TRIB_ERR_NOT_FOUND);
        NAME(TRIB_ERR_NOT_AN_INTEGER);
        NAME(TRIB_ERR_CANCELLED);
        NAME(TRIB_ERR_OVERFLOW);
    }
#undef NAME
    return "unknown status";
}

const char *trib_type_name(trib_type type)
{
    return reduce_type_name(type);
}

const char *trib_op_name(trib_op op)
{
    return loaded_op(op) ? loaded_op(op)->info.name : reduce_op_name(op);
}

size_t trib_type_size(trib_type type)
{
    return reduce_type_size(type);
}

size_t trib_element_size(trib_type type, trib_op op)
{
    const struct reducer *reducer = reduce_find(type, op, REDUCE_PORTABLE);

    if (reducer)
        return reducer->memory_size;
    return loaded_op(op) && loaded_op(op)->info.input_type == type ? loaded_op(op)->info.input_size : 0;
}
