/* libtrib: collectives, combine, sequences, ordered multicast, locks, atomic operators and calls to programs
 * on a Tributary switch.
 *
 * Every function may be called from any thread. All ranks of a group must start the same operations in
 * the same order. A handle must not be used during or after the call that frees it, and in a forked
 * child every call on the parent's handles fails with TRIB_ERR_FORKED and sends nothing. */
#ifndef TRIB_H
#define TRIB_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The release of this header. trib_version() gives that of the library, which may be later. */
#define TRIB_VERSION_MAJOR 0
#define TRIB_VERSION_MINOR 1
#define TRIB_VERSION_PATCH 0

#define TRIB_API __attribute__((visibility("default")))

/* A later release may add errors. */
typedef enum trib_status {
    TRIB_OK = 0,
    TRIB_PENDING = 1,         /* not an error: the request has not finished */
    TRIB_ERR_ARGUMENT = 2,    /* an argument or setting is not valid; nothing was sent */
    TRIB_ERR_SYSTEM = 3,      /* this host refused memory, a socket or a thread */
    TRIB_ERR_UNREACHABLE = 4, /* the switch did not answer within the timeout */
    TRIB_ERR_REFUSED = 5,     /* a limit of the switch, an unknown tenant or key, a program's rejection */
    TRIB_ERR_INCOMPLETE = 6,  /* some ranks did not join, or come back, in time */
    TRIB_ERR_MISMATCH = 7,    /* ranks disagree about the group or an operation */
    TRIB_ERR_RANK_DIED = 8,
    TRIB_ERR_RANK_LEFT = 9,
    TRIB_ERR_FORKED = 10,
    TRIB_ERR_UNKNOWN_OUTCOME = 11, /* cut off: the request took effect once or not at all */
    TRIB_ERR_LOST = 12,            /* a lock's lease ran out, or a restart emptied a volatile space */
    TRIB_ERR_TIMEOUT = 13,         /* a lock was not granted, or no message came, in the time allowed */
    TRIB_ERR_FULL = 14,            /* the switch's memory or disk, or a sequence's 64 bits; nothing changed */
    TRIB_ERR_NOT_FOUND = 15,       /* no such key, or no such program with a request handler */
    TRIB_ERR_NOT_AN_INTEGER = 16,  /* an integer operator met another value; nothing changed */
    TRIB_ERR_CANCELLED = 17,
    TRIB_ERR_OVERFLOW = 18, /* a key's total in a combine does not fit 64 bits */
} trib_status;

typedef enum trib_type {
    TRIB_I32 = 1,
    TRIB_I64 = 2,
    TRIB_F32 = 3,
    TRIB_F64 = 4,
    TRIB_I8 = 5,
    TRIB_I16 = 6,
    TRIB_U8 = 7,
    TRIB_U16 = 8,
    TRIB_U32 = 9,
    TRIB_U64 = 10,
    TRIB_F16 = 11,
    TRIB_BF16 = 12,
    /* A float in memory that travels in 16 bits: half the bytes, at that type's precision and range. */
    TRIB_F32_AS_F16 = 13,
    TRIB_F32_AS_BF16 = 14
} trib_type;

/* An element of TRIB_MINLOC and TRIB_MAXLOC is struct { TYPE value; int32_t index; }, with the padding that
 * C gives it. Ties go to the lowest index. */
typedef enum trib_op {
    TRIB_SUM = 1,
    TRIB_MIN = 2,
    TRIB_MAX = 3,
    TRIB_PROD = 4,
    TRIB_MINLOC = 5,
    TRIB_MAXLOC = 6,
    TRIB_LAND = 7, /* these six take integers only */
    TRIB_LOR = 8,
    TRIB_LXOR = 9,
    TRIB_BAND = 10,
    TRIB_BOR = 11,
    TRIB_BXOR = 12,
    TRIB_AVG = 13,              /* floats only */
    TRIB_OP_FIRST_LOADED = 128, /* trib_op_load() gives numbers from here */
    TRIB_OP_LAST_LOADED = 255
} trib_op;

typedef struct trib_client trib_client;
typedef struct trib_group trib_group;
typedef struct trib_request trib_request;

TRIB_API const char *trib_version(void);
TRIB_API const char *trib_status_name(trib_status status);

/* Why this thread's last failed call failed. Valid until its next call. */
TRIB_API const char *trib_last_error(void);

