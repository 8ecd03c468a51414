/* Ordered multicast, step by step. */
#include "test/sim/spaces/rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const uint8_t zeros[SPACE_MESSAGE_MAX];

static void ignore(struct subscription *subscription, const struct failure *failure)
{
    (void)subscription, (void)failure;
}

static void settle(unsigned user)
{
    world_poke(&rig.users[user].node);
    rig_run(20 * MILLISECOND);
}

static struct subscription *subscribe(unsigned user, uint64_t from)
{
    struct subscription *subscription = subscription_start(rig_space(user, DURABLE), "t", from, ignore, NULL);

    settle(user);
    return subscription;
}

/* Returns the last stamp. */
static uint64_t publish(unsigned count, size_t size)
{
    uint64_t stamp = 0;

    while (count--) {
        stamp = rig_ask(rig_space(0, DURABLE), "t",
                        (struct record){.code = REQUEST_PUBLISH, .data = zeros, .data_size = (uint16_t)size})
                    ->answer.words[0];
    }
    rig_run(20 * MILLISECOND);
    return stamp;
}

/* Takes all that there is, as "first-last" for messages in a row, with "!" before a gap and "R" before one
 * that a restart made. */
static const char *drain(struct subscription *subscription, unsigned user)
{
    static char text[256];
    char *end = text, *run = NULL;
    uint64_t first = 0;

    *text = '\0';
    for (struct delivery *delivery; (delivery = subscription_take(subscription)) ||
                                    (settle(user), delivery = subscription_take(subscription));
         free(delivery)) {
        if (delivery->missed) {
            end += sprintf(end, "%c%" PRIu64 "-%" PRIu64 " ", delivery->restarted ? 'R' : '!',
                           delivery->stamp, delivery->stamp + delivery->missed - 1);
            run = NULL;
            continue;
        }
        first = run ? first : delivery->stamp;
        run = run ? run : end;
        end = run + sprintf(run, "%" PRIu64 "-%" PRIu64 " ", first, delivery->stamp);
    }
    return text;
}

START_TEST(a_subscriber_starts_where_it_asks)
{
    publish(5, 16);
    struct subscription *past = subscribe(1, 3), *now = subscribe(2, 0), *future = subscribe(3, 8);
    publish(5, 16);
    ck_assert_str_eq(drain(past, 1), "3-10 ");
    ck_assert_str_eq(drain(now, 2), "6-10 ");
    ck_assert_str_eq(drain(future, 3), "8-10 ");
}

START_TEST(a_subscriber_that_falls_behind_is_told_exactly_what_it_missed)
{
    rig.site.home->config.history_bytes = 100 * 64;
    rig_restart(MILLISECOND);
    struct subscription *slow = subscribe(1, 0);
    publish(3000, 48);
    ck_assert_str_eq(drain(slow, 1), "1-1024 !1025-2900 2901-3000 ");
}

START_TEST(a_restart_is_a_gap_and_stamps_go_on_above_it)
{
    struct subscription *subscription = subscribe(1, 0);

    publish(3, SPACE_MESSAGE_MAX);
    rig_restart(MILLISECOND);
    ck_assert_uint_eq(publish(2, 16), 1027);
    ck_assert_str_eq(drain(subscription, 1), "1-3 R4-1025 1026-1027 ");
}

START_TEST(history_leaves_room_for_other_spaces_and_gives_way_in_its_own)
{
    rig.site.home->config.pool_bytes = 4 << 20;
    rig.site.home->config.history_bytes = 1 << 30;
    rig_restart(MILLISECOND);
    ck_assert_uint_eq(publish(2000, SPACE_MESSAGE_MAX), 2000);
    ck_assert_uint_eq(rig_word(rig_space(1, VOLATILE), "n", REQUEST_NEXT, 1), 1);
    for (unsigned i = 0; i < 1000; i++) {
        char name[16];

        sprintf(name, "k%u", i);
        ck_assert_int_eq(rig_ask(rig_space(0, DURABLE), name,
                                 (struct record){.code = REQUEST_WRITE, .data = zeros, .data_size = 800})
                             ->failure.fault,
                         FAULT_NONE);
    }
    ck_assert_int_eq(strncmp(drain(subscribe(1, 1), 1), "!1-", 3), 0);
}

START_TEST(a_topic_that_was_only_listened_to_goes_away)
{
    struct subscription *subscription = subscribe(1, 0);

    ck_assert_uint_eq(site_total(&rig.site, "topics"), 1);
    subscription_end(subscription);
    settle(1);
    ck_assert_uint_eq(site_total(&rig.site, "topics"), 0);
}

Suite *unit_suite(void)
{
    const TTest *tests[] = {a_subscriber_starts_where_it_asks,
                            a_subscriber_that_falls_behind_is_told_exactly_what_it_missed,
                            a_restart_is_a_gap_and_stamps_go_on_above_it,
                            history_leaves_room_for_other_spaces_and_gives_way_in_its_own,
                            a_topic_that_was_only_listened_to_goes_away,
                            NULL};

    return rig_suite("topics", tests);
}
