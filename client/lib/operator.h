/* The programs' operators that the application has loaded. They stay for the life of the process, so any
 * thread may read them without a lock. */
#ifndef CLIENT_LIB_OPERATOR_H
#define CLIENT_LIB_OPERATOR_H

#include "proto/operator.h"
#include "trib.h"

struct loaded_op {
    trib_op_info info;
    struct reducer reducer;
};

/* In names.c, which programs without the loader link too. */
extern struct loaded_op loaded_ops[TRIB_OP_LAST_LOADED - TRIB_OP_FIRST_LOADED + 1];
extern _Atomic unsigned loaded_op_count;

/* NULL for any other number. */
static inline const struct loaded_op *loaded_op(trib_op op)
{
    unsigned index = (unsigned)op - TRIB_OP_FIRST_LOADED;

    return index < loaded_op_count ? &loaded_ops[index] : NULL;
}

/* Adds it to a group's operators, unless it is built in or already there. Sets the last error. */
trib_status operator_enlist(struct operator_set *set, trib_op op);

#endif
