/* Sets of 802.1Q VLANs. Any thread. */
#ifndef DATAPLANE_VLAN_H
#define DATAPLANE_VLAN_H

#include <stdbool.h>
#include <stdint.h>

enum {
    VLAN_DEFAULT = 1,
    VLAN_MAX = 4094,
    VLAN_IDS = 4096, /* what a tag can hold */
};

struct vlan_set {
    uint64_t words[VLAN_IDS / 64];
};

static inline void vlan_set_add(struct vlan_set *set, unsigned vlan)
{
    set->words[vlan / 64] |= UINT64_C(1) << vlan % 64;
}

static inline bool vlan_set_has(const struct vlan_set *set, unsigned vlan)
{
    return set->words[vlan / 64] >> vlan % 64 & 1;
}

/* The lowest member, or 0 if the set is empty. */
static inline unsigned vlan_set_first(const struct vlan_set *set)
{
    for (unsigned i = 0; i < VLAN_IDS / 64; i++)
        if (set->words[i])
            return i * 64 + (unsigned)__builtin_ctzll(set->words[i]);
    return 0;
}

#endif
