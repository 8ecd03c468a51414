#include "control/manager/show/figures.h"

#include "control/common/row.h"
#include "control/manager/state.h"

static struct group_figures figures_of(const struct summary *summary)
{
    const struct engine_status *status = &summary->status;

    return (struct group_figures){.key = &summary->key,
                                  .roster = summary->roster,
                                  .combine = summary->recipe.receivers > 0,
                                  .size = summary->size,
                                  .epoch = summary->epoch,
                                  .operations = status->operations,
                                  .in_bytes = status->bytes_in,
                                  .out_bytes = status->bytes_out,
                                  .up_bytes = status->bytes_up,
                                  .saved_bytes = status->bytes_saved,
                                  .tx_resent = status->resent,
                                  .rx_resent = status->repaired,
                                  .latency = status->pace.latency,
                                  .lag = summary->lag};
}

void manager_each_group(const struct manager *manager,
                        void (*visit)(void *context, const struct group_figures *group), void *context)
{
    list_each (struct archive_entry, entry, &manager->archive.entries, node) {
        struct group_figures figures = figures_of(&entry->summary);

        figures.ended = true;
        figures.ended_ns_ago = manager->clock.real - entry->summary.ended_at;
        visit(context, &figures);
    }
    list_each (struct group, group, &manager->groups, node) {
        struct summary summary = group_summary(manager, group);
        struct group_figures figures = figures_of(&summary);

        visit(context, &figures);
    }
}

struct peer_figures figures_of_gauge(const struct gauge *gauge)
{
    return (struct peer_figures){.rx_loss = gauge_loss(gauge, FIGURE_RX_LOST),
                                 .tx_loss = gauge_loss(gauge, FIGURE_TX_LOST),
                                 .rx_rate = gauge_rate(gauge, FIGURE_RX_BYTES),
                                 .tx_rate = gauge_rate(gauge, FIGURE_TX_BYTES),
                                 .round_trip_ns = gauge_mean_round_trip(gauge)};
}

void manager_each_peer(const struct manager *manager,
                       void (*visit)(void *context, const struct peer_figures *peer), void *context)
{
    list_each (struct peer_record, record, &manager->peers.records, node) {
        struct peer_figures figures = figures_of_gauge(&record->gauge);

        figures.kind = connection_kind_name(record->kind);
        figures.name = record->name;
        figures.ip = record->ip;
        figures.port = record->port;
        figures.connections = record->connections;
        figures.idle_ns = manager->now - record->gauge.fed_at;
        figures.usual_round_trip_ns = record->usual_round_trip;
        figures.condition = record->condition;
        figures.condition_name = link_condition_name(record->condition);
        if (record->gauge.fed_at)
            visit(context, &figures);
    }
}

static json_t *rounded(double value, double steps)
{
    return json_real((double)(uint64_t)(value * steps + 0.5) / steps);
}

void figures_put_link(json_t *row, const struct peer_figures *link)
{
    const double megabits = 8 / 1e6;
    uint64_t round_trip_ns = link ? link->round_trip_ns : 0;

    json_object_set_new(row, "rx_loss_percent", link ? rounded(100 * link->rx_loss, 100) : json_null());
    json_object_set_new(row, "tx_loss_percent", link ? rounded(100 * link->tx_loss, 100) : json_null());
    put_number_if(row, "round_trip_us", round_trip_ns, round_trip_ns / MICROSECOND);
    json_object_set_new(row, "rx_mbps", link ? rounded(link->rx_rate * megabits, 10) : json_null());
    json_object_set_new(row, "tx_mbps", link ? rounded(link->tx_rate * megabits, 10) : json_null());
}
