/* The client's one UDP socket. A burst leaves in one UDP_SEGMENT send and arrives in one UDP_GRO receive;
 * where the kernel refuses either, plain datagrams take over. One thread at a time. */
#ifndef CLIENT_LIB_SOCKET_H
#define CLIENT_LIB_SOCKET_H

#include "client/lib/settings/settings.h"
#include "proto/pack.h"

/* A coalesced receive holds up to 128 datagrams. */
enum {
    SOCKET_RECEIVE_MAX = 128
};

struct udp_socket {
    struct outlet outlet;
    int fd;
    uint32_t local_ip;
    uint16_t local_port, mtu;
    uint32_t receive_buffer, send_buffer;
    bool segmentation, coalescing;
    uint8_t *inbox;
    struct pack *outbox;
};

trib_status socket_open(struct udp_socket *udp, const struct client_settings *settings);
void socket_close(struct udp_socket *udp);

/* One receive, without waiting. The datagrams last until the next. */
unsigned socket_receive(struct udp_socket *udp, struct incoming datagrams[SOCKET_RECEIVE_MAX]);

#endif
