/* The check in `trib perf` must pass right results and catch wrong ones. */
#include "client/cli/message.h"
#include "client/cli/perf/measure.h"
#include "client/cli/perf/pattern.h"
#include "proto/limits.h"
#include "proto/reduce.h"
#include "test/unit/unit.h"

#include <string.h>

enum {
    ELEMENTS = 1100, /* more than one of the pattern's blocks */
    CALLS = 12,
    LARGE = 8192,
};

/* Folds what `size` ranks would send, with the input of `lost` left out and another's in its place. */
static size_t fold_and_check(trib_type type, trib_op op, int size, int lost)
{
    const struct reducer *reducer = reduce_find(type, op, reduce_best_isa());
    size_t count = size > 100 ? 40 : ELEMENTS, bytes = count * reducer->element_size;
    struct pattern pattern = {type, op, reducer->memory_size, count, 0, size, 99};
    double memory[2 * ELEMENTS], wire[2 * ELEMENTS], partial[2 * ELEMENTS];

    for (int rank = 0; rank < size; rank++) {
        pattern.rank = rank == lost ? 0 : rank;
        pattern_fill(&pattern, rank == lost ? 6 : 7, memory);
        reduce_narrow(reducer, wire, memory, bytes);
        reduce_fold(reducer, partial, wire, bytes, 1, rank == 0);
    }
    reduce_finish(reducer, partial, bytes, size, true);
    reduce_widen(reducer, memory, partial, bytes);
    ck_assert_uint_lt(pattern_first_wrong(&pattern, 8, memory), count);
    return count - pattern_first_wrong(&pattern, 7, memory);
}

