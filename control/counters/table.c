#include "control/counters/table.h"

#include "control/counters/collect.h"
#include "control/manager/show/figures.h"
#include "dataplane/telemetry/telemetry.h"

#include <string.h>

/* clang-format off */
#define TYPE_OF(field) \
    _Generic(field, bool: TYPE_BOOL, unsigned: TYPE_U32, uint64_t: TYPE_U64, \
             double: TYPE_DOUBLE, struct durations: TYPE_DURATIONS)
#define METRIC(kind, name, unit, record, field, description) \
    {name, METRIC_##kind, UNIT_##unit, TYPE_OF(((struct record *)0)->field), offsetof(struct record, field), description}

static const struct metric switch_metrics[] = {
    METRIC(GAUGE, "uptime", SECONDS, switch_record, uptime_ns, "Time since tribd started"),
    METRIC(COUNTER, "reloads", NONE, switch_record, reloads, "Reloads of the configuration that were applied"),
    METRIC(GAUGE, "connections", NONE, switch_record, totals.connections, "Clients and switches that are connected"),
    METRIC(GAUGE, "groups", NONE, switch_record, totals.groups, "Groups and combines that are active"),
    METRIC(GAUGE, "mbufs", NONE, switch_record, mbufs, "Packet buffers"),
    METRIC(GAUGE, "mbufs_in_use", NONE, switch_record, mbufs_in_use, "Packet buffers that are not free"),
    METRIC(GAUGE, "state", BYTES, switch_record, state_bytes, "Size of the state directory's database"),
    METRIC(COUNTER, "commits", NONE, switch_record, commits, "Commits to the state directory"),
    METRIC(COUNTER, "failed_commits", NONE, switch_record, failed_commits, "Commits that failed"),
    {0},
};

static const struct metric port_metrics[] = {
    METRIC(GAUGE, "up", NONE, port_status, link_up, "1 while the link is up"),
    METRIC(COUNTER, "rx_packets", NONE, port_status, rx_packets, "Frames received; a batched frame counts as its segments"),
    METRIC(COUNTER, "rx", BYTES, port_status, rx_bytes, "Bytes received"),
    METRIC(COUNTER, "rx_missed", NONE, port_status, rx_missed, "Frames that the NIC or the kernel dropped for lack of room"),
    METRIC(COUNTER, "tx_packets", NONE, port_status, tx_packets, "Frames sent"),
    METRIC(COUNTER, "tx", BYTES, port_status, tx_bytes, "Bytes sent"),
    METRIC(COUNTER, "tx_dropped", NONE, port_status, tx_dropped, "Frames that the port did not take"),
    METRIC(COUNTER, "handoffs", NONE, port_status, handoffs, "Datagrams that crossed a ring to another worker"),
    METRIC(COUNTER, "ecn_marked", NONE, port_status, ecn_marked, "Packets that left marked as congested"),
    METRIC(COUNTER, "storm_dropped", NONE, port_status, storm_dropped, "Frames beyond the port's storm limit"),
    METRIC(COUNTER, "link_changes", NONE, port_status, link_changes, "Times that the link went up or down"),
    METRIC(COUNTER, "loops", NONE, port_status, loops, "Times that the port was blocked for a cabling loop"),
    {0},
};

static const struct metric drop_metrics[] = {
    METRIC(COUNTER, "packets", NONE, port_drop_status, count, "Packets dropped; a series appears with its first"),
    {0},
};

static const struct metric lcore_metrics[] = {
    METRIC(COUNTER, "busy", SECONDS, lcore_status, busy_ns, "Time in which a worker had packets to handle; its rate is the busy share"),
    METRIC(GAUGE, "busy", RATIO, lcore_status, busy_share, "The busy share of the last whole second"),
    {0},
};

static const struct metric memory_metrics[] = {
    METRIC(GAUGE, "limit", BYTES, pool_totals, limit_bytes, "The most engine memory that can be held"),
    METRIC(GAUGE, "reserved", BYTES, pool_totals, reserved_bytes, "Engine memory that is promised, and never asked back"),
    METRIC(GAUGE, "held", BYTES, pool_totals, held_bytes, "Engine memory that is in use"),
    {0},
};

static const struct metric group_metrics[] = {
    METRIC(GAUGE, "active", NONE, group_record, active, "1 until the group ends"),
    METRIC(GAUGE, "ranks", NONE, group_record, size, "The group's size"),
    METRIC(COUNTER, "operations", NONE, group_record, operations, "Operations completed"),
    METRIC(COUNTER, "in", BYTES, group_record, in_bytes, "Payload received from below"),
    METRIC(COUNTER, "out", BYTES, group_record, out_bytes, "Payload sent down"),
    METRIC(COUNTER, "up", BYTES, group_record, up_bytes, "Payload sent to the parent"),
    METRIC(COUNTER, "saved", BYTES, group_record, saved_bytes, "Payload that no link had to carry, because this switch merged it"),
    METRIC(COUNTER, "tx_resent", NONE, group_record, tx_resent, "Datagrams that this switch sent again"),
    METRIC(COUNTER, "rx_resent", NONE, group_record, rx_resent, "Datagrams that were sent to it again"),
    METRIC(GAUGE, "lag", SECONDS, group_record, lag_ns, "How late the habitually last rank is, or 0 if none is"),
    METRIC(HISTOGRAM, "latency", SECONDS, group_record, latency, "How long operations take at this switch"),
    {0},
};

static const struct metric peer_metrics[] = {
    METRIC(GAUGE, "rx_loss", RATIO, peer_figures, rx_loss, "Share of datagrams lost on their way from a host or switch, in its last seconds of traffic"),
    METRIC(GAUGE, "tx_loss", RATIO, peer_figures, tx_loss, "The same on their way to it"),
    METRIC(GAUGE, "round_trip", SECONDS, peer_figures, round_trip_ns, "The round trip to it, or 0 if that is not known"),
    {0},
};

static const struct metric program_metrics[] = {
    METRIC(GAUGE, "limit", BYTES, program_record, quota_bytes, "The most that a program may take from the pool"),
    METRIC(GAUGE, "held", BYTES, program_record, used_bytes, "What it has taken"),
    {0},
};

static const struct metric program_counter_metrics[] = {
    METRIC(COUNTER, "", NONE, value_record, value, "A counter that a program declares, or that the switch keeps for it"),
    {0},
};

static const struct metric program_gauge_metrics[] = {
    METRIC(GAUGE, "", NONE, value_record, value, "A gauge that a program declares"),
    {0},
};

const struct subject subjects[] = {
    {"switch", {"switch"}, sizeof(struct switch_record), collect_switch, switch_metrics},
    {"port", {"port"}, sizeof(struct port_status), collect_ports, port_metrics},
    {"drop", {"reason", "port"}, sizeof(struct port_drop_status), collect_drops, drop_metrics},
    {"lcore", {"lcore"}, sizeof(struct lcore_status), collect_lcores, lcore_metrics},
    {"pool", {NULL}, sizeof(struct pool_totals), collect_pool, memory_metrics},
    {"tenant", {"tenant"}, sizeof(struct pool_totals), collect_tenants, memory_metrics},
    /* Prometheus keeps the label "job" for itself. */
    {"group", {"tenant", "job_name", "group", "id"}, sizeof(struct group_record), collect_groups, group_metrics},
    {"peer", {"port", "kind", "address", "name"}, sizeof(struct peer_figures), collect_peers, peer_metrics},
    {"program", {"program"}, sizeof(struct program_record), collect_programs, program_metrics},
    {"program_events", {"program", "name"}, sizeof(struct value_record), collect_program_counters, program_counter_metrics},
    {"program_level", {"program", "name"}, sizeof(struct value_record), collect_program_gauges, program_gauge_metrics},
    {0},
};
/* clang-format on */

_Static_assert(sizeof subjects / sizeof *subjects <= SUBJECTS_MAX, "a sheet has room for all");

const char *const metric_kind_names[] = {
    [METRIC_COUNTER] = "counter", [METRIC_GAUGE] = "gauge", [METRIC_HISTOGRAM] = "histogram"};

static const struct {
    const char *base, *whole;
} suffixes[] = {
    [UNIT_NONE] = {"", ""},
    [UNIT_BYTES] = {"_bytes", "_bytes"},
    [UNIT_SECONDS] = {"_seconds", "_ns"},
    [UNIT_RATIO] = {"_ratio", "_ppm"},
};

const struct subject *subject_find(const char *name)
{
    for (const struct subject *subject = subjects; subject->name; subject++)
        if (strcmp(subject->name, name) == 0)
            return subject;
    return NULL;
}

struct phrase metric_full_name(const struct subject *subject, const struct metric *metric)
{
    return phrase_of("tributary_%s%s%s%s%s", subject->name, *metric->name ? "_" : "", metric->name,
                     suffixes[metric->unit].base, metric->kind == METRIC_COUNTER ? "_total" : "");
}

struct phrase metric_key(const struct metric *metric)
{
    return phrase_of("%s%s", *metric->name ? metric->name : "value", suffixes[metric->unit].whole);
}
