/* Small arithmetic that the protocol uses everywhere. */
#ifndef PROTO_NUMBER_H
#define PROTO_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The number closest to `near` that ends in the given bits. */
static inline uint64_t expand_16(uint16_t low, uint64_t near)
{
    return near + (uint64_t)(int64_t)(int16_t)(uint16_t)(low - near);
}

static inline uint64_t expand_32(uint32_t low, uint64_t near)
{
    return near + (uint64_t)(int64_t)(int32_t)(uint32_t)(low - near);
}

static inline bool bit_get(const uint64_t *bits, uint64_t index)
{
    return bits[index / 64] >> index % 64 & 1;
}

static inline void bit_set(uint64_t *bits, uint64_t index)
{
    bits[index / 64] |= UINT64_C(1) << index % 64;
}

static inline void bit_clear(uint64_t *bits, uint64_t index)
{
    bits[index / 64] &= ~(UINT64_C(1) << index % 64);
}

#endif
