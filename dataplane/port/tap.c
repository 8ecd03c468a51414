/* Ports of the kinds tap and host: a new kernel interface whose other side is the switch. The interface may
 * be moved to another namespace, where its link state cannot be read, so the port always counts as up. */
#include "dataplane/error.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/ethdev.h"
#include "dataplane/port/interface.h"

#include <errno.h>
#include <linux/capability.h>
#include <net/if.h>
#include <rte_ethdev.h>
#include <unistd.h>

enum {
    DESCRIPTORS = 4 /* the driver keeps an mbuf for each, and fills one at a time */
};

static bool tap_check(const struct dataplane_config *config, const struct port_config *port,
                      struct port_plan *plan, struct dataplane_error *error)
{
    size_t length = strlen(port->device);

    if (length == 0 || length >= IFNAMSIZ || strpbrk(port->device, "/:,=%[] \t\n"))
        return error_set(error,
                         "\"%s\" cannot name an interface; use 1 to %d letters, digits, dots and dashes",
                         port->device, IFNAMSIZ - 1);
    if (plan->pools.mtu > PORT_DEFAULT_MTU)
        return error_set(
            error,
            "DPDK's tap driver takes an MTU of at most %d; for %u use a veth pair and a port of kind linux",
            PORT_DEFAULT_MTU, plan->pools.mtu);
    if (if_nametoindex(port->device))
        return error_set(error,
                         "the interface \"%s\" exists already; choose another name, or attach to it with a "
                         "port of kind linux",
                         port->device);
    if (!process_has_capability(CAP_NET_ADMIN))
        return error_set(error,
                         "making \"%s\" needs CAP_NET_ADMIN. Run tribd as root or grant it that capability; "
                         "trib-lab and tribd --local need neither",
                         port->device);
    if (access("/dev/net/tun", R_OK | W_OK) != 0)
        return error_set(
            error, "cannot open /dev/net/tun: %s. Run `modprobe tun`, or pass the device into the container",
            strerror(errno));
    plan->pools.held = config->workers * DESCRIPTORS;
    return true;
}

static bool tap_open(struct port *port, struct dataplane_error *error)
{
    const struct ethdev_options options = {.mtu = PORT_DEFAULT_MTU,
                                           .rx_descriptors = DESCRIPTORS,
                                           .tx_descriptors = DESCRIPTORS,
                                           .rx_interrupts = true};
    char arguments[PORT_DEVICE_MAX + 64];
    int length = snprintf(arguments, sizeof arguments, "iface=%s", port->config.device);
    uint8_t ip[4];

    /* A host port keeps its MAC address through a restart, so that its peers need not ask again. */
    store32(ip, port->config.address.ip ? port->config.address.ip : port->switch_config->ip);
    if (port->config.kind == PORT_HOST)
        snprintf(arguments + length, sizeof arguments - (size_t)length, ",mac=02:48:%02x:%02x:%02x:%02x",
                 ip[0], ip[1], ip[2], ip[3]);
    port->queues = port->switch_config->workers;
    if (!ethdev_create(port, "net_tap", arguments, error) || !ethdev_start(port, &options, error))
        return false;

    const struct ethdev *self = port->state;
    if (port->mtu != PORT_DEFAULT_MTU && rte_eth_dev_set_mtu(self->id, (uint16_t)port->mtu) != 0)
        return error_set(error, "cannot set the MTU of \"%s\" to %u; leave mtu out", port->config.device,
                         port->mtu);
    return true;
}

static int tap_descriptors(const struct port *port, unsigned queue, int fds[QUEUE_FDS])
{
    const struct ethdev *self = port->state;

    fds[0] = rte_eth_dev_rx_intr_ctl_q_get_fd(self->id, (uint16_t)queue);
    return fds[0] < 0 ? -1 : 1;
}

static bool host_check(const struct dataplane_config *config, const struct port_config *port,
                       struct port_plan *plan, struct dataplane_error *error)
{
    if (port->address.ip && port->address.ip == config->ip)
        return error_set(error, "its address is the switch's; the server needs one of its own");
    return tap_check(config, port, plan, error);
}

static bool host_open(struct port *port, struct dataplane_error *error)
{
    const struct port_config *config = &port->config;

    return tap_open(port, error) &&
           (!config->address.ip ||
            interface_set_address(config->device, config->address, config->gateway, error));
}

const struct port_driver DRIVER_HOST = {
    .check = host_check,
    .state_size = sizeof(struct ethdev),
    .open = host_open,
    .close = ethdev_close,
    .missed = ethdev_missed,
    .descriptors = tap_descriptors,
    .receive = ethdev_receive,
    .transmit = ethdev_transmit,
    .send = ethdev_send,
};

const struct port_driver DRIVER_TAP = {
    .check = tap_check,
    .state_size = sizeof(struct ethdev),
    .open = tap_open,
    .close = ethdev_close,
    .missed = ethdev_missed,
    .descriptors = tap_descriptors,
    .receive = ethdev_receive,
    .transmit = ethdev_transmit,
    .send = ethdev_send,
};
