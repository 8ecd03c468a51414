/* Every reduction in plain scalar arithmetic, on elements as they travel. It shares no code with the kernels,
 * and is what tests expect of them. Any thread. */
#ifndef TEST_UNIT_PROTO_PLAIN_H
#define TEST_UNIT_PROTO_PLAIN_H

#include "proto/reduce.h"

#include <math.h>
#include <string.h>

enum {
    PLAIN_TYPES = 14,
    PLAIN_OPS = 13,
    PLAIN_AWKWARD = 18,
};

/* A float has `digits` bits after the point. */
static const struct plain_type {
    unsigned size;
    bool is_signed;
    int digits;
} plain_types[PLAIN_TYPES + 1] = {
    [REDUCE_I8] = {1, true, 0},          [REDUCE_I16] = {2, true, 0},         [REDUCE_I32] = {4, true, 0},
    [REDUCE_I64] = {8, true, 0},         [REDUCE_U8] = {1, false, 0},         [REDUCE_U16] = {2, false, 0},
    [REDUCE_U32] = {4, false, 0},        [REDUCE_U64] = {8, false, 0},        [REDUCE_F16] = {2, true, 10},
    [REDUCE_BF16] = {2, true, 7},        [REDUCE_F32] = {4, true, 23},        [REDUCE_F64] = {8, true, 52},
    [REDUCE_F32_AS_F16] = {2, true, 10}, [REDUCE_F32_AS_BF16] = {2, true, 7},
};

static inline bool plain_is_float(unsigned type)
{
    return plain_types[type].digits > 0;
}

/* 0 if the operator does not take the type. */
static inline size_t plain_element_size(unsigned type, unsigned op)
{
    if (type < 1 || type > PLAIN_TYPES || op < 1 || op > PLAIN_OPS)
        return 0;
    if (op == REDUCE_MINLOC || op == REDUCE_MAXLOC)
        return type >= REDUCE_F32_AS_F16 ? 0 : plain_types[type].size == 8 ? 16 : 8;
    if (plain_is_float(type) ? op >= REDUCE_LAND && op <= REDUCE_BXOR : op == REDUCE_AVG)
        return 0;
    return plain_types[type].size;
}

static inline uint64_t plain_sign(unsigned type)
{
    return UINT64_C(1) << (8 * plain_types[type].size - 1);
}

static inline uint64_t plain_infinity(unsigned type)
{
    return plain_sign(type) - (UINT64_C(1) << plain_types[type].digits);
}

static inline int plain_bias(unsigned type)
{
    return (int)(plain_infinity(type) >> plain_types[type].digits) / 2;
}

static inline double plain_decode(unsigned type, uint64_t bits)
{
    int digits = plain_types[type].digits;
    uint64_t magnitude = bits & (plain_sign(type) - 1), one = UINT64_C(1) << digits;
    int exponent = (int)(magnitude >> digits);
    double value = exponent ? ldexp((double)(one + magnitude % one), exponent - plain_bias(type) - digits)
                            : ldexp((double)magnitude, 1 - plain_bias(type) - digits);

    if (magnitude >= plain_infinity(type))
        value = magnitude == plain_infinity(type) ? INFINITY : NAN;
    return bits & plain_sign(type) ? -value : value;
}

/* Rounds to nearest, ties to even. */
static inline uint64_t plain_encode(unsigned type, double value)
{
    int digits = plain_types[type].digits, least = 1 - plain_bias(type);
    uint64_t sign = signbit(value) ? plain_sign(type) : 0;

    if (isnan(value))
        return plain_infinity(type) | UINT64_C(1) << (digits - 1);
    if (isinf(value) || (value != 0 && ilogb(value) > plain_bias(type)))
        return sign | plain_infinity(type);
    int exponent = value != 0 && ilogb(value) > least ? ilogb(value) : least;

    return sign | (((uint64_t)(exponent - least) << digits) +
                   (uint64_t)nearbyint(ldexp(fabs(value), digits - exponent)));
}

/* The edges of a type: zeros, extremes, denormals, infinities, and NaNs with signs and payloads. */
static inline uint64_t plain_awkward(unsigned type, unsigned which)
{
    uint64_t sign = plain_sign(type), half = UINT64_C(1) << 4 * plain_types[type].size;

    if (!plain_is_float(type))
        return (uint64_t[]){0, 1, 2, 3, sign - 1, sign - 2, half, half - 1, half + 1}[which / 2] ^
               (which % 2 ? 2 * sign - 1 : 0);
    uint64_t infinity = plain_infinity(type), normal = UINT64_C(1) << plain_types[type].digits;
    uint64_t tie = plain_encode(type, 0.5 / (double)normal), one = plain_encode(type, 1);

    return (uint64_t[]){0,
                        1,
                        normal,
                        tie,
                        one,
                        infinity - 1,
                        infinity,
                        infinity + 1,
                        infinity + normal / 2 + 5}[which / 2] |
           (which % 2 ? sign : 0);
}

