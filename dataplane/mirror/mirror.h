/* Mirrors copy passing packets, as they are on the wire, into rings: all that match a filter for a capture,
 * or a random sample for sFlow. A full ring loses the copy and never holds up a worker. Control thread only,
 * and not from within a handler. */
#ifndef DATAPLANE_MIRROR_MIRROR_H
#define DATAPLANE_MIRROR_MIRROR_H

#include "dataplane/mirror/ring.h"

enum {
    MIRRORS = 8,
    MIRROR_FILTER_MAX = 1024, /* instructions */
};

struct bpf_insn;

struct mirror_config {
    uint64_t ports; /* a bit for each port's number. 0: all, those that a reload adds too */
    bool directions[MIRROR_DIRECTIONS];
    unsigned sampling;             /* one packet in so many, on average. At least 1 */
    unsigned snap;                 /* bytes to keep of each, up to MIRROR_SNAP_MAX */
    const struct bpf_insn *filter; /* classic BPF, which is copied */
    unsigned filter_length;        /* 0: none */
    size_t bytes;                  /* for all the rings together */
};

struct mirror;

struct mirror *dataplane_mirror_open(struct dataplane *dataplane, const struct mirror_config *config,
                                     struct dataplane_error *error);

/* Returns when no worker writes to it any more. Close each before dataplane_destroy(). */
void dataplane_mirror_close(struct dataplane *dataplane, struct mirror *mirror);

const struct mirror_memory *mirror_memory(const struct mirror *mirror);

/* The same memory, for another process to map. It cannot change its size. */
int mirror_descriptor(const struct mirror *mirror);

#endif
