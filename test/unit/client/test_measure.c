/* The check in `trib perf` must pass right results and catch wrong ones. */
#include "client/cli/measure.h"
#include "client/cli/message.h"
#include "client/cli/pattern.h"
#include "proto/limits.h"
#include "proto/reduce.h"
#include "test/unit/unit.h"

#include <string.h>

enum {
    ELEMENTS = 1100, /* more than one of the pattern's blocks */
    CALLS = 12,
    LARGE = 8192,
};

/* Folds what `size` ranks would send, with one rank's input in place of `replaced`'s. */
static size_t fold_and_check(trib_type type, trib_op op, int size, int replaced)
{
    const struct reducer *reducer = reduce_find(type, op, REDUCE_PORTABLE);
    struct pattern pattern = {type, op, trib_type_size(type), ELEMENTS, 0, size};
    double input[ELEMENTS], result[ELEMENTS];

    pattern_fill(&pattern, 7, result);
    for (int rank = 1; rank < size; rank++) {
        pattern.rank = rank == replaced ? 0 : rank;
        pattern_fill(&pattern, 7, input);
        reducer->merge(result, input, ELEMENTS * pattern.element_size);
    }
    ck_assert_uint_eq(pattern_first_wrong(&pattern, 8, result) < ELEMENTS, true);
    return pattern_first_wrong(&pattern, 7, result);
}

START_TEST(pattern_expects_what_folding_gives)
{
    static const int sizes[] = {1, 2, 11, LIMIT_RANKS};
    trib_type type = (trib_type)(1 + _i / 3);
    trib_op op = (trib_op)(1 + _i % 3);

    for (size_t i = 0; i < COUNT(sizes); i++)
        ck_assert_uint_eq(fold_and_check(type, op, sizes[i], -1), ELEMENTS);
    ck_assert_uint_lt(fold_and_check(type, op, 11, 5), ELEMENTS);
}
END_TEST

enum fault {
    NO_FAULT,
    OUTPUT_UNTOUCHED,
    PREVIOUS_RESULT,
    LAST_BIT_FLIPPED,
    ELEMENTS_SHIFTED,
    OTHER_RANK_WRONG,
    FAULT_COUNT,
};

/* A library for one rank, which errs in one call only. */
struct library {
    enum fault fault;
    int faulty_call, calls, barriers;
    char previous[LARGE];
};

static bool allreduce(void *context, const void *input, void *output, size_t count, trib_type type,
                      trib_op op)
{
    struct library *library = context;
    size_t bytes = count * trib_type_size(type);
    enum fault fault =
        type == TRIB_F32 && library->calls++ == library->faulty_call ? library->fault : NO_FAULT;

    if (fault != OUTPUT_UNTOUCHED)
        memmove(output, fault == PREVIOUS_RESULT ? library->previous : input, bytes);
    if (fault == LAST_BIT_FLIPPED)
        ((char *)output)[bytes - sizeof(float)] ^= 1;
    if (fault == ELEMENTS_SHIFTED)
        memmove(output, (char *)output + sizeof(float), bytes - sizeof(float));
    if (library->fault == OTHER_RANK_WRONG && type == TRIB_I32 && op == TRIB_MAX)
        *(int32_t *)output = 1;
    memcpy(library->previous, output, bytes);
    return true;
}

static bool barrier(void *context)
{
    ((struct library *)context)->barriers++;
    return true;
}

START_TEST(one_wrong_call_is_caught)
{
    bool large = _i % 2;
    struct measure_plan plan = {.type = TRIB_F32,
                                .op = TRIB_SUM,
                                .element_size = sizeof(float),
                                .iterations = CALLS - 2,
                                .warmup = 2};

    for (int call = 0; call < CALLS; call++) {
        struct library library = {.fault = (enum fault)(_i / 2), .faulty_call = call};
        struct measure_peer peer = {&library, 0, 1, allreduce, barrier};
        struct measure_result result;

        ck_assert(measure(&peer, &plan, large ? LARGE : 8, &result));
        ck_assert_int_eq(result.wrong, library.fault != NO_FAULT);
        ck_assert_uint_eq(result.iterations, CALLS - 2);
        ck_assert_int_eq(library.calls, CALLS);
        ck_assert_int_eq(library.barriers, large ? 2 * CALLS : 2);
    }
}
END_TEST

/* Stands for two ranks whose combined times are 100, 99, ... 1 microseconds. */
static bool known_times(void *context, const void *input, void *output, size_t count, trib_type type,
                        trib_op op)
{
    memmove(output, input, count * trib_type_size(type));
    for (size_t i = 0; type == TRIB_I64 && i < count; i++) {
        ((int64_t *)output)[i] = (int64_t)(count - i) * 1000;
        *(trib_op *)context = op;
    }
    return true;
}

static bool no_wait(void *context)
{
    return context != NULL;
}

START_TEST(times_are_the_slowest_ranks_or_the_average)
{
    bool large = _i;
    trib_op combined_by = TRIB_MIN;
    struct measure_peer peer = {&combined_by, 0, 2, known_times, no_wait};
    struct measure_plan plan = {
        .barrier = true, .type = TRIB_F32, .op = TRIB_MIN, .element_size = sizeof(float), .iterations = 100};
    struct measure_result result;

    ck_assert(measure(&peer, &plan, large ? LARGE : 0, &result));
    ck_assert_int_eq(combined_by, large ? TRIB_MAX : TRIB_SUM);
    ck_assert_double_eq(result.p50_us, large ? 50.5 : 25.25);
    ck_assert_double_eq(result.p99_us, large ? 99 : 49.5);
    ck_assert_double_eq(result.mean_us, large ? 50.5 : 25.25);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("measure");
    TCase *tests = tcase_create("measure");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, pattern_expects_what_folding_gives, 0, 4 * 3);
    tcase_add_loop_test(tests, one_wrong_call_is_caught, 0, 2 * FAULT_COUNT);
    tcase_add_loop_test(tests, times_are_the_slowest_ranks_or_the_average, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