static inline bool plain_less(unsigned type, uint64_t a, uint64_t b)
{
    int unused = 64 - 8 * (int)plain_types[type].size;

    if (plain_is_float(type))
        return plain_decode(type, a) < plain_decode(type, b);
    return plain_types[type].is_signed ? (int64_t)(a << unused) < (int64_t)(b << unused) : a < b;
}

static inline uint64_t plain_integers(unsigned type, unsigned op, uint64_t a, uint64_t b)
{
    const uint64_t results[] = {
        [REDUCE_SUM] = a + b,
        [REDUCE_PROD] = a * b,
        [REDUCE_MIN] = plain_less(type, a, b) ? a : b,
        [REDUCE_MAX] = plain_less(type, a, b) ? b : a,
        [REDUCE_LAND] = a && b,
        [REDUCE_LOR] = a || b,
        [REDUCE_LXOR] = !a != !b,
        [REDUCE_BAND] = a & b,
        [REDUCE_BOR] = a | b,
        [REDUCE_BXOR] = a ^ b,
    };

    return results[op];
}

/* A double has more than twice the digits of a float, so rounding twice gives the exactly rounded float. */
static inline double plain_accumulated(unsigned type, double value)
{
    return type == REDUCE_F64 ? value : (float)value;
}

static inline double plain_floats(unsigned type, unsigned op, double a, double b)
{
    if (op == REDUCE_PROD)
        return plain_accumulated(type, a * b);
    if (op == REDUCE_SUM || op == REDUCE_AVG || isnan(a) || isnan(b))
        return plain_accumulated(type, a + b);
    bool less = a == b ? signbit(a) : a < b;

    return (op == REDUCE_MIN) == less ? a : b;
}

struct plain_element {
    uint64_t value;
    int32_t index;
};

static inline bool plain_wins(unsigned type, unsigned op, struct plain_element a, struct plain_element b)
{
    bool a_nan = plain_is_float(type) && isnan(plain_decode(type, a.value));
    bool b_nan = plain_is_float(type) && isnan(plain_decode(type, b.value));

    if (a_nan != b_nan)
        return a_nan;
    if (plain_less(type, a.value, b.value) || plain_less(type, b.value, a.value))
        return plain_less(type, a.value, b.value) == (op == REDUCE_MINLOC);
    if (a.index != b.index)
        return a.index < b.index;
    return ((a.value & plain_sign(type)) != 0) == (op == REDUCE_MINLOC);
}

static inline struct plain_element plain_load(unsigned type, unsigned op, const char *from)
{
    struct plain_element element = {0};

    memcpy(&element.value, from, plain_types[type].size);
    if (op == REDUCE_MINLOC || op == REDUCE_MAXLOC)
        memcpy(&element.index, from + plain_element_size(type, op) / 2, sizeof(element.index));
    return element;
}

static inline void plain_reduce_one(unsigned type, unsigned op, char *out, const char *const *inputs,
                                    unsigned count, size_t at)
{
    bool paired = op == REDUCE_MINLOC || op == REDUCE_MAXLOC, floats = plain_is_float(type);
    struct plain_element result = plain_load(type, op, inputs[0] + at);
    double number = floats ? plain_decode(type, result.value) : 0;
    size_t size = plain_element_size(type, op);

    if (op >= REDUCE_LAND && op <= REDUCE_LXOR)
        result.value = result.value != 0;
    for (unsigned i = 1; i < count; i++) {
        struct plain_element next = plain_load(type, op, inputs[i] + at);

        if (paired)
            result = plain_wins(type, op, next, result) ? next : result;
        else if (floats)
            number = plain_floats(type, op, number, plain_decode(type, next.value));
        else
            result.value = plain_integers(type, op, result.value, next.value);
    }
    if (op == REDUCE_AVG)
        number = plain_accumulated(type, number / count);
    if (floats)
        result.value = plain_encode(type, paired ? plain_decode(type, result.value) : number);
    memset(out + at, 0, size);
    memcpy(out + at, &result.value, plain_types[type].size);
    if (paired)
        memcpy(out + at + size / 2, &result.index, sizeof(result.index));
}

/* What one switch makes of `count` ranks' inputs, in their order. */
static inline void plain_reduce(unsigned type, unsigned op, char *out, const char *const *inputs,
                                unsigned count, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += plain_element_size(type, op))
        plain_reduce_one(type, op, out, inputs, count, at);
}

#endif
