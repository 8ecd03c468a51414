/* A table's memory: pages from the pool, cut into blocks of a few dozen sizes. A page whose blocks are all
 * free becomes spare again. It never waits or asks; table.c keeps it supplied. One thread at a time. */
#ifndef DATAPLANE_ENGINE_SPACE_HEAP_H
#define DATAPLANE_ENGINE_SPACE_HEAP_H

#include "dataplane/engine/engine.h"

enum {
    PAGE_ROOM = 16384,
    HEAP_BLOCK_MAX = 2560,
    HEAP_CLASSES = 26,
    /* Pages that only the journal may use, so that a full table can still change and delete its keys. */
    HEAP_RESERVE = 2,
};

struct page {
    struct cell cell;
    uint8_t room[PAGE_ROOM];
};

/* The first member of everything that heap_allocate() returns. Its user leaves it alone. */
struct heap_block {
    uint16_t offset; /* from the start of its page */
};

struct heap {
    struct cell *spare;
    unsigned spare_count, held;
    unsigned lent; /* to the journal */
    bool hungry;   /* it has had to refuse */
    struct list partial[HEAP_CLASSES];
};

void heap_init(struct heap *heap);

/* Adds a chain of new pages. */
void heap_supply(struct heap *heap, struct cell *pages);

/* Gives up all but `keep` spare pages, at the front of `chain`. */
struct cell *heap_shed(struct heap *heap, unsigned keep, struct cell *chain);

/* These return NULL, or memory that is not zeroed. */
struct page *heap_take_page(struct heap *heap);
struct page *heap_lend_page(struct heap *heap);
void *heap_allocate(struct heap *heap, size_t size);

void heap_put_page(struct heap *heap, struct page *page);
void heap_return_page(struct heap *heap, struct page *page);
void heap_free(struct heap *heap, void *block);

/* Steps of 16 bytes up to 128, then four to each doubling. */
static inline unsigned heap_class(size_t size)
{
    if (size <= 128)
        return (unsigned)(size + 15) / 16;
    unsigned doubling = 63 - __builtin_clzll(size - 1);
    return 4 * doubling - 23 + (unsigned)((size - 1) >> (doubling - 2));
}

size_t heap_class_size(unsigned class);

#endif
