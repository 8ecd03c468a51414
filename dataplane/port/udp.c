/* Ports of kind udp: ordinary sockets on the switch's address, one for control and one for each worker.
 * Arriving datagrams get made-up headers, so that they look like frames from any other port. */
#include "dataplane/error.h"
#include "dataplane/mirror/copy.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/envelope.h"
#include "dataplane/port/interface.h"
#include "dataplane/port/offload.h"
#include "dataplane/port/sockets.h"
#include "proto/batch.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>

enum {
    RANGE_ATTEMPTS = 64,
    POLL_BYTES = 200000,
    CONTROL_INTERVAL = 8, /* polls for each look at the control socket, which costs a system call */
};

struct udp_port {
    int sockets[1 + DATAPLANE_WORKERS]; /* by distance from the control port */
    unsigned socket_count;
    unsigned polls;
};

/* Of the interface that has the address, or 0. */
static unsigned address_mtu(uint32_t ip)
{
    struct ifaddrs *all;
    unsigned mtu = 0;

    if (ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
        return LIMIT_MTU_MAX;
    if (ip == INADDR_ANY || getifaddrs(&all) != 0)
        return PORT_DEFAULT_MTU;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
            ((const struct sockaddr_in *)each->ifa_addr)->sin_addr.s_addr == htonl(ip))
            mtu = interface_mtu(each->ifa_name);
    freeifaddrs(all);
    return RTE_MIN(mtu, (unsigned)LIMIT_MTU_MAX);
}

static bool udp_check(const struct dataplane_config *config, const struct port_config *port,
                      struct port_plan *plan, struct dataplane_error *error)
{
    const char *address = inet_ntoa((struct in_addr){htonl(config->ip)});
    unsigned mtu = address_mtu(config->ip);

    if (mtu == 0)
        return error_set(
            error, "this machine does not have the address %s; set `address` to one that `ip address` lists",
            address);
    if (!port->mtu)
        plan->pools.mtu = RTE_MAX(mtu, (unsigned)LIMIT_MTU_MIN);
    if (plan->pools.mtu > mtu && config->ip != INADDR_ANY)
        return error_set(error, "the interface with the address %s has an MTU of %u; raise it to %u", address,
                         mtu, plan->pools.mtu);
    return true;
}

static void udp_close(struct port *port)
{
    struct udp_port *self = port->state;

    while (self->socket_count)
        socket_close(self->sockets[--self->socket_count]);
}

