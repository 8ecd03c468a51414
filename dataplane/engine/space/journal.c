#include "dataplane/engine/space/journal.h"

enum {
    BATCH_PAGES_MAX = 64,
    CHANGE_ALIGN = _Alignof(struct change),
};

bool journal_reserve(struct journal *journal, struct heap *heap, unsigned count, size_t bytes)
{
    struct batch *batch = journal_batch(journal, journal->open);

    if (batch->pages && batch->used + count * (sizeof(struct change) + CHANGE_ALIGN) + bytes <= PAGE_ROOM)
        return true;
    struct page *page = batch->page_count < BATCH_PAGES_MAX ? heap_lend_page(heap) : NULL;
    if (!page) {
        journal->crowded = true;
        return false;
    }
    page->cell.next = batch->pages;
    batch->pages = &page->cell;
    batch->page_count++;
    batch->used = 0;
    return true;
}

struct change *journal_add(struct journal *journal, const struct stored *stored, size_t old_size)
{
    struct batch *batch = journal_batch(journal, journal->open);
    struct change *change =
        (struct change *)(container_of(batch->pages, struct page, cell)->room + batch->used);
    size_t size = sizeof *change + stored->name_size + stored->value_size + old_size;

    batch->used += (size + CHANGE_ALIGN - 1) / CHANGE_ALIGN * CHANGE_ALIGN;
    *change = (struct change){.stored = *stored, .previous = batch->last, .old_size = (uint16_t)old_size};
    change->stored.name = change->bytes;
    change->stored.value = change->bytes + stored->name_size;
    short_copy(short_copy(change->bytes, stored->name, stored->name_size), stored->value, stored->value_size);
    *(batch->last ? &batch->last->next : &batch->first) = change;
    batch->last = change;
    batch->count++;
    return change;
}

void batch_clear(struct batch *batch, struct heap *heap)
{
    for (struct cell *cell = batch->pages, *next; cell; cell = next) {
        next = cell->next;
        heap_return_page(heap, container_of(cell, struct page, cell));
    }
    batch->first = batch->last = NULL;
    batch->pages = NULL;
    batch->count = batch->page_count = 0;
    batch->grows = false;
}
