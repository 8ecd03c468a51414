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

enum pair_kind {
    PAIR_UNSIGNED,
    PAIR_SIGNED,
    PAIR_FLOAT
};

/* The values of minloc and maxloc: X(type, an integer as wide, kind, the bits of infinity) */
#define PAIR_TYPES(X)                   \
    X(I8, uint8_t, SIGNED, 0)           \
    X(I16, uint16_t, SIGNED, 0)         \
    X(I32, uint32_t, SIGNED, 0)         \
    X(I64, uint64_t, SIGNED, 0)         \
    X(U8, uint8_t, UNSIGNED, 0)         \
    X(U16, uint16_t, UNSIGNED, 0)       \
    X(U32, uint32_t, UNSIGNED, 0)       \
    X(U64, uint64_t, UNSIGNED, 0)       \
    X(F16, uint16_t, FLOAT, 0x7c00)     \
    X(BF16, uint16_t, FLOAT, 0x7f80)    \
    X(F32, uint32_t, FLOAT, 0x7f800000) \
    X(F64, uint64_t, FLOAT, UINT64_C(0x7ff0000000000000))

#define X(type, integer, kind, infinity)                                                        \
    struct pair_##type {                                                                        \
        integer value;                                                                          \
        int32_t index;                                                                          \
    };                                                                                          \
    void pairs_minloc_##type(void *partial, const void *input, size_t bytes, const void *soon); \
    void pairs_maxloc_##type(void *partial, const void *input, size_t bytes, const void *soon); \
    void pairs_finish_##type(void *partial, size_t bytes);
PAIR_TYPES(X)
#undef X

/* An operator that does not take the type has no `merge`. */
struct kernel_table {
    struct reducer reducers[KERNEL_TYPE_END][KERNEL_OP_END];
};

extern const struct kernel_table kernels_portable, kernels_sse, kernels_avx2, kernels_avx512;

#endif
