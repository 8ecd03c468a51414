#include "dataplane/engine/space/index.h"

/* Adds the page that starts with bucket `size`. */
static bool add_page(struct index *index, struct heap *heap)
{
    uint32_t directory = index->size / INDEX_FAN / INDEX_FAN;
    struct page *page = directory < INDEX_DIRECTORIES ? heap_take_page(heap) : NULL;

    if (!page)
        return false;
    if (!index->directories[directory] && !(index->directories[directory] = heap_take_page(heap))) {
        heap_put_page(heap, page);
        return false;
    }
    memset(page->room, 0, sizeof page->room);
    *index_page(index, index->size) = page;
    return true;
}

void *index_create(struct index *index, struct heap *heap, const struct name *name, size_t name_offset,
                   size_t size)
{
    if (!index->size) {
        if (!add_page(index, heap))
            return NULL;
        index->size = INDEX_FAN;
        index->mask = INDEX_FAN - 1;
    }
    struct entry *entry = heap_allocate(heap, size);
    if (!entry)
        return NULL;
    memset(entry + 1, 0, name_offset - sizeof *entry);
    entry->name_size = name->size;
    entry->name_offset = (uint8_t)name_offset;
    entry->hash = name->hash;
    memcpy((uint8_t *)entry + name_offset, name->bytes, name->size);
    return entry;
}

static void push(struct entry **chain, struct entry *entry)
{
    entry->next = *chain;
    *chain = entry;
}

/* Without a page to grow into, the chains grow longer instead. */
static void split(struct index *index, struct heap *heap)
{
    if (index->size % INDEX_FAN == 0 && !add_page(index, heap))
        return;
    if (index->size > index->mask)
        index->mask = 2 * index->mask + 1;

    uint32_t bucket = index->size++;
    for (struct entry **place = index_bucket(index, bucket & index->mask / 2), *entry; (entry = *place);) {
        if ((entry->hash & index->mask) == bucket) {
            *place = entry->next;
            push(index_bucket(index, bucket), entry);
        } else {
            place = &entry->next;
        }
    }
    __builtin_prefetch(*index_bucket(index, (bucket + 2) & index->mask / 2));
}

void index_insert(struct index *index, struct heap *heap, struct entry *entry)
{
    push(index_chain(index, entry->hash), entry);
    /* Two buckets to an entry: every step along a chain of a large table is a cache miss. */
    index->count++;
    for (unsigned i = 0; i < 2 && 2 * index->count > index->size; i++)
        split(index, heap);
}

void index_remove(struct index *index, struct entry *entry)
{
    struct entry **place = index_chain(index, entry->hash);

    while (*place != entry)
        place = &(*place)->next;
    *place = entry->next;
    index->count--;
}

void index_trim(struct index *index, struct heap *heap)
{
    if (index->count || !index->size)
        return;
    for (uint32_t bucket = 0; bucket < index->size; bucket += INDEX_FAN)
        heap_put_page(heap, *index_page(index, bucket));
    for (unsigned i = 0; i < INDEX_DIRECTORIES && index->directories[i]; i++)
        heap_put_page(heap, index->directories[i]);
    *index = (struct index){0};
}
