/* Every kernel that this CPU runs, against scalar arithmetic and against the portable kernel. */
#include "test/unit/proto/plain.h"
#include "test/unit/unit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum {
    WIDEST_VECTOR = 64,
    DATAGRAM = 1440,
    ROOM = REDUCE_GROWTH_MAX * DATAGRAM + 3 * WIDEST_VECTOR,
    RANKS = 5,
};

#define EACH_ISA(isa) for (enum reduce_isa isa = REDUCE_PORTABLE; (isa) <= reduce_best_isa(); (isa)++)
/* It declares `op`. */
#define EACH_VALID_OP(type)                      \
    for (unsigned op = 1; op <= PLAIN_OPS; op++) \
        if (plain_element_size(type, op))

static unsigned short seed[3] = {1, 2, 3};

static uint64_t random_bits(void)
{
    return (uint64_t)jrand48(seed) << 32 | (uint32_t)jrand48(seed);
}

/* Half random bits, half awkward values. Padding is random, and indexes are few so that they tie. */
static void fill(unsigned type, unsigned op, char *buffer, size_t bytes)
{
    size_t size = plain_element_size(type, op);

    for (size_t at = 0; at < bytes; at += size) {
        uint64_t element[2] = {random_bits(), random_bits()}, choice = random_bits() >> 32;
        uint64_t awkward = plain_awkward(type, choice / 8 % PLAIN_AWKWARD);
        int32_t index = (int32_t)(choice % 4) - 1;

        if (choice & 4)
            memcpy(element, &awkward, plain_element_size(type, REDUCE_SUM));
        if (op == REDUCE_MINLOC || op == REDUCE_MAXLOC)
            memcpy((char *)element + size / 2, &index, sizeof(index));
        memcpy(buffer + at, element, size);
    }
}

static void fold(const struct reducer *reducer, char *out, const char *const *inputs, unsigned count,
                 size_t bytes)
{
    for (unsigned i = 0; i < count; i++)
        reduce_fold(reducer, out, inputs[i], bytes, 1, i == 0);
    reduce_finish(reducer, out, bytes, count, true);
}

static void check_against(const char *expected, unsigned type, unsigned op, const char *const *inputs,
                          unsigned count, size_t bytes, size_t offset)
{
    _Alignas(WIDEST_VECTOR) char got[ROOM], untouched[WIDEST_VECTOR];
    char *partial = got + WIDEST_VECTOR + offset;

    memset(untouched, 0xa5, WIDEST_VECTOR);
    EACH_ISA(isa)
    {
        const struct reducer *reducer = reduce_find(type, op, isa);
        char *end = partial + bytes / reducer->element_size * reducer->partial_size;

        memset(got, 0xa5, end + WIDEST_VECTOR - got);
        fold(reducer, partial, inputs, count, bytes);
        if (memcmp(partial, expected, bytes) != 0 || memcmp(end, untouched, WIDEST_VECTOR) != 0 ||
            memcmp(partial - WIDEST_VECTOR, untouched, WIDEST_VECTOR) != 0)
            ck_abort_msg("%s %s on %s: wrong for %u ranks of %zu bytes at offset %zu", reduce_type_name(type),
                         reduce_op_name(op), reduce_isa_name(isa), count, bytes, offset);
    }
}

static void check(unsigned type, unsigned op, const char *const *inputs, unsigned count, size_t bytes)
{
    char expected[DATAGRAM];

    plain_reduce(type, op, expected, inputs, count, bytes);
    check_against(expected, type, op, inputs, count, bytes, 0);
}

START_TEST(awkward_values_meet_each_other)
{
    unsigned type = _i;
    char a[PLAIN_AWKWARD * REDUCE_ELEMENT_MAX], b[sizeof(a)];

    EACH_VALID_OP(type)
    {
        size_t size = plain_element_size(type, op), value_size = plain_element_size(type, REDUCE_SUM);

        for (unsigned first = 0; first < PLAIN_AWKWARD; first++) {
            fill(type, op, a, sizeof(a));
            fill(type, op, b, sizeof(b));
            for (unsigned second = 0; second < PLAIN_AWKWARD; second++) {
                memcpy(a + second * size, &(uint64_t){plain_awkward(type, first)}, value_size);
                memcpy(b + second * size, &(uint64_t){plain_awkward(type, second)}, value_size);
                check(type, op, (const char *[]){a + second * size, b + second * size}, 2, size);
            }
            check(type, op, (const char *[]){a, b}, 2, PLAIN_AWKWARD * size);
        }
    }
}
END_TEST

