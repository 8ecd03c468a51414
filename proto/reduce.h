/* Element types, operators and the kernels that apply them. Any thread. */
#ifndef PROTO_REDUCE_H
#define PROTO_REDUCE_H

#include <fenv.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* X(identifier, number on the wire and in trib.h, name, the C type that holds it in memory) */
#define REDUCE_TYPES(X)                    \
    X(I32, 1, "i32", int32_t)              \
    X(I64, 2, "i64", int64_t)              \
    X(F32, 3, "f32", float)                \
    X(F64, 4, "f64", double)               \
    X(I8, 5, "i8", int8_t)                 \
    X(I16, 6, "i16", int16_t)              \
    X(U8, 7, "u8", uint8_t)                \
    X(U16, 8, "u16", uint16_t)             \
    X(U32, 9, "u32", uint32_t)             \
    X(U64, 10, "u64", uint64_t)            \
    X(F16, 11, "f16", uint16_t)            \
    X(BF16, 12, "bf16", uint16_t)          \
    X(F32_AS_F16, 13, "f32-as-f16", float) \
    X(F32_AS_BF16, 14, "f32-as-bf16", float)

/* X(identifier, number on the wire and in trib.h, name) */
#define REDUCE_OPS(X)      \
    X(SUM, 1, "sum")       \
    X(MIN, 2, "min")       \
    X(MAX, 3, "max")       \
    X(PROD, 4, "prod")     \
    X(MINLOC, 5, "minloc") \
    X(MAXLOC, 6, "maxloc") \
    X(LAND, 7, "land")     \
    X(LOR, 8, "lor")       \
    X(LXOR, 9, "lxor")     \
    X(BAND, 10, "band")    \
    X(BOR, 11, "bor")      \
    X(BXOR, 12, "bxor")    \
    X(AVG, 13, "avg")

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

enum {
    REDUCE_ELEMENT_MAX = 16, /* every built-in element's size is a power of two up to this */
    REDUCE_GROWTH_MAX = 2,   /* of partial_size or memory_size over element_size */
    REDUCE_AHEAD = 2,        /* chunks from a kernel's `input` to its best `soon` */
};

struct trib_operator;

/* While it works, it may start loading the `bytes` at `soon`: a later input, or else `input`. They are never
 * read. The CPU's own prefetcher would need several misses to notice each new packet. */
typedef void reduce_kernel(void *partial, const void *input, size_t bytes, const void *soon);

/* One operator on one type. Buffers need no alignment and do not overlap. `bytes` always counts bytes on the
 * wire, and is a multiple of element_size.
 *
 * Integers wrap, and logical operators give 0 or 1. In min and max a NaN wins and -0 is below +0. In minloc
 * and maxloc a NaN wins too, and NaNs tie with each other as -0 does with +0. After finish, padding is zero
 * and every NaN is the positive quiet NaN with no payload, so all instruction sets give the same bits. */
struct reducer {
    unsigned element_size; /* on the wire, in either direction and between switches */
    unsigned partial_size; /* while it is being folded */
    unsigned memory_size;  /* in the application's buffers */
    bool any_order;        /* the finished bits do not depend on the order of merging */
    reduce_kernel *lift;   /* starts a partial result */
    reduce_kernel *merge;  /* partial = partial OP input */

    /* Leaves the wire's form in the first `bytes` of `partial`. NULL if there is nothing to do. */
    void (*finish)(void *partial, size_t bytes);

    /* Only avg has it. */
    void (*divide)(void *partial, size_t bytes, unsigned ranks);

    /* Only avg of f16 has it. A leaf's sum could overflow 16 bits where the average does not, so a switch
     * sends up the mean of its ranks, and this multiplies that out again. */
    void (*fold_mean)(void *partial, const void *input, size_t bytes, unsigned ranks, bool first);

    /* Only where memory_size is not element_size. Call them through reduce_narrow() and reduce_widen(). */
    void (*narrow)(void *wire, const void *memory, size_t bytes);
    reduce_kernel *widen;

    /* A program's operator has this in place of `merge`; see proto/operator.h. */
    const struct trib_operator *program;
};

/* The lift of an operator whose partial results are as they travel. */
reduce_kernel reduce_copy;

/* Folds in a host's input, or the finished result of the `ranks` ranks below another switch. */
static inline void reduce_fold(const struct reducer *reducer, void *partial, const void *input, size_t bytes,
                               unsigned ranks, bool first)
{
    if (reducer->fold_mean)
        reducer->fold_mean(partial, input, bytes, ranks, first);
    else
        (first ? reducer->lift : reducer->merge)(partial, input, bytes, input);
}

/* Ends a fold of `ranks` ranks in all, which at the `root` are the whole group. */
static inline void reduce_finish(const struct reducer *reducer, void *partial, size_t bytes, unsigned ranks,
                                 bool root)
{
    if (reducer->divide && (root || reducer->fold_mean))
        reducer->divide(partial, bytes, ranks);
    if (reducer->finish)
        reducer->finish(partial, bytes);
}

/* Kernels need the default floating-point environment. An application's thread may flush denormals to zero,
 * round another way or trap, so it calls them between these two, which also keep its exception flags. */
union reduce_environment {
    unsigned control;
    fenv_t whole;
};
void reduce_enter(union reduce_environment *saved);
void reduce_leave(const union reduce_environment *saved);

/* Between memory and the wire, in any environment. They copy if the two forms are the same. */
void reduce_narrow(const struct reducer *reducer, void *wire, const void *memory, size_t bytes);
void reduce_widen(const struct reducer *reducer, void *memory, const void *wire, size_t bytes);

/* The best that this CPU runs. */
enum reduce_isa reduce_best_isa(void);
const char *reduce_isa_name(enum reduce_isa isa);

/* NULL if the pair is not valid or this CPU does not run `isa`. */
const struct reducer *reduce_find(unsigned type, unsigned op, enum reduce_isa isa);

/* NULL or 0 for a number that names nothing. The size is that of one value in memory. */
const char *reduce_type_name(unsigned type);
const char *reduce_op_name(unsigned op);
unsigned reduce_type_size(unsigned type);

#endif
