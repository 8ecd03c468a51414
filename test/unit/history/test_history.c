/* The checker must pass what a correct server can show, and name each kind of planted fault. */
#include "test/history/history.h"
#include "test/unit/unit.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (int)(sizeof(array) / sizeof(*(array)))

static const struct {
    const char *fault; /* NULL: correct */
    const char *lines; /* separated by semicolons */
} examples[] = {
    {NULL, "# nothing"},
    {NULL, "1 9 a write k x = ok;2 3 b read k = nil;4 5 b read k = x"},
    {"not linearizable", "1 9 a write k x = ok;2 3 b read k = x;4 5 c read k = nil"},
    {"not linearizable", "1 2 a write k x = ok;3 4 a write k y = ok;5 6 b read k = x"},
    {NULL, "1 2 a write k x = ok;3 4 b read other = nil"},
    {NULL, "1 2 a cas k nil x = yes nil;1 2 b cas k nil y = no x;3 4 a delete k = yes;5 6 a delete k = no"},
    {"not linearizable", "1 2 a cas k nil x = yes nil;1 2 b cas k nil y = yes nil"},
    {"not linearizable", "1 2 a write k x = ok;3 4 a delete k = yes;5 6 a read k = x"},
    {NULL, "1 2 a faa k 12 = 0;3 4 a faand k 10 = 12;5 6 a faor k 3 = 8;7 8 a faxor k 6 = 11;"
           "9 10 a fanand k 7 = 13;11 12 a fasub k 4 = -6;13 14 a read k = -10"},
    {NULL, "1 2 a write k 9223372036854775807 = ok;3 4 a faa k 1 = 9223372036854775807;"
           "5 6 a read k = -9223372036854775808"},
    {NULL, "1 2 a casub k 1 ge 1 = no 0;3 4 a read k = nil;5 6 a casub k 2 eq 0 = yes 0;"
           "7 8 a caadd k 5 le 0 = yes -2;9 10 a read k = 3"},
    {"not linearizable", "1 2 a casub k 1 ge 1 = yes 0"},
    {NULL, "1 2 a write k x = ok;3 4 a faa k 1 = type"},
    {"not linearizable", "1 2 a faa k 1 = type"},
    {"not linearizable", "1 2 a faa k 1 = 0;1 2 b faa k 1 = 0"},
    {"not linearizable", "1 2 a faa k 1 = 0;3 4 a read k = 2"},
    {NULL, "1 - a faa k 1 = ?;3 4 b read k = nil;5 6 b read k = 1"},
    {NULL, "1 2 a faa k 1 = ?;3 4 b read k = nil"},
    {"not linearizable", "1 - a faa k 1 = ?;3 4 b read k = 2"},
    {"not linearizable", "1 2 a faa k 1 = ?;3 4 b read k = nil;5 6 b read k = 1"},
    {"not linearizable", "3 - a faa k 1 = ?;1 2 b read k = 1"},

    {NULL, "1 4 a next s 3 = 2;2 3 b next s 1 = 1;5 6 a next s 1 = 5"},
    {"issued twice", "1 4 a next s 3 = 1;2 3 b next s 1 = 3"},
    {"went back", "1 2 a next s 1 = 2;3 4 - crash leaf0 = ok;5 6 b next s 1 = 1"},
    {"gap", "1 2 a next s 1 = 1;5 6 b next s 1 = 3"},
    {NULL, "1 2 a next s 1 = 1;3 4 - crash leaf0 = ok;5 6 b next s 1 = 900"},
    {"gap", "1 2 - crash leaf0 = ok;3 4 a next s 1 = 1;5 6 b next s 1 = 900"},
    {NULL, "1 2 a next s 1 = 1;1 - c next s 2 = ?;5 6 b next s 1 = 4"},
    {"gap", "1 2 a next s 1 = 1;1 - c next s 1 = ?;5 6 b next s 1 = 3;7 8 b next s 1 = 5"},
    {NULL, "1 2 a next s 1 = 1;3 4 a advance s 50 = ok;5 6 b next s 1 = 50"},
    {"gap", "1 2 a next s 1 = 1;3 4 a advance s 50 = ok;5 6 b next s 1 = 51"},
    {"went back", "1 2 a next s 1 = 1;3 4 a advance s 50 = ok;5 6 b next s 1 = 2"},

    {NULL, "1 2 a lock l shared = 1 9;1 3 b lock l shared = 2 5;1 9 c lock l exclusive = 7 12"},
    {"mutual exclusion", "1 2 a lock l exclusive = 1 9;1 8 b lock l exclusive = 2 12"},
    {"mutual exclusion", "1 2 a lock l shared = 1 9;1 3 b lock l shared = 2 5;1 7 c lock l exclusive = 7 12"},
    {"mutual exclusion", "1 2 a lock l exclusive = 1 9;1 3 b lock l shared = 2 5"},
    {NULL, "1 20 a lock l exclusive = 1 5;1 8 b lock l exclusive = 2 30"},
    {"token order", "1 2 a lock l exclusive = 2 3;1 4 b lock l exclusive = 1 5"},
    {"token order", "1 2 a lock l shared = 2 9;3 4 b lock l shared = 1 9"},
    {"issued twice", "1 2 a lock l exclusive = 1 3;4 5 b lock l exclusive = 1 6"},

    {"malformed", "1 2 a swap k = ok"},
    {"malformed", "2 1 a read k = nil"},
    {"malformed", "1 - a read k = nil"},
    {"malformed", "1 2 a faa k x = 0"},
    {"malformed", "1 2 a read k ="},
    {"malformed", "1 2 a read k = x y"},
    {"malformed", "1"},
};

