#include "control/store/backup.h"

#include "control/store/directory.h"
#include "dataplane/clocks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A restore skips SKIP_RATE numbers for each nanosecond of the backup's age, far more than a switch issues.
 * As it counts only time, a restore lands beyond whatever chain of restores has followed the same backup. So
 * the fixed distance, which is for large ranges soon after a backup, is added only to a state that has never
 * had it. */
#define SKIP_FIRST (UINT64_C(1) << 48)
#define FLOOR_MAX (UINT64_C(1) << 63) /* so that tokens never run out */

enum {
    SKIP_RATE = 8,
    MAP_SLACK = 1 << 20
};

static uint64_t add_saturating(uint64_t a, uint64_t b)
{
    return a + min_u64(b, UINT64_MAX - a);
}

static size_t room_for(const char *file)
{
    struct stat status = {0};

    stat(file, &status);
    return 3 * (size_t)status.st_size + MAP_SLACK;
}

/* The mark keeps tribd from running on a backup that was copied into place by hand. */
static int mark_as_backup(const char *file, uint64_t time)
{
    struct store_summary summary;
    MDB_env *env;
    MDB_txn *txn;
    int error = format_open(&env, file, MDB_NOSUBDIR | MDB_NOLOCK, room_for(file));

    if (error)
        return error;
    if (!(error = format_begin(env, 0, &txn))) {
        error = format_read_summary(txn, &summary, &(unsigned){0});
        summary.backed_up_at = time;
        error = format_end(txn, error ? error : format_write_summary(txn, &summary));
    }
    mdb_env_close(env);
    return error;
}

static bool copy(const char *directory, int fd, const char *draft, struct store_summary *summary,
                 struct phrase *why)
{
    uint64_t time = clock_wall();
    struct phrase cause;
    MDB_env *env;
    int error = format_open(&env, directory, MDB_RDONLY, 0);

    if (error)
        return store_fail(why,
                          "cannot read the state directory %s: %s; run tribctl on the switch, as the user "
                          "who started tribd",
                          directory, mdb_strerror(error));
    error = mdb_env_copyfd2(env, fd, MDB_CP_COMPACT);
    mdb_env_close(env);
    if (!error)
        error = fsync(fd) == 0 ? mark_as_backup(draft, time) : errno;
    if (error)
        return store_fail(why, "cannot write the backup: %s", mdb_strerror(error));
    return format_verify(draft, summary, &cause) ||
           store_fail(why, "the copy of %s %s", directory, cause.text);
}

bool backup_make(const char *directory, const char *file, struct store_summary *summary, struct phrase *why)
{
    struct file_name draft;

    if (access(file, F_OK) == 0)
        return store_fail(why, "%s exists, and a backup replaces nothing; choose another name", file);
    snprintf(draft.text, sizeof draft.text, "%s.XXXXXX", file);
    int fd = mkostemp(draft.text, O_CLOEXEC);
    if (fd < 0)
        return store_fail(why, "cannot write %s: %s", file, strerror(errno));
    bool good = copy(directory, fd, draft.text, summary, why);
    close(fd);
    if (good && (rename(draft.text, file) != 0 || (errno = directory_sync_parent(file))))
        good = store_fail(why, "cannot write %s: %s", file, strerror(errno));
    unlink(draft.text);
    return good;
}

struct restoration {
    MDB_txn *txn;
    struct store_summary summary;
    uint64_t skip;
};

static int restore_record(void *context, const struct store_record *record)
{
    struct restoration *restoration = context;
    struct stored stored = record->stored;

    if (stored.kind != STORED_KEY && stored.kind != STORED_VOLATILE)
        stored.number = add_saturating(stored.number, restoration->skip);
    return format_write(restoration->txn, &restoration->summary, record->tenant, record->space, &stored);
}

static int restore_from(MDB_txn *source, const struct store_summary *summary, MDB_env *target, uint64_t skip)
{
    struct restoration restoration = {
        .summary = {.floor = add_saturating(summary->floor, skip), .restored_at = clock_wall()},
        .skip = skip};
    int error = format_begin(target, 0, &restoration.txn);

    if (error)
        return error;
    error = format_each(source, summary, restore_record, &restoration);
    return format_end(restoration.txn,
                      error ? error : format_write_summary(restoration.txn, &restoration.summary));
}

static int restore_into(const struct directory *directory, const char *file,
                        const struct store_summary *summary, uint64_t skip)
{
    struct file_name draft = directory_file(directory, STORE_NEW_FILE);
    MDB_env *source, *target;
    MDB_txn *txn;
    int error = format_open(&source, file, MDB_NOSUBDIR | MDB_RDONLY | MDB_NOLOCK, 1);

    if (error)
        return error;
    if (!(error = format_open(&target, draft.text, MDB_NOSUBDIR | MDB_NOLOCK, room_for(file)))) {
        if (!(error = format_begin(source, MDB_RDONLY, &txn)))
            error = format_end(txn, restore_from(txn, summary, target, skip));
        mdb_env_close(target);
    }
    mdb_env_close(source);
    if (!error)
        error = directory_publish(directory);
    unlink(draft.text);
    return error;
}

bool backup_restore(const char *file, const char *path, uint64_t *skip, struct store_summary *summary,
                    struct phrase *why)
{
    struct directory directory;
    struct phrase cause;

    if (!format_verify(file, summary, &cause))
        return store_fail(why, "%s %s", file, cause.text);
    if (!summary->backed_up_at)
        return store_fail(why, "%s was not made by `tribctl state backup`, so its age is not known", file);
    uint64_t now = clock_wall();
    if (now < summary->backed_up_at)
        return store_fail(why, "%s was made later than this machine's clock says it is; set the clock", file);
    uint64_t age = min_u64(now - summary->backed_up_at, FLOOR_MAX / SKIP_RATE);
    *skip = add_saturating(*skip, (summary->floor ? 0 : SKIP_FIRST) + SKIP_RATE * age);
    if (add_saturating(summary->floor, *skip) >= FLOOR_MAX)
        return store_fail(why, "every sequence and token would start beyond 2^63; check the clock, or use a "
                               "smaller --skip and advance the largest sequences by hand");
    if (!directory_open(&directory, path, &cause))
        return store_fail(why, "%s %s", path, cause.text);

    bool blank = directory_is_blank(&directory);
    int error = blank ? restore_into(&directory, file, summary, *skip) : 0;
    directory_close(&directory);
    if (!blank)
        return store_fail(why, "%s is not empty, and a restore replaces nothing; move it aside first", path);
    return !error || store_fail(why, "cannot write to %s: %s", path, mdb_strerror(error));
}
