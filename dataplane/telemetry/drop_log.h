/* The drops of one reason on one port. One thread writes a log, and the control thread reads it. */
#ifndef DATAPLANE_TELEMETRY_DROP_LOG_H
#define DATAPLANE_TELEMETRY_DROP_LOG_H

#include "dataplane/drop.h"
#include "dataplane/telemetry/telemetry.h"
#include "proto/counter.h"
#include "proto/drop.h"

enum {
    DROP_REASONS = DROP_COUNT + WIRE_DROP_COUNT /* the frames' reasons, then the protocol's */
};

struct drop_sample {
    uint32_t length; /* of the whole frame; 0 if there is no sample */
    uint32_t kept;
    uint8_t bytes[DROP_SAMPLE_BYTES];
};

struct drop_log {
    struct counter count, first, last;
    uint64_t next_sample;
    _Atomic uint64_t version; /* odd while the sample changes */
    struct counter sample[sizeof(struct drop_sample) / sizeof(uint64_t)];
};

/* Returns whether a new sample is due. They are taken only now and then, so that a flood stays cheap. */
static inline bool drop_log_count(struct drop_log *log, uint64_t count, uint64_t now)
{
    if (!counter_get(&log->first))
        counter_set(&log->first, now);
    counter_set(&log->last, now);
    atomic_thread_fence(memory_order_release);
    counter_add(&log->count, count);
    return now >= log->next_sample;
}

/* `readable` of the frame's `length` bytes lie at `data`. */
void drop_log_sample(struct drop_log *log, const uint8_t *data, size_t readable, size_t length);

/* Fills in the count, the times and the sample from the logs of several threads. */
void drop_log_merge(const struct drop_log *const *logs, unsigned count, struct port_drop_status *status);

#endif
