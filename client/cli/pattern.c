/* At each position the ranks hold base, base + 1, ..., base + size - 1, starting at a rank that changes with
 * the position. With a base of 1 to 2048 and up to 4096 ranks every partial sum stays below 2^24, so even f32
 * is exact in any order. */
#include "client/cli/pattern.h"

#include <string.h>

enum {
    BLOCK = 1024, /* elements made at a time, to stay in the cache */
    BASES = 2048,
    CALL_STEP = 1265, /* odd, so a position repeats its base only after BASES calls */
};

static uint32_t scatter(uint32_t position)
{
    uint32_t bits = position * 0x9e3779b1U;

    return (bits ^ bits >> 15) * 0x85ebca6bU;
}

static uint32_t base_of(uint32_t bits, size_t call)
{
    return 1 + ((bits >> 21) + (uint32_t)call * CALL_STEP) % BASES;
}

static void make_inputs(const struct pattern *pattern, size_t call, size_t first, size_t count,
                        int32_t *values)
{
    uint32_t size = (uint32_t)pattern->size, rank = (uint32_t)pattern->rank;

    for (size_t i = 0; i < count; i++) {
        uint32_t bits = scatter((uint32_t)(first + i));
        uint32_t place = rank + ((bits >> 5 & 0xffff) * size >> 16);

        values[i] = (int32_t)(base_of(bits, call) + (place < size ? place : place - size));
    }
}

static void make_results(const struct pattern *pattern, size_t call, size_t first, size_t count,
                         int32_t *values)
{
    uint32_t size = (uint32_t)pattern->size, bases = 1, extra = 0;

    switch (pattern->op) {
    case TRIB_SUM:
        bases = size;
        extra = size * (size - 1) / 2;
        break;
    case TRIB_MIN:
        break;
    default:
        extra = size - 1;
        break;
    }
    for (size_t i = 0; i < count; i++)
        values[i] = (int32_t)(bases * base_of(scatter((uint32_t)(first + i)), call) + extra);
}

static void convert(trib_type type, const int32_t *values, size_t count, void *elements)
{
    switch (type) {
    case TRIB_I32:
        memcpy(elements, values, count * sizeof(*values));
        break;
    case TRIB_I64:
        for (size_t i = 0; i < count; i++)
            ((int64_t *)elements)[i] = values[i];
        break;
    case TRIB_F32:
        for (size_t i = 0; i < count; i++)
            ((float *)elements)[i] = (float)values[i];
        break;
    default:
        for (size_t i = 0; i < count; i++)
            ((double *)elements)[i] = values[i];
        break;
    }
}

static size_t block_at(const struct pattern *pattern, size_t first)
{
    return pattern->count - first < BLOCK ? pattern->count - first : BLOCK;
}

void pattern_fill(const struct pattern *pattern, size_t call, void *input)
{
    int32_t values[BLOCK];

    for (size_t first = 0; first < pattern->count; first += BLOCK) {
        size_t count = block_at(pattern, first);

        make_inputs(pattern, call, first, count, values);
        convert(pattern->type, values, count, (char *)input + first * pattern->element_size);
    }
}

size_t pattern_first_wrong(const struct pattern *pattern, size_t call, const void *output)
{
    size_t size = pattern->element_size;
    int32_t values[BLOCK];
    union {
        int64_t i64[BLOCK];
        float f32[BLOCK];
        double f64[BLOCK];
        char bytes[BLOCK * sizeof(double)];
    } expected;

    for (size_t first = 0; first < pattern->count; first += BLOCK) {
        const char *got = (const char *)output + first * size;
        size_t count = block_at(pattern, first), at = 0;

        make_results(pattern, call, first, count, values);
        convert(pattern->type, values, count, &expected);
        if (memcmp(got, expected.bytes, count * size) == 0)
            continue;
        while (memcmp(got + at * size, expected.bytes + at * size, size) == 0)
            at++;
        return first + at;
    }
    return pattern->count;
}
