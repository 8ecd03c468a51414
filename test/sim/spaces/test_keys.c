/* Keys and sequences, step by step. The first three tests are faults that other services have had. */
#include "test/sim/spaces/rig.h"

#include <stdio.h>
#include <stdlib.h>

#define DISK rig_space(0, DURABLE)
#define MEMORY rig_space(0, VOLATILE)

enum {
    MANY = 5000
};

static struct call_back calls[MANY];

static const char *numbered(unsigned number, int width)
{
    static char name[SPACE_NAME_MAX + 1];

    sprintf(name, "k%0*u", width, number);
    return name;
}

static enum fault write_key(struct space *space, const char *name, const char *value, uint64_t ttl_ms)
{
    return rig_ask(space, name, rig_writing(value, ttl_ms))->failure.fault;
}

START_TEST(a_retried_increment_is_applied_once_and_in_order)
{
    rig.world.weather =
        (struct weather){.loss = 0.2, .duplication = 0.3, .reordering = 0.3, .longest_delay = SECOND};
    for (unsigned i = 0; i < MANY; i++)
        rig_start(&calls[i], DISK, "n", (struct record){.code = REQUEST_FAA, .words = {1}});
    for (unsigned i = 0; i < MANY; i++)
        ck_assert_uint_eq(rig_wait(&calls[i])->answer.words[0], i);
    ck_assert_str_eq(rig_read(DISK, "n"), "5000");
    ck_assert_uint_gt(session_totals(&rig.users[0].session).resent, 0);
    ck_assert_uint_lt(rig.site.disk.commits, MANY / 20);
}

START_TEST(counters_do_not_wrap_early)
{
    for (unsigned bits = 31; bits < 64; bits += bits == 31 ? 1 : 31) {
        uint64_t edge = UINT64_C(1) << bits;

        rig_word(DISK, "s", REQUEST_ADVANCE, edge - 1);
        ck_assert_uint_eq(rig_word(DISK, "s", REQUEST_NEXT, 1), edge);
        rig_word(DISK, numbered(bits, 0), REQUEST_FAA, edge - 1);
        rig_word(DISK, numbered(bits, 0), REQUEST_FAA, 1);
        ck_assert_uint_eq(rig_word(DISK, numbered(bits, 0), REQUEST_FAA, 0), edge);
    }
    ck_assert_str_eq(rig_read(DISK, "k63"), "-9223372036854775808");
    rig_word(DISK, "s", REQUEST_ADVANCE, UINT64_MAX - 1);
    ck_assert_int_eq(rig_ask(DISK, "s", (struct record){.code = REQUEST_NEXT, .words = {2}})->failure.fault,
                     FAULT_FULL);
    ck_assert_uint_eq(rig_word(DISK, "s", REQUEST_NEXT, 1), UINT64_MAX);
    rig_restart(MILLISECOND);
    ck_assert_int_eq(rig_ask(DISK, "s", (struct record){.code = REQUEST_NEXT, .words = {1}})->failure.fault,
                     FAULT_FULL);
}

START_TEST(a_sequence_never_goes_back)
{
    uint64_t last = 0;

    for (unsigned run = 0; run < 12; run++) {
        for (unsigned i = 0; i < run * run; i++) {
            uint64_t first = rig_word(MEMORY, "s", REQUEST_NEXT, 100);

            ck_assert(i ? first == last + 1 : first > last);
            last = first + 99;
        }
        rig.site.home->config.workers = 1 + run % 3;
        rig_restart(MILLISECOND);
    }
    ck_assert_uint_ge(rig_word(MEMORY, "s", REQUEST_ADVANCE, 5), last);
}

START_TEST(a_lone_request_costs_one_datagram_each_way)
{
    rig_word(MEMORY, "n", REQUEST_FAA, 1);
    rig_run(50 * MILLISECOND);
    struct session_totals before = session_totals(&rig.users[0].session);
    for (unsigned i = 0; i < 200; i++)
        rig_word(MEMORY, "n", REQUEST_FAA, 1);
    struct session_totals after = session_totals(&rig.users[0].session);
    ck_assert_uint_eq(after.sent - before.sent, 200);
    ck_assert_uint_eq(after.received - before.received, 200);
}

START_TEST(only_canonical_decimal_is_an_integer)
{
    static const char *const others[] = {"",
                                         "-",
                                         "+1",
                                         "01",
                                         "-0",
                                         "1 ",
                                         "1.0",
                                         "9223372036854775808",
                                         "-9223372036854775809",
                                         "18446744073709551617"};

    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        write_key(DISK, "n", others[i], 0);
        ck_assert_int_eq(
            rig_ask(DISK, "n", (struct record){.code = REQUEST_FAA, .words = {1}})->failure.fault,
            FAULT_NOT_AN_INTEGER);
        ck_assert_str_eq(rig_read(DISK, "n"), others[i]);
    }
}

