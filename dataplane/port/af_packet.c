/* Ports of kind af_packet: DPDK's driver for a kernel interface, mended where it would break ordinary hosts.
 *
 * The driver cuts off batched frames. A side socket takes whole copies of just those, and each stump that the
 * driver delivers is replaced by the next copy, which keeps the order. */
#include "dataplane/error.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/ethdev.h"
#include "dataplane/port/packet.h"
#include "dataplane/port/sockets.h"

#include <errno.h>
#include <unistd.h>

enum {
    SLOT_ALIGN = 1024,
    BLOCK_SLOTS = 64,
    RING_BYTES = 4 << 20, /* in each direction */
};

struct af_packet_port {
    struct ethdev ethdev;
    int driver_fd; /* the driver's own, or -1 */
    int side_fd;
    bool side_in_use; /* since it was last seen empty */
    uint64_t missed;
};

/* The driver does not tell its socket, which is the only one here that is bound to the interface. */
static int find_driver_socket(int interface)
{
    int limit = RTE_MIN(getdtablesize(), UINT16_MAX);

    for (int fd = 0; fd < limit; fd++) {
        struct sockaddr_ll address = {0};
        socklen_t size = sizeof address;

        if (getsockname(fd, (struct sockaddr *)&address, &size) == 0 && address.sll_family == AF_PACKET &&
            address.sll_ifindex == interface)
            return fd;
    }
    return -1;
}

static bool start_driver(struct port *port, struct dataplane_error *error)
{
    /* It claims to stop at 1500, but carries whatever fits its slots. */
    const struct ethdev_options options = {.mtu = PORT_DEFAULT_MTU};
    unsigned slot = RTE_ALIGN_CEIL(port->mtu + ETH_SIZE_MAX + PACKET_SLOT_OVERHEAD, SLOT_ALIGN);
    char arguments[PORT_DEVICE_MAX + 128];

    /* It finds slots by multiplying, so they have to fill their blocks exactly, and a block is whole pages.
     */
    unsigned block = slot * BLOCK_SLOTS;
    snprintf(arguments, sizeof arguments, "iface=%s,qdisc_bypass=0,blocksz=%u,framesz=%u,framecnt=%u",
             port->config.device, block, slot, RING_BYTES / block * BLOCK_SLOTS);
    return ethdev_create(port, "net_af_packet", arguments, error) && ethdev_start(port, &options, error);
}

static bool af_packet_open(struct port *port, struct dataplane_error *error)
{
    struct af_packet_port *self = port->state;

    if (!interface_claim(&port->interface, port->config.device, port->mtu, error) ||
        !start_driver(port, error))
        return false;
    self->ethdev.hides_offloads = interface_is_veth(port->config.device);
    self->driver_fd = find_driver_socket(port->interface.index);
    if (self->driver_fd >= 0) {
        socket_set(self->driver_fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
        socket_grow(self->driver_fd, SO_SNDBUF);
    }
    /* The socket that binds last hears first, so a copy is there before its stump. */
    self->side_fd = packet_socket();
    if (self->side_fd < 0 ||
        !packet_listen(self->side_fd, port->interface.index, port->mtu + ETH_SIZE_MAX + 1, UINT32_MAX))
        return error_set(error, "cannot attach to \"%s\" by AF_PACKET: %s", port->config.device,
                         strerror(errno));
    socket_grow(self->side_fd, SO_RCVBUF);
    return true;
}

static void af_packet_close(struct port *port)
{
    const struct af_packet_port *self = port->state;

    socket_close(self->side_fd);
    ethdev_close(port);
}

static uint64_t af_packet_missed(struct port *port)
{
    struct af_packet_port *self = port->state;

    self->missed += packet_missed(self->driver_fd) + packet_missed(self->side_fd);
    return self->missed;
}

static int af_packet_descriptors(const struct port *port, unsigned queue, int fds[QUEUE_FDS])
{
    const struct af_packet_port *self = port->state;

    (void)queue;
    fds[0] = self->driver_fd;
    return self->driver_fd < 0 ? -1 : 1;
}

static size_t af_packet_backlog(struct queue *queue)
{
    const struct af_packet_port *self = queue->port->state;

    return socket_backlog(self->driver_fd);
}

static bool read_copy(struct queue *queue, struct rte_mbuf **frame)
{
    struct af_packet_port *self = queue->port->state;
    enum packet_outcome outcome = packet_read(queue, self->side_fd, frame);

    self->side_in_use = outcome != PACKET_ABSENT;
    return outcome == PACKET_TAKEN;
}

static unsigned af_packet_receive(struct queue *queue, struct rte_mbuf **frames)
{
    const struct af_packet_port *self = queue->port->state;
    unsigned count = ethdev_receive(queue, frames), kept = 0;

    /* A copy whose stump found the driver's ring full would otherwise delay all later ones. */
    if (count == 0)
        return self->side_in_use && read_copy(queue, frames);
    for (unsigned i = 0; i < count; i++) {
        if (frames[i]->pkt_len <= queue->port->mtu + ETH_SIZE_MAX) {
            frames[kept++] = frames[i];
        } else {
            rte_pktmbuf_free(frames[i]);
            kept += read_copy(queue, &frames[kept]);
        }
    }
    return kept;
}

const struct port_driver DRIVER_AF_PACKET = {
    .check = interface_check,
    .state_size = sizeof(struct af_packet_port),
    .open = af_packet_open,
    .close = af_packet_close,
    .link_up = port_interface_up,
    .missed = af_packet_missed,
    .descriptors = af_packet_descriptors,
    .backlog = af_packet_backlog,
    .receive = af_packet_receive,
    .transmit = ethdev_transmit,
    .send = ethdev_send,
};
