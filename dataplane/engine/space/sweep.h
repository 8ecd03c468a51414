/* Gets back the memory of an index's expired entries, a few buckets at a time. They count as missing from the
 * moment that they expire, so it need not hurry. Worker only. */
#ifndef DATAPLANE_ENGINE_SPACE_SWEEP_H
#define DATAPLANE_ENGINE_SPACE_SWEEP_H

#include "dataplane/engine/space/index.h"

struct sweep {
    uint64_t earliest; /* no entry expires before this, apart from those that it has yet to see */
    uint64_t next_at;
    uint32_t bucket;
    bool running;
};
#define SWEEP_INIT ((struct sweep){.earliest = NEVER})

struct table;

/* Removes the entry, or calls sweep_note() for it. False if it must see the entry again later. */
typedef bool sweep_visitor(struct table *table, struct entry *entry);

static inline void sweep_note(struct sweep *sweep, uint64_t expires)
{
    sweep->earliest = min_u64(sweep->earliest, expires);
}

static inline uint64_t sweep_deadline(const struct sweep *sweep)
{
    return sweep->running ? sweep->next_at : max_u64(sweep->next_at, sweep->earliest);
}

/* Call it once the deadline has come. */
void sweep_step(struct sweep *sweep, struct table *table, const struct index *index, sweep_visitor *visit);

#endif
