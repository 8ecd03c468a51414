/* Every fixed limit and default that both ends of the wire agree on. */
#ifndef PROTO_LIMITS_H
#define PROTO_LIMITS_H

#include <stdint.h>

enum {
    LIMIT_RANKS = 4096,    /* in one group */
    LIMIT_CHILDREN = 1024, /* ranks and switches of one group directly below one switch */
    LIMIT_SHARDS = 16,     /* UDP ports for data, and so lanes and worker lcores */
    LIMIT_PARENTS = 8,     /* of one switch */
    LIMIT_NAME = 127,      /* bytes in the name of a switch, tenant, job or group */
    LIMIT_SPACE_NAME = 63,
    LIMIT_MTU_MIN = 1280,
    LIMIT_MTU_MAX = 9000,
    LIMIT_BURST = 64,          /* datagrams in one UDP_SEGMENT send */
    LIMIT_BURST_BYTES = 65000, /* their bytes together, so that the frame fits one mbuf */
    LIMIT_WINDOW_MIN = 4,      /* chunks that admission reserves for each lane */
    LIMIT_WINDOW_MAX = 1024,   /* chunks of a lane between stable and credit; a power of two */
    LIMIT_PACKED = 256,        /* bytes in an all-to-all's block, up to which blocks share datagrams */
    LIMIT_TIMEOUT_MS = 86400000,

    DEFAULT_UDP_PORT = 7640, /* control; shard s listens on this + 1 + s */
    DEFAULT_TIMEOUT_MS = 10000,
    DEFAULT_JOIN_TIMEOUT_MS = 120000,
    DEFAULT_UPLINK_TIMEOUT_MS = 2000,
};

#define DEFAULT_TENANT "default"
#define DEFAULT_SPACE "default"
#define VOLATILE_SPACE "volatile"

/* Time is a uint64_t of monotonic nanoseconds. */
#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

#endif
