#include "dataplane/port/ethdev.h"

#include "dataplane/error.h"
#include "dataplane/port/numa.h"
#include "dataplane/port/offload.h"

#include <rte_bus_vdev.h>
#include <rte_errno.h>
#include <rte_ethdev.h>

bool ethdev_create(struct port *port, const char *driver, const char *arguments,
                   struct dataplane_error *error)
{
    struct ethdev *self = port->state;

    snprintf(self->vdev, sizeof self->vdev, "%s%u", driver, port->index);
    self->attached =
        rte_vdev_init(self->vdev, arguments) == 0 && rte_eth_dev_get_port_by_name(self->vdev, &self->id) == 0;
    if (!self->attached)
        return error_set(error,
                         "DPDK could not make a %s device. Check that its driver, librte_%s, is installed",
                         driver, driver);
    return true;
}

static struct rte_eth_conf choose_settings(const struct port *port, const struct ethdev_options *options,
                                           const struct rte_eth_dev_info *info)
{
    struct rte_eth_conf settings = {
        .rxmode.mtu = options->mtu,
        .txmode.offloads = info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS,
        .intr_conf.rxq = options->rx_interrupts,
    };
    uint64_t hashes = info->flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP | RTE_ETH_RSS_TCP);

    if (!options->hardware)
        return settings;
    settings.rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_CHECKSUM;
    settings.txmode.offloads |= info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
    if (port->queues > 1 && hashes) {
        settings.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
        settings.rx_adv_conf.rss_conf.rss_hf = hashes;
    }
    return settings;
}

static int set_up_queues(const struct port *port, const struct ethdev_options *options)
{
    struct ethdev *self = port->state;
    struct rte_mempool *pool = options->pool ? options->pool : port->pools->of[POOL_FRAMES];
    uint16_t rx = options->rx_descriptors, tx = options->tx_descriptors;
    unsigned node = (unsigned)rte_eth_dev_socket_id(self->id);
    int result = rte_eth_dev_adjust_nb_rx_tx_desc(self->id, &rx, &tx);

    for (unsigned queue = 0; queue < port->queues && result == 0; queue++) {
        result = rte_eth_rx_queue_setup(self->id, (uint16_t)queue, rx, node, NULL, pool);
        if (result == 0)
            result = rte_eth_tx_queue_setup(self->id, (uint16_t)queue, tx, node, NULL);
    }
    self->tx_descriptors = tx;
    return result;
}

/* Every worker has a queue, for its shards and to send by, but only those near the NIC get bridged traffic.
 */
static void spread_near(struct port *port, const struct rte_eth_dev_info *info)
{
    const struct ethdev *self = port->state;
    struct rte_eth_rss_reta_entry64 table[2048 / RTE_ETH_RETA_GROUP_SIZE] = {0};
    unsigned all = (1U << port->queues) - 1;

    if (port->queues == 1)
        return;
    port->workers = port->workers & all ? port->workers & all : all;
    if (port->workers == all)
        return;
    for (unsigned i = 0; i < RTE_DIM(table) * RTE_ETH_RETA_GROUP_SIZE; i++) {
        table[i / RTE_ETH_RETA_GROUP_SIZE].mask = UINT64_MAX;
        table[i / RTE_ETH_RETA_GROUP_SIZE].reta[i % RTE_ETH_RETA_GROUP_SIZE] =
            (uint16_t)numa_deal(port->workers, i);
    }
    if (info->reta_size > RTE_DIM(table) * RTE_ETH_RETA_GROUP_SIZE ||
        rte_eth_dev_rss_reta_update(self->id, table, info->reta_size) != 0)
        port->workers = all;
}

static void steer(struct port *port)
{
    static const struct flow_calls calls = {rte_flow_create, rte_flow_destroy};
    struct ethdev *self = port->state;

    self->steering = (struct steering){.calls = &calls, .ethdev = self->id};
    if (port->queues > 1 && port->queues < port->switch_config->workers)
        port_set_steering(port, "software", "the device takes fewer queues than there are workers");
    else if (port->queues > 1 && steering_install(&self->steering, port->switch_config, port->steering_reason,
                                                  sizeof port->steering_reason))
        port->steering = "rte_flow";
}

