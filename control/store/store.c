#include "control/store/store.h"

#include "control/store/directory.h"
#include "dataplane/clocks.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

/* LMDB copies the pages that it changes, so even a deletion needs room. This far from the end the
 * disk is tight, and tables stop growing. A batch that was already on its way may use half of the margin. */
enum {
    MARGIN_SHARE = 8,
    MARGIN_MIN = 128 << 10,
    MARGIN_MAX = 64 << 20,
};

struct store {
    struct directory directory;
    MDB_env *env;
    int bell;
    pthread_t thread;
    bool started;
    uint64_t restore_ends_at;
    bool roomy;
    int64_t full_at; /* the summary's growth when it ceased to be roomy */

    pthread_mutex_t lock; /* of what follows */
    pthread_cond_t changed;
    struct batch *waiting, *finished;
    bool stopping;
    struct store_status status; /* only the thread changes it, so that may read it unlocked */
};

static int create(const struct directory *directory)
{
    MDB_env *env;
    MDB_txn *txn;
    int error =
        format_open(&env, directory_file(directory, STORE_NEW_FILE).text, MDB_NOSUBDIR | MDB_NOLOCK, 0);

    if (error)
        return error;
    if (!(error = format_begin(env, 0, &txn)))
        error = format_end(txn, format_write_summary(txn, &(struct store_summary){0}));
    mdb_env_close(env);
    return error ? error : directory_publish(directory);
}

static bool check_data(const struct directory *directory, struct store_summary *summary, struct phrase *why)
{
    struct phrase cause;

    if (!format_verify(directory_file(directory, STORE_DATA_FILE).text, summary, &cause))
        return store_fail(why, "was left as it is: " STORE_DATA_FILE " %s", cause.text);
    return !summary->backed_up_at ||
           store_fail(
               why,
               "holds a backup, whose numbers may have been issued since; use `tribctl state restore` on it");
}

