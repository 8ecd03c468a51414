/* Durations, counted in buckets that double. One thread writes a histogram, and any thread may read it into
 * `struct durations`. */
#ifndef PROTO_HISTOGRAM_H
#define PROTO_HISTOGRAM_H

#include "proto/counter.h"
#include "proto/limits.h"
#include "proto/number.h"

#define HISTOGRAM_FIRST (8 * MICROSECOND)

enum {
    HISTOGRAM_BUCKETS = 24 /* the last one, above 33 s, has no end */
};

struct histogram {
    struct counter counts[HISTOGRAM_BUCKETS], sum_ns;
};

struct durations {
    uint64_t counts[HISTOGRAM_BUCKETS], sum_ns;
};

/* The longest duration in a bucket. */
static inline uint64_t histogram_bound(unsigned bucket)
{
    return HISTOGRAM_FIRST << bucket;
}

static inline unsigned histogram_bucket(uint64_t duration)
{
    return duration <= HISTOGRAM_FIRST
               ? 0
               : min_u64(64 - __builtin_clzll((duration - 1) / HISTOGRAM_FIRST), HISTOGRAM_BUCKETS - 1);
}

static inline void histogram_add(struct histogram *histogram, uint64_t duration, unsigned times)
{
    counter_add(&histogram->counts[histogram_bucket(duration)], times);
    counter_add(&histogram->sum_ns, duration * times);
}

static inline void durations_add(struct durations *durations, uint64_t duration)
{
    durations->counts[histogram_bucket(duration)]++;
    durations->sum_ns += duration;
}

static inline void durations_add_histogram(struct durations *durations, const struct histogram *histogram)
{
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        durations->counts[i] += counter_get(&histogram->counts[i]);
    durations->sum_ns += counter_get(&histogram->sum_ns);
}

static inline uint64_t durations_count(const struct durations *durations)
{
    uint64_t count = 0;

    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        count += durations->counts[i];
    return count;
}

/* What this share of them did not exceed, if they are spread evenly within a bucket. 0 if there are none. */
static inline uint64_t durations_quantile(const struct durations *durations, double share)
{
    double left = share * (double)durations_count(durations);

    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        uint64_t low = i ? histogram_bound(i - 1) : 0;
        double count = (double)durations->counts[i];

        if (count > 0 && left <= count)
            return low + (uint64_t)((double)(histogram_bound(i) - low) * left / count);
        left -= count;
    }
    return 0;
}

#endif