/* NULL or 0 for a value that names nothing. Types and operators are numbered from 1 without gaps. */
TRIB_API const char *trib_type_name(trib_type type);
TRIB_API const char *trib_op_name(trib_op op);
TRIB_API size_t trib_type_size(trib_type type);

/* The bytes of one element of a reduction in memory; 0 if the operator does not take the type. */
TRIB_API size_t trib_element_size(trib_type type, trib_op op);

/* Loads a program's operator into this process, for good, and gives its number. `source` is "NAME" for the
 * operator NAME of the program NAME, or else "PROGRAM:NAME". A PROGRAM with a slash is a path; any other is
 * PROGRAM.so in a folder of TRIB_PROGRAM_PATH, or among the installed programs. Nothing else loads code. */
TRIB_API trib_status trib_op_load(const char *source, trib_op *op);

/* A reduction takes `input_type` as its type, and counts elements. It works in place only if inputs and
 * outputs have one size. The library owns this struct, which may grow at its end. */
struct trib_operator;
typedef struct trib_op_info {
    const char *name;
    uint32_t version;
    trib_type input_type, output_type; /* an element is a row of these; TRIB_U8 if the program names none */
    size_t input_size, partial_size, output_size;
    const struct trib_operator *code; /* see trib/program.h */
} trib_op_info;

/* NULL unless trib_op_load() gave `op`. */
TRIB_API const trib_op_info *trib_op_describe(trib_op op);

/* Structs grow at the end, and `struct_size` says which version the caller has. Start each from its _INIT
 * value. A field left like that comes from the environment, then from the client configuration file. */
typedef struct trib_client_options {
    size_t struct_size;
    const char *switch_address; /* "host" or "host:port"; TRIB_SWITCH */
    const char *tenant;         /* TRIB_TENANT, else "default" */
    uint32_t timeout_ms;        /* the silence that means death, either way; TRIB_TIMEOUT, else 10 s */
    const char *interface;      /* an interface's name or IPv4 address; TRIB_INTERFACE, else by route */
    const char *key_file;       /* the tenant's key, a folder with TENANT.key, or "none"; TRIB_KEY_FILE */
    int require_encryption;     /* refuse a switch that does not encrypt; TRIB_REQUIRE_ENCRYPTION */
} trib_client_options;
#define TRIB_CLIENT_OPTIONS_INIT                                  \
    {                                                             \
        sizeof(trib_client_options), NULL, NULL, 0, NULL, NULL, 0 \
    }

/* `options` may be NULL. */
TRIB_API trib_status trib_connect(const trib_client_options *options, trib_client **client);

/* Leaves the groups and closes the spaces that are still open, and frees the client, whatever it
 * returns. */
TRIB_API trib_status trib_disconnect(trib_client *client);

/* Has every later blocking call on this client call `hook`, on the waiting thread and with no lock held,
 * about every `interval_us` of its wait. The hook may take long, and may call libtrib. If it returns
 * non-zero, a call that has not finished meanwhile fails with TRIB_ERR_CANCELLED and no longer uses its
 * buffers: a group that is forming or has an unfinished operation fails on every rank, and a call that frees
 * a handle still does. A change to a space that may have been applied gives TRIB_ERR_UNKNOWN_OUTCOME instead.
 * The calls that wait for requests just return TRIB_PENDING, and free none. NULL removes the hook, but does
 * not wait for one that is running. */
typedef int (*trib_wait_hook)(void *context);
TRIB_API trib_status trib_client_set_wait_hook(trib_client *client, trib_wait_hook hook, void *context,
                                               uint32_t interval_us);

typedef struct trib_group_options {
    size_t struct_size;
    const char *name;         /* "world" within a job; without a job it must be given */
    const char *job;          /* TRIB_JOB, else the launcher's; "" for none */
    int rank;                 /* TRIB_RANK, else the launcher's */
    int size;                 /* TRIB_SIZE, else the launcher's */
    uint32_t join_timeout_ms; /* TRIB_JOIN_TIMEOUT in seconds, else 120 s */
    /* The loaded operators that its reductions may use: 8 at most, the same on all ranks in any order. Every
     * switch of the group's tree must have them. A combine ignores this, and goes by its fields. */
    const trib_op *operators;
    size_t operator_count;
} trib_group_options;
#define TRIB_GROUP_OPTIONS_INIT                                    \
    {                                                              \
        sizeof(trib_group_options), NULL, NULL, -1, -1, 0, NULL, 0 \
    }

