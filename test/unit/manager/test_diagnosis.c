/* Who is accused of being late, which links are found faulty, and which ended groups are kept. */
#include "control/manager/connection/peers.h"
#include "control/manager/group/archive.h"
#include "test/unit/unit.h"

#include <stdio.h>

enum {
    CHILDREN = 6,
    LINKS = 4,
    TICKS = 20,
    DATAGRAMS = 1000, /* in a tick, each way */
};

#define TICK (100 * MILLISECOND)

static struct pace_child children[CHILDREN];
static struct pace pace;
static uint64_t now;

static void set_up(void)
{
    memset(children, 0, sizeof children);
    pace = (struct pace){.children = children, .child_count = CHILDREN};
    now = SECOND;
}

/* After `work`, the children open an operation: those in the mask `late` that much after the others. */
static void operate(uint64_t work, unsigned late, uint64_t by)
{
    now += work;
    for (unsigned pass = 0; pass < 2; pass++, now += pass == 1 ? by : 0) {
        for (unsigned child = 0; child < pace.child_count; child++) {
            if ((late >> child & 1) == pass)
                pace_open(&pace, child, now);
        }
    }
}

static struct pace_status status(void)
{
    struct pace_status found = {0};

    pace_describe(&pace, &found);
    return found;
}

START_TEST(a_child_that_is_late_once_in_ten_operations_is_named)
{
    for (unsigned i = 0; i <= 100; i++)
        operate(3 * MILLISECOND, i % 10 ? 0 : 1 << 4, i % 10 ? 0 : 30 * MILLISECOND);
    ck_assert_uint_eq(status().late_child, 4);
    ck_assert_uint_eq(status().late_ns, 30 * MILLISECOND);
    ck_assert_uint_eq(status().late_percent, 50);
}
END_TEST

START_TEST(two_slow_children_do_not_hide_each_other)
{
    for (unsigned i = 0; i < 40; i++)
        operate(MILLISECOND, 1 << 2 | 1 << 5, 10 * MILLISECOND);
    ck_assert(status().late_child == 2 || status().late_child == 5);
    ck_assert_uint_eq(status().late_ns, 10 * MILLISECOND);
}
END_TEST

START_TEST(nobody_is_accused_of_what_is_small_cheap_or_rare)
{
    for (unsigned i = 0; i < 100; i++) {
        if (_i == 0)
            operate(0, 1, 500 * MICROSECOND);
        else if (_i == 1)
            operate(SECOND, 1, 5 * MILLISECOND);
        else
            operate(MILLISECOND, i % 20 == 1, i % 20 == 1 ? SECOND : 0);
    }
    ck_assert_uint_eq(status().late_ns, 0);
}
END_TEST

START_TEST(the_child_most_often_late_is_not_accused_of_the_others_delays)
{
    for (unsigned i = 0; i < 100; i++)
        operate(MILLISECOND, 1 << (i % 5 ? 0 : 1 + i / 5 % 5), (i % 5 ? 5 : 20) * MILLISECOND);
    ck_assert_uint_eq(status().late_ns, 0);
}
END_TEST

/* Two children are the hardest case: each is last half the time, and one long stall outweighs the rest. */
START_TEST(chance_accuses_nobody)
{
    uint64_t chance = _i;

    pace.child_count = 2;
    for (unsigned i = 0; i < 500; i++) {
        chance = chance * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        operate(MILLISECOND, 1 << (chance >> 63), i == 3 ? 10 * SECOND : 5 * MILLISECOND);
    }
    ck_assert_uint_eq(status().late_ns, 0);
}
END_TEST

START_TEST(the_accusation_follows_a_change_in_a_long_job)
{
    for (unsigned i = 0; i < 100000; i++)
        operate(20 * MILLISECOND, 1 << 1, 20 * MILLISECOND);
    ck_assert_uint_eq(status().late_child, 1);
    for (unsigned i = 0; i < 1000; i++)
        operate(20 * MILLISECOND, 1 << 3, 20 * MILLISECOND);
    ck_assert(status().late_ns && status().late_child == 3);
    for (unsigned i = 0; i < 3000; i++)
        operate(20 * MILLISECOND, 0, 0);
    ck_assert_uint_eq(status().late_ns, 0);
}
END_TEST

