/* What a unit test program provides to main.c. */
#ifndef TEST_UNIT_UNIT_H
#define TEST_UNIT_UNIT_H

#include <check.h>

Suite *unit_suite(void);

#endif