START_TEST(a_read_waits_only_for_the_commit_of_what_it_saw)
{
    write_key(DISK, "old", "1", 0);
    rig.site.disk.slowest = 10 * SECOND;
    rig_start(&calls[0], DISK, "new", rig_writing("2", 0));
    rig_run(MILLISECOND);
    rig_start(&calls[1], rig_space(1, DURABLE), "new", (struct record){.code = REQUEST_READ});
    ck_assert_str_eq(rig_read(rig_space(2, DURABLE), "old"), "1");
    rig_run(MILLISECOND);
    ck_assert(!calls[0].done && !calls[1].done);
    ck_assert_str_eq(rig_wait(&calls[1])->data, "2");
}

START_TEST(a_failed_commit_is_undone)
{
    const struct record doomed[] = {
        rig_writing("a value too long for the block that the key has had so far", 0),
        {.code = REQUEST_FAA, .words = {5}},
        {.code = REQUEST_DELETE},
        rig_writing("new", 0),
        {.code = REQUEST_NEXT, .words = {100000}}};

    for (unsigned i = 0; i < 3; i++)
        write_key(DISK, numbered(i, 0), "7", 0);
    rig_word(DISK, "k4", REQUEST_NEXT, 3);
    rig.site.disk.failure = 1;
    for (unsigned i = 0; i < 5; i++)
        rig_start(&calls[i], DISK, numbered(i, 0), doomed[i]);
    for (unsigned i = 0; i < 5; i++)
        ck_assert_int_eq(rig_wait(&calls[i])->failure.fault, FAULT_FULL);
    for (unsigned i = 0; i < 4; i++)
        ck_assert_str_eq(rig_read(DISK, numbered(i, 0)), i < 3 ? "7" : "nil");
    ck_assert_uint_eq(rig_word(DISK, "k4", REQUEST_NEXT, 1), 4);
}

START_TEST(growth_on_a_tight_disk_fails_alone)
{
    write_key(DISK, "n", "0", 0);
    rig_word(DISK, "s", REQUEST_NEXT, 1);
    rig.site.disk.tight = true;
    rig_word(DISK, "n", REQUEST_FAA, 1);
    for (unsigned i = 0; i < 300; i += 3) {
        rig_start(&calls[i], rig_space(1, DURABLE), numbered(i, 0),
                  i % 2 ? rig_writing("new", 0) : (struct record){.code = REQUEST_NEXT, .words = {1}});
        rig_start(&calls[i + 1], DISK, "n", (struct record){.code = REQUEST_FAA, .words = {1}});
        rig_start(&calls[i + 2], DISK, "s",
                  (struct record){.code = REQUEST_NEXT, .words = {SPACE_RANGE_MAX}});
    }
    for (unsigned i = 0; i < 300; i++)
        ck_assert_int_eq(rig_wait(&calls[i])->failure.fault, i % 3 ? FAULT_NONE : FAULT_FULL);
    rig.site.disk.tight = false;
    ck_assert_int_eq(write_key(DISK, "new", "1", 0), FAULT_NONE);
}

START_TEST(a_loss_is_reported_although_the_disk_was_full_at_first)
{
    rig.site.disk.failure = 1;
    ck_assert_int_eq(write_key(MEMORY, "k", "1", 0), FAULT_NONE);
    rig.site.disk.failure = 0;
    rig_run(2 * SECOND);
    rig_restart(MILLISECOND);
    ck_assert(MEMORY->opened.emptied);
}

START_TEST(a_full_table_loses_nothing_and_still_counts_and_deletes)
{
    unsigned count = 0;

    rig.site.home->config.pool_bytes = 2 << 20;
    rig_restart(MILLISECOND);
    while (write_key(DISK, numbered(count, 200), "1", 0) == FAULT_NONE)
        count++;
    ck_assert_uint_gt(count, 500);
    ck_assert_int_eq(write_key(DISK, numbered(count, 200), "1", 0), FAULT_FULL);
    for (unsigned i = 0; i < count; i++)
        rig_start(&calls[i], DISK, numbered(i, 200),
                  (struct record){.code = REQUEST_FAA, .words = {UINT64_C(1) << 62}});
    for (unsigned i = 0; i < count; i++)
        ck_assert_uint_eq(rig_wait(&calls[i])->answer.words[0], 1);
    rig_word(DISK, numbered(0, 200), REQUEST_DELETE, 0);
    ck_assert_int_eq(write_key(DISK, numbered(count, 200), "1", 0), FAULT_NONE);

    rig.site.home->config.workers = 2;
    user_stop(&rig.users[2], true);
    user_stop(&rig.users[3], true);
    rig_restart(MILLISECOND);
    ck_assert_uint_eq(site_total(&rig.site, "keys"), count);
}

START_TEST(keys_expire_across_a_restart_and_leave_the_disk)
{
    write_key(DISK, "brief", "1", 500);
    write_key(DISK, "longer", "1", 3000);
    write_key(DISK, "kept", "1", 500);
    write_key(DISK, "kept", "2", 0);
    rig_word(DISK, "longer", REQUEST_FAA, 1);
    rig_restart(SECOND);
    ck_assert_str_eq(rig_read(DISK, "brief"), "nil");
    ck_assert_str_eq(rig_read(DISK, "longer"), "2");
    for (unsigned i = 0; i < RIG_USERS; i++)
        user_stop(&rig.users[i], false);
    rig_run(3 * SECOND);
    ck_assert_uint_eq(site_total(&rig.site, "keys"), 1);
    ck_assert_ptr_eq(rig.site.disk.records.next, rig.site.disk.records.previous);
}

