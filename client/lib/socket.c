#include "client/lib/socket.h"

#include "client/common/process.h"
#include "client/common/scan.h"
#include "client/lib/error.h"
#include "proto/batch.h"
#include "proto/number.h"
#include "proto/text.h"

#include <errno.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    INBOX_SIZE = 65536,
    BUFFER_WANTED = 4 << 20
};

static void send_burst(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                       unsigned count)
{
    struct udp_socket *udp = (struct udp_socket *)outlet;
    struct batch_message whole;
    struct batch_singles singles;

    pack_forget(udp->outbox);
    struct iovec packed = {udp->outbox->bytes, pack_burst(udp->outbox, burst, count)};
    if (count == 1) {
        struct sockaddr_in address = batch_address(to->ip, to->udp_port);

        sendto(udp->fd, packed.iov_base, packed.iov_len, 0, (struct sockaddr *)&address, sizeof address);
        return;
    }
    if (udp->segmentation) {
        /* These say that the kernel will not segment. A full buffer or a missing route is only a loss. */
        if (sendmsg(udp->fd, batch_whole(&whole, to, packed, burst), 0) >= 0 ||
            (errno != EIO && errno != EINVAL && errno != EOPNOTSUPP))
            return;
        udp->segmentation = false;
    }
    struct mmsghdr *messages = batch_apart(&singles, to, packed, burst);
    /* One that a filter drops ends the call, but need not take the rest with it. */
    for (unsigned sent = 0; sent < count;) {
        int result = sendmmsg(udp->fd, messages + sent, count - sent, 0);

        sent += result > 0 ? result : 1;
    }
}

unsigned socket_receive(struct udp_socket *udp, struct incoming datagrams[SOCKET_RECEIVE_MAX])
{
    struct batch_message message;
    ssize_t length = recvmsg(udp->fd, batch_expect(&message, (struct iovec){udp->inbox, INBOX_SIZE}), 0);
    unsigned count = 0;

    if (length <= 0)
        return 0;
    struct batch_notes notes = batch_read_notes(&message);
    ssize_t step = notes.segment_size ? notes.segment_size : length;
    for (ssize_t at = 0; at < length && count < SOCKET_RECEIVE_MAX; at += step) {
        datagrams[count++] = (struct incoming){.data = udp->inbox + at,
                                               .ip = ntohl(message.address.sin_addr.s_addr),
                                               .udp_port = ntohs(message.address.sin_port),
                                               .length = min_u64(step, length - at),
                                               .congested = IPTOS_ECN(notes.tos) == IPTOS_ECN_CE};
    }
    return count;
}

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

static uint32_t get_option(int fd, int level, int name)
{
    int value = 0;

    getsockopt(fd, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

/* Ties the socket to the interface, if one is named, and gives it a port at `ip`. */
static trib_status bind_socket(int fd, const char *interface, uint32_t ip)
{
    struct sockaddr_in address = batch_address(ip, 0);

    if (*interface && setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, interface, strlen(interface) + 1))
        return error_set(TRIB_ERR_SYSTEM, "cannot use the interface %s: %s", interface,
                         errno == EPERM ? "before Linux 5.7 that needs CAP_NET_RAW; add a route instead"
                                        : strerror(errno));
    if (bind(fd, (struct sockaddr *)&address, sizeof address))
        return error_set(TRIB_ERR_SYSTEM, "cannot bind a UDP socket: %s", strerror(errno));
    return TRIB_OK;
}

/* Only a connected socket knows its route, and ours must hear from more than one port. */
static trib_status find_route(struct udp_socket *udp, const struct client_settings *settings)
{
    struct sockaddr_in address = batch_address(settings->ip, settings->udp_port);
    char text[TEXT_ADDRESS_SIZE];
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return error_set(TRIB_ERR_SYSTEM, "cannot open a UDP socket: %s", strerror(errno));
    trib_status status = bind_socket(fd, settings->interface, settings->local_ip);
    int error = connect(fd, (struct sockaddr *)&address, sizeof address) ? errno : 0;
    uint32_t mtu = get_option(fd, SOL_IP, IP_MTU);
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    close(fd);

    text_address(text, settings->ip, settings->udp_port);
    if (status != TRIB_OK)
        return status;
    if (error)
        return error_set(TRIB_ERR_UNREACHABLE, "no way to the switch at %s%s%s: %s", text,
                         *settings->interface ? " through " : "", settings->interface, strerror(error));
    if (mtu < LIMIT_MTU_MIN)
        return error_set(TRIB_ERR_UNREACHABLE,
                         "the route to the switch at %s has MTU %u; it needs %d or more", text, mtu,
                         LIMIT_MTU_MIN);
    udp->mtu = min_u64(mtu, LIMIT_MTU_MAX);
    udp->local_ip = ntohl(address.sin_addr.s_addr);
    return TRIB_OK;
}

static trib_status configure(struct udp_socket *udp, const char *interface)
{
    const char *size_text = process_variable("TRIB_SOCKET_BUFFER"),
               *offload = process_variable("TRIB_UDP_OFFLOAD");
    struct sockaddr_in address = {0};
    uint32_t size = BUFFER_WANTED;

    if (size_text && (!scan_unsigned(size_text, &size) || size > INT32_MAX))
        return error_set(TRIB_ERR_ARGUMENT, "TRIB_SOCKET_BUFFER: \"%.40s\" is not a number of bytes",
                         size_text);
    if (offload && strcmp(offload, "0") != 0 && strcmp(offload, "1") != 0)
        return error_set(TRIB_ERR_ARGUMENT, "TRIB_UDP_OFFLOAD: \"%.40s\" is neither 0 nor 1", offload);
    set_option(udp->fd, SOL_SOCKET, SO_RCVBUF, (int)size);
    set_option(udp->fd, SOL_SOCKET, SO_SNDBUF, (int)size);
    udp->receive_buffer = get_option(udp->fd, SOL_SOCKET, SO_RCVBUF);
    udp->send_buffer = get_option(udp->fd, SOL_SOCKET, SO_SNDBUF);
    set_option(udp->fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
    set_option(udp->fd, SOL_IP, IP_TOS, IPTOS_ECN_ECT0);
    set_option(udp->fd, SOL_IP, IP_RECVTOS, 1);
    if (!offload || *offload == '1') {
        udp->segmentation = set_option(udp->fd, SOL_UDP, UDP_SEGMENT, 0);
        udp->coalescing = set_option(udp->fd, SOL_UDP, UDP_GRO, 1);
    }
    trib_status status = bind_socket(udp->fd, interface, udp->local_ip);
    getsockname(udp->fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    udp->local_port = ntohs(address.sin_port);
    return status;
}

trib_status socket_open(struct udp_socket *udp, const struct client_settings *settings)
{
    *udp = (struct udp_socket){.outlet = {send_burst}, .fd = -1};
    trib_status status = find_route(udp, settings);

    if (status != TRIB_OK)
        return status;
    udp->inbox = aligned_alloc(64, INBOX_SIZE);
    udp->outbox = aligned_alloc(64, sizeof *udp->outbox);
    udp->fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (udp->fd < 0 || !udp->inbox || !udp->outbox)
        status = error_set(TRIB_ERR_SYSTEM, "cannot open a UDP socket: %s", strerror(errno));
    else
        status = configure(udp, settings->interface);
    if (status != TRIB_OK)
        socket_close(udp);
    return status;
}

void socket_close(struct udp_socket *udp)
{
    if (udp->fd >= 0)
        close(udp->fd);
    free(udp->inbox);
    free(udp->outbox);
}