START_TEST(every_length_and_misalignment)
{
    unsigned type = _i;
    _Alignas(WIDEST_VECTOR) char a[ROOM], b[ROOM], expected[DATAGRAM];

    EACH_VALID_OP(type)
    {
        for (size_t offset = 0; offset < WIDEST_VECTOR; offset += 1 + offset / 4) {
            char *first = a + offset * 3 % WIDEST_VECTOR, *second = b + offset * 5 % WIDEST_VECTOR;
            const char *inputs[] = {first, second};

            fill(type, op, first, DATAGRAM);
            fill(type, op, second, DATAGRAM);
            plain_reduce(type, op, expected, inputs, 2, DATAGRAM);
            for (size_t bytes = 0; bytes <= (size_t)6 * WIDEST_VECTOR; bytes += plain_element_size(type, op))
                check_against(expected, type, op, inputs, 2, bytes, offset);
            check_against(expected, type, op, inputs, 2, DATAGRAM, offset);
        }
    }
}
END_TEST

START_TEST(groups_of_one_to_five_in_any_order_that_is_allowed)
{
    unsigned type = _i;
    char in[RANKS][DATAGRAM], expected[ROOM];
    const char *forwards[] = {in[0], in[1], in[2], in[3], in[4]};
    const char *shuffled[] = {in[2], in[0], in[4], in[3], in[1]};

    EACH_VALID_OP(type)
    {
        const struct reducer *portable = reduce_find(type, op, REDUCE_PORTABLE);

        for (int i = 0; i < RANKS; i++)
            fill(type, op, in[i], DATAGRAM);
        for (unsigned count = 1; count <= RANKS; count++)
            check(type, op, forwards, count, DATAGRAM);
        ck_assert_int_eq(portable->any_order,
                         !plain_is_float(type) ||
                             (op != REDUCE_SUM && op != REDUCE_PROD && op != REDUCE_AVG));
        fold(portable, expected, forwards, RANKS, DATAGRAM);
        check_against(expected, type, op, portable->any_order ? shuffled : forwards, RANKS, DATAGRAM, 0);
    }
}
END_TEST

START_TEST(only_valid_pairs_have_a_reducer)
{
    unsigned valid = 0;

    for (unsigned type = 0; type <= PLAIN_TYPES + 1; type++) {
        for (unsigned op = 0; op <= PLAIN_OPS + 1; op++) {
            const struct reducer *reducer = reduce_find(type, op, reduce_best_isa());

            ck_assert_uint_eq(reducer ? reducer->element_size : 0, plain_element_size(type, op));
            valid += reducer != NULL;
        }
    }
    ck_assert_uint_eq(valid, 8 * 12 + 4 * 7 + 2 * 5);
    ck_assert_ptr_null(reduce_find(REDUCE_I32, REDUCE_SUM, reduce_best_isa() + 1));
    ck_assert_ptr_null(reduce_type_name(0));
    ck_assert_ptr_null(reduce_op_name(PLAIN_OPS + 1));
    ck_assert_uint_eq(reduce_type_size(PLAIN_TYPES + 1), 0);
}
END_TEST

/* A leaf of three ranks, and a root with that leaf and one rank of its own. */
static double average_through_a_tree(unsigned type, enum reduce_isa isa, const double values[4])
{
    const struct reducer *reducer = reduce_find(type, REDUCE_AVG, isa);
    uint64_t in[4], leaf = 0, root = 0, result = 0;
    size_t size = reducer->element_size;

    for (int i = 0; i < 4; i++)
        in[i] = plain_encode(type, values[i]);
    for (int i = 0; i < 3; i++)
        reduce_fold(reducer, &leaf, &in[i], size, 1, i == 0);
    reduce_finish(reducer, &leaf, size, 3, false);
    reduce_fold(reducer, &root, &leaf, size, 3, true);
    reduce_fold(reducer, &root, &in[3], size, 1, false);
    reduce_finish(reducer, &root, size, 4, true);
    memcpy(&result, &root, size);
    return plain_decode(type, result);
}

START_TEST(an_average_survives_a_tree)
{
    EACH_ISA(isa)
    {
        for (unsigned type = 1; type <= PLAIN_TYPES; type++)
            if (plain_is_float(type))
                ck_assert(average_through_a_tree(type, isa, (double[]){1, 2, 6, 13}) == 5.5);
        ck_assert(average_through_a_tree(REDUCE_F16, isa, (double[]){65504, 65504, 65504, 65504}) == 65504);
        ck_assert(average_through_a_tree(REDUCE_F16, isa, (double[]){0x1p-24, 0x1p-24, 0x1p-24, 0x1p-24}) ==
                  0x1p-24);
    }
}
END_TEST

