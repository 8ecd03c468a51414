/* Every kernel but those of pairs.c, written once on the compiler's generic vectors. The build compiles this
 * file for each instruction set, and gives it the set's flags, VECTOR_BYTES and the name of its table. */
#include "proto/kernels/kernels.h"

#include "proto/kernels/halves.h"

/* Operators on two vectors of `bits`, whose lanes hold `type`. */
#define ADD(type, a, b) ((bits)(AS(type, a) + AS(type, b)))
#define MULTIPLY(type, a, b) ((bits)(AS(type, a) * AS(type, b)))
#define INTEGER_MIN(type, a, b) choose(LESS(type, a, b), a, b)
#define INTEGER_MAX(type, a, b) choose(LESS(type, a, b), b, a)
#define BIT_AND(type, a, b) ((a) & (b))
#define BIT_OR(type, a, b) ((a) | (b))
#define BIT_XOR(type, a, b) ((a) ^ (b))

#define TRUTH(type, a) (~EQUAL(type, a, ALL(type, 0)) & ALL(type, 1))
#define LOGICAL_AND(type, a, b) (TRUTH(type, a) & TRUTH(type, b))
#define LOGICAL_OR(type, a, b) TRUTH(type, (a) | (b))
#define LOGICAL_XOR(type, a, b) (TRUTH(type, a) ^ TRUTH(type, b))

/* Where neither is less, the bits of both are ORed: -0 with +0 gives -0, and a NaN stays a NaN. */
#define NEGATED(type, a) ((bits)(-AS(type, a)))
#define FLOAT_MIN(type, a, b) (((a) & ~LESS(type, b, a)) | ((b) & ~LESS(type, a, b)))
#define FLOAT_MAX(type, a, b) NEGATED(type, FLOAT_MIN(type, NEGATED(type, a), NEGATED(type, b)))