START_TEST(an_operation_lasts_from_its_first_child_to_its_last_data)
{
    for (unsigned i = 0; i < 3; i++) {
        operate(SECOND, 1, 100 * MICROSECOND);
        pace_extend(&pace, now += 800 * MICROSECOND);
    }
    pace_conclude(&pace);
    pace_extend(&pace, now + SECOND);
    pace_conclude(&pace);
    struct durations latency = status().latency;
    ck_assert_uint_eq(latency.sum_ns, 2700 * MICROSECOND);
    ck_assert_uint_eq(latency.counts[7], 3);
    ck_assert_uint_eq(histogram_bound(7), 1024 * MICROSECOND);
    ck_assert_uint_eq(histogram_bucket(histogram_bound(7)), 7);
    ck_assert_uint_eq(histogram_bucket(histogram_bound(7) + 1), 8);
    ck_assert_uint_eq(histogram_bucket(NEVER), HISTOGRAM_BUCKETS - 1);
}
END_TEST

/* What the first link does in each tick. The others take 100 microseconds and lose nothing. */
static const struct traffic {
    uint64_t round_trip;
    unsigned quick; /* datagrams that take only as long as on the others */
    unsigned bytes, rx_lost, tx_lost;
    enum link_condition condition;
} sound = {100 * MICROSECOND, 0, 1472, 0, 0, LINK_GOOD},
  link_cases[] = {
      {100 * MICROSECOND, 0, 1472, 10, 0, LINK_LOSSY},     {100 * MICROSECOND, 0, 1472, 0, 10, LINK_LOSSY},
      {100 * MICROSECOND, 0, 1472, 1, 1, LINK_GOOD},       {10 * MILLISECOND, 0, 1472, 0, 0, LINK_THROTTLED},
      {10 * MILLISECOND, 0, 1472, 50, 50, LINK_THROTTLED}, /* its queue overflows */
      {10 * MILLISECOND, 500, 1472, 0, 0, LINK_GOOD},      /* a host that is busy at times */
      {10 * MILLISECOND, 0, 40, 0, 0, LINK_GOOD},          /* a distant one with little to say */
};

static void feed(struct peer_record *record, const struct traffic *traffic)
{
    struct reading reading = {{[FIGURE_RX_BYTES] = (uint64_t)DATAGRAMS * traffic->bytes,
                               [FIGURE_TX_BYTES] = (uint64_t)DATAGRAMS * traffic->bytes,
                               [FIGURE_RX_ARRIVED] = DATAGRAMS,
                               [FIGURE_TX_ARRIVED] = DATAGRAMS,
                               [FIGURE_RX_LOST] = traffic->rx_lost,
                               [FIGURE_TX_LOST] = traffic->tx_lost}};

    reading.figures[FIGURE_ROUND_TRIPS + histogram_bucket(traffic->round_trip)] += DATAGRAMS - traffic->quick;
    reading.figures[FIGURE_ROUND_TRIPS + histogram_bucket(sound.round_trip)] += traffic->quick;
    gauge_feed(&record->gauge, &(struct reading){0}, &reading, now - TICK, now);
}

static void carry(struct peers *peers, struct peer_record **records, const struct traffic *first)
{
    for (unsigned tick = 0; tick < TICKS; tick++) {
        now += TICK;
        for (unsigned i = 0; i < LINKS; i++)
            feed(records[i], i ? &sound : first);
        peers_judge(peers, now);
    }
}

START_TEST(a_link_is_judged_by_its_loss_and_its_queue)
{
    static struct peers peers;
    struct peer_record *records[LINKS];

    peers_init(&peers);
    for (unsigned i = 0; i < LINKS; i++)
        records[i] = peers_hold(&peers, &(struct peer){.ip = i});
    carry(&peers, records, &link_cases[_i]);
    for (unsigned i = 0; i < LINKS; i++)
        ck_assert_int_eq(records[i]->condition, i ? LINK_GOOD : link_cases[_i].condition);
    ck_assert_double_eq_tol(gauge_rate(&records[1]->gauge, FIGURE_TX_BYTES), 14720000, 1);

    peers_judge(&peers, now += 60 * SECOND);
    ck_assert_int_eq(records[0]->condition, link_cases[_i].condition);
    carry(&peers, records, &sound);
    ck_assert_int_eq(records[0]->condition, LINK_GOOD);
    peers_destroy(&peers);
}
END_TEST

