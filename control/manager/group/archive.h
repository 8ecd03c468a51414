/* The groups that have ended. Each tenant's name has a shelf of them, and when the shelves are full together
 * the fullest gives way. Control thread only. */
#ifndef CONTROL_MANAGER_GROUP_ARCHIVE_H
#define CONTROL_MANAGER_GROUP_ARCHIVE_H

#include "dataplane/engine/engine.h"
#include "proto/message.h"

enum {
    ARCHIVE_PER_TENANT = 128,
    ARCHIVE_MAX = 1024,
    ARCHIVE_BUCKETS = 256,
};

/* What can still be said of a group after it has ended. */
struct summary {
    struct group_key key;
    char root[LIMIT_NAME + 1];
    uint64_t roster;
    uint32_t epoch;
    uint16_t size;
    struct layout layout;
    struct recipe recipe;
    struct engine_status status;
    struct lag lag;
    uint64_t sealed_at, ended_at; /* real time; the first is 0 if it never formed */
    struct failure failure;
    bool complete;
};

/* A group ends when a rank leaves, but a combine only when it is complete. */
static inline bool summary_ended_well(const struct summary *summary)
{
    return summary->recipe.receivers ? summary->complete : summary->failure.fault == FAULT_RANK_LEFT;
}

struct archive_entry {
    struct list node, on_shelf, by_roster;
    struct summary summary;
};

struct archive {
    struct list entries; /* the oldest first */
    struct list shelves, by_roster[ARCHIVE_BUCKETS];
    unsigned count;
};

void archive_init(struct archive *archive);
void archive_destroy(struct archive *archive);

/* It keeps nothing if memory is short. */
void archive_add(struct archive *archive, const struct summary *summary);
const struct summary *archive_find(const struct archive *archive, uint64_t roster);

#endif