static bool refuse(struct dataplane_error *error, const char *step, int result)
{
    return error_set(error, "the driver could not %s: %s%s", step, rte_strerror(-result),
                     result == -ENOMEM ? ". Free memory or reserve more hugepages" : "");
}

bool ethdev_start(struct port *port, const struct ethdev_options *options, struct dataplane_error *error)
{
    struct ethdev *self = port->state;
    struct rte_eth_dev_info info;
    int result = rte_eth_dev_info_get(self->id, &info);

    if (result != 0)
        return refuse(error, "describe the device", result);
    if (options->mtu > info.max_mtu)
        return error_set(error, "the device takes an MTU of at most %u; give the port a smaller mtu",
                         info.max_mtu);
    unsigned most = RTE_MIN(info.max_rx_queues, info.max_tx_queues);
    port->queues = RTE_MIN(port->queues, most);

    struct rte_eth_conf settings = choose_settings(port, options, &info);
    self->takes_chains = settings.txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
    self->finishes_checksums = settings.txmode.offloads & RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
    self->hides_offloads = strcmp(info.driver_name, "net_virtio") == 0;

    result = rte_eth_dev_configure(self->id, (uint16_t)port->queues, (uint16_t)port->queues, &settings);
    while (result != 0 && port->queues > 1) { /* some devices take only powers of two */
        port->queues = rte_align32prevpow2(port->queues - 1);
        settings = choose_settings(port, options, &info);
        result = rte_eth_dev_configure(self->id, (uint16_t)port->queues, (uint16_t)port->queues, &settings);
    }
    if (result != 0)
        return refuse(error, "take the MTU and the number of queues", result);
    result = set_up_queues(port, options);
    if (result == -ENOMEM && port->node != NODE_ANY)
        return error_set(error,
                         "no memory for its queues on NUMA node %d, which the NIC is on. Reserve hugepages "
                         "in /sys/devices/system/node/node%d/hugepages",
                         port->node, port->node);
    if (result != 0)
        return refuse(error, "set up its queues", result);
    result = rte_eth_dev_start(self->id);
    if (result != 0)
        return refuse(error, "start the device", result);
    spread_near(port, &info);
    steer(port);
    return true;
}

void ethdev_close(struct port *port)
{
    struct ethdev *self = port->state;

    if (!self->attached)
        return;
    steering_remove(&self->steering);
    rte_eth_dev_stop(self->id);
    rte_eth_dev_close(self->id);
    if (self->vdev[0])
        rte_vdev_uninit(self->vdev);
}

bool ethdev_link_up(struct port *port)
{
    const struct ethdev *self = port->state;
    struct rte_eth_link link;

    return rte_eth_link_get_nowait(self->id, &link) != 0 || link.link_status == RTE_ETH_LINK_UP;
}

uint64_t ethdev_missed(struct port *port)
{
    const struct ethdev *self = port->state;
    struct rte_eth_stats stats;

    return rte_eth_stats_get(self->id, &stats) == 0 ? stats.imissed + stats.rx_nombuf : 0;
}

unsigned ethdev_receive(struct queue *queue, struct rte_mbuf **frames)
{
    const struct ethdev *self = queue->port->state;
    unsigned count = rte_eth_rx_burst(self->id, (uint16_t)queue->index, frames, QUEUE_BURST);

    if (self->hides_offloads)
        for (unsigned i = 0; i < count; i++)
            offload_detect(frames[i]);
    return count;
}

unsigned ethdev_transmit(struct queue *queue, struct rte_mbuf **frames, unsigned count)
{
    const struct ethdev *self = queue->port->state;
    unsigned sent = 0;

    for (unsigned attempt = 0; sent < count && attempt <= self->patience; attempt++)
        sent += rte_eth_tx_burst(self->id, (uint16_t)queue->index, frames + sent, (uint16_t)(count - sent));
    return sent;
}