static void expect(struct history *history, const char *wanted)
{
    const char *fault = history_check(history);

    if (wanted ? !fault || strncmp(fault, wanted, strlen(wanted)) != 0 : fault != NULL) {
        history_print(history, stderr);
        ck_abort_msg("wanted %s, found %s", wanted ? wanted : "no fault", fault ? fault : "none");
    }
    history_free(history);
}

START_TEST(example_gets_its_verdict)
{
    struct history *history = history_new();

    for (const char *line = examples[_i].lines; *line; line += *line == ';') {
        int length = (int)strcspn(line, ";");

        history_add(history, "%.*s", length, line);
        line += length;
    }
    expect(history, examples[_i].fault);
}
END_TEST

struct call {
    int start, end;
    enum {
        READ,
        WRITE,
        ADD
    } verb;
    int operand, result;
    bool unknown;
};

static int effect(const struct call *call, int value)
{
    if (call->verb == READ)
        return value;
    return call->verb == WRITE ? call->operand : value + call->operand;
}

/* Calls that take effect 10 apart from time 100, and start and end up to `spread` from then. */
static void invent(struct call *calls, int count, int spread, int unknown_one_in, unsigned *seed)
{
    for (int i = 0, value = 0; i < count; i++) {
        struct call *call = &calls[i];

        call->start = 100 + 10 * i - rand_r(seed) % spread;
        call->end = 100 + 10 * i + rand_r(seed) % spread;
        call->verb = rand_r(seed) % 3;
        call->operand = 1 + rand_r(seed) % 3;
        call->result = value;
        call->unknown = rand_r(seed) % unknown_one_in == 0;
        if (!call->unknown || rand_r(seed) % 2)
            value = effect(call, value);
    }
}

static struct history *record(const struct call *calls, int count)
{
    struct history *history = history_new();

    history_add(history, "0 0 a write k 0 = ok");
    for (const struct call *call = calls; call < calls + count; call++) {
        char result[16];

        snprintf(result, sizeof(result),
                 call->unknown         ? "?"
                 : call->verb == WRITE ? "ok"
                                       : "%d",
                 call->result);
        if (call->verb == READ)
            history_add(history, "%d %d a read k = %s", call->start, call->end, result);
        else
            history_add(history, "%d %d a %s k %d = %s", call->start, call->end,
                        call->verb == WRITE ? "write" : "faa", call->operand, result);
    }
    return history;
}

/* The definition itself, with none of the checker's short cuts. */
static bool some_order_fits(const struct call *calls, int count, unsigned placed, int value)
{
    for (int i = 0; i < count; i++) {
        const struct call *call = &calls[i];
        bool ready = !(placed & 1U << i);

        for (int j = 0; j < count; j++)
            ready &= placed & 1U << j || calls[j].end >= call->start;
        if (ready && call->unknown && some_order_fits(calls, count, placed | 1U << i, value))
            return true;
        if (ready && (call->unknown || call->verb == WRITE || call->result == value) &&
            some_order_fits(calls, count, placed | 1U << i, effect(call, value)))
            return true;
    }
    return placed == (1U << count) - 1;
}

START_TEST(search_agrees_with_trying_every_order)
{
    int rounds = 20000, faulty = 0;

    for (unsigned seed = 1; rounds--;) {
        struct call calls[7];

        invent(calls, COUNT(calls), 30, 3, &seed);
        calls[rand_r(&seed) % COUNT(calls)].result = rand_r(&seed) % 6;

        bool correct = some_order_fits(calls, COUNT(calls), 0, 0);
        faulty += !correct;
        expect(record(calls, COUNT(calls)), correct ? NULL : "not linearizable");
    }
    ck_assert_int_gt(faulty, 2000);
}
END_TEST

START_TEST(one_wrong_result_in_a_long_history_is_found)
{
    static struct call calls[20000];
    unsigned seed = 1;

    invent(calls, COUNT(calls), 60, 50, &seed);
    expect(record(calls, COUNT(calls)), NULL);
    calls[15000] = (struct call){calls[15000].start, calls[15000].end, READ, .result = -1};
    expect(record(calls, COUNT(calls)), "not linearizable");
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("history");
    TCase *tests = tcase_create("history");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, example_gets_its_verdict, 0, COUNT(examples));
    tcase_add_test(tests, search_agrees_with_trying_every_order);
    tcase_add_test(tests, one_wrong_result_in_a_long_history_is_found);
    suite_add_tcase(suite, tests);
    return suite;
}
