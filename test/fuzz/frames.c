#include "test/fuzz/frames.h"

#include "dataplane/bridge/lldp.h"
#include "dataplane/bridge/local.h"
#include "dataplane/port/ecn.h"
#include "dataplane/port/offload.h"

#include <rte_eal.h>
#include <stdlib.h>

static const struct pools *the_pools(void)
{
    static char *words[] = {
        "fuzz", "--no-huge", "--no-shconf", "--no-pci", "--no-telemetry", "--log-level=critical",
        "-m",   "256"};
    static struct pools pools;
    struct dataplane_error error;

    if (!pools.of[POOL_FRAMES]) {
        setenv("RUNTIME_DIRECTORY", "/dev/null", 1); /* so that the EAL leaves no folder behind */
        fuzz_require(rte_eal_init(RTE_DIM(words), words) >= 0 &&
                         pools_create(&pools,
                                      &(struct pool_plan){.workers = 1, .mtu = 1500, .node = NODE_ANY},
                                      &error),
                     "DPDK starts");
    }
    return &pools;
}

/* From the heap and not from a pool, so that ASan knows where it ends. */
static struct rte_mbuf *frame_of(const uint8_t *data, size_t size)
{
    void *memory = NULL;

    if (posix_memalign(&memory, RTE_CACHE_LINE_SIZE, FRAME_BUFFER_OFFSET + FRAME_HEADROOM + size))
        abort();
    struct rte_mbuf *frame = memset(memory, 0, FRAME_BUFFER_OFFSET);
    frame->buf_addr = (uint8_t *)memory + FRAME_BUFFER_OFFSET;
    frame->data_off = FRAME_HEADROOM;
    frame->nb_segs = 1;
    frame_set_length(frame, size);
    memcpy(frame_data(frame), data, size);
    return frame;
}

static void cut(struct rte_mbuf *frame)
{
    size_t header_size = frame_offload(frame)->header_size, payload = 0;

    offload_to_kernel(frame);
    for (unsigned i = 0; i < offload_packets(frame); i++) {
        struct rte_mbuf *packet = offload_cut(the_pools(), frame, i);

        payload += packet->pkt_len - header_size;
        rte_pktmbuf_free(packet);
    }
    fuzz_require(header_size + payload == frame->pkt_len, "the segments add up to their batch");
}

static void take_locally(struct rte_mbuf *frame)
{
    struct packet packet;
    uint32_t ip;

    frame->ol_flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD * (frame_data(frame)[0] >> 1 & 1);
    if (load16(frame_data(frame) + ETH_TYPE) == TYPE_ARP) {
        if (local_arp_request(frame, &ip))
            local_answer_arp(frame, ip);
    } else if (local_parse_ip(frame, &packet) == DROP_NONE) {
        if (packet.ip[IP4_PROTOCOL] == IPPROTO_UDP)
            local_check_udp(frame, &packet);
        else
            local_answer_ping(frame, &packet);
    }
}

void fuzz_frames(const uint8_t *data, size_t size)
{
    struct virtio_net_hdr header;

    if (size < sizeof header + ETH_SIZE)
        return;
    memcpy(&header, data, sizeof header);
    struct rte_mbuf *frame = frame_of(data + sizeof header, size - sizeof header);
    if (offload_from_kernel(frame, &header)) {
        if (!(frame->ol_flags & FRAME_OFFLOADED))
            offload_detect(frame);
        ecn_mark(frame_data(frame), frame->pkt_len);
        if (frame->ol_flags & FRAME_OFFLOADED)
            cut(frame);
        take_locally(frame);
    }
    free(frame);
}

void fuzz_lldp(const uint8_t *data, size_t size)
{
    struct neighbours neighbours = {0};

    if (size >= ETH_SIZE && lldp_hear(&neighbours, data, size, SECOND) == LLDP_NEW)
        fuzz_require(lldp_hear(&neighbours, data, size, SECOND) == LLDP_KNOWN, "a neighbour is known again");
    lldp_expire(&neighbours, NEVER);
}
