#include "proto/ranks.h"

#include "proto/number.h"

#include <stdio.h>

unsigned ranks_count(const struct ranks *ranks)
{
    unsigned count = 0;

    for (unsigned i = 0; i < RANKS_WORDS; i++)
        count += ranks->bits[i] ? __builtin_popcountll(ranks->bits[i]) : 0;
    return count;
}

unsigned ranks_lowest(const struct ranks *ranks)
{
    for (unsigned i = 0; i < RANKS_WORDS; i++) {
        if (ranks->bits[i])
            return 64 * i + __builtin_ctzll(ranks->bits[i]);
    }
    return LIMIT_RANKS;
}

unsigned ranks_add(struct ranks *ranks, const struct ranks *other)
{
    struct ranks both;

    for (unsigned i = 0; i < RANKS_WORDS; i++) {
        both.bits[i] = ranks->bits[i] & other->bits[i];
        ranks->bits[i] |= other->bits[i];
    }
    return ranks_lowest(&both);
}

struct ranks ranks_missing(const struct ranks *ranks, unsigned size)
{
    struct ranks missing = {0};

    for (unsigned rank = 0; rank < size; rank++) {
        if (!bit_get(ranks->bits, rank))
            bit_set(missing.bits, rank);
    }
    return missing;
}

const char *ranks_text(char out[RANKS_TEXT_SIZE], const struct ranks *ranks)
{
    const char *separator = " ";
    int used = snprintf(out, RANKS_TEXT_SIZE, ranks_count(ranks) == 1 ? "rank" : "ranks");

    for (unsigned rank = 0; rank < LIMIT_RANKS; rank++) {
        if (!bit_get(ranks->bits, rank))
            continue;
        if (used + sizeof ", 4095-4095, ..." > RANKS_TEXT_SIZE) {
            snprintf(out + used, RANKS_TEXT_SIZE - used, ", ...");
            break;
        }
        unsigned first = rank;
        while (rank + 1 < LIMIT_RANKS && bit_get(ranks->bits, rank + 1))
            rank++;
        used += snprintf(out + used, RANKS_TEXT_SIZE - used, "%s%u", separator, first);
        if (rank > first)
            used += snprintf(out + used, RANKS_TEXT_SIZE - used, "-%u", rank);
        separator = ", ";
    }
    return out;
}
