/* The recent figures of a connection or a link, made from its paths' meters. They fade only when newer ones
 * come, so they outlast the traffic. Control thread only. */
#ifndef CONTROL_MANAGER_CONNECTION_GAUGE_H
#define CONTROL_MANAGER_CONNECTION_GAUGE_H

#include "proto/path.h"

enum {
    GAUGE_FEEDING = 1000 /* what the round trips of one feeding count for together, at most */
};

enum figure {
    FIGURE_RX_BYTES,
    FIGURE_TX_BYTES,
    FIGURE_RX_ARRIVED,
    FIGURE_RX_LOST,
    FIGURE_TX_ARRIVED,
    FIGURE_TX_LOST,
    FIGURE_ROUND_TRIP_NS,
    FIGURE_ROUND_TRIPS, /* and one for each further bucket */
    FIGURES = FIGURE_ROUND_TRIPS + HISTOGRAM_BUCKETS
};

/* The meters of some paths, added up. */
struct reading {
    uint64_t figures[FIGURES];
};

struct gauge {
    double figures[FIGURES], active_ns;
    double losses; /* both ways, and not scaled */
    uint64_t fed_at;
};

void reading_add(struct reading *reading, const struct path *path);

/* Takes what happened between two readings, which were made at `since` and `now`. */
void gauge_feed(struct gauge *gauge, const struct reading *before, const struct reading *after,
                uint64_t since, uint64_t now);

/* From 0 to 1. `lost` is FIGURE_RX_LOST or FIGURE_TX_LOST. */
double gauge_loss(const struct gauge *gauge, enum figure lost);

/* Bytes a second, over the times when there was traffic. */
double gauge_rate(const struct gauge *gauge, enum figure bytes);

struct durations gauge_round_trips(const struct gauge *gauge);

/* 0 if none was measured. */
uint64_t gauge_mean_round_trip(const struct gauge *gauge);

#endif
