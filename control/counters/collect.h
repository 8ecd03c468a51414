/* Where the table's counters come from: a function for each subject, and the records that are not those of
 * the dataplane or the manager. Control thread only. */
#ifndef CONTROL_COUNTERS_COLLECT_H
#define CONTROL_COUNTERS_COLLECT_H

#include "control/counters/table.h"
#include "control/manager/show/totals.h"
#include "proto/histogram.h"

struct switch_record {
    struct manager_totals totals;
    uint64_t uptime_ns, reloads, mbufs, mbufs_in_use, commits, failed_commits, state_bytes;
};

struct group_record {
    uint64_t operations, in_bytes, out_bytes, up_bytes, saved_bytes, tx_resent, rx_resent, lag_ns;
    unsigned size;
    bool active;
    struct durations latency;
};

struct program_record {
    uint64_t quota_bytes, used_bytes;
};

struct value_record {
    uint64_t value;
};

void collect_switch(const struct daemon *daemon, struct records *records);
void collect_ports(const struct daemon *daemon, struct records *records);
void collect_drops(const struct daemon *daemon, struct records *records);
void collect_lcores(const struct daemon *daemon, struct records *records);
void collect_pool(const struct daemon *daemon, struct records *records);
void collect_tenants(const struct daemon *daemon, struct records *records);
void collect_groups(const struct daemon *daemon, struct records *records);
void collect_peers(const struct daemon *daemon, struct records *records);
void collect_programs(const struct daemon *daemon, struct records *records);
void collect_program_counters(const struct daemon *daemon, struct records *records);
void collect_program_gauges(const struct daemon *daemon, struct records *records);

#endif