/* Returns when every rank has joined. `options` may be NULL. */
TRIB_API trib_status trib_group_join(trib_client *client, const trib_group_options *options,
                                     trib_group **group);

/* Finishes the group's operations, waits until every rank has their results, and frees the group and
 * its remaining requests, whatever it returns. */
TRIB_API trib_status trib_group_leave(trib_group *group);

TRIB_API int trib_group_rank(const trib_group *group);
TRIB_API int trib_group_size(const trib_group *group);

/* ---- Collectives ----
 *
 * Buffers need no alignment, and do not overlap except as stated. What only the root uses may be NULL on
 * other ranks. After an error other than TRIB_ERR_ARGUMENT the group stays failed and the output is
 * undefined. */

/* Where one rank's bytes lie in a buffer. It is used in arrays with an entry for each rank. */
typedef struct trib_block {
    size_t offset, size;
} trib_block;

TRIB_API trib_status trib_barrier(trib_group *group);

/* `input` and `output` hold `count` elements, and may be the same buffer. Only the root of a reduce has an
 * output. */
TRIB_API trib_status trib_allreduce(trib_group *group, const void *input, void *output, size_t count,
                                    trib_type type, trib_op op);
TRIB_API trib_status trib_reduce(trib_group *group, const void *input, void *output, size_t count,
                                 trib_type type, trib_op op, int root);

/* `input` holds `count` elements for each rank, or counts[r] for rank r, one block after another. `output`
 * gets this rank's block of the result, and may be this rank's block of `input`, or `input` itself, whose
 * rest is then undefined. */
TRIB_API trib_status trib_reduce_scatter(trib_group *group, const void *input, void *output, size_t count,
                                         trib_type type, trib_op op);
TRIB_API trib_status trib_reduce_scatterv(trib_group *group, const void *input, void *output,
                                          const size_t *counts, trib_type type, trib_op op);

/* The rest move bytes, and `size` is that of one rank's block. A buffer with a block for every rank holds
 * them in the order of ranks. The buffer with one block may be this rank's block of the other, and the two
 * buffers of an all-to-all may be the same. */
TRIB_API trib_status trib_broadcast(trib_group *group, void *buffer, size_t size, int root);
TRIB_API trib_status trib_gather(trib_group *group, const void *input, void *output, size_t size, int root);
TRIB_API trib_status trib_scatter(trib_group *group, const void *input, void *output, size_t size, int root);
TRIB_API trib_status trib_allgather(trib_group *group, const void *input, void *output, size_t size);
TRIB_API trib_status trib_alltoall(trib_group *group, const void *input, void *output, size_t size);

/* With a size for each rank. As in MPI, only the root gives `blocks` for a gather or scatter, and a sender
 * and its receiver must agree on each size. */
TRIB_API trib_status trib_gatherv(trib_group *group, const void *input, size_t size, void *output,
                                  const trib_block *blocks, int root);
TRIB_API trib_status trib_scatterv(trib_group *group, const void *input, const trib_block *blocks,
                                   void *output, size_t size, int root);
TRIB_API trib_status trib_allgatherv(trib_group *group, const void *input, void *output,
                                     const trib_block *blocks);
TRIB_API trib_status trib_alltoallv(trib_group *group, const void *input, const trib_block *input_blocks,
                                    void *output, const trib_block *output_blocks);

/* The non-blocking forms copy `counts` and `blocks`. The operation advances in the background and owns its
 * buffers until trib_test() or a wait returns anything but TRIB_PENDING, which also frees the request. */
TRIB_API trib_status trib_ibarrier(trib_group *group, trib_request **request);
TRIB_API trib_status trib_iallreduce(trib_group *group, const void *input, void *output, size_t count,
                                     trib_type type, trib_op op, trib_request **request);
TRIB_API trib_status trib_ireduce(trib_group *group, const void *input, void *output, size_t count,
                                  trib_type type, trib_op op, int root, trib_request **request);
TRIB_API trib_status trib_ireduce_scatter(trib_group *group, const void *input, void *output, size_t count,
                                          trib_type type, trib_op op, trib_request **request);
TRIB_API trib_status trib_ireduce_scatterv(trib_group *group, const void *input, void *output,
                                           const size_t *counts, trib_type type, trib_op op,
                                           trib_request **request);
TRIB_API trib_status trib_ibroadcast(trib_group *group, void *buffer, size_t size, int root,
                                     trib_request **request);
TRIB_API trib_status trib_igather(trib_group *group, const void *input, void *output, size_t size, int root,
                                  trib_request **request);
