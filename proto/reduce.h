/* Element types, operators and the kernels that apply them. Any thread. */
#ifndef PROTO_REDUCE_H
#define PROTO_REDUCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* X(identifier, number on the wire and in trib.h, name, C type) */
#define REDUCE_TYPES(X)       \
    X(I32, 1, "i32", int32_t) \
    X(I64, 2, "i64", int64_t) \
    X(F32, 3, "f32", float)   \
    X(F64, 4, "f64", double)

/* X(identifier, number on the wire and in trib.h, name) */
#define REDUCE_OPS(X) \
    X(SUM, 1, "sum")  \
    X(MIN, 2, "min")  \
    X(MAX, 3, "max")

enum reduce_type {
#define X(identifier, number, name, type) REDUCE_##identifier = (number),
    REDUCE_TYPES(X)
#undef X
};

enum reduce_op {
#define X(identifier, number, name) REDUCE_##identifier = (number),
    REDUCE_OPS(X)
#undef X
};

enum reduce_isa {
    REDUCE_PORTABLE,
    REDUCE_SSE,
    REDUCE_AVX2,
    REDUCE_AVX512,
    REDUCE_ISA_COUNT
};

/* One operator on one type. Buffers need no alignment and do not overlap; `bytes` is a multiple of
 * element_size. Integers wrap. In min and max a NaN wins and -0 is below +0. After finish, every NaN is
 * the positive quiet NaN with no payload, so all instruction sets give the same bits. */
struct reducer {
    unsigned element_size;
    bool any_order; /* the finished bits do not depend on the order of merging */
    void (*lift)(void *partial, const void *input, size_t bytes);  /* starts a partial result */
    void (*merge)(void *partial, const void *input, size_t bytes); /* partial = partial OP input */
    void (*finish)(void *partial, size_t bytes);                   /* in place; NULL if nothing to do */
};

/* The best that this CPU runs. */
enum reduce_isa reduce_best_isa(void);
const char *reduce_isa_name(enum reduce_isa isa);

/* NULL if the pair is not valid or this CPU does not run `isa`. */
const struct reducer *reduce_find(unsigned type, unsigned op, enum reduce_isa isa);

/* NULL or 0 for a number that names nothing. */
const char *reduce_type_name(unsigned type);
const char *reduce_op_name(unsigned op);
unsigned reduce_type_size(unsigned type);

#endif
