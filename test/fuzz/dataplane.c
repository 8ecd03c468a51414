/* A fuzz target for a whole dataplane, which this thread steps: frames come by ring ports, and meet the
 * VLANs, the bridge, loop probes, LLDP, the hand-off between workers, and the counting of drops and traffic.
 */
#include "dataplane/port/frame.h"
#include "dataplane/port/ring.h"
#include "dataplane/telemetry/telemetry.h"
#include "proto/number.h"
#include "test/fuzz/fuzz.h"

#include <rte_eal.h>
#include <stdlib.h>

enum {
    WORKERS = 2,
    ACCESS = 0,
    TRUNK,
    UPLINK,
    APART, /* alone in its VLAN */
    PORTS,
    HEAD_SIZE = 2, /* before each frame: its port, worker and checksum flag, and its length */
};

static struct dataplane *start(void)
{
    static char *words[] = {"fuzz",           "--no-huge", "--no-shconf", "--no-pci",
                            "--no-telemetry", "-m",        "256",         "--log-level=critical"};
    static struct dataplane_config config = {
        .ip = 0x0A000002,
        .udp_port = DEFAULT_UDP_PORT,
        .workers = WORKERS,
        .max_connections = 4,
        .ageing_s = 1,
        .ports = {[ACCESS] =
                      {.name = "access", .kind = PORT_RING, .vlan = 1, .lldp = true, .loop_detection = true},
                  [TRUNK] = {.name = "trunk", .kind = PORT_RING, .vlan = 1, .loop_detection = true},
                  [UPLINK] = {.name = "up", .kind = PORT_RING, .vlan = 1, .lldp = true},
                  [APART] = {.name = "apart", .kind = PORT_RING, .vlan = 9, .no_engines = true}},
        .port_count = PORTS,
        .parents = {{0x0A000003, DEFAULT_UDP_PORT, UPLINK}},
        .parent_count = 1,
    };
    struct dataplane_error error;

    vlan_set_add(&config.ports[TRUNK].trunk, 2);
    vlan_set_add(&config.ports[UPLINK].trunk, 2);
    setenv("RUNTIME_DIRECTORY", "/dev/null", 1); /* so that the EAL leaves no folder behind */
    fuzz_require(rte_eal_init(RTE_DIM(words), words) >= 0, "DPDK starts");
    struct dataplane *dataplane = dataplane_create(&config, &error);
    fuzz_require(dataplane, "the dataplane starts");
    return dataplane;
}

static void take_datagram(void *context, const struct peer *from, const uint8_t *data, size_t length)
{
    (void)context;
    (void)data;
    fuzz_require(from->port != APART, "a port without engines reaches none");
    fuzz_require(length <= UINT8_MAX, "a datagram lies within its frame");
}

static void take_mail(void *context, const struct mail *mail)
{
    (void)context;
    (void)mail;
    fuzz_require(false, "workers without connections have nothing to report");
}

static void settle(struct dataplane *dataplane)
{
    const struct dataplane_handlers handlers = {.datagram = take_datagram, .mail = take_mail};

    for (bool busy = true; busy;) {
        busy = false;
        dataplane_service(dataplane, &handlers, dataplane_now());
        for (unsigned worker = 0; worker < WORKERS; worker++)
            busy |= dataplane_step(dataplane, worker);
    }
}

/* Returns how many frames left. */
static unsigned empty(unsigned port)
{
    unsigned count = 0;

    for (unsigned worker = 0; worker < WORKERS; worker++) {
        for (void *frame; rte_ring_dequeue(ring_port_find(port, worker, RING_FROM_SWITCH), &frame) == 0;
             count++)
            rte_pktmbuf_free(frame);
    }
    return count;
}

static void inject(struct rte_mempool *pool, uint8_t choice, const uint8_t *data, size_t length)
{
    struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);

    frame_set_length(frame, length);
    memcpy(frame_data(frame), data, length);
    frame->ol_flags = choice & 8 ? RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD : 0;
    if (rte_ring_enqueue(ring_port_find(choice % PORTS, choice / PORTS % WORKERS, RING_TO_SWITCH), frame) !=
        0)
        rte_pktmbuf_free(frame);
}

static void fuzz_dispatch(const uint8_t *data, size_t size)
{
    static struct dataplane *dataplane;
    struct port_drop_status drop;
    bool from_apart = false;

    dataplane = dataplane ? dataplane : start();
    struct rte_mempool *pool = rte_mempool_lookup("frames");
    for (size_t at = 0, length; at + HEAD_SIZE < size; at += HEAD_SIZE + length) {
        length = min_u64(data[at + 1], size - at - HEAD_SIZE);
        from_apart |= data[at] % PORTS == APART;
        inject(pool, data[at], data + at + HEAD_SIZE, length);
    }
    settle(dataplane);
    fuzz_require(empty(APART) == 0 || from_apart, "no frame leaves its VLAN");
    for (unsigned port = 0; port < APART; port++)
        empty(port);
    for (uint32_t cursor = 0; dataplane_port_drop_status(dataplane, &cursor, &drop);)
        fuzz_require(strlen(drop.header) % 2 == 0, "a sample is whole bytes");
    fuzz_require(rte_mempool_in_use_count(pool) == 0, "every buffer comes back");
}

const struct target targets[] = {{"dispatch", fuzz_dispatch}, {0}};
