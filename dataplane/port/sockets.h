/* What the kinds that stand on kernel sockets share: options and buffer sizes. Control thread, unless
 * stated. */
#ifndef DATAPLANE_PORT_SOCKETS_H
#define DATAPLANE_PORT_SOCKETS_H

#include "proto/io.h"

#include <stddef.h>
#include <sys/socket.h>

enum {
    SOCKET_BUFFER_WANTED = 4 << 20
};

bool socket_set(int fd, int level, int option, int value);

/* Asks for SOCKET_BUFFER_WANTED, or $TRIB_SOCKET_BUFFER, of SO_RCVBUF or SO_SNDBUF. Returns what was granted.
 */
unsigned socket_grow(int fd, int option);

/* What a socket has sent that still waits in a qdisc or a NIC, with the kernel's overhead. Any thread. */
size_t socket_backlog(int fd);

/* False if $TRIB_UDP_OFFLOAD is 0. */
bool socket_may_batch(void);

/* For descriptors in zeroed state, where 0 stands for none. */
void socket_close(int fd);

#endif
