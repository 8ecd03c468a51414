/* The aggregation engine: one lane of a group on one switch. It folds its children's chunks in a fixed
 * order, regroups small blocks, and passes each chunk on to the links behind which it is wanted.
 * These functions are for the control thread. */
#ifndef DATAPLANE_ENGINE_AGGREGATE_AGGREGATE_H
#define DATAPLANE_ENGINE_AGGREGATE_AGGREGATE_H

#include "dataplane/engine/engine.h"
#include "proto/call.h"

/* Why it raised NEWS_FAULT: two children opened different calls, or one link sent what is not valid. */
struct dispute {
    bool calls_differ;
    unsigned child[2]; /* child_count stands for the parent */
    uint8_t descriptor[2][CALL_DESCRIPTOR_SIZE];
};

size_t aggregate_size(const struct lane_place *place);
size_t aggregate_cell_size(unsigned child_count, unsigned chunk_size);

/* `memory` is aggregate_size() bytes, zeroed, and is also the returned pointer. */
struct instance *aggregate_init(void *memory, const struct lane_place *place);

/* Before it is mailed, if the group uses programs' operators. */
void aggregate_bind(struct instance *instance, const struct operator_set *operators);

const struct dispute *aggregate_dispute(const struct instance *instance);

#endif
