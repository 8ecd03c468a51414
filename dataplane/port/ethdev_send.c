/* Turns a burst of datagrams into frames for a DPDK driver. */
#include "dataplane/port/envelope.h"
#include "dataplane/port/ethdev.h"
#include "dataplane/port/tag.h"
#include "proto/wire.h"

enum {
    HEAD_SIZE = ENVELOPE_SIZE + WIRE_HEADER_SIZE
};

#define TX_UDP_CHECKSUM (RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_UDP_CKSUM)

/* Datagrams of one length, and the mbufs for them, fresh from their pool. */
struct run {
    const struct outgoing *datagrams;
    unsigned count;
    bool offloaded;
    uint8_t envelope[ENVELOPE_SIZE];
    struct rte_mbuf *frames[LIMIT_BURST];
};

/* Sets all that a driver reads. A pool's mbufs already have one reference and one segment. */
static inline uint8_t *write_head(const struct run *run, unsigned index, unsigned first_segment,
                                  unsigned length)
{
    struct rte_mbuf *frame = run->frames[index];
    uint8_t *data = (uint8_t *)frame + FRAME_BUFFER_OFFSET + FRAME_HEADROOM;

    frame->data_off = FRAME_HEADROOM;
    frame->data_len = (uint16_t)first_segment;
    frame->pkt_len = length;
    frame->ol_flags = run->offloaded ? TX_UDP_CHECKSUM : 0;
    frame->tx_offload = rte_mbuf_tx_offload(ETH_SIZE, IP4_SIZE, UDP_SIZE, 0, 0, 0, 0);
    memcpy(data, run->envelope, ENVELOPE_SIZE);
    memcpy(data + ENVELOPE_SIZE, run->datagrams[index].header, WIRE_HEADER_SIZE);
    return data;
}

static void finish_checksum(const struct run *run, unsigned index, uint8_t *data, uint64_t payload_sum)
{
    checksum_store_udp(data + ENVELOPE_UDP + UDP_CHECKSUM,
                       payload_sum + checksum_words(run->envelope + ENVELOPE_UDP, UDP_SIZE) +
                           checksum_words(run->datagrams[index].header, WIRE_HEADER_SIZE));
}

/* Both return how many frames they built. */
static unsigned build_with_copies(const struct run *run)
{
    unsigned length = run->datagrams->length;

    for (unsigned i = 0; i < run->count; i++) {
        uint8_t *data = write_head(run, i, HEAD_SIZE + length, HEAD_SIZE + length);

        if (length)
            memcpy(data + HEAD_SIZE, run->datagrams[i].payload, length);
        if (!run->offloaded)
            finish_checksum(run, i, data, checksum_bytes(data + HEAD_SIZE, length));
    }
    return run->count;
}

static unsigned build_with_shares(const struct run *run, struct share *share, const struct pools *pools)
{
    unsigned length = run->datagrams->length;

    for (unsigned i = 0; i < run->count; i++) {
        struct shared_payload *shared = share_take(share, pools, &run->datagrams[i]);

        if (!shared)
            return i;
        run->frames[i]->next = shared->copy;
        run->frames[i]->nb_segs = 2;

        uint8_t *data = write_head(run, i, HEAD_SIZE, HEAD_SIZE + length);
        if (run->offloaded)
            continue;
        if (shared->sum == 0)
            shared->sum =
                checksum_fold(CHECKSUM_INTACT + checksum_bytes(shared->source, length)); /* never 0 */
        finish_checksum(run, i, data, shared->sum);
    }
    return run->count;
}

static __rte_noinline void tag_run(const struct run *run, unsigned count, uint16_t tag)
{
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = run->frames[i];

        tag_insert(frame_data(frame), tag);
        rte_pktmbuf_prepend(frame, VLAN_SIZE);
        frame->l2_len = ETH_SIZE + VLAN_SIZE;
    }
}

static void send_run(struct queue *queue, const struct peer *to, const struct outgoing *datagrams,
                     unsigned count)
{
    const struct port *port = queue->port;
    const struct ethdev *self = port->state;
    bool shares = self->takes_chains && wire_is_shareable(datagrams);
    struct rte_mempool *pool = port->pools->of[shares ? POOL_HEADERS : POOL_FRAMES];
    struct run run;

    if (IP4_SIZE + UDP_SIZE + outgoing_size(datagrams) > port->mtu) {
        queue_count_unsent(queue, DROP_TOO_BIG, count, to, datagrams);
        return;
    }
    if (rte_mempool_get_bulk(pool, (void **)run.frames, count) != 0) {
        queue_count_unsent(queue, DROP_NO_MBUF, count, to, datagrams);
        return;
    }
    run.datagrams = datagrams;
    run.count = count;
    run.offloaded = self->finishes_checksums;
    envelope_write(run.envelope, port->switch_config->ip, to, outgoing_size(datagrams));

    unsigned built =
        shares ? build_with_shares(&run, &queue->set->share, port->pools) : build_with_copies(&run);
    if (unlikely(queue_tag_for(queue, to)))
        tag_run(&run, built, queue_tag_for(queue, to));
    queue_push_all(queue, run.frames, built);
    if (built < count) {
        queue_count_unsent(queue, DROP_NO_MBUF, count - built, to, &datagrams[built]);
        rte_mempool_put_bulk(pool, (void **)run.frames + built, count - built);
    }
}

void ethdev_send(struct queue *queue, const struct peer *to, const struct outgoing *burst, unsigned count)
{
    unsigned full = burst[count - 1].length == burst->length ? count : count - 1;

    send_run(queue, to, burst, full);
    if (full < count)
        send_run(queue, to, burst + full, 1);
}