START_TEST(a_fast_past_does_not_hide_a_throttled_present)
{
    static struct peers peers;
    struct peer_record *records[LINKS];
    struct reading flood = {{[FIGURE_ROUND_TRIPS] = 1000000, [FIGURE_TX_ARRIVED] = 1000000}};

    peers_init(&peers);
    for (unsigned i = 0; i < LINKS; i++)
        records[i] = peers_hold(&peers, &(struct peer){.ip = i});
    gauge_feed(&records[0]->gauge, &(struct reading){0}, &flood, now - TICK, now);
    carry(&peers, records, &(struct traffic){.round_trip = 10 * MILLISECOND, .bytes = 1472, .tx_lost = 50});
    ck_assert_int_eq(records[0]->condition, LINK_THROTTLED);
    ck_assert_double_gt(gauge_loss(&records[0]->gauge, FIGURE_TX_LOST), 0.04);
    peers_destroy(&peers);
}
END_TEST

START_TEST(only_so_many_links_without_connections_are_remembered)
{
    static struct peers peers;
    unsigned count = 0;

    peers_init(&peers);
    struct peer_record *held = peers_hold(&peers, &(struct peer){0});
    for (unsigned i = 0; i < 3 * PEERS_IDLE_MAX; i++)
        peers_release(&peers, peers_hold(&peers, &(struct peer){.ip = i / 2}));
    list_each (struct peer_record, record, &peers.records, node)
        count++;
    ck_assert_uint_eq(count, PEERS_IDLE_MAX + 1);
    ck_assert_ptr_eq(peers_hold(&peers, &(struct peer){0}), held);
    peers_destroy(&peers);
}
END_TEST

START_TEST(busy_tenants_do_not_push_out_a_quiet_one)
{
    static const unsigned tenants[] = {1, 20};
    static struct archive archive;
    struct summary summary = {.key.tenant = "quiet", .roster = 1};

    archive_init(&archive);
    archive_add(&archive, &summary);
    for (unsigned i = 0; i < 5 * ARCHIVE_MAX; i++) {
        snprintf(summary.key.tenant, sizeof summary.key.tenant, "busy%u", i % tenants[_i]);
        summary.roster += 2;
        archive_add(&archive, &summary);
    }
    ck_assert_uint_eq(archive.count, _i ? ARCHIVE_MAX : ARCHIVE_PER_TENANT + 1);
    ck_assert_str_eq(archive_find(&archive, 1)->key.tenant, "quiet");
    ck_assert_ptr_nonnull(archive_find(&archive, summary.roster));
    ck_assert_ptr_null(archive_find(&archive, 3));
    archive_destroy(&archive);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("diagnosis");
    TCase *tests = tcase_create("diagnosis");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, a_child_that_is_late_once_in_ten_operations_is_named);
    tcase_add_test(tests, two_slow_children_do_not_hide_each_other);
    tcase_add_loop_test(tests, nobody_is_accused_of_what_is_small_cheap_or_rare, 0, 3);
    tcase_add_test(tests, the_child_most_often_late_is_not_accused_of_the_others_delays);
    tcase_add_loop_test(tests, chance_accuses_nobody, 0, 10);
    tcase_add_test(tests, the_accusation_follows_a_change_in_a_long_job);
    tcase_add_test(tests, an_operation_lasts_from_its_first_child_to_its_last_data);
    tcase_add_loop_test(tests, a_link_is_judged_by_its_loss_and_its_queue, 0,
                        sizeof link_cases / sizeof *link_cases);
    tcase_add_test(tests, a_fast_past_does_not_hide_a_throttled_present);
    tcase_add_test(tests, only_so_many_links_without_connections_are_remembered);
    tcase_add_loop_test(tests, busy_tenants_do_not_push_out_a_quiet_one, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
