/* The tables that kernels.c defines, one for each instruction set. Private to this folder; any thread. */
#ifndef PROTO_KERNELS_KERNELS_H
#define PROTO_KERNELS_KERNELS_H

#include "proto/reduce.h"

/* Both are numbered from 1 without gaps, so each ends one past its last number. */
enum {
    KERNEL_NO_TYPE,
#define X(identifier, number, name, type) KERNEL_TYPE_##identifier,
    REDUCE_TYPES(X)
#undef X
    KERNEL_TYPE_END
};

enum {
    KERNEL_NO_OP,
#define X(identifier, number, name) KERNEL_OP_##identifier,
    REDUCE_OPS(X)
#undef X
    KERNEL_OP_END
};

/* A pair that is not valid has no `merge`. */
struct kernel_table {
    struct reducer pairs[KERNEL_TYPE_END][KERNEL_OP_END];
};

extern const struct kernel_table kernels_portable, kernels_sse, kernels_avx2, kernels_avx512;

#endif
