#include "control/counters/collect.h"

#include "control/common/row.h"
#include "control/counters/sheet.h"
#include "control/daemon/daemon.h"
#include "control/manager/program/programs.h"
#include "control/manager/show/figures.h"
#include "control/store/store.h"
#include "dataplane/telemetry/telemetry.h"

#include <string.h>
#include <xxhash.h>

#define LABELS(...) ((const char *const[SUBJECT_LABELS]){__VA_ARGS__})

/* Long enough for a scraper to see a group's last values. */
#define ENDED_GROUPS_LINGER (300 * SECOND)

void collect_switch(const struct daemon *daemon, struct records *records)
{
    struct switch_record record = {
        .totals = manager_totals(daemon->manager),
        .uptime_ns = dataplane_now() - daemon->started,
        .reloads = daemon->reloads,
    };
    struct mbuf_status pool;

    for (unsigned i = 0; dataplane_mbuf_status(daemon->dataplane, i, &pool); i++) {
        record.mbufs += pool.total;
        record.mbufs_in_use += pool.in_use;
    }
    if (daemon->store) {
        struct store_status store = store_status(daemon->store);

        record.commits = store.commits;
        record.failed_commits = store.failed_commits;
        record.state_bytes = store.used_bytes;
    }
    sheet_add(records, LABELS(daemon->conf->name), &record);
}

void collect_ports(const struct daemon *daemon, struct records *records)
{
    struct port_status port;

    for (unsigned i = 0; dataplane_port_status(daemon->dataplane, i, &port); i++)
        sheet_add(records, LABELS(port.name), &port);
}

void collect_drops(const struct daemon *daemon, struct records *records)
{
    struct port_drop_status drop;

    for (uint32_t cursor = 0; dataplane_port_drop_status(daemon->dataplane, &cursor, &drop);)
        sheet_add(records, LABELS(drop.name, drop.port), &drop);
}

void collect_lcores(const struct daemon *daemon, struct records *records)
{
    struct lcore_status lcore;

    for (unsigned i = 0; dataplane_lcore_status(daemon->dataplane, i, &lcore); i++)
        sheet_add(records, LABELS(phrase_of("%u", lcore.lcore).text), &lcore);
}

void collect_pool(const struct daemon *daemon, struct records *records)
{
    struct manager_totals totals = manager_totals(daemon->manager);

    sheet_add(records, LABELS(NULL), &totals.pool);
}

static void add_tenant(void *records, const char *name, const struct pool_totals *totals)
{
    sheet_add(records, LABELS(name), totals);
}

void collect_tenants(const struct daemon *daemon, struct records *records)
{
    manager_each_tenant(daemon->manager, add_tenant, records);
}

static void add_group(void *records, const struct group_figures *group)
{
    /* The roster tells groups of one name apart, but its members also join again by it, so it is not shown.
     * Every epoch counts from zero. */
    uint32_t digest = (uint32_t)XXH3_64bits_withSeed(&group->roster, sizeof group->roster, group->epoch);
    char id[sizeof "01234567"];

    /* One that never formed has no figures, and no roster to tell it from the next attempt. */
    if (group->ended && (!group->roster || group->ended_ns_ago > ENDED_GROUPS_LINGER))
        return;
    snprintf(id, sizeof id, "%08x", digest);
    sheet_add(records, LABELS(group->key->tenant, group->key->job, group->key->name, id),
              &(struct group_record){
                  .operations = group->operations,
                  .in_bytes = group->in_bytes,
                  .out_bytes = group->out_bytes,
                  .up_bytes = group->up_bytes,
                  .saved_bytes = group->saved_bytes,
                  .tx_resent = group->tx_resent,
                  .rx_resent = group->rx_resent,
                  .lag_ns = group->lag.late_us * MICROSECOND,
                  .size = group->size,
                  .active = !group->ended,
                  .latency = group->latency,
              });
}

void collect_groups(const struct daemon *daemon, struct records *records)
{
    manager_each_group(daemon->manager, add_group, records);
}

struct peer_listing {
    struct records *records;
    const char *port_names[DATAPLANE_PORTS];
};

/* An address that has moved has a record for each port. Those of ports that are gone could not be told apart.
 */
static void add_peer(void *context, const struct peer_figures *peer)
{
    const struct peer_listing *listing = context;
    const char *port = peer->port < DATAPLANE_PORTS ? listing->port_names[peer->port] : NULL;

    if (port)
        sheet_add(listing->records, LABELS(port, peer->kind, text_ip(peer->ip).text, peer->name), peer);
}

void collect_peers(const struct daemon *daemon, struct records *records)
{
    struct peer_listing listing = {.records = records};
    struct port_status port;

    for (unsigned i = 0; dataplane_port_status(daemon->dataplane, i, &port); i++)
        listing.port_names[port.number] = port.name;
    manager_each_peer(daemon->manager, add_peer, &listing);
}

/* Programs and their counters are few, so tribctl's rows serve. */
void collect_programs(const struct daemon *daemon, struct records *records)
{
    json_t *rows = programs_show(daemon->manager, NULL, false), *row;
    size_t i;

    json_array_foreach (rows, i, row)
        sheet_add(records, LABELS(text_in(row, "name")),
                  &(struct program_record){integer_in(row, "limit_bytes"), integer_in(row, "held_bytes")});
    json_decref(rows);
}

static void collect_program_values(const struct daemon *daemon, struct records *records, const char *kind)
{
    json_t *rows = programs_show_counters(daemon->manager, NULL), *row;
    size_t i;

    json_array_foreach (rows, i, row)
        if (row_says(row, "kind", kind))
            sheet_add(records, LABELS(text_in(row, "program"), text_in(row, "counter")),
                      &(struct value_record){integer_in(row, "value")});
    json_decref(rows);
}

void collect_program_counters(const struct daemon *daemon, struct records *records)
{
    collect_program_values(daemon, records, "counter");
}

void collect_program_gauges(const struct daemon *daemon, struct records *records)
{
    collect_program_values(daemon, records, "gauge");
}