TRIB_API trib_status trib_iscatter(trib_group *group, const void *input, void *output, size_t size, int root,
                                   trib_request **request);
TRIB_API trib_status trib_iallgather(trib_group *group, const void *input, void *output, size_t size,
                                     trib_request **request);
TRIB_API trib_status trib_ialltoall(trib_group *group, const void *input, void *output, size_t size,
                                    trib_request **request);
TRIB_API trib_status trib_igatherv(trib_group *group, const void *input, size_t size, void *output,
                                   const trib_block *blocks, int root, trib_request **request);
TRIB_API trib_status trib_iscatterv(trib_group *group, const void *input, const trib_block *blocks,
                                    void *output, size_t size, int root, trib_request **request);
TRIB_API trib_status trib_iallgatherv(trib_group *group, const void *input, void *output,
                                      const trib_block *blocks, trib_request **request);
TRIB_API trib_status trib_ialltoallv(trib_group *group, const void *input, const trib_block *input_blocks,
                                     void *output, const trib_block *output_blocks, trib_request **request);

TRIB_API trib_status trib_test(trib_request *request);
TRIB_API trib_status trib_wait(trib_request *request);
TRIB_API trib_status trib_wait_for(trib_request *request, uint32_t timeout_ms);

/* Waits for `count` requests of one client and frees them all. Returns TRIB_OK or the first failure.
 * `statuses` may be NULL. */
TRIB_API trib_status trib_wait_all(trib_request *const *requests, size_t count, trib_status *statuses);

/* For poll(): readable while a finished non-blocking request has not been collected. Do not read or
 * close it. */
TRIB_API int trib_client_fd(trib_client *client);

typedef struct trib_client_info {
    size_t struct_size;
    char switch_name[128];
    char switch_address[24]; /* of this host's own leaf */
    char local_address[24];
    uint32_t host_mtu;       /* of the route to the switch */
    uint32_t switch_mtu;     /* of the port that faces this host */
    uint32_t mtu;            /* the largest that crossed in both directions */
    uint32_t receive_buffer; /* bytes that the kernel granted */
    uint32_t send_buffer;
    uint32_t round_trip_us;
    int segmentation; /* whether a burst leaves in one UDP_SEGMENT send */
    int coalescing;   /* whether UDP_GRO is on */
    uint64_t datagrams_sent;
    uint64_t datagrams_received;
    uint64_t datagrams_resent;
    uint64_t reconnections;
    int authenticated; /* both ends have proved the tenant's key */
    int encrypted;     /* on every link of its groups and spaces, and for as long as the client lasts */
} trib_client_info;
#define TRIB_CLIENT_INFO_INIT                                                          \
    {                                                                                  \
        sizeof(trib_client_info), "", "", "", 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 \
    }

typedef struct trib_group_info {
    size_t struct_size;
    uint32_t epoch; /* 1, plus one for each recovery */
    uint32_t lanes;
    uint32_t chunk_size; /* payload bytes in a full datagram */
} trib_group_info;
#define TRIB_GROUP_INFO_INIT             \
    {                                    \
        sizeof(trib_group_info), 0, 0, 0 \
    }

TRIB_API trib_status trib_client_get_info(trib_client *client, trib_client_info *info);
TRIB_API trib_status trib_group_get_info(trib_group *group, trib_group_info *info);

/* ---- Combine ----
 *
 * Ranks stream records, each a key and some 64-bit values. Switches merge records with equal keys on the way,
 * and each key reaches the one receiver that owns its partition. Every rank may send; the first `receivers`
 * ranks also receive. One thread may send while another receives. A combine does not outlast a crash of a
 * switch: it fails on every rank that has not finished. */
#define TRIB_COMBINE_KEY_MAX 65535
#define TRIB_COMBINE_FIELDS_MAX 32
#define TRIB_BY_HASH (-1) /* as a receiver: the one that trib_combine_receiver_of() names */

typedef struct trib_combine trib_combine;

/* One value of a record: an int64_t, or for the _F64 ones a double. A loaded trib_op is a field too, and
 * takes as many values in a row as hold its input when sent and its output when received. A `partial`
 * receiver gets its partial instead. */
