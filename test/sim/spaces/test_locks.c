/* Locks, step by step. The first four tests are faults that other lock services have had. */
#include "test/sim/spaces/rig.h"

#include <stdio.h>

static struct claimant a, b, c, d;

static void stop(unsigned user, uint64_t duration)
{
    rig.users[user].node.stopped_until = rig.world.now + duration;
}

START_TEST(a_waiter_whose_lease_has_ended_is_not_granted)
{
    rig_acquire(&a, 0, "x", false, NEVER);
    rig_acquire(&b, 1, "x", false, NEVER);
    rig_acquire(&c, 2, "x", false, NEVER);
    stop(1, 3 * RIG_LEASE);
    rig_run(2 * RIG_LEASE);
    rig_release(&a);
    ck_assert_uint_eq(c.token, a.token + 1);

    rig_run(2 * RIG_LEASE);
    ck_assert_uint_eq(b.token, 0);
    rig_release(&c);
    ck_assert_uint_eq(b.token, c.token + 1);
}

START_TEST(a_live_reader_does_not_keep_a_dead_one_alive)
{
    rig_acquire(&a, 0, "x", true, NEVER);
    rig_acquire(&b, 1, "x", true, NEVER);
    rig_acquire(&c, 2, "x", false, NEVER);
    user_stop(&rig.users[0], true);
    rig_run(3 * RIG_LEASE);
    ck_assert(b.token && !b.lost_at && !c.token);
    rig_release(&b);
    ck_assert_uint_gt(c.token, b.token);
}

START_TEST(a_lost_grant_is_repaired_at_once)
{
    rig_acquire(&a, 0, "x", false, NEVER);
    rig_acquire(&b, 1, "x", false, NEVER);
    rig.users[1].node.cut_from = &rig.site.home->node;
    rig_release(&a);
    ck_assert_uint_eq(b.token, 0);
    rig.users[1].node.cut_from = NULL;
    rig_run(RIG_LEASE / 20);
    ck_assert_uint_eq(b.token, a.token + 1);
}

START_TEST(renewals_do_not_outlive_the_unlock)
{
    rig.world.weather = (struct weather){.duplication = 1, .longest_delay = 3 * RIG_LEASE};
    rig_acquire(&a, 0, "x", false, NEVER);
    rig_acquire(&b, 0, "kept", false, NEVER);
    rig_run(2 * RIG_LEASE);
    rig_release(&a);
    for (unsigned i = 0; i < 20; i++) {
        rig_acquire(&c, 1, "x", false, 0);
        ck_assert_uint_gt(c.token, a.token);
        rig_release(&c);
        rig_run(RIG_LEASE / 5);
    }
    ck_assert_uint_eq(b.lost_at, 0);
}

START_TEST(readers_do_not_starve_a_writer)
{
    rig_acquire(&a, 0, "x", true, NEVER);
    rig_acquire(&b, 1, "x", false, NEVER);
    rig_acquire(&c, 2, "x", true, 0);
    ck_assert_int_eq(c.refusal, FAULT_TIMEOUT);
    rig_acquire(&c, 2, "x", true, NEVER);
    rig_acquire(&d, 3, "x", true, NEVER);
    ck_assert(a.token && !b.token && !c.token && !d.token);
    rig_release(&a);
    ck_assert(b.token > a.token && !c.token && !d.token);
    rig_release(&b);
    ck_assert(c.token > b.token && d.token > c.token);
}

START_TEST(a_writer_that_gives_up_lets_the_readers_behind_it_in)
{
    rig_acquire(&a, 0, "x", true, NEVER);
    rig_acquire(&b, 1, "x", false, rig.world.now + 100 * MILLISECOND);
    rig_acquire(&c, 2, "x", false, NEVER);
    rig_acquire(&d, 3, "x", true, NEVER);
    rig_run(100 * MILLISECOND);
    ck_assert(b.refusal == FAULT_TIMEOUT && !d.token);
    rig_release(&c);
    ck_assert(c.refusal == FAULT_CANCELLED && d.token == a.token + 1);
}

