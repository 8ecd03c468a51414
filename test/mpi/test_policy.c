#include "client/mpi/policy.h"
#include "test/unit/unit.h"

#include <stdlib.h>
#include <string.h>

static char error[512];

static struct policy policy_of(const char *rules)
{
    struct policy policy;

    setenv("TRIB_MPI_OFFLOAD", rules, 1);
    ck_assert_msg(policy_read(&policy, error, sizeof error), "%s", error);
    return policy;
}

static const struct {
    const char *rules;
    size_t bytes;
    enum outcome outcome;
} decisions[] = {
    {"all", 1, OUTCOME_OFFLOADED},
    {"all", 0, OUTCOME_EMPTY},
    {"all=off", 1, OUTCOME_SETTING},
    {"all=off,bcast", SIZE_MAX >> 2, OUTCOME_OFFLOADED},
    {"bcast,all=0", 8, OUTCOME_SETTING},
    {"bcast=8-64K", 7, OUTCOME_SIZE},
    {"bcast=8-64K", 8, OUTCOME_OFFLOADED},
    {"bcast=8-64K", 65536, OUTCOME_OFFLOADED},
    {"bcast=8-64KiB", 65536, OUTCOME_OFFLOADED},
    {"bcast=8-64K", 65537, OUTCOME_SIZE},
    {" BCAST = -1m ,\r\n", 1 << 20, OUTCOME_OFFLOADED},
    {"all=-1M", (1 << 20) + 1, OUTCOME_SIZE},
    {"bcast=3G-", (3UL << 30) - 1, OUTCOME_SIZE},
    {"bcast=3G-", 3UL << 30, OUTCOME_OFFLOADED},
};

START_TEST(later_rules_win_and_ranges_hold_both_ends)
{
    struct policy policy = policy_of(decisions[_i].rules);

    for (int hosts = 2; hosts < 100; hosts++)
        ck_assert_int_eq(policy_decide(&policy, KIND_BCAST, hosts, decisions[_i].bytes),
                         decisions[_i].outcome);
}
END_TEST

START_TEST(sizes_that_ranks_do_not_share_decide_nothing)
{
    struct policy policy = policy_of("all,gatherv=off,all=1K-2K");

    ck_assert_int_eq(policy_decide(&policy, KIND_ALLTOALLV, 4, 0), OUTCOME_OFFLOADED);
    ck_assert_int_eq(policy_decide(&policy, KIND_BARRIER, 4, 0), OUTCOME_OFFLOADED);
    ck_assert_int_eq(policy_decide(&policy, KIND_GATHERV, 4, 1500), OUTCOME_SETTING);
}
END_TEST

static const struct {
    const char *variable, *value, *error;
} refusals[] = {
    {"TRIB_MPI_OFFLOAD", "scan", "no collective \"scan\""},
    {"TRIB_MPI_OFFLOAD", "=on", "no collective \"\""},
    {"TRIB_MPI_OFFLOAD", "bcast=", "\"\" is not on, off or a range"},
    {"TRIB_MPI_OFFLOAD", "bcast=64K", "\"64K\" is not"},
    {"TRIB_MPI_OFFLOAD", "bcast=-", "\"-\" is not"},
    {"TRIB_MPI_OFFLOAD", "bcast=2K-1K", "\"2K-1K\" is not"},
    {"TRIB_MPI_OFFLOAD", "bcast=1-2KB", "\"1-2KB\" is not"},
    {"TRIB_MPI_OFFLOAD", "bcast=-9999999999G", "is not"},
    {"TRIB_MPI_OFFLOAD", "bcast=99999999999999999999-", "is not"},
    {"TRIB_MPI_OFFLOAD", "gatherv=-1K", "gatherv has no size"},
    {"TRIB_MPI_OFFLOAD", "\x1b[2J", "\"?[2J\""},
    {"TRIB_MPI_REQUIRE", "2", "TRIB_MPI_REQUIRE: \"2\" is neither"},
    {"TRIB_MPI_JOIN_AFTER", "-1", "not a number of calls"},
};

START_TEST(wrong_settings_are_named)
{
    struct policy policy;

    setenv(refusals[_i].variable, refusals[_i].value, 1);
    ck_assert(!policy_read(&policy, error, sizeof error));
    ck_assert_msg(strstr(error, refusals[_i].error), "%s", error);
    unsetenv(refusals[_i].variable);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("mpi-policy");
    TCase *cases = tcase_create("policy");

    tcase_add_loop_test(cases, later_rules_win_and_ranges_hold_both_ends, 0,
                        sizeof decisions / sizeof *decisions);
    tcase_add_test(cases, sizes_that_ranks_do_not_share_decide_nothing);
    tcase_add_loop_test(cases, wrong_settings_are_named, 0, sizeof refusals / sizeof *refusals);
    suite_add_tcase(suite, cases);
    return suite;
}
