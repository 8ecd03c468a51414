/* libtrib: collectives that a Tributary switch computes.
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

#define TRIB_API __attribute__((visibility("default")))

typedef enum trib_status {
    TRIB_OK = 0,
    TRIB_PENDING = 1,         /* not an error: the request has not finished */
    TRIB_ERR_ARGUMENT = 2,    /* an argument or setting is not valid; nothing was sent */
    TRIB_ERR_SYSTEM = 3,      /* this host refused memory, a socket or a thread */
    TRIB_ERR_UNREACHABLE = 4, /* the switch did not answer within the timeout */
    TRIB_ERR_REFUSED = 5,     /* a limit of the switch, or a tenant that it does not know */
    TRIB_ERR_INCOMPLETE = 6,  /* some ranks did not join, or come back, in time */
    TRIB_ERR_MISMATCH = 7,    /* ranks disagree about the group or an operation */
    TRIB_ERR_RANK_DIED = 8,
    TRIB_ERR_RANK_LEFT = 9,
    TRIB_ERR_FORKED = 10,
} trib_status;

typedef enum trib_type {
    TRIB_I32 = 1,
    TRIB_I64 = 2,
    TRIB_F32 = 3,
    TRIB_F64 = 4
} trib_type;
typedef enum trib_op {
    TRIB_SUM = 1,
    TRIB_MIN = 2,
    TRIB_MAX = 3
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

/* Structs grow at the end, and `struct_size` says which version the caller has. Start each from its _INIT
 * value. A field left like that comes from the environment, then from the client configuration file. */
typedef struct trib_client_options {
    size_t struct_size;
    const char *address; /* "host" or "host:port"; TRIB_SWITCH */
    const char *tenant;  /* TRIB_TENANT, else "default" */
    uint32_t timeout_ms; /* the silence that means death, either way; TRIB_TIMEOUT in seconds, else 10 s */
} trib_client_options;
#define TRIB_CLIENT_OPTIONS_INIT                   \
    {                                              \
        sizeof(trib_client_options), NULL, NULL, 0 \
    }

/* `options` may be NULL. */
TRIB_API trib_status trib_connect(const trib_client_options *options, trib_client **client);

/* Leaves the groups that are still open and frees the client, whatever it returns. */
TRIB_API trib_status trib_disconnect(trib_client *client);

typedef struct trib_group_options {
    size_t struct_size;
    const char *name;         /* "world" within a job; without a job it must be given */
    const char *job;          /* TRIB_JOB, else the launcher's; "" for none */
    int rank;                 /* TRIB_RANK, else the launcher's */
    int size;                 /* TRIB_SIZE, else the launcher's */
    uint32_t join_timeout_ms; /* TRIB_JOIN_TIMEOUT in seconds, else 120 s */
} trib_group_options;
#define TRIB_GROUP_OPTIONS_INIT                           \
    {                                                     \
        sizeof(trib_group_options), NULL, NULL, -1, -1, 0 \
    }

/* Returns when every rank has joined. `options` may be NULL. */
TRIB_API trib_status trib_group_join(trib_client *client, const trib_group_options *options,
                                     trib_group **group);

/* Finishes the group's operations, waits until every rank has their results, and frees the group and
 * its remaining requests, whatever it returns. */
TRIB_API trib_status trib_group_leave(trib_group *group);

TRIB_API int trib_group_rank(const trib_group *group);
TRIB_API int trib_group_size(const trib_group *group);

/* `input` and `output` hold `count` elements, need no alignment, and are either the same buffer or do
 * not overlap. After an error other than TRIB_ERR_ARGUMENT the group stays failed and `output` is
 * undefined. */
TRIB_API trib_status trib_allreduce(trib_group *group, const void *input, void *output, size_t count,
                                    trib_type type, trib_op op);
TRIB_API trib_status trib_barrier(trib_group *group);

/* The non-blocking forms. The operation advances in the background and owns its buffers until one of
 * the calls below returns anything but TRIB_PENDING, which also frees the request. */
TRIB_API trib_status trib_iallreduce(trib_group *group, const void *input, void *output, size_t count,
                                     trib_type type, trib_op op, trib_request **request);
TRIB_API trib_status trib_ibarrier(trib_group *group, trib_request **request);

TRIB_API trib_status trib_test(trib_request *request);
TRIB_API trib_status trib_wait(trib_request *request);
TRIB_API trib_status trib_wait_for(trib_request *request, uint32_t timeout_ms);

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
} trib_client_info;
#define TRIB_CLIENT_INFO_INIT                                                    \
    {                                                                            \
        sizeof(trib_client_info), "", "", "", 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 \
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

#ifdef __cplusplus
}
#endif

#endif
