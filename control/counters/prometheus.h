/* A sheet of counters in Prometheus's text format, a slice at a time. Any thread. */
#ifndef CONTROL_COUNTERS_PROMETHEUS_H
#define CONTROL_COUNTERS_PROMETHEUS_H

#include "control/counters/sheet.h"

/* Starts as zero. */
struct prometheus_cursor {
    size_t subject, metric, record;
};

struct evbuffer;

/* Appends whole lines until `out` holds at least `enough` bytes, or nothing if all have been written. False
 * when memory is short. */
bool prometheus_write(const struct sheet *sheet, struct prometheus_cursor *cursor, struct evbuffer *out,
                      size_t enough);

#endif
