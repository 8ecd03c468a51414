/* Chooses a group's tree from its leaves' offers. It depends on nothing else, so every switch that has
 * the same offers chooses the same root, and only that one acts. Any thread. */
#ifndef CONTROL_MANAGER_GROUP_PLAN_H
#define CONTROL_MANAGER_GROUP_PLAN_H

#include "proto/message.h"

struct plan {
    uint32_t root;
    uint64_t shape;
    uint32_t via[SEAL_BRANCHES_MAX]; /* for each leaf, the switch between it and the root, or 0 */
};

/* `leaves` are in the order of their lowest ranks. The lowest tree wins, then the highest rendezvous hash.
 * With a `shape`, only trees that nest the ranks that way count. False if there is no tree. */
bool plan_tree(const struct offer *const *leaves, unsigned count, uint64_t shape, struct plan *plan);

#endif
