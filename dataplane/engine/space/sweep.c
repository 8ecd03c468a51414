#include "dataplane/engine/space/table.h"

#define PAUSE (2 * MILLISECOND)
#define REST (100 * MILLISECOND)

enum {
    STEP_BUCKETS = 1024
};

static bool visit_chain(struct table *table, struct entry *chain, sweep_visitor *visit)
{
    for (struct entry *entry = chain, *next; entry; entry = next) {
        next = entry->next;
        if (!visit(table, entry))
            return false;
    }
    return true;
}

void sweep_step(struct sweep *sweep, struct table *table, const struct index *index, sweep_visitor *visit)
{
    if (!sweep->running) {
        sweep->earliest = NEVER;
        sweep->bucket = 0;
    }
    uint32_t end = min_u64(sweep->bucket + STEP_BUCKETS, index->size);
    while (sweep->bucket < end && visit_chain(table, *index_bucket(index, sweep->bucket), visit))
        sweep->bucket++;
    sweep->running = sweep->bucket < index->size;
    sweep->next_at = table->now + (sweep->running ? PAUSE : REST);
}
