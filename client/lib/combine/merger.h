/* A receiver's last merge, in bounded memory. When that is full its entries are dealt to files by their hash.
 * At the end each file is merged by itself, and dealt out again if it is still too large. Sums are kept in
 * 128 bits, so only a total can overflow. One thread at a time. */
#ifndef CLIENT_LIB_COMBINE_MERGER_H
#define CLIENT_LIB_COMBINE_MERGER_H

#include "client/lib/combine/spill.h"
#include "proto/combine/item.h"
#include "proto/counter.h"
#include "proto/failure.h"
#include "trib.h"

enum {
    MERGER_MEMORY_MIN = 1 << 20,
    MERGER_MEMORY_DEFAULT = 256 << 20,
    MERGER_FILES = 16,
    MERGER_BATCH = 32,
};

/* The caller fills the first four fields and zeroes the rest. */
struct merger {
    const struct recipe *recipe;
    size_t memory;
    char *folder; /* from malloc */
    uint64_t seed;

    uint8_t *entries;
    size_t used, capacity, count, given; /* bytes, but for the count */
    uint64_t *slots;                     /* a hash, and one more than the entry's place in words */
    size_t slot_count;
    unsigned depth;
    struct spill *files[MERGER_FILES], *waiting;
    struct counter bytes_spilled; /* any thread may read it */
    struct failure failure;
};

void merger_free(struct merger *merger);

/* Both set `failure` if they return false. This one takes MERGER_BATCH records at most. */
bool merger_add(struct merger *merger, const struct item *records, unsigned count);

/* After the last merger_add(). The records last until the next call, and *count is 0 at the end. */
bool merger_give(struct merger *merger, trib_record *records, size_t capacity, size_t *count);

#endif