#define DEFINE_MERGE(name, lane, how)                                                          \
    INLINE bits combine_##name(bits a, bits b)                                                 \
    {                                                                                          \
        return how(lane, a, b);                                                                \
    }                                                                                          \
    static void merge_##name(void *partial, const void *input, size_t bytes, const void *soon) \
    {                                                                                          \
        apply(partial, input, bytes, soon, sizeof(lane), combine_##name);                      \
    }

INLINE bits second(bits a, bits b)
{
    (void)a;
    return b;
}

static void lift_copy(void *partial, const void *input, size_t bytes, const void *soon)
{
    apply(partial, input, bytes, soon, 1, second);
}

/* Only min and max care about the sign. The others use unsigned lanes, which wrap. */
#define DEFINE_INTEGERS(width)                                                                      \
    DEFINE_MERGE(sum##width, uint##width##_t, ADD)                                                  \
    DEFINE_MERGE(prod##width, uint##width##_t, MULTIPLY)                                            \
    DEFINE_MERGE(min_I##width, int##width##_t, INTEGER_MIN)                                         \
    DEFINE_MERGE(max_I##width, int##width##_t, INTEGER_MAX)                                         \
    DEFINE_MERGE(min_U##width, uint##width##_t, INTEGER_MIN)                                        \
    DEFINE_MERGE(max_U##width, uint##width##_t, INTEGER_MAX)                                        \
    DEFINE_MERGE(land##width, uint##width##_t, LOGICAL_AND)                                         \
    DEFINE_MERGE(lor##width, uint##width##_t, LOGICAL_OR)                                           \
    DEFINE_MERGE(lxor##width, uint##width##_t, LOGICAL_XOR)                                         \
    INLINE bits truth##width(bits a, bits b)                                                        \
    {                                                                                               \
        return TRUTH(uint##width##_t, second(a, b));                                                \
    }                                                                                               \
    static void lift_truth##width(void *partial, const void *input, size_t bytes, const void *soon) \
    {                                                                                               \
        apply(partial, input, bytes, soon, sizeof(uint##width##_t), truth##width);                  \
    }
DEFINE_INTEGERS(8)
DEFINE_INTEGERS(16)
DEFINE_INTEGERS(32)
DEFINE_INTEGERS(64)
DEFINE_MERGE(band, uint8_t, BIT_AND)
DEFINE_MERGE(bor, uint8_t, BIT_OR)
DEFINE_MERGE(bxor, uint8_t, BIT_XOR)

/* Only a NaN is unequal to itself. */
#define DEFINE_FLOATS(type, lane, integer, canonical_nan)                                          \
    DEFINE_MERGE(sum_##type, lane, ADD)                                                            \
    DEFINE_MERGE(prod_##type, lane, MULTIPLY)                                                      \
    DEFINE_MERGE(min_##type, lane, FLOAT_MIN)                                                      \
    DEFINE_MERGE(max_##type, lane, FLOAT_MAX)                                                      \
    INLINE bits canonical_##type(bits a, bits nan)                                                 \
    {                                                                                              \
        bits same = a;                                                                             \
        return choose(EQUAL(lane, a, same), a, nan);                                               \
    }                                                                                              \
    static void finish_##type(void *partial, size_t bytes)                                         \
    {                                                                                              \
        map(partial, partial, bytes, sizeof(lane), canonical_##type, ALL(integer, canonical_nan)); \
    }                                                                                              \
    INLINE bits quotient_##type(bits a, bits b)                                                    \
    {                                                                                              \
        return (bits)(AS(lane, a) / AS(lane, b));                                                  \
    }                                                                                              \
    static void divide_##type(void *partial, size_t bytes, unsigned ranks)                         \
    {                                                                                              \
        map(partial, partial, bytes, sizeof(lane), quotient_##type, ALL(lane, ranks));             \
    }
DEFINE_FLOATS(F32, float, uint32_t, F32_NAN)
DEFINE_FLOATS(F64, double, uint64_t, UINT64_C(0x7ff8000000000000))

#define DEFINE_HALF_MERGE(op, type, widen)                                                            \
    static void merge_##op##_##type(void *partial, const void *input, size_t bytes, const void *soon) \
    {                                                                                                 \
        apply_widening(partial, input, bytes, soon, widen, combine_##op##_F32, NULL);                 \
    }
#define DEFINE_HALVES(type, widen, narrow)                                                    \
    DEFINE_HALF_MERGE(sum, type, widen)                                                       \
    DEFINE_HALF_MERGE(prod, type, widen)                                                      \
    DEFINE_HALF_MERGE(min, type, widen)                                                       \
    DEFINE_HALF_MERGE(max, type, widen)                                                       \
    static void widen_##type(void *floats, const void *input, size_t bytes, const void *soon) \
    {                                                                                         \
        apply_widening(floats, input, bytes, soon, widen, NULL, NULL);                        \
    }                                                                                         \
    static void narrow_##type(void *output, const void *floats, size_t bytes)                 \
    {                                                                                         \
        apply_narrowing(output, floats, bytes, narrow);                                       \
    }                                                                                         \
    static void finish_##type(void *partial, size_t bytes)                                    \
    {                                                                                         \
        narrow_##type(partial, partial, bytes);                                               \
    }
DEFINE_HALVES(F16, from_f16, to_f16)
DEFINE_HALVES(BF16, from_bf16, to_bf16)

static void divide_halves(void *partial, size_t bytes, unsigned ranks)
{
    divide_F32(partial, 2 * bytes, ranks);
}

/* The product of 11 bits and at most 13 is exact, so a fused multiply-add would give the same bits. */
static void fold_mean_F16(void *partial, const void *input, size_t bytes, unsigned ranks, bool first)
{
    const float weight = (float)ranks;

    if (first)
        apply_widening(partial, input, bytes, input, from_f16, NULL, &weight);
    else
        apply_widening(partial, input, bytes, input, from_f16, combine_sum_F32, &weight);
}

#define SIZES(wire, partial, memory) \
    .element_size = (wire), .partial_size = (partial), .memory_size = (memory)
#define PLAIN(size) SIZES(size, size, size), .lift = lift_copy

#define PAIR(type, op)                                                                      \
    {                                                                                       \
        PLAIN(sizeof(struct pair_##type)), .any_order = true, .merge = pairs_##op##_##type, \
                                           .finish = pairs_finish_##type                    \
    }
#define PAIRS(type) [REDUCE_MINLOC] = PAIR(type, minloc), [REDUCE_MAXLOC] = PAIR(type, maxloc)

/* clang-format off */
#define INTEGER(width, how) {PLAIN((width) / 8), .any_order = true, .merge = merge_##how}
#define LOGICAL(width, how)                                                                   \
    {SIZES((width) / 8, (width) / 8, (width) / 8), .any_order = true, .lift = lift_truth##width, \
     .merge = merge_##how##width}
#define INTEGERS(sign, width)                                \
    [REDUCE_##sign##width] = {                               \
        [REDUCE_SUM] = INTEGER(width, sum##width),           \
        [REDUCE_PROD] = INTEGER(width, prod##width),         \
        [REDUCE_MIN] = INTEGER(width, min_##sign##width),    \
        [REDUCE_MAX] = INTEGER(width, max_##sign##width),    \
        [REDUCE_LAND] = LOGICAL(width, land),                \
        [REDUCE_LOR] = LOGICAL(width, lor),                  \
        [REDUCE_LXOR] = LOGICAL(width, lxor),                \
        [REDUCE_BAND] = INTEGER(width, band),                \
        [REDUCE_BOR] = INTEGER(width, bor),                  \
        [REDUCE_BXOR] = INTEGER(width, bxor),                \
        PAIRS(sign##width),                                  \
    }

/* `form` is what the five have in common, and the rest is what only avg has. */
#define FLOATS(type, form, ...)                                                                  \
    [REDUCE_SUM] = {form(type), .merge = merge_sum_##type, .finish = finish_##type},                 \
    [REDUCE_PROD] = {form(type), .merge = merge_prod_##type, .finish = finish_##type},               \
    [REDUCE_MIN] = {form(type), .merge = merge_min_##type, .finish = finish_##type, .any_order = true}, \
    [REDUCE_MAX] = {form(type), .merge = merge_max_##type, .finish = finish_##type, .any_order = true}, \
    [REDUCE_AVG] = {form(type), .merge = merge_sum_##type, .finish = finish_##type, __VA_ARGS__}
#define SINGLE(type) PLAIN(4)
#define DOUBLE(type) PLAIN(8)
#define HALF(type) SIZES(2, 4, 2), .lift = widen_##type
#define NARROWED(type) SIZES(2, 4, 4), .lift = widen_##type, .narrow = narrow_##type, .widen = widen_##type

/* A narrowed pair would be as long as the original, so there are none. */
const struct kernel_table KERNEL_TABLE = {{
    INTEGERS(I, 8), INTEGERS(I, 16), INTEGERS(I, 32), INTEGERS(I, 64),
    INTEGERS(U, 8), INTEGERS(U, 16), INTEGERS(U, 32), INTEGERS(U, 64),
    [REDUCE_F32] = {FLOATS(F32, SINGLE, .divide = divide_F32), PAIRS(F32)},
    [REDUCE_F64] = {FLOATS(F64, DOUBLE, .divide = divide_F64), PAIRS(F64)},
    [REDUCE_F16] = {FLOATS(F16, HALF, .divide = divide_halves, .fold_mean = fold_mean_F16), PAIRS(F16)},
    [REDUCE_BF16] = {FLOATS(BF16, HALF, .divide = divide_halves), PAIRS(BF16)},
    [REDUCE_F32_AS_F16] = {FLOATS(F16, NARROWED, .divide = divide_halves, .fold_mean = fold_mean_F16)},
    [REDUCE_F32_AS_BF16] = {FLOATS(BF16, NARROWED, .divide = divide_halves)},
}};
/* clang-format on */