typedef enum trib_field {
    TRIB_FIELD_SUM = 1,
    TRIB_FIELD_COUNT = 2, /* how many records: the value that is sent is ignored */
    TRIB_FIELD_MIN = 3,
    TRIB_FIELD_MAX = 4,
    TRIB_FIELD_AND = 5,
    TRIB_FIELD_OR = 6,
    TRIB_FIELD_XOR = 7,
    TRIB_FIELD_SUM_F64 = 8, /* its rounding depends on the order of arrival */
    TRIB_FIELD_MIN_F64 = 9,
    TRIB_FIELD_MAX_F64 = 10,
    TRIB_FIELD_LAST_LOADED = TRIB_OP_LAST_LOADED
} trib_field;

typedef union trib_value {
    int64_t i64;
    double f64;
} trib_value;

typedef struct trib_record {
    const void *key;
    size_t key_size;          /* 0 to TRIB_COMBINE_KEY_MAX */
    const trib_value *values; /* one for each field */
} trib_record;

/* All ranks must agree on `fields` and `receivers`. */
typedef struct trib_combine_options {
    size_t struct_size;
    const trib_field *fields;
    size_t field_count; /* 0 to TRIB_COMBINE_FIELDS_MAX; with none, a combine finds the distinct keys */
    int receivers;      /* 0: every rank */
    /* Not 0: this receiver gets records as they arrive and finishes the merge itself, so a key may come more
     * than once. It must keep receiving while it sends, or senders wait for it. */
    int partial;
    size_t memory;               /* bytes that a receiver merges in before it spills; 0: the default */
    const char *spill_directory; /* TMPDIR, else /tmp */
} trib_combine_options;
#define TRIB_COMBINE_OPTIONS_INIT                            \
    {                                                        \
        sizeof(trib_combine_options), NULL, 0, 0, 0, 0, NULL \
    }

/* Returns when every rank has joined. `group` may be NULL; its default name is "combine". */
TRIB_API trib_status trib_combine_open(trib_client *client, const trib_group_options *group,
                                       const trib_combine_options *options, trib_combine **combine);

/* Copies the records, and waits while the way ahead is full. All ranks must send equal keys to one receiver.
 */
TRIB_API trib_status trib_combine_send(trib_combine *combine, const trib_record *records, size_t count,
                                       int receiver);

/* Says that this rank has no more to send. Every rank must, also one that sent nothing. */
TRIB_API trib_status trib_combine_finish(trib_combine *combine);

/* Waits for up to `capacity` records of this rank's partition, in no order. They stay valid until the next
 * trib_combine_receive(). *count is 0 at the end, once the counts of all senders have been checked. Without
 * `partial` the first record comes after every rank has finished, and each key comes once. */
TRIB_API trib_status trib_combine_receive(trib_combine *combine, trib_record *records, size_t capacity,
                                          size_t *count);

/* Waits until every receiver has what this rank sent, and frees the combine whatever it returns. Before
 * trib_combine_finish(), or before a receiver has got all its records, it makes the combine fail. */
TRIB_API trib_status trib_combine_close(trib_combine *combine);

/* Makes the combine fail on all ranks, and ends calls that wait in other threads. It must still be closed. */
TRIB_API trib_status trib_combine_abort(trib_combine *combine);

TRIB_API int trib_combine_rank(const trib_combine *combine);
TRIB_API int trib_combine_size(const trib_combine *combine);
TRIB_API int trib_combine_receiver_of(const trib_combine *combine, const void *key, size_t key_size);

typedef struct trib_combine_info {
    size_t struct_size;
    uint64_t records_sent, bytes_sent;
    uint64_t records_received, bytes_received; /* from the switch */
    uint64_t records_merged;                   /* away, of those sent to this rank; known at the end */
    uint64_t bytes_spilled;
    uint32_t merged_key_max; /* longer keys pass through the switches unmerged */
} trib_combine_info;
#define TRIB_COMBINE_INFO_INIT                         \
    {                                                  \
        sizeof(trib_combine_info), 0, 0, 0, 0, 0, 0, 0 \
    }

TRIB_API trib_status trib_combine_get_info(trib_combine *combine, trib_combine_info *info);

/* ---- Spaces ----
 *
 * Sequences, topics, locks and keys have names of 1 to TRIB_NAME_MAX bytes within a space of the client's
 * tenant; the four kinds do not share names. A space lives on one switch, its home. Every switch knows
 * "default", whose keys are durable, and "volatile". Sequences, topics and locks are the same in both.
 *
 * A request takes effect exactly once. After any error but TRIB_ERR_UNKNOWN_OUTCOME it has had no effect.
 * Requests for one name through one handle take effect in the order in which they were started.
 *
 * The non-blocking forms (trib_i...) copy their inputs and own their outputs until the request has been
 * collected. So that many can share a datagram, they may be held back until this client next waits, tests
 * an unfinished request or calls trib_flush(), and for about 10 ms at most. */
