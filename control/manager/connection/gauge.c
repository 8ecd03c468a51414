#include "control/manager/connection/gauge.h"

#define HALF_LIFE (2 * SECOND)
#define RATE_HALF_LIFE (500 * MILLISECOND) /* shorter, since one rate may be a thousand times another */
#define PAUSE_FROM (500 * MILLISECOND)

enum {
    DATAGRAMS_WEIGHED = 256, /* of one feeding, each way */
    ROUND_TRIPS_WEIGHED = 2,
};

void reading_add(struct reading *reading, const struct path *path)
{
    const struct path_meter *meter = &path->meter;
    uint64_t *figures = reading->figures;

    figures[FIGURE_RX_BYTES] += counter_get(&meter->rx_bytes);
    figures[FIGURE_TX_BYTES] += counter_get(&meter->tx_bytes);
    figures[FIGURE_RX_ARRIVED] += counter_get(&path->received);
    figures[FIGURE_RX_LOST] += counter_get(&meter->skipped) - counter_get(&meter->overtaken);
    figures[FIGURE_TX_ARRIVED] += counter_get(&meter->tx_arrived);
    figures[FIGURE_TX_LOST] += counter_get(&meter->tx_lost);
    figures[FIGURE_ROUND_TRIP_NS] += counter_get(&meter->round_trips.sum_ns);
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        figures[FIGURE_ROUND_TRIPS + i] += counter_get(&meter->round_trips.counts[i]);
}

/* Straight lines between the halvings are close enough. */
static double remainder_after(uint64_t time, uint64_t half_life)
{
    uint64_t halvings = time / half_life;

    return halvings >= 64 ? 0
                          : (1 - (double)(time % half_life) / (double)(2 * half_life)) /
                                (double)(UINT64_C(1) << halvings);
}

/* Adds the figures from `first` to before `end`, scaled down as far as makes `count` of them weigh `most`. */
static void add_scaled(struct gauge *gauge, const double *news, unsigned first, unsigned end, double count,
                       double most)
{
    for (unsigned i = first; i < end; i++)
        gauge->figures[i] += count > most ? news[i] * most / count : news[i];
}

/* A link that turns slow carries little, so by count its fast past would outweigh its present. */
void gauge_feed(struct gauge *gauge, const struct reading *before, const struct reading *after,
                uint64_t since, uint64_t now)
{
    uint64_t gap = now - gauge->fed_at;
    double kept = remainder_after(gap, HALF_LIFE), rate_kept = remainder_after(gap, RATE_HALF_LIFE);
    double news[FIGURES], round_trips = 0;

    /* What seemed lost may turn up, so a difference can be negative. */
    for (unsigned i = 0; i < FIGURES; i++) {
        news[i] = (double)(int64_t)(after->figures[i] - before->figures[i]);
        round_trips += i >= FIGURE_ROUND_TRIPS ? news[i] : 0;
        gauge->figures[i] *= i < FIGURE_RX_ARRIVED ? rate_kept : kept;
    }
    add_scaled(gauge, news, FIGURE_RX_BYTES, FIGURE_RX_ARRIVED, 0, 0);
    add_scaled(gauge, news, FIGURE_RX_ARRIVED, FIGURE_TX_ARRIVED, news[FIGURE_RX_ARRIVED], DATAGRAMS_WEIGHED);
    add_scaled(gauge, news, FIGURE_TX_ARRIVED, FIGURE_ROUND_TRIP_NS, news[FIGURE_TX_ARRIVED],
               DATAGRAMS_WEIGHED);
    add_scaled(gauge, news, FIGURE_ROUND_TRIP_NS, FIGURES, round_trips, ROUND_TRIPS_WEIGHED);
    gauge->losses = gauge->losses * kept + news[FIGURE_RX_LOST] + news[FIGURE_TX_LOST];
    gauge->active_ns =
        gauge->active_ns * rate_kept + (double)(gauge->fed_at && gap < PAUSE_FROM ? gap : now - since);
    gauge->fed_at = now;
}

double gauge_loss(const struct gauge *gauge, enum figure lost)
{
    double count = gauge->figures[lost];

    return count > 0
               ? count /
                     (count + gauge->figures[lost == FIGURE_RX_LOST ? FIGURE_RX_ARRIVED : FIGURE_TX_ARRIVED])
               : 0;
}

double gauge_rate(const struct gauge *gauge, enum figure bytes)
{
    return gauge->active_ns > 0 ? gauge->figures[bytes] * SECOND / gauge->active_ns : 0;
}

struct durations gauge_round_trips(const struct gauge *gauge)
{
    struct durations durations = {0};

    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        durations.counts[i] =
            (uint64_t)(gauge->figures[FIGURE_ROUND_TRIPS + i] * GAUGE_FEEDING / ROUND_TRIPS_WEIGHED);
    return durations;
}

uint64_t gauge_mean_round_trip(const struct gauge *gauge)
{
    double count = 0;

    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        count += gauge->figures[FIGURE_ROUND_TRIPS + i];
    return count > 0 ? (uint64_t)(gauge->figures[FIGURE_ROUND_TRIP_NS] / count) : 0;
}
