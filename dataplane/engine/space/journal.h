/* What a table asks to have on disk. Its changes gather in the open batch while the one before is being
 * committed. They have taken effect in memory already, so each says how to undo it if its commit fails.
 * A batch belongs to the table's worker, except that the store reads it between MAIL_COMMIT and the reply. */
#ifndef DATAPLANE_ENGINE_SPACE_JOURNAL_H
#define DATAPLANE_ENGINE_SPACE_JOURNAL_H

#include "dataplane/engine/space/heap.h"
#include "proto/space/record.h"

/* The numbers are stored. The comments say what `number` and `value` hold. */
enum stored_kind {
    STORED_KEY = 'K',      /* when it expires, in nanoseconds since 1970, or 0; its value */
    STORED_SEQUENCE = 'S', /* a ceiling */
    STORED_TOPIC = 'T',    /* a ceiling */
    STORED_LOCKS = 'L',    /* named by a shard: a ceiling of tokens; the longest lease in ms, as 4 bytes */
    STORED_VOLATILE = 'V', /* says that a volatile space has held keys */
    STORED_NOTHING = '?',  /* always erased: a change that only asks whether the disk has room */
};

/* One record of a space. */
struct stored {
    const uint8_t *name, *value;
    uint64_t number;
    uint16_t value_size;
    uint8_t kind, name_size;
    bool erased;
};

struct change {
    struct stored stored;
    struct change *next, *previous;
    /* For the engine that made it. */
    void *subject, *displaced;
    uint64_t old_number;
    uint16_t old_size;
    uint8_t bytes[]; /* the name, the value, and `old_size` more */
};

struct batch {
    struct table *table;
    const char *tenant, *space;
    struct change *first, *last;
    unsigned count;
    bool grows; /* it may need more of the disk than it frees */

    struct batch *next; /* these three are the store's */
    enum outcome outcome;
    bool tight; /* the disk has no room to grow */

    struct cell *pages;
    unsigned page_count;
    size_t used; /* of the first page */
};

/* Batches are numbered from 1. Those up to `settled` have been committed or undone. */
struct journal {
    uint64_t open, settled;
    bool crowded; /* it has had no room since the last commit */
    struct batch batches[2];
};

static inline struct batch *journal_batch(struct journal *journal, uint64_t number)
{
    return &journal->batches[number % 2];
}

static inline bool journal_idle(struct journal *journal)
{
    return journal->settled + 1 == journal->open && !journal_batch(journal, journal->open)->first;
}

/* Entries keep the low bits of a batch's number. Returns all of it, or 0 if it has been settled. */
static inline uint64_t journal_pending(struct journal *journal, uint32_t low)
{
    if (low == (uint32_t)journal->open)
        return journal_batch(journal, journal->open)->first ? journal->open : 0;
    return low == (uint32_t)(journal->settled + 1) ? journal->settled + 1 : 0;
}

/* Makes room in the open batch for `count` changes with `bytes` between them. */
bool journal_reserve(struct journal *journal, struct heap *heap, unsigned count, size_t bytes);

/* Copies `stored` into reserved room, and leaves `old_size` bytes at change_old_value(). */
struct change *journal_add(struct journal *journal, const struct stored *stored, size_t old_size);

static inline uint8_t *change_old_value(struct change *change)
{
    return change->bytes + change->stored.name_size + change->stored.value_size;
}

void batch_clear(struct batch *batch, struct heap *heap);

#endif