#define TRIB_NAME_MAX 255
#define TRIB_VALUE_MAX 1024
#define TRIB_MESSAGE_MAX 2048
#define TRIB_RANGE_MAX (UINT64_C(1) << 32)
#define TRIB_FOREVER UINT32_MAX /* as a timeout_ms below */

typedef struct trib_space trib_space;
typedef struct trib_lock trib_lock;
typedef struct trib_subscription trib_subscription;

typedef struct trib_space_options {
    size_t struct_size;
    const char *name;    /* "default" */
    uint32_t lease_ms;   /* of this handle's locks: 100 to the home's `max_lease`; 10 s, or that if less */
    uint64_t generation; /* from an earlier trib_space_info: a restart since then is this handle's loss */
} trib_space_options;
#define TRIB_SPACE_OPTIONS_INIT                \
    {                                          \
        sizeof(trib_space_options), NULL, 0, 0 \
    }

/* Connects to the space's home, if that is not this host's leaf. `options` may be NULL. The handle
 * outlasts restarts of the home. */
TRIB_API trib_status trib_space_open(trib_client *client, const trib_space_options *options,
                                     trib_space **space);

/* Cancels what waits for a lock or a message, finishes the other requests and gives up the locks. Frees the
 * space with its locks, subscriptions and uncollected requests, and returns the first failure of those. */
TRIB_API trib_status trib_space_close(trib_space *space);

/* Once a restart has emptied a volatile space, every request for a key through an older handle fails with
 * TRIB_ERR_LOST, until this is called. */
TRIB_API trib_status trib_space_accept_loss(trib_space *space);

typedef struct trib_space_info {
    size_t struct_size;
    char home_name[128];
    char home_address[24];
    int durable;
    int emptied;         /* it is volatile, and held keys before the home last started */
    uint64_t generation; /* differs after every start of the home; never 0 */
    uint32_t lease_ms;
    uint32_t shards;
} trib_space_info;
#define TRIB_SPACE_INFO_INIT                           \
    {                                                  \
        sizeof(trib_space_info), "", "", 0, 0, 0, 0, 0 \
    }

TRIB_API trib_status trib_space_get_info(trib_space *space, trib_space_info *info);

/* Sends the requests that are being held back. Call it before sleeping on trib_client_fd(). */
TRIB_API trib_status trib_flush(trib_client *client);

/* Ends a trib_ilock_acquire(), trib_ilock_watch() or trib_ireceive() with TRIB_ERR_CANCELLED, unless it has
 * finished already. Collect it as usual to learn which. Other requests cannot be cancelled. */
TRIB_API trib_status trib_cancel(trib_request *request);

/* ---- Sequences ----
 *
 * A sequence starts at 1. It has no gaps while its home runs, and jumps forward when that restarts. */

/* Takes the `count` numbers from *first on; `count` is 1 to TRIB_RANGE_MAX. */
TRIB_API trib_status trib_seq_next(trib_space *space, const char *name, uint64_t count, uint64_t *first);
TRIB_API trib_status trib_iseq_next(trib_space *space, const char *name, uint64_t count, uint64_t *first,
                                    trib_request **request);

/* Makes every later number greater than `used`; it never moves a sequence back. *last, unless NULL, is the
 * number that the next one will follow, so a `used` of 0 only looks. */
TRIB_API trib_status trib_seq_advance(trib_space *space, const char *name, uint64_t used, uint64_t *last);
TRIB_API trib_status trib_iseq_advance(trib_space *space, const char *name, uint64_t used, uint64_t *last,
                                       trib_request **request);

/* ---- Ordered multicast ----
 *
 * The home stamps a topic's messages as a sequence would, and every subscriber gets them in that order.
 * It keeps the newest of them in memory; publishers never wait for subscribers. */

/* `size` is 0 to TRIB_MESSAGE_MAX. `stamp` may be NULL. */
TRIB_API trib_status trib_publish(trib_space *space, const char *topic, const void *data, size_t size,
                                  uint64_t *stamp);
TRIB_API trib_status trib_ipublish(trib_space *space, const char *topic, const void *data, size_t size,
                                   uint64_t *stamp, trib_request **request);

/* Delivers from the stamp `from` on, or with 0 whatever is published after this returns. */
TRIB_API trib_status trib_subscribe(trib_space *space, const char *topic, uint64_t from,
                                    trib_subscription **subscription);

