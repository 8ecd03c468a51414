/* At each position the ranks take places 0 to size - 1, starting at a rank that changes with the position.
 *
 * Dense: they hold base, base + 1, ... With a base of 1 to 2048 and up to 4096 ranks every partial sum stays
 * below 2^24, so even f32 is exact in any order.
 *
 * Sparse, for the types and operators that this would overflow: the first and the last place hold values that
 * decide the result, and the others one that changes nothing. All stay below 128. */
#include "client/cli/perf/pattern.h"

#include "client/cli/numbers/half.h"
#include "client/cli/numbers/number.h"
#include "proto/number.h"
#include "proto/operator.h"

#include <string.h>

enum {
    BLOCK = 1024, /* elements made at a time, to stay in the cache */
    BASES = 2048,
    SPARSE_BASES = 61,
    CALL_STEP = 1265, /* odd, so a position repeats its base only after BASES calls */
    SMALL_VALUES = 128,
    PROGRAM_BYTES = 16384, /* of a program's elements at a time */
};

struct values {
    int32_t value[BLOCK], index[BLOCK];
    size_t count;
    int divisor;
};

struct sparse {
    int32_t first, other, last, result;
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

static uint32_t place_of(uint32_t bits, uint32_t rank, uint32_t size)
{
    uint32_t place = rank + ((bits >> 5 & 0xffff) * size >> 16);

    return place < size ? place : place - size;
}

static bool is_dense(const struct pattern *pattern)
{
    trib_op op = pattern->op;

    return trib_type_size(pattern->type) >= 4 && !half_on_wire(pattern->type) &&
           (op == TRIB_SUM || op == TRIB_MIN || op == TRIB_MAX || op == TRIB_AVG);
}

static struct sparse sparse_of(const struct pattern *pattern, uint32_t bits, size_t call)
{
    int32_t b = 1 + (int32_t)(base_of(bits, call) % SPARSE_BASES), odd = b % 2 * b, two = b & 2;

    /* Each switch rounds its mean of f16, which is exact only for equal values. */
    if (pattern->op == TRIB_AVG && half_on_wire(pattern->type) == TRIB_F16)
        return (struct sparse){b, b, b, b};
    switch (pattern->op) {
    case TRIB_MIN:
    case TRIB_MINLOC:
        return (struct sparse){b, b + 1, b + 2, b};
    case TRIB_MAX:
    case TRIB_MAXLOC:
        return (struct sparse){b + 2, b + 1, b, b + 2};
    case TRIB_PROD:
        return (struct sparse){b, 1, 2, 2 * b};
    case TRIB_LAND:
        return (struct sparse){odd, 5, two, odd && two};
    case TRIB_LOR:
        return (struct sparse){odd, 0, two, odd || two};
    case TRIB_LXOR:
        return (struct sparse){odd, 0, two, !odd != !two};
    case TRIB_BAND:
        return (struct sparse){b, 0x7f, 0x6d, b & 0x6d};
    case TRIB_BOR:
        return (struct sparse){b, 0, 0x42, b | 0x42};
    case TRIB_BXOR:
        return (struct sparse){b, 0, 0x55, b ^ 0x55};
    default:
        return (struct sparse){b, 0, 3, b + 3};
    }
}

static void make_inputs(const struct pattern *pattern, size_t call, uint32_t first, struct values *values)
{
    uint32_t size = (uint32_t)pattern->size, rank = (uint32_t)pattern->rank, count = (uint32_t)values->count;

    values->divisor = 1;
    if (is_dense(pattern)) {
        for (uint32_t i = 0; i < count; i++)
            values->value[i] =
                (int32_t)(base_of(scatter(first + i), call) + place_of(scatter(first + i), rank, size));
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        struct sparse sparse = sparse_of(pattern, scatter(first + i), call);
        uint32_t place = place_of(scatter(first + i), rank, size);

        values->value[i] = place == 0 ? sparse.first : place == size - 1 ? sparse.last : sparse.other;
        values->index[i] = pattern->rank;
    }
}

static void make_results(const struct pattern *pattern, size_t call, uint32_t first, struct values *values)
{
    trib_op op = pattern->op;
    uint32_t size = (uint32_t)pattern->size, count = (uint32_t)values->count;
    bool adds = op == TRIB_SUM || op == TRIB_AVG, logical = op >= TRIB_LAND && op <= TRIB_LXOR;

    values->divisor = op == TRIB_AVG && half_on_wire(pattern->type) != TRIB_F16 ? pattern->size : 1;
    if (is_dense(pattern)) {
        uint32_t bases = adds ? size : 1, extra = adds             ? size * (size - 1) / 2
                                                  : op == TRIB_MAX ? size - 1
                                                                   : 0;

        for (uint32_t i = 0; i < count; i++)
            values->value[i] = (int32_t)(bases * base_of(scatter(first + i), call) + extra);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        struct sparse sparse = sparse_of(pattern, scatter(first + i), call);

        values->value[i] = size > 1 ? sparse.result : logical ? sparse.first != 0 : sparse.first;
        values->index[i] = (int32_t)((size - place_of(scatter(first + i), 0, size)) % size);
    }
}

/* Rounding to 16 bits in software is slow, so each value is converted once. */
static void convert_halves(trib_type type, const struct values *values, void *elements)
{
    trib_type half = half_on_wire(type);
    bool known[SMALL_VALUES] = {false};
    uint16_t halves[SMALL_VALUES];
    float floats[SMALL_VALUES];

    for (size_t i = 0; i < values->count; i++) {
        int32_t value = values->value[i];

        if (!known[value]) {
            known[value] = true;
            halves[value] = half_from_double(half, (float)value / (float)values->divisor);
            floats[value] = (float)half_to_double(half, halves[value]);
        }
        if (type == half)
            ((uint16_t *)elements)[i] = halves[value];
        else
            ((float *)elements)[i] = floats[value];
    }
}

static void convert_values(trib_type type, const struct values *values, void *elements)
{
    const int32_t *restrict value = values->value;
    size_t size = trib_type_size(type), count = values->count;
    int divisor = values->divisor;

#define CONVERT(element, divisor)                                                         \
    do {                                                                                  \
        for (size_t i = 0; i < count; i++)                                                \
            ((element *)elements)[i] = (element)((element)value[i] / (element)(divisor)); \
    } while (0)
    if (half_on_wire(type))
        convert_halves(type, values, elements);
    else if (type == TRIB_F32)
        CONVERT(float, divisor);
    else if (type == TRIB_F64)
        CONVERT(double, divisor);
    else if (size == 1)
        CONVERT(int8_t, 1);
    else if (size == 2)
        CONVERT(int16_t, 1);
    else if (size == 4)
        CONVERT(int32_t, 1);
    else
        CONVERT(int64_t, 1);
#undef CONVERT
}

static void convert(const struct pattern *pattern, const struct values *values, char *elements)
{
    convert_values(pattern->type, values, elements);
    if (number_is_paired(pattern->op))
        number_make_pairs(pattern->type, elements, values->count, values->index, 1);
}

static size_t block_at(const struct pattern *pattern, size_t first)
{
    return pattern->count - first < BLOCK ? pattern->count - first : BLOCK;
}

/* A program's operator gets the inputs of a sum. These are its elements from `first` on, as single numbers.
 */
static struct pattern numbers_of(const struct pattern *pattern, size_t first, size_t count)
{
    struct pattern numbers = *pattern;

