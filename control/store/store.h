/* A running switch's state directory. A thread of its own commits all the batches that are waiting in one
 * transaction, so neither a worker nor the control thread ever waits for the disk. Control thread only. */
#ifndef CONTROL_STORE_STORE_H
#define CONTROL_STORE_STORE_H

#include "control/store/format.h"

struct store;

/* It forks, so call it before there are threads. `why` follows the directory's name. What it finds damaged or
 * too new it leaves as it is. */
struct store *store_open(const char *path, uint64_t limit_bytes, struct phrase *why);

/* The same checks, without making or changing anything. A directory that is in use passes. */
bool store_check(const char *path, struct phrase *why);

/* Waits for the commit in progress. The batches' memory must still be there. */
void store_close(struct store *store);

/* Before store_start(). Stops if `visit` returns false, and returns whether it saw every record. */
bool store_load(struct store *store, bool (*visit)(void *context, const struct store_record *record),
                void *context);

/* The thread runs where its caller may. False with errno. Once `max_lease_ms` has passed, the state no
 * longer counts as restored. */
bool store_start(struct store *store, unsigned max_lease_ms);

void store_commit(struct store *store, struct batch *batch);

/* Readable while store_collect() has something: the finished batches, linked by `next`. */
int store_fd(const struct store *store);
struct batch *store_collect(struct store *store);

struct store_status {
    const char *directory;
    struct store_summary summary;
    uint64_t used_bytes, limit_bytes, commits, failed_commits;
    uint64_t wall_offset; /* the date minus CLOCK_MONOTONIC, when it was opened */
    bool tight;           /* as of the last commit */
    int last_error;       /* for store_error_text(), or 0 */
};

struct store_status store_status(struct store *store);
const char *store_error_text(int error);

#endif
