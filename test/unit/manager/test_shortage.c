/* A client that runs out of memory as its group forms. The linker sends calloc() through here. */
#include "test/unit/manager/rack.h"

void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    return size == sizeof(struct lane) ? NULL : __real_calloc(count, size);
}

/* Were it still sealed, the program's first call would find no lanes to deal its chunks to. */
START_TEST(a_rank_without_lanes_fails_before_it_can_be_used)
{
    const struct membership *membership = &rack_join(0, "short", 0, 1)->membership;

    ck_assert_int_eq(membership->state, MEMBERSHIP_OVER);
    ck_assert_str_eq(membership->failure.text, "this rank ran out of memory");
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("shortage");
    TCase *tests = tcase_create("client");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, rack_open, rack_close);
    tcase_add_test(tests, a_rank_without_lanes_fails_before_it_can_be_used);
    suite_add_tcase(suite, tests);
    return suite;
}
