#include "test/bench/ring_rig.h"

#include "dataplane/port/ring.h"

#include <err.h>
#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <sched.h>
#include <stdlib.h>

enum {
    SWITCH_IP = 0x0A000001,
    FIRST_HOST_IP = 0x0A000100,
    HOST_UDP_PORT = 5000,
};

static struct {
    struct rte_mempool *frames;
    struct rte_ring *to_switch[RIG_WORKERS_MAX], *from_switch[RIG_WORKERS_MAX];
    uint16_t mtu;
    struct counter drops[WIRE_DROP_COUNT];
} rig;

void *rig_need(void *memory)
{
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

static int cpu_after(int cpu)
{
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        err(EXIT_FAILURE, "cannot list the CPUs");
    do
        cpu = (cpu + 1) % CPU_SETSIZE;
    while (!CPU_ISSET(cpu, &allowed));
    return cpu;
}

struct dataplane *rig_start(unsigned workers, unsigned mtu)
{
    const struct dataplane_config config = {.ip = SWITCH_IP,
                                            .udp_port = DEFAULT_UDP_PORT,
                                            .workers = workers,
                                            .max_connections = RIG_HOSTS,
                                            .ports = {{.name = "ring", .kind = PORT_RING, .mtu = mtu}},
                                            .port_count = 1};
    char lcores[32];
    char *arguments[] = {
        "ring-rig", "--no-huge", "--no-shconf", "--no-pci", "--no-telemetry", "--log-level=critical",
        "-m",       "256",       lcores,        NULL};
    struct dataplane_error error;
    int cpu = sched_getcpu();

    if (workers == 1)
        snprintf(lcores, sizeof lcores, "--lcores=0@%d", cpu);
    else
        snprintf(lcores, sizeof lcores, "--lcores=0@%d,1@%d", cpu, cpu_after(cpu));
    setenv("RUNTIME_DIRECTORY", "/dev/null", 1); /* so that the EAL leaves no folder behind */
    rte_log_set_global_level(RTE_LOG_CRIT);
    if (rte_eal_init(RTE_DIM(arguments) - 1, arguments) < 0)
        errx(EXIT_FAILURE, "DPDK could not start");

    struct dataplane *dataplane = dataplane_create(&config, &error);
    if (!dataplane)
        errx(EXIT_FAILURE, "%s", error.text);
    rig.frames = rte_mempool_lookup("frames");
    rig.mtu = (uint16_t)mtu;
    for (unsigned worker = 0; worker < workers; worker++) {
        rig.to_switch[worker] = ring_port_find(0, worker, RING_TO_SWITCH);
        rig.from_switch[worker] = ring_port_find(0, worker, RING_FROM_SWITCH);
    }
    return dataplane;
}

void rig_stop(struct dataplane *dataplane)
{
    if (dataplane_destroy(dataplane) != 0)
        errx(EXIT_FAILURE, "the switch leaked mbufs");
}

void rig_attach(struct dataplane *dataplane, struct rig_host *host, unsigned index)
{
    uint16_t shard = (uint16_t)rte_lcore_id();
    struct path_config config = {
        .outlet = &host->outlet,
        .peer = {.ip = SWITCH_IP,
                 .udp_port = DEFAULT_UDP_PORT + 1 + shard,
                 .mtu = rig.mtu,
                 .local_udp_port = HOST_UDP_PORT},
        .tag = 1,
        .peer_slot = (uint16_t)index,
        .span = PATH_DATA_SPAN,
        .window = PATH_DATA_SPAN,
        .peer_delay = PATH_HOST_DELAY,
        .drops = rig.drops,
    };

    host->index = index;
    store_mac(config.peer.mac, mac_of_switch(SWITCH_IP));
    path_init(&host->path, &config, host->flights);

    config.peer = (struct peer){.ip = FIRST_HOST_IP + index,
                                .udp_port = HOST_UDP_PORT,
                                .mtu = rig.mtu,
                                .local_udp_port = DEFAULT_UDP_PORT + 1 + shard};
    store_mac(config.peer.mac, mac_of_switch(config.peer.ip));
    path_init(&host->switch_side.path, &config, host->switch_side.flights);
    host->switch_side.slot = (uint16_t)index;
    host->switch_side.shard = shard;
    host->switch_side.patience = NEVER;
    dataplane_post(dataplane, shard, &(struct mail){.kind = MAIL_ATTACH, .subject = &host->switch_side});
}

uint64_t rig_step(struct dataplane *dataplane)
{
    uint64_t start = dataplane_now();

    while (dataplane_step(dataplane, rte_lcore_id()))
        continue;
    return dataplane_now() - start;
}

static void ignore_datagram(void *context, const struct peer *from, const uint8_t *data, size_t length)
{
    (void)context;
    (void)from;
    (void)data;
    (void)length;
}

static void ignore_mail(void *context, const struct mail *mail)
{
    (void)context;
    (void)mail;
}

void rig_service(struct dataplane *dataplane, void (*mail)(void *context, const struct mail *mail))
{
    struct dataplane_handlers handlers = {
        .context = dataplane, .datagram = ignore_datagram, .mail = mail ? mail : ignore_mail};

    dataplane_service(dataplane, &handlers, dataplane_now());
}

void rig_address(struct rte_mbuf *frame, const struct rig_host *host, unsigned length)
{
    frame_set_length(frame, RIG_PAYLOAD_START + length);
    envelope_write(frame_data(frame), FIRST_HOST_IP + host->index, &host->path.config.peer,
                   WIRE_HEADER_SIZE + length);
    frame->ol_flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
}

struct rte_mbuf *rig_frame(const struct rig_host *host, const struct outgoing *datagram)
{
    struct rte_mbuf *frame = rig_need(rte_pktmbuf_alloc(rig.frames));

    rig_address(frame, host, datagram->length);
    if (datagram->length)
        memcpy(frame_data(frame) + RIG_PAYLOAD_START, datagram->payload, datagram->length);
    return frame;
}

void rig_send(struct rte_mbuf *frame, const struct outgoing *datagram)
{
    memcpy(frame_data(frame) + ENVELOPE_SIZE, datagram->header, WIRE_HEADER_SIZE);
    if (rte_ring_enqueue(rig.to_switch[rte_lcore_id()], frame) != 0)
        errx(EXIT_FAILURE, "the switch does not read its port");
}

struct rte_mbuf *rig_receive(unsigned *index)
{
    void *frame;

    if (rte_ring_dequeue(rig.from_switch[rte_lcore_id()], &frame) != 0)
        return NULL;
    *index = (load32(frame_data(frame) + ETH_SIZE + IP4_DESTINATION) - FIRST_HOST_IP) % RIG_HOSTS;
    return frame;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double rig_median(double *values, unsigned count)
{
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}
