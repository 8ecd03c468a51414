/* Reads the named columns of a CSV file, also after a spreadsheet has saved it. Main thread only. */
#ifndef CONTROL_PLAN_SHEET_H
#define CONTROL_PLAN_SHEET_H

#include <stdbool.h>
#include <stddef.h>

enum {
    SHEET_COLUMNS_MAX = 8,
};

struct sheet {
    const char *path, *text;
    const char *const *columns;    /* in lower case */
    size_t column_count, required; /* the heading is the first row that has the first `required` of them */

    /* Gets the cells of each row below, in the order of `columns`, and "" for those that it lacks. Rows are
     * numbered as a spreadsheet shows them. False ends the reading. */
    bool (*take)(void *context, size_t row, const char *const *cells);
    void *context;
};

/* False after a complaint, or if take() ended it. */
bool sheet_read(const struct sheet *sheet);

#endif
