/* Every kernel that this CPU runs, against scalar arithmetic and against the portable kernel. */
#include "proto/reduce.h"
#include "test/unit/unit.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TYPES = 4,
    OPS = 3,
    WIDEST_VECTOR = 64,
    DATAGRAM = 1440,
    ROOM = DATAGRAM + 3 * WIDEST_VECTOR,
};

union element {
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
    uint32_t u32;
    uint64_t u64;
};

/* clang-format off */
static const union element awkward[TYPES + 1][16] = {
    [REDUCE_I32] = {{.i32 = 0}, {.i32 = 1}, {.i32 = -1}, {.i32 = INT32_MAX}, {.i32 = INT32_MIN},
                    {.i32 = INT32_MAX - 1}, {.i32 = INT32_MIN + 1}, {.i32 = 65536}, {.i32 = -65536}},
    [REDUCE_I64] = {{.i64 = 0}, {.i64 = 1}, {.i64 = -1}, {.i64 = INT64_MAX}, {.i64 = INT64_MIN},
                    {.i64 = INT64_MAX - 1}, {.i64 = INT64_MIN + 1}, {.i64 = UINT32_MAX}, {.i64 = INT32_MIN}},
    [REDUCE_F32] = {{.f32 = 0.0F}, {.f32 = -0.0F}, {.f32 = 1}, {.f32 = -1}, {.f32 = INFINITY},
                    {.f32 = -INFINITY}, {.f32 = FLT_MAX}, {.f32 = -FLT_MAX}, {.f32 = FLT_MIN},
                    {.f32 = FLT_TRUE_MIN}, {.f32 = -FLT_TRUE_MIN}, {.f32 = FLT_EPSILON / 2}, {.f32 = NAN},
                    {.u32 = 0xffc01234}, {.u32 = 0x7f800001}, {.u32 = 0xff800001}},
    [REDUCE_F64] = {{.f64 = 0.0}, {.f64 = -0.0}, {.f64 = 1}, {.f64 = -1}, {.f64 = INFINITY},
                    {.f64 = -INFINITY}, {.f64 = DBL_MAX}, {.f64 = -DBL_MAX}, {.f64 = DBL_MIN},
                    {.f64 = DBL_TRUE_MIN}, {.f64 = -DBL_TRUE_MIN}, {.f64 = DBL_EPSILON / 2}, {.f64 = NAN},
                    {.u64 = 0xfff8000000001234}, {.u64 = 0x7ff0000000000001}, {.u64 = 0xfff0000000000001}},
};
/* clang-format on */

static int64_t plain_integer(unsigned op, int64_t a, int64_t b)
{
    if (op == REDUCE_SUM)
        return (int64_t)((uint64_t)a + (uint64_t)b);
    return (op == REDUCE_MIN) == (a < b) ? a : b;
}

/* A double has more than twice the digits of a float, so it also gives the exactly rounded float sum. */
static double plain_float(unsigned op, double a, double b)
{
    if (op == REDUCE_SUM || isnan(a) || isnan(b))
        return a + b;
    bool less = a == b ? signbit(a) : a < b;
    return (op == REDUCE_MIN) == less ? a : b;
}

static void plain(unsigned type, unsigned op, char *partial, const char *input)
{
    union element a = {0}, b = {0};

    memcpy(&a, partial, reduce_type_size(type));
    memcpy(&b, input, reduce_type_size(type));
    if (type == REDUCE_I32) {
        a.i32 = (int32_t)plain_integer(op, a.i32, b.i32);
    } else if (type == REDUCE_I64) {
        a.i64 = plain_integer(op, a.i64, b.i64);
    } else if (type == REDUCE_F32) {
        a.f32 = (float)plain_float(op, a.f32, b.f32);
        a.u32 = isnan(a.f32) ? 0x7fc00000 : a.u32;
    } else {
        a.f64 = plain_float(op, a.f64, b.f64);
        a.u64 = isnan(a.f64) ? 0x7ff8000000000000 : a.u64;
    }
    memcpy(partial, &a, reduce_type_size(type));
}

/* Half random bits, half awkward values. */
static void fill(unsigned type, char *buffer, size_t bytes)
{
    static unsigned short seed[3] = {1, 2, 3};

    for (size_t at = 0; at < bytes; at += reduce_type_size(type)) {
        union element value = {.u64 = (uint64_t)jrand48(seed) << 32 | (uint32_t)jrand48(seed)};

        if (nrand48(seed) & 1024)
            value = awkward[type][nrand48(seed) / 1024 % 16];
        memcpy(buffer + at, &value, reduce_type_size(type));
    }
}

static void fold(const struct reducer *reducer, char *out, const char *const *inputs, int count, size_t bytes)
{
    reducer->lift(out, inputs[0], bytes);
    for (int i = 1; i < count; i++)
        reducer->merge(out, inputs[i], bytes);
    if (reducer->finish)
        reducer->finish(out, bytes);
}