/* As hostile as an application can make it: denormals flushed, rounding upward, and traps. */
static void spoil_environment(void)
{
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW);
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
}

static void check_still_spoiled(void)
{
    int rounding = fegetround(), raised = fetestexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
    unsigned control = _mm_getcsr();
#endif

    fesetenv(FE_DFL_ENV);
    ck_assert_int_eq(rounding, FE_UPWARD);
    ck_assert_int_eq(raised, 0);
#ifdef __x86_64__
    ck_assert_uint_eq(control & 0x8040, 0x8040);
#endif
}

START_TEST(the_callers_environment_changes_nothing)
{
    unsigned type = _i;
    char a[DATAGRAM], b[DATAGRAM], expected[DATAGRAM], got[ROOM];
    union reduce_environment saved;

    EACH_VALID_OP(type)
    {
        fill(type, op, a, DATAGRAM);
        fill(type, op, b, DATAGRAM);
        plain_reduce(type, op, expected, (const char *[]){a, b}, 2, DATAGRAM);
        spoil_environment();
        reduce_enter(&saved);
        fold(reduce_find(type, op, reduce_best_isa()), got, (const char *[]){a, b}, 2, DATAGRAM);
        reduce_leave(&saved);
        check_still_spoiled();
        ck_assert_mem_eq(got, expected, DATAGRAM);
    }
}
END_TEST

/* Every 16-bit value, the midpoint to the next, and the floats on either side of that midpoint. */
START_TEST(narrowing_rounds_to_nearest_even_in_any_environment)
{
    enum {
        COUNT = 4 << 16
    };
    static float floats[COUNT], widened[COUNT];
    static uint16_t expected[COUNT], got[COUNT];
    unsigned type = _i;

    for (size_t half = 0; half < 1 << 16; half++) {
        double value = plain_decode(type, half), next = plain_decode(type, (half + 1) & 0xffff);
        double step = isinf(next) ? value - plain_decode(type, half - 1) : next - value;
        float middle = (float)(value + step / 2);

        memcpy(&floats[4 * half],
               (float[]){(float)value, middle, nextafterf(middle, 0), nextafterf(middle, middle * 2)},
               4 * sizeof(float));
    }
    for (size_t i = 0; i < PLAIN_AWKWARD; i++)
        memcpy(&floats[COUNT - 1 - i], &(uint32_t){plain_awkward(REDUCE_F32, i)}, sizeof(float));
    for (size_t i = 0; i < COUNT; i++)
        expected[i] = plain_encode(type, floats[i]);
    EACH_ISA(isa)
    {
        spoil_environment();
        reduce_narrow(reduce_find(type, REDUCE_SUM, isa), got, floats, sizeof(got));
        reduce_widen(reduce_find(type, REDUCE_SUM, isa), widened, got, sizeof(got));
        check_still_spoiled();
        for (size_t i = 0; i < COUNT; i++) {
            uint32_t bits;

            memcpy(&bits, &widened[i], sizeof(bits));
            if (got[i] != expected[i] || bits != plain_encode(REDUCE_F32, plain_decode(type, got[i])))
                ck_abort_msg("%s: %a became %#x and then %a", reduce_isa_name(isa), floats[i], got[i],
                             widened[i]);
        }
    }
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("reduce");
    TCase *tests = tcase_create("kernels");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, awkward_values_meet_each_other, 1, PLAIN_TYPES + 1);
    tcase_add_loop_test(tests, every_length_and_misalignment, 1, PLAIN_TYPES + 1);
    tcase_add_loop_test(tests, groups_of_one_to_five_in_any_order_that_is_allowed, 1, PLAIN_TYPES + 1);
    tcase_add_loop_test(tests, the_callers_environment_changes_nothing, 1, PLAIN_TYPES + 1);
    tcase_add_loop_test(tests, narrowing_rounds_to_nearest_even_in_any_environment, REDUCE_F32_AS_F16,
                        REDUCE_F32_AS_BF16 + 1);
    tcase_add_test(tests, only_valid_pairs_have_a_reducer);
    tcase_add_test(tests, an_average_survives_a_tree);
    suite_add_tcase(suite, tests);
    return suite;
}
