/* How records lie in the state directory's database; docs/coordination-protocol.md describes it. LMDB has no
 * checksums of its own, so each record has one, and a summary has their number and their sum. Any thread. */
#ifndef CONTROL_STORE_FORMAT_H
#define CONTROL_STORE_FORMAT_H

#include "control/common/text.h"
#include "dataplane/engine/space/journal.h"

#include <lmdb.h>

#define STORE_DATA_FILE "data.mdb"
#define STORE_LOCK_FILE "lock.mdb"

enum {
    STORE_FORMAT = 1
};

struct store_summary {
    uint64_t records, checksums;
    uint64_t floor;
    uint64_t transaction;               /* LMDB's number for the one that wrote it */
    uint64_t restored_at, backed_up_at; /* nanoseconds since 1970. The second is not 0 only in a backup */
    int64_t growth;                     /* not stored: the bytes that records have gained since it was read */
};

struct store_record {
    char tenant[LIMIT_NAME + 1], space[LIMIT_SPACE_NAME + 1];
    struct stored stored;
};

/* Sets `why` and returns false. */
bool store_fail(struct phrase *why, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* These return 0 or an error of LMDB's. `flags` are mdb_env_open()'s. A `map_bytes` of 0 keeps the file's. */
int format_open(MDB_env **env, const char *path, unsigned flags, size_t map_bytes);
int format_begin(MDB_env *env, unsigned flags, MDB_txn **txn);

/* Commits if `error` is 0, and aborts if not. */
int format_end(MDB_txn *txn, int error);

/* MDB_VERSION_MISMATCH, with *version set, for another format; MDB_CORRUPTED for none. */
int format_read_summary(MDB_txn *txn, struct store_summary *summary, unsigned *version);
int format_write_summary(MDB_txn *txn, const struct store_summary *summary);

/* Writes or erases the record, and keeps `summary` in step. */
int format_write(MDB_txn *txn, struct store_summary *summary, const char *tenant, const char *space,
                 const struct stored *stored);

/* Visits every record until `visit` returns other than 0. MDB_CORRUPTED if one does not match its checksum,
 * or all of them the summary. */
int format_each(MDB_txn *txn, const struct store_summary *summary,
                int (*visit)(void *context, const struct store_record *record), void *context);

/* The bytes of the pages that hold records. */
uint64_t format_used_bytes(MDB_txn *txn);

/* Reads all of a database file, in a child process because damage can crash LMDB, and changes nothing. */
bool format_verify(const char *file, struct store_summary *summary, struct phrase *why);

#endif