START_TEST(an_emptied_volatile_space_is_reported_until_that_is_accepted)
{
    write_key(MEMORY, "k", "1", 0);
    ck_assert(!MEMORY->opened.emptied);
    rig_restart(MILLISECOND);
    ck_assert(MEMORY->opened.emptied);
    for (unsigned i = 0; i < 2; i++)
        ck_assert_int_eq(rig_ask(MEMORY, "k", (struct record){.code = REQUEST_READ})->failure.fault,
                         FAULT_LOST);
    MEMORY->accepted_generation = MEMORY->opened.generation;
    ck_assert_str_eq(rig_read(MEMORY, "k"), "nil");
}

START_TEST(a_crash_leaves_what_was_sent_unknown_and_never_sends_it_again)
{
    switch_crash(rig.site.home, SECOND);
    for (unsigned i = 0; i < MANY; i++)
        rig_start(&calls[i], DISK, "n", (struct record){.code = REQUEST_FAA, .words = {1}});
    unsigned applied = 0;
    for (unsigned i = 0; i < MANY; i++) {
        if (rig_wait(&calls[i])->failure.fault != FAULT_UNKNOWN_OUTCOME)
            ck_assert_uint_eq(calls[i].answer.words[0], applied++);
    }
    ck_assert(applied > 0 && applied < MANY);
    ck_assert_uint_eq(rig_word(DISK, "n", REQUEST_FAA, 0), applied);
}

START_TEST(a_listing_misses_no_key_while_the_table_grows)
{
    static bool seen[MANY];
    struct record request = {.code = REQUEST_LIST};
    unsigned added = MANY;

    for (unsigned i = 0; i < MANY; i++)
        write_key(MEMORY, numbered(i, 250), "", 0);
    do {
        const struct call_back *step = rig_ask(MEMORY, "k0", request);

        memcpy(request.words, step->answer.words, sizeof request.words);
        for (size_t at = 0; at < step->answer.data_size; at += 252)
            seen[strtoul(strndupa(step->data + at + 245, 7), NULL, 10)] = true;
        for (unsigned i = 0; i < 10; i++)
            write_key(MEMORY, numbered(added++, 0), "", 0);
    } while (request.words[0] || request.words[1]);
    ck_assert_ptr_null(memchr(seen, false, sizeof seen));
}

START_TEST(malformed_requests_are_refused_and_change_nothing)
{
    static const uint8_t big[SPACE_VALUE_MAX + 1];
    const struct record bad[] = {{.code = REQUEST_NONE},
                                 {.code = REQUEST_CODES},
                                 {.code = REQUEST_WRITE, .data = big, .data_size = sizeof big},
                                 {.code = REQUEST_WRITE, .words = {0, UINT64_MAX}},
                                 {.code = REQUEST_CAS, .words = {UINT64_MAX}},
                                 {.code = REQUEST_CAADD, .words = {1, 0, 0, 4}},
                                 {.code = REQUEST_NEXT},
                                 {.code = REQUEST_NEXT, .words = {SPACE_RANGE_MAX + 1}}};

    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        ck_assert_int_eq(rig_ask(DISK, "k", bad[i])->failure.fault, FAULT_REFUSED);
    ck_assert_int_eq(write_key(DISK, "", "1", 0), FAULT_REFUSED);
    ck_assert_uint_eq(rig.site.disk.commits, 0);
}

START_TEST(tenants_do_not_share_names)
{
    write_key(DISK, "k", "1", 0);
    user_stop(&rig.users[1], false);
    user_start(&rig.users[1], rig.site.home, "other", 0);
    ck_assert_str_eq(rig_read(rig_space(1, DURABLE), "k"), "nil");
}

Suite *unit_suite(void)
{
    const TTest *tests[] = {a_retried_increment_is_applied_once_and_in_order,
                            counters_do_not_wrap_early,
                            a_sequence_never_goes_back,
                            a_lone_request_costs_one_datagram_each_way,
                            only_canonical_decimal_is_an_integer,
                            a_read_waits_only_for_the_commit_of_what_it_saw,
                            a_failed_commit_is_undone,
                            growth_on_a_tight_disk_fails_alone,
                            a_loss_is_reported_although_the_disk_was_full_at_first,
                            a_full_table_loses_nothing_and_still_counts_and_deletes,
                            keys_expire_across_a_restart_and_leave_the_disk,
                            an_emptied_volatile_space_is_reported_until_that_is_accepted,
                            a_crash_leaves_what_was_sent_unknown_and_never_sends_it_again,
                            a_listing_misses_no_key_while_the_table_grows,
                            malformed_requests_are_refused_and_change_nothing,
                            tenants_do_not_share_names,
                            NULL};

    return rig_suite("keys", tests);
}
