/* Hashes that every switch of a fabric must compute alike. Any thread. */
#ifndef CONTROL_MANAGER_HASH_H
#define CONTROL_MANAGER_HASH_H

#include "proto/message.h"

#include <endian.h>
#include <string.h>
#include <xxhash.h>

static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
    uint64_t bytes = htole64(a);

    return XXH3_64bits_withSeed(&bytes, sizeof bytes, b);
}

static inline uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

static inline uint64_t hash_key(const struct group_key *key)
{
    return hash_text(key->name, hash_text(key->job, hash_text(key->tenant, 0)));
}

/* Never 0, which stands for no switch. */
static inline uint32_t hash_switch_name(const char *name)
{
    uint32_t id = (uint32_t)hash_text(name, 0);

    return id ? id : 1;
}

#endif
