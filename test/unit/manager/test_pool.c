/* Who gets how much of the pool. The test plays the workers, which give back what is over their limit. */
#include "control/manager/pool/pool.h"
#include "test/unit/unit.h"

#include <stdlib.h>

enum {
    CELL = 1024,
    CELLS = 100,
    QUOTA_CELLS = 20,
    MOST = LIMIT_WINDOW_MAX,
};

static struct pool pool;
static unsigned allocated;
static char some_group;

static void post(void *context, unsigned worker, const struct mail *mail)
{
    (void)context;
    (void)worker;
    for (struct cell *cell = mail->cells, *next; cell; cell = next) {
        next = cell->next;
        instance_put_cell(mail->subject, cell);
    }
}

static void *allocate(void *context, size_t bytes)
{
    (void)context;
    ck_assert_uint_lt(allocated++, CELLS);
    return aligned_alloc(_Alignof(struct cell), bytes);
}

static void release(void *context, void *memory)
{
    (void)context;
    allocated--;
    free(memory);
}

static void set_up(void)
{
    static const struct manager_env env = {.post = post, .allocate = allocate, .release = release};
    static const struct tenant_config tenants[] = {
        {.name = "a"},
        {.name = "b"},
        {.name = "urgent", .priority = 1},
        {.name = "small", .quota_bytes = QUOTA_CELLS * CELL, .priority = 1}};

    ck_assert(pool_init(
        &pool, &(struct manager_config){.pool_bytes = CELLS * CELL, .tenants = tenants, .tenant_count = 4},
        &env));
}

static void tear_down(void)
{
    pool_destroy(&pool);
    ck_assert_uint_eq(allocated, 0);
}

static void report(struct account *account, unsigned wanted, unsigned given_back)
{
    struct mail mail = {.kind = MAIL_REPORT, .subject = account->instance, .a = given_back, .b = wanted};

    for (unsigned i = 0; i < given_back; i++) {
        struct cell *cell = instance_take_cell(account->instance);

        cell->next = mail.cells;
        mail.cells = cell;
    }
    pool_mail(&pool, &mail);
    pool_balance(&pool);
}

static void pay_debts(void)
{
    list_each (struct account, account, &pool.accounts, node) {
        if (account->held > account->limit)
            report(account, account->wanted, account->held - account->limit);
    }
}

static struct account *open_lane(const char *tenant, unsigned wanted)
{
    struct failure refusal;

    ck_assert(pool_admits(&pool, tenant, CELL * LIMIT_WINDOW_MIN, &refusal));
    struct account *account = pool_open(&pool, tenant, calloc(1, sizeof(struct instance)), 0, CELL);
    account->group = (struct group *)&some_group;
    report(account, wanted, 0);
    return account;
}

START_TEST(a_lone_job_gets_everything_and_an_idle_one_the_minimum)
{
    struct account *lone = open_lane("a", MOST);

    ck_assert_uint_eq(lone->held, CELLS);
    report(lone, LIMIT_WINDOW_MIN, 0);
    pay_debts();
    ck_assert_uint_eq(allocated, LIMIT_WINDOW_MIN);
}
END_TEST

START_TEST(equal_jobs_share_equally_once_the_first_has_given_back)
{
    struct account *first = open_lane("a", MOST), *second = open_lane("b", MOST);

    ck_assert_uint_eq(second->held, 0);
    pay_debts();
    ck_assert_uint_eq(first->held, CELLS / 2);
    ck_assert_uint_eq(second->held, CELLS / 2);

    pool_close(&pool, first);
    pool_mail(&pool, &(struct mail){.kind = MAIL_CLOSED, .subject = first->instance});
    pool_balance(&pool);
    ck_assert_uint_eq(second->held, CELLS);
}
END_TEST

START_TEST(what_a_modest_job_leaves_goes_to_the_others)
{
    struct account *first = open_lane("a", MOST), *modest = open_lane("a", 8), *last = open_lane("b", MOST);

    pay_debts();
    ck_assert_uint_eq(modest->held, 8);
    ck_assert_uint_eq(first->held, (CELLS - 8) / 2);
    ck_assert_uint_eq(last->held, (CELLS - 8) / 2);
}
END_TEST

START_TEST(higher_priority_takes_all_but_the_minimum)
{
    struct account *low = open_lane("a", MOST), *high = open_lane("urgent", MOST);

    pay_debts();
    ck_assert_uint_eq(low->held, LIMIT_WINDOW_MIN);
    ck_assert_uint_eq(high->held, CELLS - LIMIT_WINDOW_MIN);
}
END_TEST

START_TEST(minimums_are_met_before_any_priority)
{
    struct account *first = open_lane("a", MOST), *high = open_lane("urgent", MOST), *low = open_lane("b", 8);

    report(first, MOST, 2 * LIMIT_WINDOW_MIN);
    ck_assert_uint_eq(high->held, LIMIT_WINDOW_MIN);
    ck_assert_uint_eq(low->held, LIMIT_WINDOW_MIN);
}
END_TEST

START_TEST(a_quota_holds_for_all_of_a_tenants_jobs_together)
{
    struct account *first = open_lane("small", MOST), *second = open_lane("small", MOST);
    struct account *other = open_lane("a", MOST);

    pay_debts();
    ck_assert_uint_eq(first->held, QUOTA_CELLS / 2);
    ck_assert_uint_eq(second->held, QUOTA_CELLS / 2);
    ck_assert_uint_eq(other->held, CELLS - QUOTA_CELLS);
}
END_TEST

START_TEST(refusals_name_the_limit)
{
    struct failure refusal;

    open_lane("small", MOST);
    ck_assert(pool_admits(&pool, "small", CELL * LIMIT_WINDOW_MIN * 4, &refusal));
    ck_assert(!pool_admits(&pool, "small", CELL * LIMIT_WINDOW_MIN * 5, &refusal));
    ck_assert_str_eq(
        refusal.text,
        "has no room for tenant \"small\": the group needs 20480 bytes, and "
        "groups and spaces have reserved 4096 of its quota of 20480; end a job or raise `quota`");
    ck_assert(pool_admits(&pool, "a", 24 * CELL * LIMIT_WINDOW_MIN, &refusal));
    ck_assert(!pool_admits(&pool, "a", 25 * CELL * LIMIT_WINDOW_MIN, &refusal));
    ck_assert_str_eq(refusal.text,
                     "is out of memory: the group needs 102400 bytes, and groups and spaces have "
                     "reserved 4096 of the pool's 102400; end a job or raise `pool`");
    ck_assert(!pool_admits(&pool, "nobody", CELL * LIMIT_WINDOW_MIN, &refusal));
    ck_assert_str_eq(refusal.text, "has no tenant \"nobody\"; set TRIB_TENANT to one of its `tenants`");
    ck_assert_int_eq(refusal.fault, FAULT_REFUSED);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("pool");
    TCase *tests = tcase_create("shares");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_lone_job_gets_everything_and_an_idle_one_the_minimum);
    tcase_add_test(tests, equal_jobs_share_equally_once_the_first_has_given_back);
    tcase_add_test(tests, what_a_modest_job_leaves_goes_to_the_others);
    tcase_add_test(tests, higher_priority_takes_all_but_the_minimum);
    tcase_add_test(tests, minimums_are_met_before_any_priority);
    tcase_add_test(tests, a_quota_holds_for_all_of_a_tenants_jobs_together);
    tcase_add_test(tests, refusals_name_the_limit);
    suite_add_tcase(suite, tests);
    return suite;
}
