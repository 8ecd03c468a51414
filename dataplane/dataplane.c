/* Checks a configuration, and builds, starts, stops and takes down the dataplane. */
#include "dataplane/error.h"
#include "dataplane/state.h"

#include <errno.h>
#include <rte_launch.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    BASE_BYTES = 24 << 20,  /* the EAL, the drivers and the forwarding database */
    WORKER_BYTES = 2 << 20, /* its rings */
};

uint64_t dataplane_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static bool check_limits(const struct dataplane_config *config, struct dataplane_error *error)
{
    unsigned ethdevs = 0;

    if (config->workers < 1 || config->workers > DATAPLANE_WORKERS)
        return error_set(error, "a switch takes 1 to %d workers, not %u", DATAPLANE_WORKERS, config->workers);
    if (config->port_count < 1 || config->port_count > DATAPLANE_PORTS)
        return error_set(error, "a switch takes 1 to %d ports, not %u", DATAPLANE_PORTS, config->port_count);
    if (config->udp_port > UINT16_MAX - LIMIT_SHARDS ||
        (!config->udp_port && (config->port_count > 1 || config->ports[0].kind != PORT_UDP)))
        return error_set(error, "udp_port must be 1 to %d, since data takes the %d ports after it",
                         UINT16_MAX - LIMIT_SHARDS, LIMIT_SHARDS);
    for (unsigned i = 0; i < config->port_count; i++) {
        if (config->ports[i].kind != PORT_LINUX && config->ports[i].kind != PORT_UDP &&
            ++ethdevs > DATAPLANE_ETHDEVS) {
            error_set(error, "DPDK drives at most %d ports; ports of kind linux do not count",
                      DATAPLANE_ETHDEVS);
            return error_blame(error, config, i);
        }
    }
    return true;
}

static bool plan_pools(const struct dataplane_config *config, struct pool_plan *pools,
                       struct dataplane_error *error)
{
    if (!check_limits(config, error))
        return false;
    *pools = (struct pool_plan){.workers = config->workers};
    for (unsigned i = 0; i < config->port_count; i++) {
        struct port_plan port;

        if (!port_check(config, i, &port, error))
            return false;
        pools->mtu = RTE_MAX(pools->mtu, port.mtu);
        pools->held += port.held;
        pools->dma |= config->ports[i].kind == PORT_PCI;
    }
    return true;
}

bool dataplane_check(const struct dataplane_config *config, struct dataplane_needs *needs,
                     struct dataplane_error *error)
{
    struct pool_plan plan;

    if (!plan_pools(config, &plan, error))
        return false;
    *needs = (struct dataplane_needs){.memory_bytes = BASE_BYTES + (size_t)config->workers * WORKER_BYTES +
                                                      pools_bytes(&plan)};
    for (unsigned i = 0; i < config->port_count; i++)
        if (config->ports[i].kind == PORT_PCI)
            needs->pci[needs->pci_count++] = config->ports[i].device;
    return true;
}

static bool open_ports(struct dataplane *dataplane, struct dataplane_error *error)
{
    struct dataplane_config *config = &dataplane->config;
    uint64_t members = 0;

    dataplane->shards = LIMIT_SHARDS;
    for (unsigned i = 0; i < config->port_count; i++) {
        struct port *port = &dataplane->ports[i];

        if (!port_open(port, config, i, &dataplane->pools, error))
            return false;
        config->udp_port = port->udp_port;
        members |= (uint64_t)port->bridges << i;
        if (config->ports[i].kind == PORT_UDP) /* each shard costs it a socket to poll */
            dataplane->shards = config->workers;
    }
    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++)
        dataplane->shard_owners[shard] = (uint8_t)(shard % config->workers);
    bridge_init(&dataplane->bridge, config, members);
    return true;
}

static bool build(struct dataplane *dataplane, struct dataplane_error *error)
{
    const struct dataplane_config *config = &dataplane->config;
    struct pool_plan plan;

    if (!doorbell_open(&dataplane->bell))
        return error_set(error, "cannot make an eventfd: %s", strerror(errno));
    if (!plan_pools(config, &plan, error) || !pools_create(&dataplane->pools, &plan, error))
        return false;
    if (!fdb_create(&dataplane->bridge.fdb, config->workers))
        return error_set(
            error, "too little memory for the forwarding database. Free memory or reserve more hugepages");
    if (!open_ports(dataplane, error))
        return false;
    for (unsigned i = 0; i < config->workers; i++) {
        dataplane->workers[i] = worker_create(dataplane, i);
        if (!dataplane->workers[i])
            return error_set(error,
                             "too little memory for worker %u. Free memory, or lower max_connections or the "
                             "number of workers",
                             i);
    }
    service_init(dataplane);
    return true;
}

struct dataplane *dataplane_create(const struct dataplane_config *config, struct dataplane_error *error)
{
    struct dataplane *dataplane = aligned_alloc(_Alignof(struct dataplane), sizeof *dataplane);

    if (!dataplane) {
        error_set(error, "out of memory");
        return NULL;
    }
    memset(dataplane, 0, sizeof *dataplane);
    dataplane->config = *config;
    if (build(dataplane, error))
        return dataplane;
    dataplane_destroy(dataplane);
    return NULL;
}

bool dataplane_start(struct dataplane *dataplane, struct dataplane_error *error)
{
    dataplane->stopping = false;
    for (unsigned i = 0; i < dataplane->config.workers; i++) {
        if (!rte_lcore_is_enabled(i + 1) ||
            rte_eal_remote_launch(worker_run, dataplane->workers[i], i + 1) != 0) {
            dataplane_stop(dataplane);
            return error_set(error, "the EAL has no free lcore %u for worker %u", i + 1, i);
        }
        dataplane->launched++;
    }
    return true;
}

void dataplane_stop(struct dataplane *dataplane)
{
    dataplane->stopping = true;
    for (unsigned i = 0; i < dataplane->launched; i++)
        doorbell_ring(&dataplane->workers[i]->bell);
    for (; dataplane->launched; dataplane->launched--)
        rte_eal_wait_lcore(dataplane->launched);
}

unsigned dataplane_destroy(struct dataplane *dataplane)
{
    dataplane_stop(dataplane);
    for (unsigned i = 0; i < DATAPLANE_WORKERS; i++) {
        if (dataplane->workers[i])
            worker_destroy(dataplane->workers[i]);
        free(dataplane->backlogs[i].items);
    }
    for (unsigned i = 0; i < DATAPLANE_PORTS; i++)
        port_close(&dataplane->ports[i]);
    fdb_destroy(&dataplane->bridge.fdb);
    if (dataplane->bell.fd >= 0)
        close(dataplane->bell.fd);

    unsigned leaked = pools_destroy(&dataplane->pools);
    free(dataplane);
    return leaked;
}

uint16_t dataplane_udp_port(const struct dataplane *dataplane)
{
    return dataplane->config.udp_port;
}

unsigned dataplane_shards(const struct dataplane *dataplane)
{
    return dataplane->shards;
}

struct peer dataplane_parent(const struct dataplane *dataplane, unsigned index)
{
    const struct parent_config *parent = &dataplane->config.parents[index];
    struct peer peer = {
        .ip = parent->ip,
        .udp_port = parent->udp_port,
        .mtu = (uint16_t)dataplane->ports[parent->port].mtu,
        .local_udp_port = dataplane->config.udp_port,
        .port = (uint16_t)parent->port,
    };

    store_mac(peer.mac, mac_of_switch(parent->ip));
    return peer;
}
