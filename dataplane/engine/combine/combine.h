/* The combine engine: one lane of a combine on one switch. It routes each record towards its receiver, and on
 * the way merges those with equal keys in tables that take what the pool can spare.
 * These functions are for the control thread. */
#ifndef DATAPLANE_ENGINE_COMBINE_COMBINE_H
#define DATAPLANE_ENGINE_COMBINE_COMBINE_H

#include "dataplane/engine/engine.h"
#include "proto/combine/recipe.h"

size_t combine_cell_size(void);
struct appetite combine_appetite(unsigned child_count, unsigned chunk_size);
size_t combine_size(const struct lane_place *place, const struct recipe *recipe);

/* `memory` is combine_size() bytes, zeroed, and is also the returned pointer. Senders must not know `seed`.
 */
struct instance *combine_init(void *memory, const struct lane_place *place, const struct recipe *recipe,
                              uint64_t seed);

/* After NEWS_FAULT: the child that sent what is not valid, or their count for the parent. */
unsigned combine_culprit(const struct instance *instance);

#endif