START_TEST(a_dead_holders_lock_passes_on_within_the_lease)
{
    rig_acquire(&a, 0, "x", false, NEVER);
    rig_acquire(&b, 1, "x", false, NEVER);
    uint64_t died_at = rig.world.now, believed_until = lock_valid_until(a.lock);
    user_stop(&rig.users[0], true);
    rig_run(RIG_LEASE);
    ck_assert_uint_gt(b.granted_at, believed_until);
    ck_assert_uint_le(b.granted_at, died_at + RIG_LEASE);
}

START_TEST(a_holder_that_is_cut_off_knows_before_anyone_else_is_granted)
{
    rig_acquire(&a, 0, "x", false, NEVER);
    rig_acquire(&b, 1, "x", false, NEVER);
    rig.users[0].node.cut_from = &rig.site.home->node;
    rig_run(2 * RIG_LEASE);
    ck_assert(a.lost_at && a.lost_at < b.granted_at);
    rig.users[0].node.cut_from = NULL;
    rig_run(RIG_LEASE);
    ck_assert_uint_eq(lock_valid_until(a.lock), 0);
}

START_TEST(a_lock_outlasts_its_connection)
{
    user_stop(&rig.users[0], false);
    user_start(&rig.users[0], rig.site.home, DEFAULT_TENANT, 30000);
    rig_run(SECOND);
    rig_acquire(&a, 0, "x", false, NEVER);
    rig_acquire(&b, 1, "x", false, NEVER);
    stop(0, 15 * SECOND);
    rig_run(60 * SECOND);
    ck_assert_uint_eq(session_totals(&rig.users[0].session).connections, 2);
    ck_assert(a.token && !a.lost_at && !b.token);
    rig_release(&a);
    ck_assert_uint_eq(b.token, a.token + 1);
}

START_TEST(another_tenant_under_a_holders_address_does_not_end_its_lease)
{
    static struct user other;
    struct node *holder = &rig.users[0].node;

    rig_acquire(&a, 0, "x", false, NEVER);
    user_start(&other, rig.site.home, "other", RIG_LEASE_MS);
    other.node.ip = holder->ip;
    rig.world.nodes[holder->ip - WORLD_FIRST_IP] = &other.node;
    rig_run(RIG_LEASE / 20);
    ck_assert_int_eq(other.spaces[DURABLE].state, SPACE_OPEN);
    user_stop(&other, true);
    rig.world.nodes[holder->ip - WORLD_FIRST_IP] = holder;

    rig_run(3 * RIG_LEASE);
    ck_assert(a.token && !a.lost_at);
}

START_TEST(holders_keep_their_locks_through_crashes)
{
    rig_acquire(&a, 0, "x", true, NEVER);
    rig_acquire(&b, 1, "x", true, NEVER);
    rig_acquire(&c, 2, "x", false, NEVER);
    for (unsigned workers = 4; workers; workers--) {
        rig.site.home->config.workers = workers;
        rig_restart(100 * MILLISECOND);
        rig_run(workers % 2 ? 2 * RIG_LEASE : RIG_LEASE / 10);
    }
    ck_assert(!a.lost_at && !b.lost_at && !c.token);
    rig_release(&a);
    rig_release(&b);
    ck_assert_uint_gt(c.token, b.token);
}

START_TEST(after_a_crash_nothing_is_granted_while_a_holder_may_believe)
{
    rig_acquire(&a, 1, "x", false, NEVER);
    uint64_t believed_until = lock_valid_until(a.lock);
    stop(1, 5 * RIG_LEASE);
    rig_restart(MILLISECOND);
    rig_acquire(&b, 2, "x", false, 0);
    ck_assert_int_eq(b.refusal, FAULT_TIMEOUT);
    rig_acquire(&b, 2, "x", false, NEVER);
    rig_restart(MILLISECOND);
    rig_run(6 * RIG_LEASE);
    ck_assert(b.granted_at > believed_until && b.token > a.token && a.lost_at && !b.lost_at);
}

