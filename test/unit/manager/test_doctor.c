/* What `tribctl doctor` makes of rows that the lab cannot produce at will. */
#include "control/ctl/diagnosis.h"
#include "test/unit/unit.h"

#include <stdio.h>
#include <string.h>

#define NOW 1000000000 /* 2001-09-09T01:46:40Z */
#define DROP(reason, count, time)                                                                    \
    "'drop': [{'reason': '" reason "', 'port': 'p1', 'count': " #count ", 'last': '2001-09-09T" time \
    ".000Z', 'advice': 'Do this'}]"
#define LAG(who, link)                                                              \
    "'group': [{'state': 'active', 'tenant': 'default', 'name': 'g', 'last': '" who \
    "', 'last_by_us': 25000, 'last_link': '" link "'}]"
#define FAILED(name, age) \
    "{'state': 'failed', 'tenant': 't', 'name': '" name "', 'age_s': " #age ", 'reason': 'rank 1 died'}"

#define TWICE(text) text text
#define LONG_NAME TWICE(TWICE(TWICE("fifteen letters")))

static const struct {
    const char *rows;
    unsigned count;
    const char *problem, *words;
} cases[] = {
    {"'lcore': [{'worker': 0, 'busy_percent': 60.0}, {'worker': 1, 'busy_percent': 99.0}]", 1,
     "saturated-lcore", "Worker 1 of leaf0 is busy 99%"},
    {DROP("no-mbuf", 500, "01:46:30"), 1, "drops", "500 packets on port p1 as no-mbuf"},
    {DROP("no-mbuf", 500, "01:40:00"), 0, NULL, NULL},
    {DROP("no-mbuf", 1, "01:46:30"), 0, NULL, NULL},
    {DROP("duplicate", 500, "01:46:30"), 0, NULL, NULL},
    {"'port': [{'name': 'p1', 'rx_missed': 900}], 'earlier': {'port': [{'name': 'p1', 'rx_missed': 700}]}", 1,
     "drops", "no room for 200 packets"},
    {"'port': [{'name': 'p1', 'rx_missed': 900}], 'earlier': {'port': [{'name': 'p1', 'rx_missed': 900}]}", 0,
     NULL, NULL},
    {LAG("rank 7", "good"), 1, "slow-rank", "habitually last, by 25 ms"},
    {LAG("rank 7", "lossy"), 1, "delayed-by-link", "Its link is lossy"},
    {LAG("switch leaf1", "good"), 1, "slow-rack", "switch leaf1 is habitually last"},
    {"'peer': [{'kind': 'host', 'condition': 'lossy', 'idle_s': 301}]", 0, NULL, NULL},
    {"'peer': [{'kind': 'parent', 'name': 'top', 'condition': 'lossy'}]}, {'switch': [{'name': 'top'}], "
     "'peer': [{'kind': 'child', 'name': 'leaf0', 'condition': 'throttled'}]",
     1, "throttled-link", "and leaf0 is throttled"},
    {"'ended': [{'state': 'failed', 'tenant': '" LONG_NAME "', 'job': '" LONG_NAME "', 'name': '" LONG_NAME
     "', 'reason': '" LONG_NAME "END'}]",
     1, "failed", "END."},
    {"'ended': [" FAILED("a", 301) "]", 0, NULL, NULL},
    {"'ended': [" FAILED("a", 9) "," FAILED("b", 8) "," FAILED("c", 7) "," FAILED("d", 6) "]", 3, "failed",
     "\"d\" (tenant \"t\") failed 6 s ago: rank 1 died"},
};

START_TEST(rows_lead_to_their_finding)
{
    char text[1024];

    snprintf(text, sizeof text, "[{'switch': [{'name': 'leaf0'}], %s}]", cases[_i].rows);
    for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    json_t *switches = json_loads(text, 0, NULL);
    ck_assert_ptr_nonnull(switches);
    json_t *findings = diagnose(switches, NOW);
    const char *problem, *finding, *advice;

    ck_assert_uint_eq(json_array_size(findings), cases[_i].count);
    if (cases[_i].count) {
        ck_assert_int_eq(json_unpack(json_array_get(findings, 0), "{ss ss ss}", "problem", &problem,
                                     "finding", &finding, "advice", &advice),
                         0);
        ck_assert_str_eq(problem, cases[_i].problem);
        ck_assert_msg(strstr(finding, cases[_i].words), "%s", finding);
    }
    json_decref(findings);
    json_decref(switches);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("doctor");
    TCase *tests = tcase_create("doctor");

    tcase_add_loop_test(tests, rows_lead_to_their_finding, 0, sizeof cases / sizeof *cases);
    suite_add_tcase(suite, tests);
    return suite;
}
