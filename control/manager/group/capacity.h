/* What two parts of a tree can carry together. */
#ifndef CONTROL_MANAGER_GROUP_CAPACITY_H
#define CONTROL_MANAGER_GROUP_CAPACITY_H

#include "proto/message.h"
#include "proto/number.h"

static inline struct capacity capacity_meet(struct capacity a, struct capacity b)
{
    return (struct capacity){min_u64(a.chunk_size, b.chunk_size), min_u64(a.shards, b.shards),
                             max_u64(a.workers, b.workers)};
}

#endif