bool store_check(const char *path, struct phrase *why)
{
    struct directory directory = {.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    struct store_summary summary;

    if (directory.fd < 0)
        return errno == ENOENT || store_fail(why, "cannot be opened: %s", strerror(errno));
    snprintf(directory.path, sizeof directory.path, "%s", path);
    bool idle = flock(directory.fd, LOCK_SH | LOCK_NB) == 0;
    bool used = directory_has(&directory, STORE_DATA_FILE) || directory_has(&directory, STORE_LOCK_FILE);
    bool good = !idle || !used || check_data(&directory, &summary, why);
    directory_close(&directory);
    return good;
}

static bool open_database(struct store *store, struct phrase *why)
{
    const struct directory *directory = &store->directory;
    int error = 0;

    if (directory_is_blank(directory))
        error = create(directory);
    else if (!directory_has(directory, STORE_DATA_FILE) && !directory_has(directory, STORE_LOCK_FILE))
        return store_fail(why,
                          "holds other files and no " STORE_DATA_FILE "; choose a new or empty directory");
    if (!error && !check_data(directory, &store->status.summary, why))
        return false;
    if (!error)
        error = format_open(&store->env, directory->path, 0, store->status.limit_bytes);
    if (!error && (store->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        error = errno;
    return !error || store_fail(why, "cannot be used: %s%s", mdb_strerror(error),
                                error == ENOMEM ? "; lower state_limit, or raise ulimit -v" : "");
}

struct store *store_open(const char *path, uint64_t limit_bytes, struct phrase *why)
{
    struct store *store = calloc(1, sizeof *store);

    store_fail(why, "cannot be opened: out of memory");
    if (!store || !directory_open(&store->directory, path, why)) {
        free(store);
        return NULL;
    }
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->changed, NULL);
    store->bell = -1;
    store->status = (struct store_status){
        .directory = store->directory.path, .limit_bytes = limit_bytes, .wall_offset = clock_wall_offset()};
    if (open_database(store, why))
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->stopping = true;
    pthread_cond_signal(&store->changed);
    pthread_mutex_unlock(&store->lock);
    if (store->started)
        pthread_join(store->thread, NULL);
    if (store->env)
        mdb_env_close(store->env);
    if (store->bell >= 0)
        close(store->bell);
    directory_close(&store->directory);
    free(store);
}

struct loader {
    bool (*visit)(void *context, const struct store_record *record);
    void *context;
};

static int load_one(void *context, const struct store_record *record)
{
    const struct loader *loader = context;

    return loader->visit(loader->context, record) ? 0 : ENOMEM;
}

bool store_load(struct store *store, bool (*visit)(void *context, const struct store_record *record),
                void *context)
{
    MDB_txn *txn;

    if (format_begin(store->env, MDB_RDONLY, &txn))
        return false;
    store->status.used_bytes = format_used_bytes(txn);
    return !format_end(txn,
                       format_each(txn, &store->status.summary, load_one, &(struct loader){visit, context}));
}

static uint64_t free_bytes(const struct store *store)
{
    struct statvfs disk;

    return fstatvfs(store->directory.fd, &disk) == 0 ? disk.f_bavail * disk.f_frsize : UINT32_MAX;
}

static int check_room(const struct store *store, uint64_t used_bytes, unsigned margin_halves)
{
    struct stat file = {0};

    fstatat(store->directory.fd, STORE_DATA_FILE, &file, 0);
    uint64_t on_disk = file.st_size + free_bytes(store), room = min_u64(on_disk, store->status.limit_bytes);
    if (used_bytes + min_u64(max_u64(room / MARGIN_SHARE, MARGIN_MIN), MARGIN_MAX) / 2 * margin_halves <=
        room)
        return 0;
    return room == on_disk ? ENOSPC : MDB_MAP_FULL;
}

/* Tables reckon the date from when the switch started. If the clock has been set since, or the machine was
 * suspended, an expiry is stored by the clock as it is now, which is what the next start will go by. */
static int write_batch(const struct store *store, MDB_txn *txn, struct store_summary *summary,
                       const struct batch *batch)
{
    uint64_t drift = clock_wall_offset() - store->status.wall_offset;
    int error = 0;

    for (const struct change *change = batch->first; change && !error; change = change->next) {
        struct stored stored = change->stored;

        stored.number += stored.kind == STORED_KEY && stored.number ? drift : 0;
        if (stored.kind != STORED_NOTHING)
            error = format_write(txn, summary, batch->tenant, batch->space, &stored);
    }
    return error;
}

static bool only_asks(const struct batch *first, const struct batch *end)
{
    for (const struct batch *batch = first; batch != end; batch = batch->next) {
        for (const struct change *change = batch->first; change; change = change->next) {
            if (change->stored.kind != STORED_NOTHING)
                return false;
        }
    }
    return true;
}

/* Commits the batches from `first` up to `end` together. */
static int transact(struct store *store, const struct batch *first, const struct batch *end)
{
    struct store_summary summary = store->status.summary;
    bool grows = false;
    MDB_txn *txn;

    if (only_asks(first, end))
        return 0;
    int error = format_begin(store->env, 0, &txn);
    if (error)
        return error;
    for (const struct batch *batch = first; batch != end && !error; batch = batch->next) {
        grows |= batch->grows;
        error = write_batch(store, txn, &summary, batch);
    }
    if (clock_monotonic() > store->restore_ends_at)
        summary.restored_at = 0;
    if (!error)
        error = format_write_summary(txn, &summary);
    uint64_t used_bytes = error ? 0 : format_used_bytes(txn);
    if (grows && used_bytes > store->status.used_bytes)
        error = check_room(store, used_bytes, 1);
    error = format_end(txn, error);

    pthread_mutex_lock(&store->lock);
    if (error) {
        store->status.failed_commits++;
        store->status.last_error = error;
    } else {
        store->status.commits++;
        store->status.summary = summary;
        store->status.used_bytes = used_bytes;
    }
    pthread_mutex_unlock(&store->lock);
    return error;
}

/* LMDB reports a write that a full disk cut short as EIO. */
static enum outcome outcome_of(const struct store *store, int error)
{
    bool full = error == ENOSPC || error == EDQUOT || error == EFBIG || error == MDB_MAP_FULL ||
                (error == EIO && free_bytes(store) < MARGIN_MIN);

    return !error ? OUTCOME_OK : full ? OUTCOME_NO_DISK : OUTCOME_DISK_FAILED;
}

/* Deletions often free no whole page, but what was deleted may be put back. */
static int find_shortage(struct store *store)
{
    int shortage = check_room(store, store->status.used_bytes, 2);

    if (store->roomy)
        store->full_at = store->status.summary.growth;
    store->roomy = !shortage;
    return shortage && store->status.summary.growth < store->full_at
               ? check_room(store, store->status.used_bytes + MARGIN_MIN / 8, 1)
               : shortage;
}

/* After a failure each batch gets a try of its own, so that one space's growth does not fail the others. */
static void commit_all(struct store *store, struct batch *batches)
{
    int error = transact(store, batches, NULL);
    bool apart = error && batches->next;

    /* A backup that was killed leaves a reader behind, which keeps freed pages from being used again. */
    if (error || store->status.commits % 1024 == 0)
        mdb_reader_check(store->env, &(int){0});
    for (struct batch *batch = batches; batch; batch = batch->next)
        batch->outcome = outcome_of(store, apart ? transact(store, batch, batch->next) : error);

    int shortage = find_shortage(store);
    for (struct batch *batch = batches; batch; batch = batch->next)
        batch->tight = shortage;
    pthread_mutex_lock(&store->lock);
    store->status.tight = shortage;
    store->status.last_error = shortage ? shortage : store->status.last_error;
    pthread_mutex_unlock(&store->lock);
}

static void *run(void *argument)
{
    struct store *store = argument;

    pthread_mutex_lock(&store->lock);
    while (!store->stopping) {
        struct batch *batches = store->waiting, *last = batches;

        if (!batches) {
            pthread_cond_wait(&store->changed, &store->lock);
            continue;
        }
        store->waiting = NULL;
        pthread_mutex_unlock(&store->lock);
        commit_all(store, batches);
        while (last->next)
            last = last->next;
        pthread_mutex_lock(&store->lock);
        last->next = store->finished;
        store->finished = batches;
        pthread_mutex_unlock(&store->lock);
        eventfd_write(store->bell, 1);
        pthread_mutex_lock(&store->lock);
    }
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

bool store_start(struct store *store, unsigned max_lease_ms)
{
    store->restore_ends_at = clock_monotonic() + max_lease_ms * MILLISECOND;
    errno = pthread_create(&store->thread, NULL, run, store);
    store->started = errno == 0;
    if (store->started)
        pthread_setname_np(store->thread, "trib-store");
    return store->started;
}

/* A table has one batch here at a time, so their order does not matter. */
void store_commit(struct store *store, struct batch *batch)
{
    pthread_mutex_lock(&store->lock);
    batch->next = store->waiting;
    store->waiting = batch;
    pthread_mutex_unlock(&store->lock);
    pthread_cond_signal(&store->changed);
}

int store_fd(const struct store *store)
{
    return store->bell;
}

struct batch *store_collect(struct store *store)
{
    eventfd_read(store->bell, &(eventfd_t){0});
    pthread_mutex_lock(&store->lock);
    struct batch *batches = store->finished;
    store->finished = NULL;
    pthread_mutex_unlock(&store->lock);
    return batches;
}

struct store_status store_status(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct store_status status = store->status;
    pthread_mutex_unlock(&store->lock);
    return status;
}

const char *store_error_text(int error)
{
    return error == MDB_MAP_FULL ? "state_limit is reached" : mdb_strerror(error);
}
