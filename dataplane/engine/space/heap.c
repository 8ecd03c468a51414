#include "dataplane/engine/space/heap.h"

struct free_block {
    struct heap_block block;
    struct free_block *next;
};

/* The start of a page that has been cut into blocks. */
struct slab {
    struct cell cell;
    struct list partial; /* on its class's list while it has a free block */
    struct free_block *free;
    uint16_t class, size, used;
    uint16_t fresh; /* the offset of the first block that has never been used */
};

size_t heap_class_size(unsigned class)
{
    if (class <= 8)
        return 16 * (size_t) class;
    return (size_t)(5 + (class - 9) % 4) << (5 + (class - 9) / 4);
}

void heap_init(struct heap *heap)
{
    *heap = (struct heap){0};
    for (unsigned class = 0; class < HEAP_CLASSES; class ++)
        list_init(&heap->partial[class]);
}

void heap_put_page(struct heap *heap, struct page *page)
{
    page->cell.next = heap->spare;
    heap->spare = &page->cell;
    heap->spare_count++;
}

static struct page *pop_page(struct heap *heap)
{
    struct cell *cell = heap->spare;

    if (!cell) {
        heap->hungry = true;
        return NULL;
    }
    heap->spare = cell->next;
    heap->spare_count--;
    return container_of(cell, struct page, cell);
}

void heap_supply(struct heap *heap, struct cell *pages)
{
    for (struct cell *cell = pages, *next; cell; cell = next) {
        next = cell->next;
        heap_put_page(heap, container_of(cell, struct page, cell));
        heap->held++;
    }
}

struct cell *heap_shed(struct heap *heap, unsigned keep, struct cell *chain)
{
    for (; heap->spare_count > keep; heap->held--) {
        struct cell *cell = &pop_page(heap)->cell;

        cell->next = chain;
        chain = cell;
    }
    return chain;
}

struct page *heap_take_page(struct heap *heap)
{
    if (heap->spare_count + heap->lent > HEAP_RESERVE)
        return pop_page(heap);
    heap->hungry = true;
    return NULL;
}

struct page *heap_lend_page(struct heap *heap)
{
    struct page *page = pop_page(heap);

    heap->lent += page != NULL;
    return page;
}

void heap_return_page(struct heap *heap, struct page *page)
{
    heap->lent--;
    heap_put_page(heap, page);
}

static bool add_slab(struct heap *heap, unsigned class)
{
    struct slab *slab = (struct slab *)heap_take_page(heap);

    if (!slab)
        return false;
    slab->free = NULL;
    slab->class = class;
    slab->size = heap_class_size(class);
    slab->used = 0;
    slab->fresh = sizeof *slab;
    list_init(&slab->partial);
    list_append(&heap->partial[class], &slab->partial);
    return true;
}

void *heap_allocate(struct heap *heap, size_t size)
{
    unsigned class = heap_class(size);

    if (list_empty(&heap->partial[class]) && !add_slab(heap, class))
        return NULL;
    struct slab *slab = list_first(&heap->partial[class], struct slab, partial);
    struct free_block *block = slab->free;
    if (block) {
        slab->free = block->next;
    } else {
        block = (struct free_block *)((uint8_t *)slab + slab->fresh);
        block->block.offset = slab->fresh;
        slab->fresh += slab->size;
    }
    slab->used++;
    if (!slab->free && (size_t)slab->fresh + slab->size > sizeof(struct page))
        list_remove(&slab->partial);
    return block;
}

void heap_free(struct heap *heap, void *block)
{
    struct free_block *freed = block;
    struct slab *slab = (struct slab *)((uint8_t *)block - freed->block.offset);

    freed->next = slab->free;
    slab->free = freed;
    if (--slab->used) {
        list_append(&heap->partial[slab->class], &slab->partial);
    } else {
        list_remove(&slab->partial);
        heap_put_page(heap, (struct page *)slab);
    }
}