/* Cancels its unfinished trib_ireceive() requests, which must still be collected, and frees it. */
TRIB_API trib_status trib_unsubscribe(trib_subscription *subscription);

/* A message, or if `missed` is not 0 a gap: the stamps from `stamp` to stamp + missed - 1 will not be
 * delivered. Messages and gaps together cover every stamp once, in order. */
typedef struct trib_message {
    uint64_t stamp;
    uint64_t missed;
    int restarted; /* the gap is from before the home last started, so some of its stamps were never used */
    uint64_t reserved[2]; /* set to 0; room for later releases */
    size_t size;
    char data[TRIB_MESSAGE_MAX + 1]; /* a NUL follows the message */
} trib_message;

/* After TRIB_ERR_TIMEOUT or TRIB_ERR_UNREACHABLE the subscription goes on where it was. */
TRIB_API trib_status trib_receive(trib_subscription *subscription, trib_message *message,
                                  uint32_t timeout_ms);
TRIB_API trib_status trib_ireceive(trib_subscription *subscription, trib_message *message,
                                   trib_request **request);

/* ---- Locks ----
 *
 * Granted in the order of arrival, and not re-entrant. The library renews the lease, and reclaims held locks
 * from a home that has restarted; waiters then queue again. A lock is lost when the home has not confirmed
 * the lease for as long as it lasts. The holder can see that before anyone else is granted the lock. */
typedef enum trib_lock_mode {
    TRIB_EXCLUSIVE = 1,
    TRIB_SHARED = 2
} trib_lock_mode;

/* TRIB_ERR_TIMEOUT if it was not granted in time. A `timeout_ms` of 0 asks once and does not queue. *lock is
 * NULL unless the result is TRIB_OK. */
TRIB_API trib_status trib_lock_acquire(trib_space *space, const char *name, trib_lock_mode mode,
                                       uint32_t timeout_ms, trib_lock **lock);
TRIB_API trib_status trib_ilock_acquire(trib_space *space, const char *name, trib_lock_mode mode,
                                        uint32_t timeout_ms, trib_lock **lock, trib_request **request);

/* Frees the lock, lost or not, and cancels its watch. TRIB_ERR_LOST if it was lost before this call. */
TRIB_API trib_status trib_lock_release(trib_lock *lock);
TRIB_API trib_status trib_ilock_release(trib_lock *lock, trib_request **request);

/* The fencing token: greater than that of every earlier grant of this name, shared ones too. */
TRIB_API uint64_t trib_lock_token(const trib_lock *lock);

/* TRIB_OK while it is held, else TRIB_ERR_LOST for good. It asks the clock, not the switch. *remaining_ms,
 * unless NULL, is how long the lock is safe even if nothing more is heard. */
TRIB_API trib_status trib_lock_check(trib_lock *lock, uint32_t *remaining_ms);

/* A request that finishes with TRIB_ERR_LOST when the lock is lost. One at a time for each lock. */
TRIB_API trib_status trib_ilock_watch(trib_lock *lock, trib_request **request);

/* ---- Atomic operators ----
 *
 * A value is 0 to TRIB_VALUE_MAX bytes. An integer is a value that spells a signed 64-bit number in decimal,
 * so WRITE "41", FAA 1, READ gives "42". Integer operators take a missing key as 0, and wrap. */
typedef enum trib_atomic_op {
    TRIB_READ = 1,
    TRIB_WRITE = 2,
    TRIB_DELETE = 3,
    TRIB_CAS = 4,   /* writes `value` if the key holds `expected` */
    TRIB_CAADD = 5, /* adds `operand` if "old `compare` `bound`" holds */
    TRIB_CASUB = 6,
    TRIB_FAA = 7,
    TRIB_FASUB = 8,
    TRIB_FAOR = 9,
    TRIB_FAAND = 10,
    TRIB_FANAND = 11, /* ~(old & operand) */
    TRIB_FAXOR = 12
} trib_atomic_op;
typedef enum trib_compare {
    TRIB_EQ = 1,
    TRIB_GE = 2,
    TRIB_LE = 3
} trib_compare;

/* "read", "faa", ...; NULL for a value that names nothing. */
TRIB_API const char *trib_atomic_op_name(trib_atomic_op op);

