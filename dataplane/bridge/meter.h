/* Limits a rate of packets. Any number of workers may share a meter. */
#ifndef DATAPLANE_BRIDGE_METER_H
#define DATAPLANE_BRIDGE_METER_H

#include "proto/clock.h"

#include <stdatomic.h>
#include <stdbool.h>

#define METER_BURST (100 * MILLISECOND)

struct meter {
    _Atomic uint64_t paid_until; /* when the packets admitted so far would have left, at the rate */
};

static inline bool meter_admits(struct meter *meter, unsigned packets, unsigned per_second, uint64_t now)
{
    uint64_t paid = atomic_load_explicit(&meter->paid_until, memory_order_relaxed), next;

    do {
        if (paid >= now + METER_BURST)
            return false;
        next = (paid > now ? paid : now) + packets * SECOND / per_second;
    } while (!atomic_compare_exchange_weak_explicit(&meter->paid_until, &paid, next, memory_order_relaxed,
                                                    memory_order_relaxed));
    return true;
}

#endif
