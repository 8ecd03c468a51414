/* A mirror's insides, and the calls by which a worker feeds it. A queue's rules have a bit for each mirror
 * that wants its packets, so nothing is paid without one. */
#ifndef DATAPLANE_MIRROR_COPY_H
#define DATAPLANE_MIRROR_COPY_H

#include "dataplane/mirror/mirror.h"
#include "dataplane/port/port.h"

/* One worker's alone. */
struct mirror_writer {
    _Alignas(RTE_CACHE_LINE_SIZE) struct mirror_ring *ring;
    uint64_t head;
    uint64_t skip[DATAPLANE_PORTS]; /* packets to let pass before the next sample */
    uint64_t unreported[DATAPLANE_PORTS];
    uint8_t scratch[FRAME_BATCH_MAX + ETH_SIZE_MAX];
};

struct mirror {
    struct mirror_config config; /* workers do not read its ports */
    bool all_ports;
    struct mirror_memory memory;
    int fd;
    struct mirror_writer writers[];
};

/* How many packets to let pass, so that one in `sampling` is taken. */
uint64_t mirror_draw_skip(unsigned sampling);

/* Frames that have just arrived, or are about to be given to the driver, and the packets that they hold. */
struct passage {
    enum mirror_direction direction;
    struct rte_mbuf *const *frames;
    unsigned count;
    uint64_t packets;
};

void mirror_frames(const struct queue *queue, const struct passage *passage);

/* For drivers that send without mbufs. */
void mirror_burst(const struct queue *queue, const struct peer *to, const struct outgoing *burst,
                  unsigned count, bool congested);

/* Control thread. The mirrors that want a port's packets, as bits. */
uint8_t mirrors_of(const struct dataplane *dataplane, unsigned slot, enum mirror_direction direction);

/* Control thread. The slot goes to another port, which those that named the former one do not want. */
void mirrors_forget(struct dataplane *dataplane, unsigned slot);

#endif
