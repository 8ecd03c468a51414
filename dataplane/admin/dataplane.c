/* Builds, starts, stops and takes down the dataplane. */
#include "dataplane/clocks.h"
#include "dataplane/error.h"
#include "dataplane/state.h"

#include <errno.h>
#include <rte_launch.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

uint64_t dataplane_now(void)
{
    return clock_monotonic();
}

static bool open_ports(struct dataplane *dataplane, struct dataplane_error *error)
{
    struct dataplane_config *config = &dataplane->config;

    dataplane->shards = LIMIT_SHARDS;
    for (unsigned i = 0; i < config->port_count; i++) {
        struct slot *slot = &dataplane->slots[i];
        bool absent;

        slot_renew(dataplane, i, config->ports[i].name);
        dataplane->slot_of[i] = (uint8_t)i;
        slot->config = &config->ports[i];
        slot->port = slot_open_port(dataplane, i, slot->config, &absent, error);
        if (!slot->port && !(absent && slot->config->optional))
            return error_blame(error, config, i);
        if (slot->port && slot->config->kind == PORT_UDP) {
            config->udp_port = slot->port->udp_port;
            dataplane->shards = config->workers; /* each shard costs it a socket to poll */
        }
    }
    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++)
        dataplane->shard_owners[shard] = (uint8_t)(shard % config->workers);
    bridge_init(&dataplane->bridge, config);
    slots_publish(dataplane);
    slots_pin_static_macs(dataplane);
    return true;
}

static bool build(struct dataplane *dataplane, struct dataplane_error *error)
{
    const struct dataplane_config *config = &dataplane->config;
    size_t own_bytes;

    if (!doorbell_open(&dataplane->bell))
        return error_set(error, "cannot make an eventfd: %s", strerror(errno));
    if (!check_settings(config, error) || !check_ports(config, &dataplane->bank, &own_bytes, error) ||
        !bank_create(&dataplane->bank, error))
        return false;
    dataplane->readers = readers_create(config->workers);
    if (!dataplane->readers || !fdb_create(&dataplane->bridge.fdb, dataplane->readers))
        return error_set(
            error, "too little memory for the forwarding database. Free memory or reserve more hugepages");
    if (!matrix_renew(dataplane))
        return error_set(error, "too little memory for the traffic matrix. Free memory");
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
    dataplane->load.started = dataplane->load.measured = dataplane_now();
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
    if (dataplane->launched)
        watch_say_goodbye(dataplane);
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
    for (unsigned i = 0; i < DATAPLANE_PORTS; i++) {
        port_close(dataplane->slots[i].port);
        lldp_expire(&dataplane->slots[i].neighbours, NEVER);
    }
    fdb_destroy(&dataplane->bridge.fdb);
    rte_free(dataplane->readers);
    free(dataplane->matrices);
    if (dataplane->bell.fd >= 0)
        close(dataplane->bell.fd);

    unsigned leaked = bank_destroy(&dataplane->bank);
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
    const struct slot *slot = &dataplane->slots[parent->port];
    unsigned mtu = slot->port ? slot->port->mtu : slot->config->mtu;
    struct peer peer = {
        .ip = parent->ip,
        .udp_port = parent->udp_port,
        .mtu = (uint16_t)(mtu ? mtu : PORT_DEFAULT_MTU),
        .local_udp_port = dataplane->config.udp_port,
        .port = (uint16_t)parent->port,
    };

    store_mac(peer.mac, mac_of_switch(parent->ip));
    return peer;
}
