/* When a group's children open its operations: how long those take, and who keeps the others waiting.
 * The worker of the group's first lane owns it, pace_describe() aside. */
#ifndef DATAPLANE_ENGINE_PACE_H
#define DATAPLANE_ENGINE_PACE_H

#include "proto/histogram.h"

enum {
    PACE_ROUNDS = 64 /* operations that some children have opened and others have not; more go untimed */
};

/* A child is late by the time from the moment when half of all had opened the operation. */
struct pace_child {
    uint64_t opened;
    struct counter late_count, late_ns;
};

struct pace_round {
    uint64_t number, first_at, half_at;
    unsigned arrivals;
};

struct pace {
    struct pace_child *children;
    unsigned child_count;
    uint64_t begun;                 /* operations that any child has opened */
    uint64_t started_at, joined_at; /* when the first child and the last opened the newest that all have */
    struct counter running_ns;      /* one more than that has taken so far; 0 once it is in `latency` */
    struct histogram latency;

    uint64_t faded_at, faded_number; /* these two and the children's figures are halved now and then */
    struct counter waited_ns, elapsed_ns;
    struct pace_round rounds[PACE_ROUNDS];
};

struct pace_status {
    struct durations latency;
    uint64_t running_ns;
    /* Of the child that is habitually last: by how much, or 0 if none is, and what part of the time that
     * cost. */
    uint64_t late_ns;
    unsigned late_child, late_percent;
};

void pace_open(struct pace *pace, unsigned child, uint64_t now);

/* Data has left, so the operation has lasted until now. */
static inline void pace_extend(struct pace *pace, uint64_t now)
{
    if (counter_get(&pace->running_ns))
        counter_set(&pace->running_ns, now - pace->started_at + 1);
}

/* Nothing more of the operation will come. */
void pace_conclude(struct pace *pace);

void pace_describe(const struct pace *pace, struct pace_status *status);

#endif
