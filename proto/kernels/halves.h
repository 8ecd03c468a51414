/* Between 16-bit floats in memory and a vector of f32, and the loops that do so for a buffer. Rounding is to
 * nearest, ties to even, and a NaN comes out canonical. Part of kernels.c. */
#ifndef PROTO_KERNELS_HALVES_H
#define PROTO_KERNELS_HALVES_H

#include "proto/kernels/vector.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

enum {
    HALF_BYTES = VECTOR_BYTES / 2,
    F32_NAN = 0x7fc00000,
    F32_INFINITY = 0x7f800000,
    F32_MAGNITUDE = 0x7fffffff,
    F16_DROPPED_BITS = 13,
    F16_REBIAS = (127 - 15) << 23,
};

typedef uint16_t halves __attribute__((vector_size(HALF_BYTES)));
typedef VECTOR_OF(uint32_t) words;
typedef bits widen_fn(halves);
typedef halves narrow_fn(bits);

INLINE bits without_payloads(bits floats)
{
    return choose(LESS(int32_t, ALL(int32_t, F32_INFINITY), (words)floats & F32_MAGNITUDE),
                  ALL(int32_t, F32_NAN), floats);
}

INLINE words shift_rounding(words value, unsigned dropped)
{
    return (value + ((1U << (dropped - 1)) - 1) + (value >> dropped & 1)) >> dropped;
}

INLINE bits from_bf16(halves value)
{
    return (bits)(__builtin_convertvector(value, words) << 16);
}

INLINE halves to_bf16(bits value)
{
    return __builtin_convertvector(shift_rounding((words)without_payloads(value), 16), halves);
}

#if defined(__F16C__) && VECTOR_BYTES == 64
#define CONVERT_FROM_F16(value) _mm512_cvtph_ps((__m256i)(value))
#define CONVERT_TO_F16(value) _mm512_cvtps_ph((__m512)(value), _MM_FROUND_TO_NEAREST_INT)
#elif defined(__F16C__) && VECTOR_BYTES == 32
#define CONVERT_FROM_F16(value) _mm256_cvtph_ps((__m128i)(value))
#define CONVERT_TO_F16(value) _mm256_cvtps_ph((__m256)(value), _MM_FROUND_TO_NEAREST_INT)
#endif

INLINE bits from_f16(halves value)
{
#ifdef CONVERT_FROM_F16
    return (bits)CONVERT_FROM_F16(value);
#else
    words wide = __builtin_convertvector(value, words), magnitude = wide & 0x7fff;
    words shifted = magnitude << F16_DROPPED_BITS;
    bits denormal = (bits)(__builtin_convertvector(AS(int32_t, magnitude), VECTOR_OF(float)) * 0x1p-24F);
    bits finite =
        choose(LESS(int32_t, magnitude, ALL(int32_t, 0x400)), denormal, (bits)(shifted + F16_REBIAS));

    return choose(LESS(int32_t, magnitude, ALL(int32_t, 0x7c00)), finite, (bits)(shifted | F32_INFINITY)) |
           (bits)((wide & 0x8000) << 16);
#endif
}

INLINE halves to_f16(bits value)
{
    value = without_payloads(value);
#ifdef CONVERT_TO_F16
    return (halves)CONVERT_TO_F16(value);
#else
    words magnitude = (words)value & F32_MAGNITUDE;

    /* The last bit of 0.5 is worth as much as that of a denormal f16, so the addition does the rounding. */
    bits denormal = (bits)((words)(AS(float, magnitude) + 0.5F) - (words)ALL(float, 0.5F));
    bits normal = (bits)shift_rounding(magnitude - F16_REBIAS, F16_DROPPED_BITS);
    bits finite = choose(LESS(int32_t, magnitude, ALL(float, 0x1p-14F)), denormal, normal);
    bits other =
        choose(EQUAL(int32_t, magnitude, ALL(int32_t, F32_NAN)), ALL(int32_t, 0x7e00), ALL(int32_t, 0x7c00));
    words result = (words)choose(LESS(int32_t, magnitude, ALL(float, 0x1p16F)), finite, other);

    return __builtin_convertvector(result | ((words)value >> 16 & 0x8000), halves);
#endif
}

INLINE halves load_halves(const char *from, size_t bytes)
{
    halves value = {0};

    memcpy(&value, from, bytes);
    return value;
}

/* floats = combine(floats, weight * input), or without `combine` just weight * input. With no `weight` the
 * multiplication is left out. `bytes` are those of `input`. */
INLINE void apply_widening(char *floats, const char *input, size_t bytes, const char *soon, widen_fn *widen,
                           combine_fn *combine, const float *weight)
{
#define WEIGHED(value) (weight ? (bits)(AS(float, widen(value)) * *weight) : widen(value))
#define COMBINED(old, value) (combine ? combine(old, WEIGHED(value)) : WEIGHED(value))
    if (bytes < HALF_BYTES) {
        for (size_t at = 0; at < bytes; at += 2)
            store_element(floats + 2 * at,
                          COMBINED(load_element(floats + 2 * at, 4), load_halves(input + at, 2)), 4);
        return;
    }
    size_t last = bytes - HALF_BYTES;
    bits tail = COMBINED(load(floats + 2 * last), load_halves(input + last, HALF_BYTES));

    for (size_t at = 0; at < last; at += HALF_BYTES) {
        __builtin_prefetch(soon + at);
        store(floats + 2 * at, COMBINED(load(floats + 2 * at), load_halves(input + at, HALF_BYTES)));
    }
    store(floats + 2 * last, tail);
#undef COMBINED
#undef WEIGHED
}

/* `bytes` are those of `output`, which may start where `floats` does. */
INLINE void apply_narrowing(char *output, const char *floats, size_t bytes, narrow_fn *narrow)
{
    if (bytes < HALF_BYTES) {
        for (size_t at = 0; at < bytes; at += 2) {
            uint16_t element = narrow(load_element(floats + 2 * at, 4))[0];

            memcpy(output + at, &element, 2);
        }
        return;
    }
    size_t last = bytes - HALF_BYTES;
    halves tail = narrow(load(floats + 2 * last));

    for (size_t at = 0; at < last; at += HALF_BYTES) {
        halves value = narrow(load(floats + 2 * at));

        memcpy(output + at, &value, HALF_BYTES);
    }
    memcpy(output + last, &tail, HALF_BYTES);
}

#endif
