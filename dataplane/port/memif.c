/* Ports of kind memif: shared memory with a program on this machine. The switch is the server.
 *
 * DPDK's driver unmaps the memory as soon as its client leaves, on a thread of its own and under the feet of
 * a worker. So the client connects to a socket of ours, whose messages are passed on to the driver's until
 * the link is up. The driver hears of the end only when no worker is inside it. */
#include "dataplane/error.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/ethdev.h"
#include "dataplane/port/sockets.h"

#include <errno.h>
#include <libgen.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define DRIVER_SUFFIX ".driver"

enum {
    MTU_MAX = 2000, /* a frame must fit one of the client's buffers, of 2048 bytes */
    PATH_LENGTH_MAX = PORT_DEVICE_MAX - (sizeof DRIVER_SUFFIX - 1),
    MESSAGE_SIZE = 128,
    MESSAGE_CONNECTED = 7, /* the type, in a message's first two bytes, that ends the handshake */
    MESSAGES_AT_ONCE = 64,
    ANSWER_WAIT_MS = 5,
    DISCONNECT_WAIT_MS = 2000,
};

struct memif_port {
    struct ethdev ethdev;
    atomic_bool connected;
    int listener, client, driver;
    struct sockaddr_un driver_address;
};

static struct sockaddr_un address_of(const char *path, const char *suffix)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, "%.*s%.7s", (int)PATH_LENGTH_MAX, path, suffix);
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* Whether the path is unused, or a socket that a killed switch left behind. Connecting with the wrong type
 * tells a live socket from a dead one without its owner noticing. */
static bool is_free(const struct sockaddr_un *address)
{
    struct stat status;

    if (lstat(address->sun_path, &status) != 0)
        return true;

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool dead = S_ISSOCK(status.st_mode) && fd >= 0 &&
                connect(fd, (const struct sockaddr *)address, sizeof *address) != 0 && errno == ECONNREFUSED;
    socket_close(fd);
    return dead;
}

static bool memif_check(const struct dataplane_config *config, const struct port_config *port,
                        struct port_plan *plan, struct dataplane_error *error)
{
    struct sockaddr_un both[] = {address_of(port->device, ""), address_of(port->device, DRIVER_SUFFIX)};
    size_t length = strlen(port->device);

    (void)config;
    if (length == 0 || length > PATH_LENGTH_MAX || strpbrk(port->device, ",=[]"))
        return error_set(error,
                         "\"%s\" cannot name a memif socket; use a path of 1 to %d bytes without , = [ or ]",
                         port->device, (int)PATH_LENGTH_MAX);
    if (plan->pools.mtu > MTU_MAX)
        return error_set(error, "a port of kind memif takes an MTU of at most %d; lower mtu", MTU_MAX);
    for (size_t i = 0; i < RTE_DIM(both); i++)
        if (!is_free(&both[i]))
            return error_set(error, "\"%s\" is in use, or is not a socket; choose another path",
                             both[i].sun_path);
    if (access(dirname(both[0].sun_path), W_OK) != 0)
        return error_set(error, "cannot make the socket \"%s\": %s", port->device, strerror(errno));
    return true;
}

