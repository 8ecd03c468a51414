/* Time that stands still while its observer is not running, so that a process which was stopped or
 * starved does not wake to find all its peers dead. Its owner must look at it every CLOCK_TICK. */
#ifndef PROTO_CLOCK_H
#define PROTO_CLOCK_H

#include "proto/limits.h"
#include "proto/number.h"

#define CLOCK_TICK (100 * MILLISECOND)

struct awake_clock {
    uint64_t real, awake;
};

static inline uint64_t clock_advance(struct awake_clock *clock, uint64_t real)
{
    if (real > clock->real) {
        clock->awake += min_u64(real - clock->real, 3 * CLOCK_TICK);
        clock->real = real;
    }
    return clock->awake;
}

/* The real time at which to look again, given a deadline in awake time. */
static inline uint64_t clock_next_look(const struct awake_clock *clock, uint64_t deadline)
{
    return clock->real + min_u64(max_u64(deadline, clock->awake) - clock->awake, CLOCK_TICK);
}

#endif
