/* The machine's two clocks, in nanoseconds. The protocol logic is handed the time and reads neither. Any
 * thread. */
#ifndef DATAPLANE_CLOCKS_H
#define DATAPLANE_CLOCKS_H

#include "proto/limits.h"

#include <time.h>

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_monotonic(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* Since 1970. */
static inline uint64_t clock_wall(void)
{
    return clock_read(CLOCK_REALTIME);
}

/* Added to a monotonic time, it gives the date, until somebody sets the clock. */
static inline uint64_t clock_wall_offset(void)
{
    return clock_wall() - clock_monotonic();
}

#endif
