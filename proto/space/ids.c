/* A table of ids. The free slots form a list through odd numbers, which no item's address is. */
#include "proto/space/space.h"

#include <stdlib.h>

union id_slot {
    void *item;
    uintptr_t next_free;
};

static bool grow(struct id_table *table)
{
    uint32_t size = table->size ? 2 * table->size : 16;
    union id_slot *slots = size > table->size ? reallocarray(table->slots, size, sizeof *slots) : NULL;

    if (!slots)
        return false;
    for (uint32_t id = table->size; id < size; id++)
        slots[id].next_free = 2 * ((uintptr_t)id + 1) + 1;
    table->slots = slots;
    table->size = size;
    return true;
}

bool id_take(struct id_table *table, void *item, uint32_t *id)
{
    if (table->first_free == table->size && !grow(table))
        return false;
    *id = table->first_free;
    table->first_free = (uint32_t)(table->slots[*id].next_free / 2);
    table->slots[*id].item = item;
    return true;
}

void id_give_back(struct id_table *table, uint32_t id)
{
    table->slots[id].next_free = 2 * (uintptr_t)table->first_free + 1;
    table->first_free = id;
}

void *id_find(const struct id_table *table, uint64_t id)
{
    return id < table->size && table->slots[id].next_free % 2 == 0 ? table->slots[id].item : NULL;
}
