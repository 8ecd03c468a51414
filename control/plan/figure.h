/* Whole numbers as spreadsheets write them. Any thread. */
#ifndef CONTROL_PLAN_FIGURE_H
#define CONTROL_PLAN_FIGURE_H

#include <stdbool.h>

/* Reads "1234567", "1,234,567.00", "1 234 567" or "1.234567E+06", where `decimal` is '.', and their likes
 * where it is ','. False unless it is a whole number from 0 to 2^64. Beyond 2^53 it is rounded. */
bool figure_read(const char *text, char decimal, double *value);

#endif
