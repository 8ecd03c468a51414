/* AF_PACKET sockets that carry a virtio-net header, and their receive rings. The control thread opens and
 * closes them, and one worker reads each. Calls that fail leave the cause in errno. */
#ifndef DATAPLANE_PORT_PACKET_H
#define DATAPLANE_PORT_PACKET_H

#include "dataplane/port/port.h"

#include <linux/if_packet.h>

/* A socket that hears nothing yet, or -1. */
int packet_socket(void);

/* Starts to take every arriving frame of `shortest` to `longest` bytes. */
bool packet_listen(int fd, int interface, unsigned shortest, unsigned longest);

/* For a socket that only sends. */
bool packet_attach(int fd, int interface);

/* Frames that the kernel dropped since the last call. */
unsigned packet_missed(int fd);

enum packet_outcome {
    PACKET_TAKEN,
    PACKET_DROPPED, /* and counted */
    PACKET_ABSENT,
    PACKET_NO_MBUF, /* the frame stays with the kernel */
};

/* Takes the next frame from the socket's queue. */
enum packet_outcome packet_read(struct queue *queue, int fd, struct rte_mbuf **frame);

struct packet_ring {
    struct tpacket2_hdr *head;
    uint8_t *memory;
    struct tpacket_req shape;
    unsigned block, slot;
    int fd;
};

enum {
    PACKET_SLOT_OVERHEAD = 128
};

/* Opens a socket with a ring of about `bytes`, whose slots hold frames of `longest` bytes. */
bool packet_ring_open(struct packet_ring *ring, unsigned longest, unsigned bytes);
void packet_ring_close(struct packet_ring *ring);

/* The oldest slot that is filled, or NULL. It costs no system call. */
static inline const struct tpacket2_hdr *packet_ring_peek(const struct packet_ring *ring)
{
    return ring->head && __atomic_load_n(&ring->head->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER
               ? ring->head
               : NULL;
}

/* Takes the frame of that slot, from the socket's queue if the kernel put it there for being too long. */
enum packet_outcome packet_ring_read(struct queue *queue, struct packet_ring *ring, struct rte_mbuf **frame);

#endif