/* An operator ignores the fields that it has no use for. */
typedef struct trib_atomic_args {
    size_t struct_size;
    trib_atomic_op op;
    trib_compare compare;
    const void *key; /* any bytes */
    size_t key_size;
    const void *value;
    size_t value_size;
    const void *expected; /* NULL: the key must not exist */
    size_t expected_size;
    int64_t operand;
    int64_t bound;
    /* A change makes the key expire after this long. With 0, WRITE and CAS make it permanent and integer
     * operators leave its expiry as it is. */
    uint64_t ttl_ms;
} trib_atomic_args;
#define TRIB_ATOMIC_ARGS_INIT                                                            \
    {                                                                                    \
        sizeof(trib_atomic_args), TRIB_READ, TRIB_EQ, NULL, 0, NULL, 0, NULL, 0, 0, 0, 0 \
    }

typedef struct trib_atomic_result {
    int found;            /* the key existed before */
    int applied;          /* it was written or deleted */
    int64_t old;          /* integer operators: the value before */
    uint64_t reserved[2]; /* set to 0; room for later releases */
    /* READ, and a CAS that did not apply: the value and the time that it has left, 0 if it is permanent. */
    uint64_t ttl_ms;
    size_t size;
    char value[TRIB_VALUE_MAX + 1]; /* a NUL follows it */
} trib_atomic_result;

/* A missing key or a comparison that fails is TRIB_OK; see `result`, which may be NULL. */
TRIB_API trib_status trib_atomic(trib_space *space, const trib_atomic_args *args, trib_atomic_result *result);
TRIB_API trib_status trib_iatomic(trib_space *space, const trib_atomic_args *args, trib_atomic_result *result,
                                  trib_request **request);

/* Short forms for keys that are strings. trib_fetch() takes TRIB_FAA to TRIB_FAXOR, and `old` may be NULL.
 * trib_read() and trib_delete() return TRIB_ERR_NOT_FOUND for a missing key. */
TRIB_API trib_status trib_fetch(trib_space *space, trib_atomic_op op, const char *key, int64_t operand,
                                int64_t *old);
TRIB_API trib_status trib_ifetch(trib_space *space, trib_atomic_op op, const char *key, int64_t operand,
                                 int64_t *old, trib_request **request);
TRIB_API trib_status trib_read(trib_space *space, const char *key, trib_atomic_result *result);
TRIB_API trib_status trib_write(trib_space *space, const char *key, const void *value, size_t size);
TRIB_API trib_status trib_delete(trib_space *space, const char *key);

typedef struct trib_key {
    const char *data; /* a NUL follows it */
    size_t size;
} trib_key;

/* The keys that start with `prefix`, sorted by their bytes; release *keys with free(). It is not a snapshot:
 * a key that comes or goes meanwhile may be left out. Its cost grows with all the keys of the space. */
TRIB_API trib_status trib_list(trib_space *space, const void *prefix, size_t prefix_size, trib_key **keys,
                               size_t *count);

/* ---- Calls to programs ----
 *
 * A program that is loaded on a space's home may have a request handler. It runs exactly once for each call,
 * with the state that it keeps for the call's key in that space of this tenant. The state is in memory: a
 * restart of the home, or unloading the program, forgets it. */
#define TRIB_CALL_MAX 1024 /* bytes in a request, and in a reply */

typedef struct trib_call_args {
    size_t struct_size;
    const char *program;
    const void *key; /* 0 to TRIB_NAME_MAX bytes, unrelated to the keys of atomic operators */
    size_t key_size;
    const void *request;
    size_t request_size;
} trib_call_args;
#define TRIB_CALL_ARGS_INIT                            \
    {                                                  \
        sizeof(trib_call_args), NULL, NULL, 0, NULL, 0 \
    }

typedef struct trib_call_result {
    int yes;              /* the program's answer, such as whether it granted what was asked */
    int found;            /* it had state for the key before */
    uint64_t reserved[2]; /* set to 0; room for later releases */
    size_t size;
    char reply[TRIB_CALL_MAX + 1]; /* a NUL follows it */
} trib_call_result;

/* The answer "no" is TRIB_OK; see `result`, which may be NULL. TRIB_ERR_NOT_FOUND if the home has no such
 * program or that has no request handler, and TRIB_ERR_REFUSED if the handler rejects the request. */
TRIB_API trib_status trib_call(trib_space *space, const trib_call_args *args, trib_call_result *result);
TRIB_API trib_status trib_icall(trib_space *space, const trib_call_args *args, trib_call_result *result,
                                trib_request **request);

#ifdef __cplusplus
}
#endif

#endif
