/* A copy of the counters at one moment. Taking it only copies numbers and names, so that the slow part,
 * making text of them, can be spread over many turns of the loop. Control thread only. */
#ifndef CONTROL_COUNTERS_SHEET_H
#define CONTROL_COUNTERS_SHEET_H

#include "control/counters/table.h"

struct growing {
    char *bytes;
    size_t length, room;
};

/* Those of one subject. Pointers inside a record are stale. */
struct records {
    const struct subject *subject;
    size_t count;
    struct growing numbers, labels;
    bool incomplete;
};

struct sheet {
    struct records of[SUBJECTS_MAX]; /* in the table's order */
};

/* Of one subject, or with NULL of all. NULL when memory is short. */
struct sheet *sheet_take(const struct daemon *daemon, const struct subject *only);

/* Takes NULL too. */
void sheet_destroy(struct sheet *sheet);

/* Copies a record and the values of the subject's labels. */
void sheet_add(struct records *records, const char *const *labels, const void *record);

/* The value of a record's first label. Each further one follows the end of the one before. */
const char *sheet_labels(const struct records *records, size_t index);

const void *sheet_field(const struct records *records, size_t index, const struct metric *metric);

/* In the unit of metric_key(). Not for a histogram. */
uint64_t sheet_number(const struct records *records, size_t index, const struct metric *metric);

#endif
