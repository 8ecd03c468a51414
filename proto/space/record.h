/* What a client and a space's home say to each other through a pipe: requests one way, answers in the same
 * order and news the other. docs/coordination-protocol.md describes each. Any thread. */
#ifndef PROTO_SPACE_RECORD_H
#define PROTO_SPACE_RECORD_H

#include "proto/short_copy.h"

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    SPACE_NAME_MAX = 255, /* of a key, lock, sequence or topic */
    SPACE_VALUE_MAX = 1024,
    SPACE_MESSAGE_MAX = 2048,
    SPACE_CALL_MAX = 1024, /* of a request to a program, and of its reply */
    SPACE_LEASE_MIN_MS = 100,
    SPACE_LEASE_DEFAULT_MS = 10000,

    RECORD_HEADER = 4,
    RECORD_WORDS = 4,
    RECORD_DATA_MAX = 2048,
    RECORD_MAX = RECORD_HEADER + 8 * RECORD_WORDS + SPACE_NAME_MAX + RECORD_DATA_MAX,
    RECORD_SIZE_BITS = 12,
};

#define SPACE_RANGE_MAX (UINT64_C(1) << 32)
#define SPACE_TTL_MAX_MS (UINT64_C(100) * 365 * 86400 * 1000)

/* X(identifier, name), in the order of trib_atomic_op */
#define ATOMIC_OPS(X)   \
    X(READ, "read")     \
    X(WRITE, "write")   \
    X(DELETE, "delete") \
    X(CAS, "cas")       \
    X(CAADD, "caadd")   \
    X(CASUB, "casub")   \
    X(FAA, "faa")       \
    X(FASUB, "fasub")   \
    X(FAOR, "faor")     \
    X(FAAND, "faand")   \
    X(FANAND, "fanand") \
    X(FAXOR, "faxor")

/* The comments give a request's words, and then its answer's. */
enum request_code {
    REQUEST_NONE,
/* Operand, ttl, bound, comparison; old. WRITE and CAS have a ttl only, and a CAS's operand is 1 + the size of
 * the expected value that starts its data, or 0 for "missing". READ and CAS answer with a ttl. */
#define X(identifier, name) REQUEST_##identifier,
    ATOMIC_OPS(X)
#undef X
    REQUEST_LIST,        /* bucket, hash; the same to go on from, or 0 and 0. Its name is a prefix */
    REQUEST_NEXT,        /* count; first */
    REQUEST_ADVANCE,     /* used; last */
    REQUEST_PUBLISH,     /* ; stamp */
    REQUEST_SUBSCRIBE,   /* id, credit, from; from */
    REQUEST_CREDIT,      /* id, credit */
    REQUEST_UNSUBSCRIBE, /* id */
    REQUEST_ACQUIRE,     /* id, lock_flag; token */
    REQUEST_RECLAIM,     /* id, lock_flag, token */
    REQUEST_RELEASE,     /* id */
    REQUEST_RENEW,       /* has no name */
    REQUEST_CALL,        /* size of the program's name, which starts its data. Its own name may be empty */
    REQUEST_CODES
};

enum comparison {
    COMPARE_EQ = 1,
    COMPARE_GE,
    COMPARE_LE
};

enum lock_flag {
    LOCK_SHARED = 1,
    LOCK_TRY = 2
};

enum reply_code {
    REPLY_ANSWER,
    REPLY_GRANT,   /* id, token */
    REPLY_LAPSE,   /* the lease ran out, and with it every hold and place in a queue */
    REPLY_MESSAGE, /* id, stamp */
    REPLY_GAP,     /* id, first stamp, count, whether they are from before a restart */
    /* This bit also makes an answer. The rest of its code is the home's own: the commit that it waited for.
     */
    REPLY_GATED = 0x80,
};

enum outcome {
    OUTCOME_OK,
    OUTCOME_QUEUED,
    OUTCOME_BUSY, /* a try that failed, or a reclaim that came too late */
    OUTCOME_NOT_INTEGER,
    OUTCOME_NO_MEMORY,
    OUTCOME_NO_DISK,
    OUTCOME_DISK_FAILED,
    OUTCOME_EXHAUSTED,
    OUTCOME_INVALID,
    OUTCOME_NO_PROGRAM,
    OUTCOME_NO_HANDLER,
    OUTCOME_PROGRAM_FULL,
    OUTCOME_REJECTED,       /* by the handler, whose reason is the data */
    OUTCOME_REPLY_TOO_LONG, /* the word is its size */
    OUTCOME_MASK = 0x3F,
    OUTCOME_FOUND = 0x40,
    OUTCOME_APPLIED = 0x80, /* or a handler's yes */
};

struct record {
    uint8_t code;
    uint8_t name_size; /* a request's */
    uint8_t outcome;   /* a reply's */
    uint16_t data_size;
    const uint8_t *name, *data;
    uint64_t words[RECORD_WORDS];
};

static inline unsigned record_shard(const void *name, size_t size, unsigned shards)
{
    return shards == 1 ? 0 : (unsigned)((XXH3_64bits(name, size) >> 32) * shards >> 32);
}

/* `out` has room for RECORD_MAX. Words of zero at the end are left out. Returns the size. */
static inline size_t record_write(uint8_t *out, const struct record *record)
{
    unsigned count = 0;

    for (unsigned i = 0; i < RECORD_WORDS; i++) {
        uint64_t word = htole64(record->words[i]);

        memcpy(out + RECORD_HEADER + 8 * i, &word, 8);
        count = word ? i + 1 : count;
    }
    uint8_t *end = short_copy(out + RECORD_HEADER + 8 * count, record->name, record->name_size);
    size_t size = short_copy(end, record->data, record->data_size) - out;
    uint32_t header = htole32((uint32_t)size | count << RECORD_SIZE_BITS | (uint32_t)record->code << 16 |
                              (uint32_t)(record->name_size | record->outcome) << 24);

    memcpy(out, &header, sizeof header);
    return size;
}

static inline size_t record_size(uint8_t first, uint8_t second)
{
    return (first | second << 8) & ((1 << RECORD_SIZE_BITS) - 1);
}

/* Returns the size, or 0 if the bytes do not start with a whole and well-formed record. */
static inline size_t record_read(struct record *record, const uint8_t *in, size_t available, bool request)
{
    if (available < RECORD_HEADER)
        return 0;
    size_t size = record_size(in[0], in[1]), count = in[1] >> (RECORD_SIZE_BITS - 8);
    size_t name_size = request ? in[3] : 0, data_at = RECORD_HEADER + 8 * count + name_size;
    if (size > available || count > RECORD_WORDS || size - data_at > RECORD_DATA_MAX)
        return 0;

    *record = (struct record){.code = in[2],
                              .name_size = (uint8_t)name_size,
                              .outcome = request ? 0 : in[3],
                              .data_size = (uint16_t)(size - data_at),
                              .name = in + data_at - name_size,
                              .data = in + data_at};
    for (size_t i = 0; i < RECORD_WORDS && i < count; i++) {
        memcpy(&record->words[i], in + RECORD_HEADER + 8 * i, 8);
        record->words[i] = le64toh(record->words[i]);
    }
    return size;
}

#endif