/* Returns the UDP port that it got, or 0. */
static unsigned add_socket(struct port *port, unsigned udp_port)
{
    struct udp_port *self = port->state;
    struct sockaddr_in address = batch_address(port->switch_config->ip, udp_port);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return 0;
    self->sockets[self->socket_count++] = fd;
    socket_grow(fd, SO_RCVBUF);
    socket_grow(fd, SO_SNDBUF);
    socket_set(fd, IPPROTO_IP, IP_TOS, ECN_CAPABLE);
    socket_set(fd, IPPROTO_IP, IP_RECVTOS, 1);
    socket_set(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
    /* A kernel that does not know the option would ignore it in a message, and send a burst as one datagram.
     */
    port->takes_udp_batches = socket_may_batch() && socket_set(fd, IPPROTO_UDP, UDP_SEGMENT, 0);
    if (socket_may_batch())
        socket_set(fd, IPPROTO_UDP, UDP_GRO, 1);
    if (bind(fd, (struct sockaddr *)&address, size) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0)
        return 0;
    return ntohs(address.sin_port);
}

static bool bind_range(struct port *port)
{
    unsigned workers = port->switch_config->workers;
    unsigned first = add_socket(port, port->switch_config->udp_port);

    if (first == 0 || first + LIMIT_SHARDS > UINT16_MAX)
        return false;
    for (unsigned shard = 0; shard < workers; shard++)
        if (!add_socket(port, first + 1 + shard))
            return false;
    port->udp_port = (uint16_t)first;
    return true;
}

static bool udp_open(struct port *port, struct dataplane_error *error)
{
    const struct dataplane_config *config = port->switch_config;
    int cause = 0;

    port->bridges = false;
    port->queues = config->workers;
    port_set_steering(port, "socket", "each worker has its own socket");
    for (unsigned attempts = config->udp_port ? 1 : RANGE_ATTEMPTS; attempts > 0; attempts--) {
        if (bind_range(port))
            return true;
        cause = errno;
        udp_close(port);
    }

    const char *address = inet_ntoa((struct in_addr){htonl(config->ip)});
    if (!config->udp_port)
        return error_set(error, "cannot find %u free UDP ports in a row on %s: %s", config->workers + 1,
                         address, strerror(cause));
    return error_set(error, "cannot listen on %s, UDP ports %u to %u: %s. %s", address, config->udp_port,
                     config->udp_port + config->workers, strerror(cause),
                     cause == EADDRINUSE ? "Stop the program that has them, or choose another udp_port"
                                         : "Choose another address or udp_port");
}

static uint64_t udp_missed(struct port *port)
{
    const struct udp_port *self = port->state;
    uint64_t missed = 0;

    for (unsigned i = 0; i < self->socket_count; i++) {
        uint32_t memory[SK_MEMINFO_VARS] = {0};
        socklen_t size = sizeof memory;

        getsockopt(self->sockets[i], SOL_SOCKET, SO_MEMINFO, memory, &size);
        missed += memory[SK_MEMINFO_DROPS];
    }
    return missed;
}

static int udp_descriptors(const struct port *port, unsigned queue, int fds[QUEUE_FDS])
{
    const struct udp_port *self = port->state;

    fds[0] = self->sockets[1 + queue];
    fds[1] = self->sockets[0];
    return queue == 0 ? 2 : 1;
}

static void add_headers(struct rte_mbuf *frame, struct batch_message *message, const struct peer *to)
{
    struct batch_notes notes = batch_read_notes(message);
    uint8_t *data = frame_data(frame);
    struct peer receiver = *to;

    receiver.local_udp_port = ntohs(message->address.sin_port);
    store_mac(receiver.mac, mac_of_switch(to->ip));
    envelope_write(data, ntohl(message->address.sin_addr.s_addr), &receiver, frame->pkt_len - ENVELOPE_SIZE);
    data[ETH_SIZE + IP4_TOS] = notes.tos;
    frame->ol_flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
    if (notes.segment_size)
        offload_mark_batch(frame, notes.segment_size);
}

/* Batch buffers are few, so a short datagram does not keep one while it waits in a ring. */
static struct rte_mbuf *shrink(const struct pools *pools, struct rte_mbuf *frame)
{
    struct rte_mbuf *small =
        frame->pkt_len <= pools->capacity[POOL_FRAMES] ? frame_new(pools, frame->pkt_len) : NULL;

    if (!small)
        return frame;
    memcpy(frame_data(small) + ENVELOPE_SIZE, frame_data(frame) + ENVELOPE_SIZE,
           frame->pkt_len - ENVELOPE_SIZE);
    rte_pktmbuf_free(frame);
    return small;
}

static struct rte_mbuf *read_socket(const struct port *port, unsigned socket_index)
{
    const struct udp_port *self = port->state;
    struct rte_mbuf *frame = frame_new(port->pools, FRAME_BATCH_MAX);

    if (!frame)
        return NULL;

    struct batch_message message;
    struct iovec room = {frame_data(frame) + ENVELOPE_SIZE, UINT16_MAX - IP4_SIZE - UDP_SIZE};
    ssize_t length = recvmsg(self->sockets[socket_index], batch_expect(&message, room), 0);

    if (length < 0) {
        rte_pktmbuf_free(frame);
        return NULL;
    }
    frame_set_length(frame, ENVELOPE_SIZE + (size_t)length);
    frame = shrink(port->pools, frame);
    add_headers(
        frame, &message,
        &(struct peer){.ip = port->switch_config->ip, .udp_port = (uint16_t)(port->udp_port + socket_index)});
    return frame;
}

static unsigned drain_socket(const struct port *port, unsigned socket_index, struct rte_mbuf **frames)
{
    unsigned count = 0;

    for (unsigned bytes = 0; count < QUEUE_BURST / 2 && bytes < POLL_BYTES;
         bytes += frames[count++]->pkt_len) {
        frames[count] = read_socket(port, socket_index);
        if (!frames[count])
            break;
    }
    return count;
}

static unsigned udp_receive(struct queue *queue, struct rte_mbuf **frames)
{
    struct udp_port *self = queue->port->state;
    unsigned count = drain_socket(queue->port, 1 + (unsigned)queue->index, frames);

    if (queue->index == 0 && self->polls++ % CONTROL_INTERVAL == 0)
        count += drain_socket(queue->port, 0, frames + count);
    return count;
}

/* Returns how many left. */
static unsigned send_packed(const struct port *port, int fd, const struct peer *to, struct iovec packed,
                            const struct outgoing *burst, unsigned count)
{
    struct batch_message whole;
    struct batch_singles singles;

    if (count > 1 && atomic_load_explicit(&port->takes_udp_batches, memory_order_relaxed)) {
        if (sendmsg(fd, batch_whole(&whole, to, packed, burst), 0) >= 0)
            return count;
        /* Whether a batch is refused depends on the route, so the next one is tried again. */
        if (errno != EIO && errno != EINVAL)
            return 0;
    }
    int sent = sendmmsg(fd, batch_apart(&singles, to, packed, burst), count, 0);
    return sent < 0 ? 0 : (unsigned)sent;
}

static void udp_send(struct queue *queue, const struct peer *to, const struct outgoing *burst, unsigned count)
{
    const struct port *port = queue->port;
    const struct udp_port *self = port->state;
    unsigned socket_index = (unsigned)to->local_udp_port - port->udp_port, sent = 0;
    struct pack *pack = &queue->set->share.pack;

    if (unlikely(queue->rules.mirrors[MIRROR_OUT]))
        mirror_burst(queue, to, burst, count, false);

    struct iovec packed = {pack->bytes, pack_burst(pack, burst, count)};
    if (socket_index < self->socket_count)
        sent = send_packed(port, self->sockets[socket_index], to, packed, burst, count);
    queue_count_burst(queue, to, burst, count, sent);
}

const struct port_driver DRIVER_UDP = {
    .check = udp_check,
    .state_size = sizeof(struct udp_port),
    .open = udp_open,
    .close = udp_close,
    .missed = udp_missed,
    .descriptors = udp_descriptors,
    .receive = udp_receive,
    .send = udp_send,
};
