/* What each collective's two buffers hold. The `trib` command uses it too. Any thread. */
#ifndef CLIENT_COMMON_SHAPE_H
#define CLIENT_COMMON_SHAPE_H

#include "proto/call.h"
#include "trib.h"

enum holding {
    HOLDS_ONE = 1,     /* one block */
    HOLDS_EACH = 2,    /* a block for each rank */
    HOLDS_AT_ROOT = 4, /* and nothing on other ranks */
};

struct shape {
    unsigned input, output;
};

static inline struct shape shape_of(enum collective collective)
{
    switch (collective) {
    case COLLECTIVE_ALLREDUCE:
        return (struct shape){HOLDS_ONE, HOLDS_ONE};
    case COLLECTIVE_REDUCE:
        return (struct shape){HOLDS_ONE, HOLDS_ONE | HOLDS_AT_ROOT};
    case COLLECTIVE_REDUCE_SCATTER:
    case COLLECTIVE_REDUCE_SCATTERV:
        return (struct shape){HOLDS_EACH, HOLDS_ONE};
    case COLLECTIVE_BROADCAST:
        return (struct shape){HOLDS_ONE | HOLDS_AT_ROOT, HOLDS_ONE};
    case COLLECTIVE_GATHER:
    case COLLECTIVE_GATHERV:
        return (struct shape){HOLDS_ONE, HOLDS_EACH | HOLDS_AT_ROOT};
    case COLLECTIVE_SCATTER:
    case COLLECTIVE_SCATTERV:
        return (struct shape){HOLDS_EACH | HOLDS_AT_ROOT, HOLDS_ONE};
    case COLLECTIVE_ALLGATHER:
    case COLLECTIVE_ALLGATHERV:
        return (struct shape){HOLDS_ONE, HOLDS_EACH};
    case COLLECTIVE_ALLTOALL:
    case COLLECTIVE_ALLTOALLV:
        return (struct shape){HOLDS_EACH, HOLDS_EACH};
    default:
        return (struct shape){0, 0};
    }
}

/* The blocks in such a buffer on one of `ranks` ranks. */
static inline unsigned shape_blocks(unsigned holding, unsigned ranks, bool is_root)
{
    if (!holding || (holding & HOLDS_AT_ROOT && !is_root))
        return 0;
    return holding & HOLDS_EACH ? ranks : 1;
}

/* The way out, for an operator that does not take a type. */
static inline const char *shape_pair_advice(trib_op op)
{
    if (op == TRIB_MINLOC || op == TRIB_MAXLOC)
        return "narrowing would not shorten a pair, so use f32";
    return op == TRIB_AVG ? "use a floating-point type" : "use an integer type";
}

#endif
