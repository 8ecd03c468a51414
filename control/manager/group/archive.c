#include "control/manager/group/archive.h"

#include <stdlib.h>

struct archive_shelf {
    struct list node, entries;
    unsigned count;
    char tenant[LIMIT_NAME + 1];
};

/* A roster's lowest bit is always set. */
static unsigned bucket_of(uint64_t roster)
{
    return roster / 2 % ARCHIVE_BUCKETS;
}

void archive_init(struct archive *archive)
{
    list_init(&archive->entries);
    list_init(&archive->shelves);
    for (unsigned i = 0; i < ARCHIVE_BUCKETS; i++)
        list_init(&archive->by_roster[i]);
}

void archive_destroy(struct archive *archive)
{
    list_each (struct archive_entry, entry, &archive->entries, node)
        free(entry);
    list_each (struct archive_shelf, shelf, &archive->shelves, node)
        free(shelf);
}

static struct archive_shelf *shelf_of(struct archive *archive, const char *tenant)
{
    list_each (struct archive_shelf, shelf, &archive->shelves, node) {
        if (strcmp(shelf->tenant, tenant) == 0)
            return shelf;
    }
    struct archive_shelf *shelf = calloc(1, sizeof *shelf);
    if (!shelf)
        return NULL;
    memcpy(shelf->tenant, tenant, sizeof shelf->tenant);
    list_init(&shelf->entries);
    list_push(&archive->shelves, &shelf->node);
    return shelf;
}

/* Of equals, the one that has gone longest without an entry. */
static struct archive_shelf *fullest_shelf(const struct archive *archive)
{
    struct archive_shelf *fullest = list_first(&archive->shelves, struct archive_shelf, node);

    list_each (struct archive_shelf, shelf, &archive->shelves, node) {
        if (shelf->count > fullest->count)
            fullest = shelf;
    }
    return fullest;
}

static void forget_oldest(struct archive *archive, struct archive_shelf *shelf)
{
    struct archive_entry *entry = container_of(list_pop(&shelf->entries), struct archive_entry, on_shelf);

    list_remove(&entry->node);
    list_remove(&entry->by_roster);
    free(entry);
    archive->count--;
    if (--shelf->count == 0) {
        list_remove(&shelf->node);
        free(shelf);
    }
}

void archive_add(struct archive *archive, const struct summary *summary)
{
    struct archive_entry *entry = malloc(sizeof *entry);
    struct archive_shelf *shelf = entry ? shelf_of(archive, summary->key.tenant) : NULL;

    if (!shelf) {
        free(entry);
        return;
    }
    entry->summary = *summary;
    list_push(&archive->entries, &entry->node);
    list_push(&shelf->entries, &entry->on_shelf);
    list_push(&archive->by_roster[bucket_of(summary->roster)], &entry->by_roster);
    list_remove(&shelf->node);
    list_push(&archive->shelves, &shelf->node);
    archive->count++;
    if (++shelf->count > ARCHIVE_PER_TENANT)
        forget_oldest(archive, shelf);
    else if (archive->count > ARCHIVE_MAX)
        forget_oldest(archive, fullest_shelf(archive));
}

const struct summary *archive_find(const struct archive *archive, uint64_t roster)
{
    list_each (struct archive_entry, entry, &archive->by_roster[bucket_of(roster)], by_roster) {
        if (roster && entry->summary.roster == roster)
            return &entry->summary;
    }
    return NULL;
}
