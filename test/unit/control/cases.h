/* What the control plane's unit tests share. */
#ifndef TEST_UNIT_CONTROL_CASES_H
#define TEST_UNIT_CONTROL_CASES_H

#include "test/unit/unit.h"

#include <string.h>

#define ADD_ROWS(tcase, test, rows) tcase_add_loop_test(tcase, test, 0, sizeof(rows) / sizeof *(rows))

static inline void assert_contains(const char *text, const char *part)
{
    ck_assert_msg(strstr(text, part), "\"%s\" is not in: %.1500s", part, text);
}

static inline Suite *suite_of(const char *name, TCase *tcase)
{
    Suite *suite = suite_create(name);

    tcase_set_timeout(tcase, 30);
    suite_add_tcase(suite, tcase);
    return suite;
}

#endif
