#include "proto/congestion.h"

#include "proto/limits.h"
#include "proto/number.h"

enum {
    WINDOW_FLOOR = 4,
    GROWTH_PER_ROUND = 8,
    /* Hosts send whole bursts, so a full queue drops several datagrams at once. Fewer is a noisy link,
     * where halving would waste it. */
    OVERFLOW_LOSSES = 3,
};

void congestion_init(struct congestion *congestion, unsigned window)
{
    *congestion = (struct congestion){.window = window, .threshold = UINT32_MAX};
}

void congestion_sample(struct congestion *congestion, uint64_t round_trip)
{
    uint64_t smooth = congestion->round_trip;

    if (smooth == 0) {
        congestion->round_trip = max_u64(round_trip, 1);
        congestion->variation = round_trip / 2;
        return;
    }
    uint64_t error = round_trip > smooth ? round_trip - smooth : smooth - round_trip;
    congestion->variation = (3 * congestion->variation + error) / 4;
    congestion->round_trip = max_u64((7 * smooth + round_trip) / 8, 1);
}

void congestion_grow(struct congestion *congestion, unsigned acknowledged)
{
    if (congestion->window < congestion->threshold) {
        congestion->window += acknowledged;
        return;
    }
    congestion->growth += acknowledged * GROWTH_PER_ROUND;
    unsigned step = congestion->growth / congestion->window;
    congestion->growth %= congestion->window;
    congestion->window += step;
}

static void shrink_to_eighths(struct congestion *congestion, uint64_t packet, uint64_t next_packet,
                              unsigned eighths)
{
    if (packet >= congestion->round_end) {
        congestion->round_end = next_packet;
        congestion->before = congestion->window;
        congestion->losses = 0;
    }
    unsigned target = max_u64(congestion->before * eighths / 8, WINDOW_FLOOR);
    congestion->window = congestion->threshold = min_u64(congestion->window, target);
}

void congestion_loss(struct congestion *congestion, uint64_t packet, uint64_t next_packet)
{
    shrink_to_eighths(congestion, packet, next_packet, 7);
    if (++congestion->losses == OVERFLOW_LOSSES)
        shrink_to_eighths(congestion, packet, next_packet, 4);
}

void congestion_mark(struct congestion *congestion, uint64_t packet, uint64_t next_packet)
{
    shrink_to_eighths(congestion, packet, next_packet, 6);
}
