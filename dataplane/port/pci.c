/* Ports of kind pci: a NIC under a DPDK driver, with a queue for each worker. */
#include "dataplane/error.h"
#include "dataplane/port/drivers.h"
#include "dataplane/port/ethdev.h"

#include <limits.h>
#include <rte_ethdev.h>
#include <rte_pci.h>
#include <unistd.h>

enum {
    RX_DESCRIPTORS = 1024,
    TX_DESCRIPTORS = 2048, /* a frame with a shared payload takes two */
    COMPLETION_GROUP = 128,
    PATIENCE = 4096, /* a worker outruns the wire, and waiting some microseconds beats a retransmission */
};

static bool canonical_name(const char *device, char name[PCI_PRI_STR_SIZE])
{
    struct rte_pci_addr address;

    if (rte_pci_addr_parse(device, &address) != 0)
        return false;
    rte_pci_device_name(&address, name, PCI_PRI_STR_SIZE);
    return true;
}

static bool suits_dpdk(const char *kernel_driver)
{
    /* The last three share the device with DPDK. */
    static const char *const drivers[] = {"vfio-pci",  "uio_pci_generic", "igb_uio",
                                          "mlx5_core", "mlx4_core",       "mana"};

    for (size_t i = 0; i < RTE_DIM(drivers); i++)
        if (strcmp(kernel_driver, drivers[i]) == 0)
            return true;
    return false;
}

static bool pci_check(const struct dataplane_config *config, const struct port_config *port,
                      struct port_plan *plan, struct dataplane_error *error)
{
    char name[PCI_PRI_STR_SIZE], path[PATH_MAX], target[PATH_MAX] = "";

    if (!canonical_name(port->device, name))
        return error_set(error, "\"%s\" is not a PCI address such as 0000:3b:00.0", port->device);
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%s", name);
    if (access(path, F_OK) != 0)
        return error_set(error, "no PCI device %s; `dpdk-devbind.py --status` lists this machine's NICs",
                         name);

    snprintf(path, sizeof path, "/sys/bus/pci/devices/%s/driver", name);
    const char *driver = readlink(path, target, sizeof target - 1) > 0 ? basename(target) : "no driver";
    if (!suits_dpdk(driver))
        return error_set(error,
                         "%s is bound to %s. Run `dpdk-devbind.py --bind vfio-pci %s`, or use its interface "
                         "in a port of kind linux",
                         name, driver, name);
    plan->pools.dma = true;
    plan->pools.held = config->workers * (RX_DESCRIPTORS + TX_DESCRIPTORS);
    return true;
}

static bool pci_open(struct port *port, struct dataplane_error *error)
{
    struct ethdev *self = port->state;
    const struct ethdev_options options = {.mtu = port->mtu,
                                           .rx_descriptors = RX_DESCRIPTORS,
                                           .tx_descriptors = TX_DESCRIPTORS,
                                           .hardware = true};
    char name[PCI_PRI_STR_SIZE];

    self->attached =
        canonical_name(port->config.device, name) && rte_eth_dev_get_port_by_name(name, &self->id) == 0;
    if (!self->attached)
        return error_set(error,
                         "no DPDK driver took %s. Install the NIC's librte-net package, use hugepages, and "
                         "run as a user who may open /dev/vfio",
                         port->config.device);
    self->patience = PATIENCE;
    port->queues = port->switch_config->workers;
    if (!ethdev_start(port, &options, error))
        return false;
    if (rte_eth_promiscuous_enable(self->id) == 0)
        return true;

    /* A virtual function may refuse. It can then bridge little, but still serves the switch's own address. */
    struct rte_ether_addr address;
    store_mac(address.addr_bytes, mac_of_switch(port->switch_config->ip));
    if (rte_eth_dev_mac_addr_add(self->id, &address, 0) != 0)
        return error_set(error,
                         "%s takes neither promiscuous mode nor a second address. If it is a virtual "
                         "function, set `trust on` for it",
                         name);
    return true;
}

/* One look at the descriptor that is in use if the threshold is reached, counting full frames. NICs report
 * completions in groups, so it must not be one of the latest. */
static size_t pci_backlog(struct queue *queue)
{
    const struct ethdev *self = queue->port->state;
    size_t threshold = queue->rules.ecn_threshold_bytes;
    size_t depth =
        RTE_MIN(RTE_MAX(threshold / queue->port->mtu, (size_t)COMPLETION_GROUP), self->tx_descriptors / 2U);
    int status = rte_eth_tx_descriptor_status(self->id, (uint16_t)queue->index,
                                              (uint16_t)(self->tx_descriptors - depth));

    return (status < 0 ? queue->overflowed : status == RTE_ETH_TX_DESC_FULL) ? threshold : 0;
}

const struct port_driver DRIVER_PCI = {
    .check = pci_check,
    .state_size = sizeof(struct ethdev),
    .open = pci_open,
    .close = ethdev_close,
    .link_up = ethdev_link_up,
    .missed = ethdev_missed,
    .backlog = pci_backlog,
    .receive = ethdev_receive,
    .transmit = ethdev_transmit,
    .send = ethdev_send,
};