/* Compares the whole room, so a write outside the result fails too. */
static void check_pair(unsigned type, unsigned op, const char *a, const char *b, size_t bytes, size_t offset)
{
    _Alignas(WIDEST_VECTOR) char expected[ROOM], got[ROOM];

    memset(expected, 0xff, ROOM);
    memcpy(expected + offset, a, bytes);
    for (size_t at = 0; at < bytes; at += reduce_type_size(type))
        plain(type, op, expected + offset + at, b + at);
    for (enum reduce_isa isa = REDUCE_PORTABLE; isa <= reduce_best_isa(); isa++) {
        memset(got, 0xff, ROOM);
        fold(reduce_find(type, op, isa), got + offset, (const char *[]){a, b}, 2, bytes);
        if (memcmp(got, expected, ROOM) != 0)
            ck_abort_msg("%s %s on %s: wrong for %zu bytes at offset %zu", reduce_type_name(type),
                         reduce_op_name(op), reduce_isa_name(isa), bytes, offset);
    }
}

START_TEST(awkward_values_meet_each_other)
{
    unsigned type = 1 + _i / OPS, op = 1 + _i % OPS;
    size_t size = reduce_type_size(type);
    char a[16 * 8], b[16 * 8];

    for (size_t first = 0; first < 16; first++) {
        for (size_t second = 0; second < 16; second++) {
            memcpy(a + second * size, &awkward[type][first], size);
            memcpy(b + second * size, &awkward[type][second], size);
            check_pair(type, op, a + second * size, b + second * size, size, 0);
        }
        check_pair(type, op, a, b, 16 * size, 0);
    }
}
END_TEST

START_TEST(every_length_and_misalignment)
{
    unsigned type = 1 + _i / OPS, op = 1 + _i % OPS;
    _Alignas(WIDEST_VECTOR) char a[ROOM], b[ROOM];

    for (size_t offset = 0; offset < WIDEST_VECTOR; offset++) {
        char *input = b + offset * 5 % WIDEST_VECTOR;

        fill(type, a, DATAGRAM);
        fill(type, input, DATAGRAM);
        for (size_t bytes = 0; bytes <= (size_t)6 * WIDEST_VECTOR; bytes += reduce_type_size(type))
            check_pair(type, op, a, input, bytes, WIDEST_VECTOR + offset);
        check_pair(type, op, a, input, DATAGRAM, WIDEST_VECTOR + offset);
    }
}
END_TEST

START_TEST(long_folds_match_the_portable_kernel)
{
    unsigned type = 1 + _i / OPS, op = 1 + _i % OPS;
    char in[4][DATAGRAM], expected[DATAGRAM], got[DATAGRAM];
    const char *forwards[] = {in[0], in[1], in[2], in[3]}, *shuffled[] = {in[2], in[0], in[3], in[1]};

    for (int i = 0; i < 4; i++)
        fill(type, in[i], DATAGRAM);
    fold(reduce_find(type, op, REDUCE_PORTABLE), expected, forwards, 4, DATAGRAM);
    for (enum reduce_isa isa = REDUCE_PORTABLE; isa <= reduce_best_isa(); isa++) {
        const struct reducer *reducer = reduce_find(type, op, isa);

        ck_assert_uint_eq(reducer->element_size, reduce_type_size(type));
        ck_assert_int_eq(reducer->any_order, op != REDUCE_SUM || type == REDUCE_I32 || type == REDUCE_I64);
        fold(reducer, got, reducer->any_order ? shuffled : forwards, 4, DATAGRAM);
        ck_assert_mem_eq(got, expected, DATAGRAM);
    }
}
END_TEST

START_TEST(numbers_that_name_nothing)
{
    ck_assert_ptr_null(reduce_find(0, REDUCE_SUM, REDUCE_PORTABLE));
    ck_assert_ptr_null(reduce_find(TYPES + 1, REDUCE_SUM, REDUCE_PORTABLE));
    ck_assert_ptr_null(reduce_find(REDUCE_I32, 0, REDUCE_PORTABLE));
    ck_assert_ptr_null(reduce_find(REDUCE_I32, OPS + 1, REDUCE_PORTABLE));
    ck_assert_ptr_null(reduce_find(REDUCE_I32, REDUCE_SUM, reduce_best_isa() + 1));
    ck_assert_ptr_null(reduce_type_name(0));
    ck_assert_ptr_null(reduce_op_name(OPS + 1));
    ck_assert_uint_eq(reduce_type_size(TYPES + 1), 0);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("reduce");
    TCase *tests = tcase_create("kernels");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, awkward_values_meet_each_other, 0, TYPES * OPS);
    tcase_add_loop_test(tests, every_length_and_misalignment, 0, TYPES * OPS);
    tcase_add_loop_test(tests, long_folds_match_the_portable_kernel, 0, TYPES * OPS);
    tcase_add_test(tests, numbers_that_name_nothing);
    suite_add_tcase(suite, tests);
    return suite;
}
