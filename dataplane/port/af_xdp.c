/* Ports of kind af_xdp: DPDK's driver for a kernel interface, on its first queue.
 *
 * The driver lends its whole pool to the kernel and never gets all of it back. So each port has a pool of its
 * own that ends with it, and frames are copied out of it. The driver copies those that go in. */
#include "dataplane/error.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/ethdev.h"
#include "dataplane/port/offload.h"

#include <linux/capability.h>
#include <linux/if_xdp.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MTU_MAX = 2800, /* a buffer and its mbuf must fit a page */
    BUFFERS = 8191, /* for the driver's four rings of 2048 */
    DESCRIPTORS = 2048,
};

struct af_xdp_port {
    struct ethdev ethdev;
    struct rte_mempool *pool;
    int driver_fd; /* the driver's own, or -1 */
};

static bool af_xdp_check(const struct dataplane_config *config, const struct port_config *port,
                         struct port_plan *plan, struct dataplane_error *error)
{
    plan->own_bytes = (size_t)BUFFERS * (frame_capacity(MTU_MAX) + 1024);
    if (port->mtu > MTU_MAX)
        return error_set(error, "AF_XDP takes an MTU of at most %d; for %u use a port of kind linux", MTU_MAX,
                         port->mtu);
    if (!interface_check(config, port, plan, error))
        return false;
    if (interface_mtu(port->device) > MTU_MAX)
        return error_set(error,
                         "AF_XDP takes an MTU of at most %d. Run `ip link set %s mtu 1500`, or use a "
                         "port of kind linux",
                         MTU_MAX, port->device);
    if (interface_queues(port->device) > 1)
        return error_set(error,
                         "\"%s\" spreads frames over several queues, and AF_XDP would see only one. "
                         "Run `ethtool -L %s combined 1`",
                         port->device, port->device);
    if (!process_has_capability(CAP_NET_ADMIN))
        return error_set(error, "AF_XDP on \"%s\" needs root; a port of kind linux needs less", port->device);
    return true;
}

static bool is_xdp_socket(int fd)
{
    int domain = 0;
    socklen_t size = sizeof domain;

    return getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_XDP;
}

/* The driver does not tell its socket, and the socket does not tell its interface. It is the new one. */
static bool start_driver(struct port *port, const struct ethdev_options *options,
                         struct dataplane_error *error)
{
    struct af_xdp_port *self = port->state;
    bool before[4096];
    int limit = RTE_MIN(getdtablesize(), (int)RTE_DIM(before));

    for (int fd = 0; fd < limit; fd++)
        before[fd] = is_xdp_socket(fd);
    if (!ethdev_start(port, options, error))
        return false;
    self->driver_fd = -1;
    for (int fd = 0; fd < limit && self->driver_fd < 0; fd++)
        if (!before[fd] && is_xdp_socket(fd))
            self->driver_fd = fd;
    return true;
}

static bool af_xdp_open(struct port *port, struct dataplane_error *error)
{
    struct af_xdp_port *self = port->state;
    const char *device = port->config.device;
    char name[RTE_MEMPOOL_NAMESIZE], arguments[PORT_DEVICE_MAX + 32];

    snprintf(name, sizeof name, "xdp%u", port->index);
    self->pool = pool_create_private(
        name, BUFFERS, frame_capacity(interface_mtu(device) > port->mtu ? MTU_MAX : port->mtu), port->node);
    if (!self->pool)
        return error_set(error, "too little memory for AF_XDP's buffers. Free memory or reserve more "
                                "hugepages, and restart the switch");
    snprintf(arguments, sizeof arguments, "iface=%s,busy_budget=0", device);
    if (!interface_claim(&port->interface, device, port->mtu, error) ||
        !interface_pass_all(&port->interface, error) || !ethdev_create(port, "net_af_xdp", arguments, error))
        return false;
    if (!start_driver(port,
                      &(struct ethdev_options){.mtu = PORT_DEFAULT_MTU,
                                               .rx_descriptors = DESCRIPTORS,
                                               .tx_descriptors = DESCRIPTORS,
                                               .pool = self->pool},
                      error))
        return error_set(
            error,
            "cannot attach to \"%s\" by AF_XDP. It needs CAP_SYS_ADMIN outside any user namespace, "
            "and no other XDP program there; a port of kind linux needs neither",
            device);
    self->ethdev.takes_chains = false;
    self->ethdev.hides_offloads = interface_is_veth(device);
    return true;
}

static void af_xdp_close(struct port *port)
{
    const struct af_xdp_port *self = port->state;

    ethdev_close(port);
    rte_mempool_free(self->pool);
}

static int af_xdp_descriptors(const struct port *port, unsigned queue, int fds[QUEUE_FDS])
{
    const struct af_xdp_port *self = port->state;

    (void)queue;
    fds[0] = self->driver_fd;
    return self->driver_fd < 0 ? -1 : 1;
}

static unsigned af_xdp_receive(struct queue *queue, struct rte_mbuf **frames)
{
    struct rte_mbuf *lent[QUEUE_BURST];
    unsigned count = ethdev_receive(queue, lent), kept = 0;

    for (unsigned i = 0; i < count; i++) {
        frames[kept] = frame_copy(queue->port->pools, lent[i]);
        kept += frames[kept] != NULL;
    }
    if (kept < count)
        queue_count_drops(queue, DROP_NO_MBUF, count - kept, NULL);
    frames_free(lent, count);
    return kept;
}

const struct port_driver DRIVER_AF_XDP = {
    .check = af_xdp_check,
    .state_size = sizeof(struct af_xdp_port),
    .open = af_xdp_open,
    .close = af_xdp_close,
    .link_up = port_interface_up,
    .missed = ethdev_missed,
    .descriptors = af_xdp_descriptors,
    .receive = af_xdp_receive,
    .transmit = ethdev_transmit,
    .send = ethdev_send,
};