START_TEST(pattern_expects_what_folding_gives)
{
    static const int sizes[] = {1, 2, 11, LIMIT_RANKS};
    trib_type type = (trib_type)_i;

    for (trib_op op = TRIB_SUM; trib_op_name(op); op++) {
        if (!trib_element_size(type, op))
            continue;
        for (size_t i = 0; i < COUNT(sizes); i++)
            ck_assert_msg(fold_and_check(type, op, sizes[i], -1) == 0, "%s, %d ranks", trib_op_name(op),
                          sizes[i]);
        ck_assert_uint_gt(fold_and_check(type, op, 11, 5), 0);
    }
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

static bool run_faultily(void *context, const struct measure_call *call)
{
    struct library *library = context;
    const void *input = call->input;
    void *output = call->output;
    size_t bytes = call->bytes;
    trib_type type = call->type;

    if (call->collective == COLLECTIVE_BARRIER)
        return ++library->barriers;
    enum fault fault =
        type == TRIB_F32 && library->calls++ == library->faulty_call ? library->fault : NO_FAULT;

    if (fault != OUTPUT_UNTOUCHED)
        memmove(output, fault == PREVIOUS_RESULT ? library->previous : input, bytes);
    if (fault == LAST_BIT_FLIPPED)
        ((char *)output)[bytes - sizeof(float)] ^= 1;
    if (fault == ELEMENTS_SHIFTED)
        memmove(output, (char *)output + sizeof(float), bytes - sizeof(float));
    if (library->fault == OTHER_RANK_WRONG && type == TRIB_I32 && call->op == TRIB_MAX)
        *(int32_t *)output = 1;
    memcpy(library->previous, output, bytes);
    return true;
}

START_TEST(one_wrong_call_is_caught)
{
    static const enum collective collectives[] = {
        COLLECTIVE_ALLREDUCE, COLLECTIVE_REDUCE,    COLLECTIVE_REDUCE_SCATTER, COLLECTIVE_GATHER,
        COLLECTIVE_SCATTER,   COLLECTIVE_ALLGATHER, COLLECTIVE_ALLTOALL};
    bool large = _i % 2;
    struct measure_plan plan = {.type = TRIB_F32,
                                .op = TRIB_SUM,
                                .element_size = sizeof(float),
                                .iterations = CALLS - 2,
                                .warmup = 2};

    for (int call = 0; call < CALLS; call++) {
        struct library library = {.fault = (enum fault)(_i / 2), .faulty_call = call};
        struct measure_peer peer = {&library, 0, 1, run_faultily};
        struct measure_result result;

        plan.collective = collectives[call % COUNT(collectives)];
        ck_assert(measure(&peer, &plan, large ? LARGE : 8, &result));
        ck_assert_int_eq(result.wrong, library.fault != NO_FAULT);
        ck_assert_uint_eq(result.iterations, CALLS - 2);
        ck_assert_int_eq(library.calls, CALLS);
        ck_assert_int_eq(library.barriers,
                         large || collective_traits(plan.collective) & TRAIT_ROOTED ? 2 * CALLS : 2);
    }
}
END_TEST

/* Stands for two ranks whose combined times are 100, 99, ... 1 microseconds. */
static bool known_times(void *context, const struct measure_call *call)
{
    for (size_t i = 0; call->type == TRIB_I64 && i < call->count; i++) {
        ((int64_t *)call->output)[i] = (int64_t)(call->count - i) * 1000;
        *(trib_op *)context = call->op;
    }
    return true;
}

START_TEST(times_are_the_slowest_ranks_or_the_average)
{
    bool large = _i;
    trib_op combined_by = TRIB_MIN;
    struct measure_peer peer = {&combined_by, 0, 2, known_times};
    struct measure_plan plan = {.collective = COLLECTIVE_BARRIER,
                                .type = TRIB_F32,
                                .op = TRIB_MIN,
                                .element_size = sizeof(float),
                                .iterations = 100};
    struct measure_result result;

    ck_assert(measure(&peer, &plan, large ? LARGE : 0, &result));
    ck_assert_int_eq(combined_by, large ? TRIB_MAX : TRIB_SUM);
    ck_assert_double_eq(result.p50_us, large ? 50.5 : 25.25);
    ck_assert_double_eq(result.p99_us, large ? 99 : 49.5);
    ck_assert_double_eq(result.mean_us, large ? 50.5 : 25.25);
}
END_TEST

static struct measure_fit fit_of(double first_us, double second_us, double third_us)
{
    struct measure_result results[] = {{.bytes = 1000, .p50_us = first_us},
                                       {.bytes = 2000, .p50_us = second_us},
                                       {.bytes = 16000000, .p50_us = third_us}};
    struct measure_fit fit;

    ck_assert(measure_fit(results, 3, &fit));
    return fit;
}

START_TEST(the_fit_finds_latency_and_cost)
{
    struct measure_result same[] = {{.bytes = 8, .p50_us = 1}, {.bytes = 8, .p50_us = 2}};
    struct measure_fit fit = fit_of(22, 24, 32020);

    ck_assert_double_eq_tol(fit.latency_us, 20, 1e-6);
    ck_assert_double_eq_tol(fit.ns_per_byte, 2, 1e-6);
    ck_assert_double_eq_tol(fit.error, 0, 1e-6);

    fit = fit_of(30, 20, 10);
    ck_assert_double_eq(fit.ns_per_byte, 0);
    ck_assert_double_eq_tol(fit.latency_us, (1 / 30. + 1 / 20. + 1 / 10.) / (1 / 900. + 1 / 400. + 1 / 100.),
                            1e-6);

    fit = fit_of(1, 4, 64000); /* bytes over time are 1000, 500 and 250 */
    ck_assert_double_eq(fit.latency_us, 0);
    ck_assert_double_eq_tol(fit.ns_per_byte, 1000 * 1750. / (1000 * 1000 + 500 * 500 + 250 * 250), 1e-6);

    ck_assert(!measure_fit(same, 2, &fit));
    ck_assert(!measure_fit(same, 0, &fit));
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("measure");
    TCase *tests = tcase_create("measure");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, pattern_expects_what_folding_gives, 1, TRIB_F32_AS_BF16 + 1);
    tcase_add_loop_test(tests, one_wrong_call_is_caught, 0, 2 * FAULT_COUNT);
    tcase_add_loop_test(tests, times_are_the_slowest_ranks_or_the_average, 0, 2);
    tcase_add_test(tests, the_fit_finds_latency_and_cost);
    suite_add_tcase(suite, tests);
    return suite;
}
