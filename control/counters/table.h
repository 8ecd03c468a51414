/* The one table of counters. The Prometheus text, DPDK's telemetry, `tribctl counter show` and the list in
 * docs/monitoring.md all come from it. Any thread may read it. */
#ifndef CONTROL_COUNTERS_TABLE_H
#define CONTROL_COUNTERS_TABLE_H

#include "control/common/text.h"

enum metric_kind {
    METRIC_COUNTER,
    METRIC_GAUGE,
    METRIC_HISTOGRAM,
};

enum metric_unit {
    UNIT_NONE,
    UNIT_BYTES,
    UNIT_SECONDS, /* stored as nanoseconds */
    UNIT_RATIO,
};

enum metric_type {
    TYPE_BOOL,
    TYPE_U32,
    TYPE_U64,
    TYPE_DOUBLE,
    TYPE_DURATIONS,
};

struct metric {
    const char *name; /* without its subject and its unit. Empty if it is the subject's only one */
    enum metric_kind kind;
    enum metric_unit unit;
    enum metric_type type;
    size_t offset; /* in its subject's record */
    const char *description;
};

enum {
    SUBJECT_LABELS = 4,
    SUBJECTS_MAX = 16,
};

struct daemon;
struct records;

/* A kind of thing that is counted. Each of them has a record, and labels that tell it from the others. */
struct subject {
    const char *name;
    const char *labels[SUBJECT_LABELS + 1];
    size_t record_size;
    void (*collect)(const struct daemon *daemon, struct records *records); /* control thread only */
    const struct metric *metrics;                                          /* ends with a NULL name */
};

/* Ends with a NULL name. */
extern const struct subject subjects[];

extern const char *const metric_kind_names[];

/* NULL if there is none. */
const struct subject *subject_find(const char *name);

/* "tributary_port_rx_bytes_total". */
struct phrase metric_full_name(const struct subject *subject, const struct metric *metric);

/* The same among its subject's counters, where all are whole numbers: "rx_bytes", "busy_ns", "busy_ppm". */
struct phrase metric_key(const struct metric *metric);

#endif
