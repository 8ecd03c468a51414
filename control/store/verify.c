/* Decides whether a database file can be trusted, before anything writes to it. */
#include "control/store/format.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FREE_DBI = 0,
    META_PAGES = 2,
    META_TRANSACTION = 16 * sizeof(size_t) + 16, /* where a meta page has its transaction's number */
};

struct verdict {
    int error;
    unsigned version;
    struct store_summary summary;
};

/* Every page is in use or on the free list. A damaged list would let later commits overwrite records. */
static int check_free_pages(MDB_env *env, MDB_txn *txn)
{
    MDB_envinfo info;
    MDB_stat stat;
    MDB_cursor *cursor;
    MDB_val key, value;

    if (mdb_env_info(env, &info) || mdb_stat(txn, FREE_DBI, &stat) || mdb_cursor_open(txn, FREE_DBI, &cursor))
        return MDB_CORRUPTED;
    size_t pages = META_PAGES + stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages +
                   format_used_bytes(txn) / stat.ms_psize;
    bool good = true;
    while (good && mdb_cursor_get(cursor, &key, &value, MDB_NEXT) == 0) {
        size_t count = 0, page;

        memcpy(&count, value.mv_data, min_u64(value.mv_size, sizeof count));
        good = count < value.mv_size / sizeof count;
        for (size_t i = 1; good && i <= count; i++) {
            memcpy(&page, (const size_t *)value.mv_data + i, sizeof page);
            good = page >= META_PAGES && page <= info.me_last_pgno && ++pages <= info.me_last_pgno + 1;
        }
    }
    mdb_cursor_close(cursor);
    return good && pages == info.me_last_pgno + 1 ? 0 : MDB_CORRUPTED;
}

/* LMDB trusts the meta page with the higher number, so damage to either number would bring an older state
 * back. */
static int check_meta_pages(MDB_env *env, MDB_txn *txn, const struct store_summary *summary)
{
    size_t newest = mdb_txn_id(txn), other = 0;
    MDB_stat stat;
    int fd;

    if (mdb_env_get_fd(env, &fd) || mdb_env_stat(env, &stat) ||
        pread(fd, &other, sizeof other,
              (off_t)((newest + 1) % META_PAGES * stat.ms_psize + META_TRANSACTION)) != sizeof other)
        return MDB_CORRUPTED;
    return newest == summary->transaction && other + 1 == newest ? 0 : MDB_CORRUPTED;
}

static int examine(const char *file, struct verdict *verdict)
{
    MDB_env *env;
    MDB_txn *txn;
    /* The least map becomes as much as the file uses, whatever size its last writer chose. */
    int error = format_open(&env, file, MDB_NOSUBDIR | MDB_RDONLY | MDB_NOLOCK, 1);

    if (!error)
        error = format_begin(env, MDB_RDONLY, &txn);
    if (!error)
        error = format_read_summary(txn, &verdict->summary, &verdict->version);
    if (!error)
        error = check_meta_pages(env, txn, &verdict->summary);
    if (!error)
        error = format_each(txn, &verdict->summary, NULL, NULL);
    return error ? error : check_free_pages(env, txn);
}

static void examine_and_exit(const char *file, int out)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE};
    struct verdict verdict = {0};

    prctl(PR_SET_DUMPABLE, 0);
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        signal(crashes[i], _exit);
    close(STDERR_FILENO);
    verdict.error = examine(file, &verdict);
    _exit(write(out, &verdict, sizeof verdict) != sizeof verdict);
}

/* A child that dies says nothing, which leaves the verdict as it was. */
static int examine_apart(const char *file, struct verdict *verdict)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    pid_t child = fork();
    int error = child < 0 ? errno : 0;
    if (child == 0)
        examine_and_exit(file, ends[1]);
    close(ends[1]);
    if (!error && TEMP_FAILURE_RETRY(read(ends[0], verdict, sizeof *verdict)) < 0)
        error = errno;
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return error;
}

bool format_verify(const char *file, struct store_summary *summary, struct phrase *why)
{
    struct verdict verdict = {.error = MDB_CORRUPTED};
    struct stat status;

    if (access(file, R_OK) != 0 || stat(file, &status) != 0)
        return store_fail(why, "cannot be read: %s", strerror(errno));
    int error = S_ISREG(status.st_mode) && status.st_size ? examine_apart(file, &verdict) : 0;
    if (error)
        return store_fail(why, "cannot be checked: %s", strerror(error));
    if (verdict.version > STORE_FORMAT)
        return store_fail(
            why, "has the newer format %u, and version " TRIB_BUILD_VERSION " knows only format %d; upgrade",
            verdict.version, STORE_FORMAT);
    if (verdict.error)
        return store_fail(
            why, "is damaged, or is not Tributary's (%s); use a good backup with `tribctl state restore`",
            mdb_strerror(verdict.error));
    *summary = verdict.summary;
    return true;
}