static bool memif_open(struct port *port, struct dataplane_error *error)
{
    struct memif_port *self = port->state;
    struct sockaddr_un address = address_of(port->config.device, "");
    char arguments[sizeof address.sun_path + 64];

    self->driver_address = address_of(port->config.device, DRIVER_SUFFIX);
    unlink(address.sun_path);
    unlink(self->driver_address.sun_path);
    snprintf(arguments, sizeof arguments, "role=server,socket-abstract=no,socket=%s",
             self->driver_address.sun_path);
    if (!ethdev_create(port, "net_memif", arguments, error) ||
        !ethdev_start(port, &(struct ethdev_options){.mtu = PORT_DEFAULT_MTU}, error))
        return false;
    self->ethdev.takes_chains = false;
    self->listener = new_socket();
    if (self->listener < 0 || bind(self->listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(self->listener, 1) != 0)
        return error_set(error, "cannot listen on \"%s\": %s", address.sun_path, strerror(errno));
    return true;
}

static void hang_up(struct port *port)
{
    struct memif_port *self = port->state;

    if (atomic_exchange(&self->connected, false))
        readers_wait(port->readers);
    socket_close(self->client);
    socket_close(self->driver);
    /* The driver takes the link down first, and lets go of the rest a moment later. */
    for (unsigned waited = 0; self->driver > 0 && waited < DISCONNECT_WAIT_MS; waited++) {
        bool last = !ethdev_link_up(port);

        poll(NULL, 0, 1);
        if (last)
            break;
    }
    self->client = self->driver = 0;
}

static void memif_close(struct port *port)
{
    const struct memif_port *self = port->state;

    hang_up(port);
    ethdev_close(port);
    if (self->listener > 0)
        unlink(port->config.device);
    socket_close(self->listener);
}

/* Passes on one message and the descriptor that it may carry. Returns its type, or -1. */
static int pass_message(int from, int to)
{
    uint16_t words[MESSAGE_SIZE / 2];
    _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof(int))];
    struct iovec vector = {words, sizeof words};
    struct msghdr message = {
        .msg_iov = &vector, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    ssize_t length = recvmsg(from, &message, MSG_CMSG_CLOEXEC);
    bool passed = length == MESSAGE_SIZE && sendmsg(to, &message, MSG_NOSIGNAL) == MESSAGE_SIZE;

    if (length > 0 && CMSG_FIRSTHDR(&message)) {
        int fd;

        memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof fd);
        close(fd);
    }
    return passed ? words[0] : -1;
}

/* Goes on while answers come promptly. False if either side gave up. */
static bool relay_handshake(struct memif_port *self)
{
    struct pollfd ends[] = {{.fd = self->driver, .events = POLLIN}, {.fd = self->client, .events = POLLIN}};

    for (unsigned i = 0; i < MESSAGES_AT_ONCE && !self->connected && poll(ends, 2, ANSWER_WAIT_MS) > 0; i++) {
        bool from_driver = ends[0].revents;
        int type = pass_message(ends[!from_driver].fd, ends[from_driver].fd);

        if (type < 0)
            return false;
        self->connected = from_driver && type == MESSAGE_CONNECTED;
    }
    return true;
}

static bool admit_client(struct memif_port *self)
{
    self->client = accept4(self->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (self->client < 0)
        return false;
    self->driver = new_socket();
    return connect(self->driver, (struct sockaddr *)&self->driver_address, sizeof self->driver_address) == 0;
}

static bool memif_link_up(struct port *port)
{
    struct memif_port *self = port->state;
    bool good;

    if (self->connected) /* all that a client can still say is goodbye */
        good = poll(&(struct pollfd){.fd = self->client, .events = POLLIN}, 1, 0) <= 0;
    else
        good = (self->client > 0 || admit_client(self)) && relay_handshake(self);
    if (!good)
        hang_up(port);
    return self->connected;
}

static bool is_connected(const struct queue *queue)
{
    const struct memif_port *self = queue->port->state;

    return atomic_load_explicit(&self->connected, memory_order_acquire);
}

static unsigned memif_receive(struct queue *queue, struct rte_mbuf **frames)
{
    unsigned count = is_connected(queue) ? ethdev_receive(queue, frames) : 0, kept = 0;

    for (unsigned i = 0; i < count; i++) {
        if (likely(frames[i]->nb_segs == 1))
            frames[kept++] = frames[i];
        else
            queue_drop(queue, DROP_OVERSIZE, frames[i]);
    }
    return kept;
}

static unsigned memif_transmit(struct queue *queue, struct rte_mbuf **frames, unsigned count)
{
    return is_connected(queue) ? ethdev_transmit(queue, frames, count) : 0;
}

const struct port_driver DRIVER_MEMIF = {
    .check = memif_check,
    .state_size = sizeof(struct memif_port),
    .open = memif_open,
    .close = memif_close,
    .link_up = memif_link_up,
    .missed = ethdev_missed,
    .receive = memif_receive,
    .transmit = memif_transmit,
    .send = ethdev_send,
};