START_TEST(a_restart_long_after_the_last_lock_withholds_none)
{
    rig.site.home->config.workers = 4;
    rig_restart(MILLISECOND);
    for (const char *name = "abcdefgh"; *name; name++) {
        rig_acquire(&a, 0, name, false, NEVER);
        rig_release(&a);
    }
    rig.site.home->config.workers = 1;
    rig_restart(MILLISECOND);
    ck_assert_uint_gt(site_total(&rig.site, "grace_ms"), 0);
    rig_run(5 * RIG_LEASE);
    rig_restart(MILLISECOND);
    rig_acquire(&b, 0, "h", false, 0);
    ck_assert_uint_gt(b.token, a.token);
}

START_TEST(no_lock_is_granted_until_its_lease_is_on_disk)
{
    rig.site.disk.failure = 1;
    rig_acquire(&a, 0, "x", false, NEVER);
    ck_assert_int_eq(a.refusal, FAULT_FULL);
    rig.site.disk.failure = 0;
    rig_acquire(&a, 0, "x", false, NEVER);
    ck_assert_uint_eq(a.token, 1);
}

START_TEST(a_reclaim_outlasts_a_failed_commit)
{
    rig_acquire(&a, 0, "x", false, NEVER);
    rig.site.disk.failure = 1;
    rig_restart(MILLISECOND);
    rig_run(RIG_LEASE / 10);
    rig.site.disk.failure = 0;
    rig_run(3 * RIG_LEASE);
    ck_assert_uint_eq(a.lost_at, 0);
}

START_TEST(after_a_restore_the_longest_lease_passes_and_tokens_start_above_the_floor)
{
    rig.site.home->config.restored = true;
    rig.site.home->config.floor = 1000;
    rig_restart(MILLISECOND);
    rig_acquire(&a, 0, "x", false, NEVER);
    rig_run(59 * SECOND);
    ck_assert_uint_eq(a.token, 0);
    rig_run(SECOND);
    ck_assert_uint_eq(a.token, 1001);
}

START_TEST(a_dead_clients_many_locks_leave_no_memory_behind)
{
    char name[16];

    for (unsigned i = 0; i < 3000; i++) {
        sprintf(name, "lock%u", i);
        rig_acquire(&a, 0, name, false, NEVER);
    }
    ck_assert_uint_eq(site_total(&rig.site, "locks"), 3000);
    for (unsigned i = 0; i < RIG_USERS; i++)
        user_stop(&rig.users[i], true);
    rig_run(15 * SECOND);
    ck_assert_uint_eq(site_total(&rig.site, "locks"), 0);
    ck_assert_uint_eq(rig.site.home->memory, 0);
}

Suite *unit_suite(void)
{
    const TTest *tests[] = {a_waiter_whose_lease_has_ended_is_not_granted,
                            a_live_reader_does_not_keep_a_dead_one_alive,
                            a_lost_grant_is_repaired_at_once,
                            renewals_do_not_outlive_the_unlock,
                            readers_do_not_starve_a_writer,
                            a_writer_that_gives_up_lets_the_readers_behind_it_in,
                            a_dead_holders_lock_passes_on_within_the_lease,
                            a_holder_that_is_cut_off_knows_before_anyone_else_is_granted,
                            a_lock_outlasts_its_connection,
                            another_tenant_under_a_holders_address_does_not_end_its_lease,
                            holders_keep_their_locks_through_crashes,
                            after_a_crash_nothing_is_granted_while_a_holder_may_believe,
                            a_restart_long_after_the_last_lock_withholds_none,
                            no_lock_is_granted_until_its_lease_is_on_disk,
                            a_reclaim_outlasts_a_failed_commit,
                            after_a_restore_the_longest_lease_passes_and_tokens_start_above_the_floor,
                            a_dead_clients_many_locks_leave_no_memory_behind,
                            NULL};

    return rig_suite("locks", tests);
}
