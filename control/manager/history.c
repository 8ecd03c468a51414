#include "control/manager/history.h"

#include <stdlib.h>

struct history_shelf {
    struct list node, entries;
    unsigned count;
    char tenant[LIMIT_NAME + 1];
};

/* A roster's lowest bit is always set. */
static unsigned bucket_of(uint64_t roster)
{
    return roster / 2 % HISTORY_BUCKETS;
}

void history_init(struct history *history)
{
    list_init(&history->entries);
    list_init(&history->shelves);
    for (unsigned i = 0; i < HISTORY_BUCKETS; i++)
        list_init(&history->by_roster[i]);
}

void history_destroy(struct history *history)
{
    list_each (struct history_entry, entry, &history->entries, node)
        free(entry);
    list_each (struct history_shelf, shelf, &history->shelves, node)
        free(shelf);
}

static struct history_shelf *shelf_of(struct history *history, const char *tenant)
{
    list_each (struct history_shelf, shelf, &history->shelves, node) {
        if (strcmp(shelf->tenant, tenant) == 0)
            return shelf;
    }
    struct history_shelf *shelf = calloc(1, sizeof *shelf);
    if (!shelf)
        return NULL;
    memcpy(shelf->tenant, tenant, sizeof shelf->tenant);
    list_init(&shelf->entries);
    list_push(&history->shelves, &shelf->node);
    return shelf;
}

/* Of equals, the one that has gone longest without an entry. */
static struct history_shelf *fullest_shelf(const struct history *history)
{
    struct history_shelf *fullest = list_first(&history->shelves, struct history_shelf, node);

    list_each (struct history_shelf, shelf, &history->shelves, node) {
        if (shelf->count > fullest->count)
            fullest = shelf;
    }
    return fullest;
}

static void forget_oldest(struct history *history, struct history_shelf *shelf)
{
    struct history_entry *entry = container_of(list_pop(&shelf->entries), struct history_entry, on_shelf);

    list_remove(&entry->node);
    list_remove(&entry->by_roster);
    free(entry);
    history->count--;
    if (--shelf->count == 0) {
        list_remove(&shelf->node);
        free(shelf);
    }
}

void history_add(struct history *history, const struct summary *summary)
{
    struct history_entry *entry = malloc(sizeof *entry);
    struct history_shelf *shelf = entry ? shelf_of(history, summary->key.tenant) : NULL;

    if (!shelf) {
        free(entry);
        return;
    }
    entry->summary = *summary;
    list_push(&history->entries, &entry->node);
    list_push(&shelf->entries, &entry->on_shelf);
    list_push(&history->by_roster[bucket_of(summary->roster)], &entry->by_roster);
    list_remove(&shelf->node);
    list_push(&history->shelves, &shelf->node);
    history->count++;
    if (++shelf->count > HISTORY_PER_TENANT)
        forget_oldest(history, shelf);
    else if (history->count > HISTORY_MAX)
        forget_oldest(history, fullest_shelf(history));
}

const struct summary *history_find(const struct history *history, uint64_t roster)
{
    list_each (struct history_entry, entry, &history->by_roster[bucket_of(roster)], by_roster) {
        if (roster && entry->summary.roster == roster)
            return &entry->summary;
    }
    return NULL;
}
