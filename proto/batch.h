/* The messages in which a UDP socket takes and gives a whole burst: UDP_SEGMENT and UDP_GRO. The system calls
 * are the caller's. Any thread. */
#ifndef PROTO_BATCH_H
#define PROTO_BATCH_H

#include "proto/io.h"
#include "proto/limits.h"

#include <netinet/in.h>
#include <sys/socket.h>

/* A message and all that it points to but its bytes, so it must not be moved. */
struct batch_message {
    struct msghdr header;
    struct sockaddr_in address;
    struct iovec vector;
    _Alignas(struct cmsghdr) char control[2 * CMSG_SPACE(sizeof(int))];
};

/* A burst as one message for each datagram. It must not be moved either. */
struct batch_singles {
    struct sockaddr_in address;
    struct iovec vectors[LIMIT_BURST];
    struct mmsghdr messages[LIMIT_BURST];
};

/* What the kernel says of a received message. */
struct batch_notes {
    unsigned segment_size; /* 0 for a single datagram */
    uint8_t tos;
};

static inline struct sockaddr_in batch_address(uint32_t ip, unsigned udp_port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)udp_port), .sin_addr = {htonl(ip)}};
}

/* For sendmsg() and sendmmsg(). `packed` is the burst as pack_burst() left it. */
struct msghdr *batch_whole(struct batch_message *message, const struct peer *to, struct iovec packed,
                           const struct outgoing *first);
struct mmsghdr *batch_apart(struct batch_singles *singles, const struct peer *to, struct iovec packed,
                            const struct outgoing *first);

/* For recvmsg() into `room`, and after it. */
struct msghdr *batch_expect(struct batch_message *message, struct iovec room);
struct batch_notes batch_read_notes(struct batch_message *message);

#endif
