/* Each limit on a tenant refuses by name, and admits again once there is room. */
#include "control/manager/state.h"
#include "test/unit/manager/rack.h"

static void limit(struct tenant_limits limits)
{
    rack.manager->config.limits = limits;
}

static void require_refusal(const struct failure *failure, const char *words)
{
    ck_assert_int_eq(failure->fault, FAULT_REFUSED);
    ck_assert_msg(strstr(failure->text, words), "\"%s\" lacks \"%s\"", failure->text, words);
}

static void quit(struct client *client)
{
    session_desert(&client->session, &client->membership, &(struct failure){FAULT_RANK_LEFT, "left"},
                   &(struct failure){FAULT_RANK_LEFT, "left"});
    rack_run(20 * MILLISECOND);
}

static void require_nothing_counted(void)
{
    rack_run(SECOND);
    const struct usage *usage = &rack.manager->common_usage;
    ck_assert_uint_eq(usage->waiters + usage->forming + usage->groups + usage->heap_bytes, 0);
}

static const struct {
    struct tenant_limits limits;
    unsigned size;
    const char *words;
} group_cases[] = {
    {{.groups = 1}, 1, "switch leaf0 has reached its limit of 1 groups; raise `max_tenant_groups`"},
    {{.groups = 1}, 2, "1 forming groups; raise `max_tenant_groups`"},
    {{.waiters = 1}, 2, "1 ranks and leaves waiting for groups to form; raise `max_tenant_waiters`"},
    {{.heap_bytes = 20000}, 1, "20000 bytes of bookkeeping for groups; raise `max_tenant_heap`"},
};

START_TEST(a_group_too_many_is_refused_until_one_has_ended)
{
    unsigned size = group_cases[_i].size;
    enum membership_state admitted = size == 1 ? MEMBERSHIP_SEALED : MEMBERSHIP_OFFERED;

    limit(group_cases[_i].limits);
    struct client *first = rack_join(0, "first", 0, size);
    ck_assert_int_eq(first->membership.state, admitted);
    require_refusal(&rack_join(1, "second", 0, size)->membership.failure, group_cases[_i].words);
    quit(first);
    struct client *third = rack_join(2, "third", 0, size);
    ck_assert_int_eq(third->membership.state, admitted);
    quit(third);
    require_nothing_counted();
}
END_TEST

START_TEST(a_connection_too_many_is_refused_until_one_has_closed)
{
    limit((struct tenant_limits){.connections = 1});
    struct client *first = rack_connect(0);
    require_refusal(&rack_connect(1)->session.dialer.refusal,
                    "1 connections; raise `max_tenant_connections`");
    session_close(&first->session);
    first->started = false;
    rack_run(MILLISECOND);
    ck_assert(session_connected(&rack_connect(2)->session));
}
END_TEST

START_TEST(a_full_address_does_not_keep_others_out)
{
    struct failure refusal;

    limit((struct tenant_limits){.address_connections = 1});
    rack_connect(0);
    ck_assert(session_connected(&rack_connect(1)->session));
    ck_assert(!usage_admits_host(rack.manager, "any other name", 1, &refusal));
    require_refusal(&refusal, "1 connections from one address; raise `max_address_connections`");
}
END_TEST

/* A connection and a new group count one each, and a rank that joins a forming group nothing. */
START_TEST(joins_past_the_rate_are_refused_until_time_has_passed)
{
    limit((struct tenant_limits){.join_rate = 3});
    rack_join(0, "first", 0, 2);
    ck_assert_int_eq(rack_join(1, "first", 1, 2)->membership.state, MEMBERSHIP_SEALED);
    struct offer offer = {0};
    struct failure refusal;
    ck_assert(!usage_admits_offer(rack.manager, &offer, true, &refusal));
    require_refusal(&refusal, "3 new connections and groups a second; raise `max_join_rate`");

    unsigned recovered = 0;
    for (offer.roster = 1; recovered < 100000 && usage_admits_offer(rack.manager, &offer, true, &refusal);)
        recovered++;
    ck_assert_uint_eq(recovered, 65536 + 3);
    rack_run(SECOND);
    ck_assert_int_eq(rack_join(2, "second", 0, 1)->membership.state, MEMBERSHIP_SEALED);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("usage");
    TCase *tests = tcase_create("limits");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, rack_open, rack_close);
    tcase_add_loop_test(tests, a_group_too_many_is_refused_until_one_has_ended, 0,
                        sizeof group_cases / sizeof *group_cases);
    tcase_add_test(tests, a_connection_too_many_is_refused_until_one_has_closed);
    tcase_add_test(tests, a_full_address_does_not_keep_others_out);
    tcase_add_test(tests, joins_past_the_rate_are_refused_until_time_has_passed);
    suite_add_tcase(suite, tests);
    return suite;
}
