/* Every kernel, written once on the compiler's generic vectors. The build compiles this file for each
 * instruction set, and gives it the set's flags, VECTOR_BYTES and the name of its table. */
#include "proto/kernels/kernels.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "payloads are little-endian and used as they are");

#define INLINE static inline __attribute__((always_inline))
#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_BYTES)))

/* A register whose lanes have no type yet. Casts between vectors keep the bits. */
typedef VECTOR_OF(uint64_t) bits;
typedef bits combine_fn(bits, bits);

INLINE bits load(const char *from)
{
    bits value;

    memcpy(&value, from, sizeof(value));
    return value;
}

INLINE void store(char *to, bits value)
{
    memcpy(to, &value, sizeof(value));
}

INLINE bits load_element(const char *from, size_t size)
{
    uint64_t element = 0;

    memcpy(&element, from, size);
    return (bits){element};
}

INLINE bits choose(bits mask, bits if_set, bits if_clear)
{
    return (mask & if_set) | (~mask & if_clear);
}

/* partial = combine(partial, input), where `input` may be `partial` itself. */
INLINE void apply(char *partial, const char *input, size_t bytes, size_t element_size, combine_fn *combine)
{
    if (bytes < VECTOR_BYTES) {
        for (size_t at = 0; at < bytes; at += element_size) {
            uint64_t element =
                combine(load_element(partial + at, element_size), load_element(input + at, element_size))[0];
            memcpy(partial + at, &element, element_size);
        }
        return;
    }

    /* The last vector may overlap the one before it. Computed first and stored last, it writes the same
     * values there again, and so no length needs a loop for its tail. */
    size_t last = bytes - VECTOR_BYTES;
    bits tail = combine(load(partial + last), load(input + last));

#pragma GCC unroll 4
    for (size_t at = 0; at < last; at += VECTOR_BYTES)
        store(partial + at, combine(load(partial + at), load(input + at)));
    store(partial + last, tail);
}

/* Operators on two vectors of `bits`, whose lanes hold `type`. */
#define AS(type, a) ((VECTOR_OF(type))(a))
#define LESS(type, a, b) ((bits)(AS(type, a) < AS(type, b)))
#define NEGATED(type, a) ((bits)(-AS(type, a)))

#define ADD(type, a, b) ((bits)(AS(type, a) + AS(type, b)))
#define INTEGER_MIN(type, a, b) choose(LESS(type, a, b), a, b)
#define INTEGER_MAX(type, a, b) choose(LESS(type, a, b), b, a)

/* Where neither is less, the bits of both are ORed: -0 with +0 gives -0, and a NaN stays a NaN. */
#define FLOAT_MIN(type, a, b) (((a) & ~LESS(type, b, a)) | ((b) & ~LESS(type, a, b)))
#define FLOAT_MAX(type, a, b) NEGATED(type, FLOAT_MIN(type, NEGATED(type, a), NEGATED(type, b)))

/* X(type, operator, lane, how lanes combine, any_order, finish). Sums use unsigned lanes, which wrap. */
#define KERNELS(X)                                   \
    X(I32, SUM, uint32_t, ADD, true, NULL)           \
    X(I32, MIN, int32_t, INTEGER_MIN, true, NULL)    \
    X(I32, MAX, int32_t, INTEGER_MAX, true, NULL)    \
    X(I64, SUM, uint64_t, ADD, true, NULL)           \
    X(I64, MIN, int64_t, INTEGER_MIN, true, NULL)    \
    X(I64, MAX, int64_t, INTEGER_MAX, true, NULL)    \
    X(F32, SUM, float, ADD, false, finish_f32)       \
    X(F32, MIN, float, FLOAT_MIN, true, finish_f32)  \
    X(F32, MAX, float, FLOAT_MAX, true, finish_f32)  \
    X(F64, SUM, double, ADD, false, finish_f64)      \
    X(F64, MIN, double, FLOAT_MIN, true, finish_f64) \
    X(F64, MAX, double, FLOAT_MAX, true, finish_f64)

/* X(name, lane, an integer as wide, the canonical NaN) */
#define FINISHES(X)                      \
    X(f32, float, uint32_t, 0x7fc00000U) \
    X(f64, double, uint64_t, UINT64_C(0x7ff8000000000000))

/* A value that is compared with itself is unequal only if it is a NaN. */
#define X(name, lane, integer, nan)                                                                  \
    INLINE bits canonical_##name(bits a, bits same)                                                  \
    {                                                                                                \
        return choose((bits)(AS(lane, a) == AS(lane, same)), a, (bits)(AS(integer, a) * 0 + (nan))); \
    }                                                                                                \
    static void finish_##name(void *partial, size_t bytes)                                           \
    {                                                                                                \
        apply(partial, partial, bytes, sizeof(lane), canonical_##name);                              \
    }
FINISHES(X)
#undef X

#define X(type, op, lane, how, any_order, finish)                                   \
    INLINE bits combine_##type##_##op(bits a, bits b)                               \
    {                                                                               \
        return how(lane, a, b);                                                     \
    }                                                                               \
    static void merge_##type##_##op(void *partial, const void *input, size_t bytes) \
    {                                                                               \
        apply(partial, input, bytes, sizeof(lane), combine_##type##_##op);          \
    }
KERNELS(X)
#undef X

static void lift_copy(void *partial, const void *input, size_t bytes)
{
    if (bytes > 0)
        memcpy(partial, input, bytes);
}

const struct kernel_table KERNEL_TABLE = {{
#define X(type, op, lane, how, any_order, finish) \
    [REDUCE_##type][REDUCE_##op] = {sizeof(lane), any_order, lift_copy, merge_##type##_##op, finish},
    KERNELS(X)
#undef X
}};
