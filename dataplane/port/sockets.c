#include "dataplane/port/sockets.h"

#include <linux/sockios.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool socket_set(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof value) == 0;
}

static int buffer_to_ask(void)
{
    const char *text = getenv("TRIB_SOCKET_BUFFER");
    long bytes = text ? strtol(text, NULL, 10) : 0;

    return bytes > 0 && bytes < SOCKET_BUFFER_WANTED ? (int)bytes : SOCKET_BUFFER_WANTED;
}

unsigned socket_grow(int fd, int option)
{
    int bytes = buffer_to_ask(), granted = 0;
    socklen_t size = sizeof granted;

    if (!socket_set(fd, SOL_SOCKET, option == SO_RCVBUF ? SO_RCVBUFFORCE : SO_SNDBUFFORCE, bytes))
        socket_set(fd, SOL_SOCKET, option, bytes);
    getsockopt(fd, SOL_SOCKET, option, &granted, &size);
    return (unsigned)granted;
}

size_t socket_backlog(int fd)
{
    int bytes = 0;

    return ioctl(fd, SIOCOUTQ, &bytes) == 0 ? (size_t)bytes : 0;
}

bool socket_may_batch(void)
{
    const char *text = getenv("TRIB_UDP_OFFLOAD");
    return !text || strcmp(text, "0") != 0;
}

void socket_close(int fd)
{
    if (fd > 0)
        close(fd);
}
