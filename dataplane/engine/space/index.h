/* Entries by name, in a hash table that grows by splitting one bucket at a time, so that no request waits
 * for a rehash and a page is the most that it ever needs at once. One thread at a time. */
#ifndef DATAPLANE_ENGINE_SPACE_INDEX_H
#define DATAPLANE_ENGINE_SPACE_INDEX_H

#include "dataplane/engine/space/heap.h"

enum {
    INDEX_FAN = PAGE_ROOM / sizeof(void *), /* buckets in a page, and pages in a directory */
    INDEX_DIRECTORIES = 64,
};

/* The first member of a key, lock, sequence or program's state. */
struct entry {
    struct heap_block block;
    uint8_t name_size;
    uint8_t name_offset; /* from the start of the entry */
    uint32_t hash;
    struct entry *next;
};

struct name {
    const uint8_t *bytes;
    uint32_t hash;
    uint8_t size;
};

struct index {
    size_t count;
    uint32_t size, mask; /* buckets, 0 while it has no pages; and one less than the next power of two */
    struct page *directories[INDEX_DIRECTORIES];
};

static inline const uint8_t *entry_name(const struct entry *entry)
{
    return (const uint8_t *)entry + entry->name_offset;
}

static inline struct page **index_page(const struct index *index, uint32_t bucket)
{
    return (struct page **)index->directories[bucket / INDEX_FAN / INDEX_FAN]->room +
           bucket / INDEX_FAN % INDEX_FAN;
}

/* `bucket` is below `size`. */
static inline struct entry **index_bucket(const struct index *index, uint32_t bucket)
{
    return (struct entry **)(*index_page(index, bucket))->room + bucket % INDEX_FAN;
}

/* Only while `size` is not 0. */
static inline struct entry **index_chain(const struct index *index, uint32_t hash)
{
    uint32_t bucket = hash & index->mask;

    return index_bucket(index, bucket < index->size ? bucket : bucket & index->mask / 2);
}

/* The first with that name in a chain, from `entry` on. */
static inline struct entry *entry_match(struct entry *entry, const struct name *name)
{
    while (entry && (entry->hash != name->hash || entry->name_size != name->size ||
                     memcmp(entry_name(entry), name->bytes, name->size) != 0))
        entry = entry->next;
    return entry;
}

static inline void *index_find(const struct index *index, const struct name *name)
{
    return index->size ? entry_match(*index_chain(index, name->hash), name) : NULL;
}

/* Returns NULL, or an entry of `size` bytes that is zeroed up to its name and is not yet in the index. */
void *index_create(struct index *index, struct heap *heap, const struct name *name, size_t name_offset,
                   size_t size);

/* It cannot fail for an entry that was made for this index since the last index_trim(). */
void index_insert(struct index *index, struct heap *heap, struct entry *entry);
void index_remove(struct index *index, struct entry *entry);

/* Gives back the pages of an empty index. */
void index_trim(struct index *index, struct heap *heap);

#endif
