/* Turns a burst of datagrams into frames for a DPDK driver. */
#include "dataplane/port/envelope.h"
#include "dataplane/port/ethdev.h"

enum {
    HEAD_SIZE = ENVELOPE_SIZE + WIRE_HEADER_SIZE
};

#define TX_UDP_CHECKSUM (RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_UDP_CKSUM)

/* What the datagrams of one length in a burst have in common. */
struct run {
    struct queue *queue;
    uint8_t envelope[ENVELOPE_SIZE];
    bool chained;
    bool offloaded;
};

/* Both return the payload's sum if the checksum is ours to finish. */
static uint64_t append_copy(const struct run *run, struct rte_mbuf *frame, const struct outgoing *datagram)
{
    uint8_t *payload = frame_data(frame) + HEAD_SIZE;

    frame_set_length(frame, HEAD_SIZE + datagram->length);
    if (datagram->length == 0)
        return 0;
    memcpy(payload, datagram->payload, datagram->length);
    return run->offloaded ? 0 : checksum_bytes(datagram->payload, datagram->length);
}

static uint64_t append_shared(const struct run *run, struct rte_mbuf *frame, struct shared_payload *shared)
{
    frame->data_len = HEAD_SIZE;
    frame->pkt_len = HEAD_SIZE + shared->length;
    frame->nb_segs = 2;
    frame->next = shared->copy;
    if (!run->offloaded && shared->sum == 0)
        shared->sum =
            checksum_fold(CHECKSUM_INTACT + checksum_bytes(shared->source, shared->length)); /* never 0 */
    return shared->sum;
}

static bool build(const struct run *run, struct rte_mbuf *frame, const struct outgoing *datagram)
{
    uint8_t *data = frame_data(frame);
    uint64_t sum;

    if (run->chained) {
        struct shared_payload *shared =
            share_take(&run->queue->set->share, run->queue->port->pools, datagram);
        if (!shared)
            return false;
        sum = append_shared(run, frame, shared);
    } else {
        sum = append_copy(run, frame, datagram);
    }
    memcpy(data, run->envelope, ENVELOPE_SIZE);
    memcpy(data + ENVELOPE_SIZE, datagram->header, WIRE_HEADER_SIZE);
    if (run->offloaded) {
        frame->ol_flags = TX_UDP_CHECKSUM;
        frame->tx_offload = rte_mbuf_tx_offload(ETH_SIZE, IP4_SIZE, UDP_SIZE, 0, 0, 0, 0);
    } else {
        sum += checksum_words(run->envelope + ENVELOPE_UDP, UDP_SIZE) +
               checksum_words(datagram->header, WIRE_HEADER_SIZE);
        checksum_store_udp(data + ENVELOPE_UDP + UDP_CHECKSUM, sum);
    }
    return true;
}

static void send_run(struct queue *queue, const struct peer *to, const struct outgoing *datagrams,
                     unsigned count)
{
    const struct port *port = queue->port;
    const struct ethdev *self = port->state;
    struct run run = {
        .queue = queue,
        .chained = self->takes_chains && datagrams->length >= OUTLET_SHARED_MIN,
        .offloaded = self->finishes_checksums,
    };
    struct rte_mbuf *frames[LIMIT_BURST];
    unsigned built = 0;

    if (IP4_SIZE + UDP_SIZE + outgoing_size(datagrams) > port->mtu) {
        queue_count_drops(queue, DROP_TOO_BIG, count);
        return;
    }
    if (rte_pktmbuf_alloc_bulk(port->pools->of[run.chained ? POOL_HEADERS : POOL_FRAMES], frames, count) !=
        0) {
        queue_count_drops(queue, DROP_NO_MBUF, count);
        return;
    }
    envelope_write(run.envelope, port->switch_config->ip, to, outgoing_size(datagrams));
    while (built < count && build(&run, frames[built], &datagrams[built]))
        queue_push(queue, frames[built++]);
    if (built < count) {
        queue_count_drops(queue, DROP_NO_MBUF, count - built);
        rte_pktmbuf_free_bulk(frames + built, count - built);
    }
}

void ethdev_send(struct queue *queue, const struct peer *to, const struct outgoing *burst, unsigned count)
{
    unsigned full = burst[count - 1].length == burst->length ? count : count - 1;

    send_run(queue, to, burst, full);
    if (full < count)
        send_run(queue, to, burst + full, 1);
}
