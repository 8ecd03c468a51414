/* Operators of awkward shapes, for the tests. Each traps if it is given a run that is not aligned. */
#include <trib/program.h>

#include <string.h>

#ifndef VERSION
#define VERSION 1
#endif
#ifndef WIDE
#define WIDE 1024
#endif

static void expect_aligned(const void *a, const void *b)
{
    if (((uintptr_t)a | (uintptr_t)b) % 8)
        __builtin_trap();
}

/* stats: an i16 becomes its count, sum and maximum in 12 bytes, and they become three i64. */
static void stats_lift(void *partials, const void *inputs, size_t count)
{
    expect_aligned(partials, inputs);
    for (size_t i = 0; i < count; i++) {
        int32_t value = ((const int16_t *)inputs)[i];

        memcpy((int32_t *)partials + 3 * i, (int32_t[]){1, value, value}, 3 * sizeof value);
    }
}

static void stats_merge(void *partials, const void *others, size_t count)
{
    int32_t *own = partials;

    expect_aligned(partials, others);
    for (const int32_t *other = others; count--; own += 3, other += 3) {
        own[0] += other[0];
        own[1] += other[1];
        own[2] = own[2] > other[2] ? own[2] : other[2];
    }
}

static void stats_finish(void *outputs, const void *partials, size_t count)
{
    expect_aligned(outputs, partials);
    for (size_t i = 0; i < 3 * count; i++)
        ((int64_t *)outputs)[i] = ((const int32_t *)partials)[i];
}

/* chain: 3 bytes (a, b, c) stand for x -> ax + b and a tally, and are composed, which needs their order. */
static void chain_merge(void *partials, const void *others, size_t count)
{
    uint8_t *own = partials;

    expect_aligned(partials, others);
    for (const uint8_t *other = others; count--; own += 3, other += 3) {
        own[0] *= other[0];
        own[1] = own[1] * other[0] + other[1];
        own[2] += other[2];
    }
}

/* wide: the largest element, summed byte by byte. */
static void wide_merge(void *partials, const void *others, size_t count)
{
    for (size_t i = 0; i < count * WIDE; i++)
        ((uint8_t *)partials)[i] += ((const uint8_t *)others)[i];
}

static const struct trib_operator operators[] = {
    {"stats", VERSION, TRIB_OPERATOR_ANY_ORDER, 2, 12, 24, "i16", "i64", stats_lift, stats_merge,
     stats_finish},
    {"chain", 1, 0, 3, 3, 3, .merge = chain_merge},
    {"wide", 1, TRIB_OPERATOR_ANY_ORDER | TRIB_OPERATOR_UNALIGNED, WIDE, WIDE, WIDE, .merge = wide_merge},
    {0}};

TRIB_PROGRAM(.operators = operators);
