/* What the dataplane measures beyond its ports' counters: where frames are dropped, how busy the workers are,
 * and who sends how much to whom. Control thread only. Strings last as those of dataplane.h's snapshots do.
 */
#ifndef DATAPLANE_TELEMETRY_TELEMETRY_H
#define DATAPLANE_TELEMETRY_TELEMETRY_H

#include "dataplane/dataplane.h"

enum {
    DROP_SAMPLE_BYTES = 80, /* reaches to the end of the protocol's header */
    MATRIX_PAIRS = 32768,   /* for each worker */
};

/* One reason on one port: the port that the frames came by, or else the one that they should have left by. */
struct port_drop_status {
    const char *name, *meaning, *advice;
    const char *port;
    uint64_t count;
    uint64_t first, last; /* by dataplane_now() */
    /* A recent one of them, in words and as its first bytes in hexadecimal. Empty if there was no frame. */
    char sample[200];
    char header[2 * DROP_SAMPLE_BYTES + 1];
};

/* Yields those whose count is not 0, by reason and then by port. Start with *cursor = 0. */
bool dataplane_port_drop_status(const struct dataplane *dataplane, uint32_t *cursor,
                                struct port_drop_status *status);

/* A turn of a worker's loop is busy if something arrived or was sent. */
struct lcore_status {
    unsigned worker, lcore;
    uint64_t busy_ns, total_ns; /* since the dataplane was made */
    double busy_share;          /* 0 to 1, over the last whole second */
};

bool dataplane_lcore_status(const struct dataplane *dataplane, unsigned index, struct lcore_status *status);

/* Whole Ethernet frames without their CRC. A batched frame counts as its segments. */
struct matrix_pair {
    uint32_t source, destination;
    uint64_t packets, bytes;
    const char *port; /* that they last came by; empty if the switch is their source */
    bool from_uplink; /* so another switch has counted them first */
    bool with_switch; /* one end is this switch */
};

/* The IPv4 traffic that the switch has bridged, taken or sent since it started or was cleared. Frames that
 * it then drops on their way out, or that the protocol drops, are included. */
struct matrix_status {
    struct matrix_pair *pairs; /* by source, then destination. The caller frees it */
    size_t count;
    uint64_t overflow_packets, overflow_bytes; /* of the pairs that found no room */
    uint64_t since;                            /* by dataplane_now() */
};

/* Both are false if memory is short. Clearing is not for within a handler. */
bool dataplane_matrix_status(const struct dataplane *dataplane, struct matrix_status *status);
bool dataplane_matrix_clear(struct dataplane *dataplane);

#endif
