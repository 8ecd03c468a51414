/* A set of ranks. Any thread. */
#ifndef PROTO_RANKS_H
#define PROTO_RANKS_H

#include "proto/limits.h"

#include <stddef.h>

enum {
    RANKS_WORDS = LIMIT_RANKS / 64,
    RANKS_TEXT_SIZE = 128
};

struct ranks {
    uint64_t bits[RANKS_WORDS];
};

unsigned ranks_count(const struct ranks *ranks);

/* LIMIT_RANKS if the set is empty. */
unsigned ranks_lowest(const struct ranks *ranks);

/* Adds `other`, and returns the lowest rank that both had, or LIMIT_RANKS. */
unsigned ranks_add(struct ranks *ranks, const struct ranks *other);

/* The ranks below `size` that are not in the set. */
struct ranks ranks_missing(const struct ranks *ranks, unsigned size);

/* "rank 3" or "ranks 0-2, 5", cut short with "..." if long. */
const char *ranks_text(char out[RANKS_TEXT_SIZE], const struct ranks *ranks);

#endif