    numbers.op = TRIB_SUM;
    numbers.element_size = trib_type_size(pattern->type);
    numbers.count = count * (pattern->element_size / numbers.element_size);
    numbers.origin += (uint32_t)(first * (pattern->element_size / numbers.element_size));
    return numbers;
}

static void fill(const struct pattern *pattern, size_t call, void *input)
{
    struct values values;

    for (size_t first = 0; first < pattern->count; first += BLOCK) {
        values.count = block_at(pattern, first);
        make_inputs(pattern, call, pattern->origin + (uint32_t)first, &values);
        convert(pattern, &values, (char *)input + first * pattern->element_size);
    }
}

void pattern_fill(const struct pattern *pattern, size_t call, void *input)
{
    struct pattern numbers =
        trib_op_describe(pattern->op) ? numbers_of(pattern, 0, pattern->count) : *pattern;

    fill(&numbers, call, input);
}

/* What is right is what the program gives on this host, merging all ranks in order. */
static size_t first_wrong_of_program(const struct pattern *pattern, const struct trib_operator *code,
                                     size_t call, const char *output)
{
    _Alignas(OPERATOR_ALIGN) char elements[PROGRAM_BYTES], sum[PROGRAM_BYTES], term[PROGRAM_BYTES];
    size_t size = pattern->element_size, most = PROGRAM_BYTES / max_u64(size, code->partial_size);

    for (size_t first = 0; first < pattern->count; first += most) {
        size_t count = min_u64(most, pattern->count - first);
        struct pattern numbers = numbers_of(pattern, first, count);

        for (numbers.rank = 0; numbers.rank < pattern->size; numbers.rank++) {
            fill(&numbers, call, elements);
            operator_lift(code, numbers.rank ? term : sum, elements, count);
            if (numbers.rank)
                code->merge(sum, term, count);
        }
        operator_finish(code, elements, sum, count);
        for (size_t at = 0; at < count; at++) {
            if (memcmp(output + (first + at) * size, elements + at * size, size) != 0)
                return first + at;
        }
    }
    return pattern->count;
}

/* A library may leave the padding of a pair as it was. */
static bool is_equal(const struct pattern *pattern, const char *a, const char *b)
{
    size_t index_at = pattern->element_size / 2;

    return memcmp(a, b, trib_type_size(pattern->type)) == 0 &&
           (!number_is_paired(pattern->op) || memcmp(a + index_at, b + index_at, sizeof(int32_t)) == 0);
}

size_t pattern_first_wrong(const struct pattern *pattern, size_t call, const void *output)
{
    size_t size = pattern->element_size;
    struct values values;
    union {
        int16_t i16[BLOCK];
        int32_t i32[BLOCK];
        int64_t i64[BLOCK];
        float f32[BLOCK];
        double f64[BLOCK];
        char bytes[2 * sizeof(double) * BLOCK];
    } expected;

    if (trib_op_describe(pattern->op))
        return first_wrong_of_program(pattern, trib_op_describe(pattern->op)->code, call, output);
    for (size_t first = 0; first < pattern->count; first += BLOCK) {
        const char *got = (const char *)output + first * size;

        values.count = block_at(pattern, first);
        make_results(pattern, call, pattern->origin + (uint32_t)first, &values);
        convert(pattern, &values, expected.bytes);
        if (memcmp(got, expected.bytes, values.count * size) == 0)
            continue;
        for (size_t at = 0; at < values.count; at++) {
            if (!is_equal(pattern, got + at * size, expected.bytes + at * size))
                return first + at;
        }
    }
    return pattern->count;
}
