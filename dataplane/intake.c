/* Gathers the datagrams of checked frames, so that the host gets them in runs. */
#include "dataplane/bridge/local.h"
#include "dataplane/state.h"

void intake_sample_datagram(struct drop_log *log, const struct rte_mbuf *frame, const uint8_t *datagram,
                            size_t length)
{
    const uint8_t *data = frame_data(frame);
    size_t envelope = ETH_SIZE + ip4_header_size(data + ETH_SIZE) + UDP_SIZE;
    size_t kept = RTE_MIN(length, (size_t)WIRE_HEADER_SIZE);
    uint8_t head[ETH_SIZE + IP4_SIZE_MAX + UDP_SIZE + WIRE_HEADER_SIZE];

    memcpy(head, data, envelope);
    memcpy(head + envelope, datagram, kept);
    drop_log_sample(log, head, envelope + kept, envelope + length);
}

void intake_host_dropped(void *context, const struct incoming *datagram, enum wire_drop reason,
                         uint64_t count)
{
    struct worker *worker = context;
    const struct intake *intake = &worker->intake;
    struct drop_log *log = &worker->drops[intake->port][DROP_COUNT + reason];

    if (!drop_log_count(log, count, worker->now))
        return;
    for (unsigned i = 0; i < intake->frame_count; i++)
        if ((uintptr_t)datagram->data - (uintptr_t)frame_data(intake->frames[i]) <=
            intake->frames[i]->pkt_len)
            intake_sample_datagram(log, intake->frames[i], datagram->data, datagram->length);
}

static void deliver_datagrams(struct worker *worker)
{
    struct intake *intake = &worker->intake;

    /* Mail that was posted before a datagram was sent must reach the host before the answer does. */
    worker_read_mail(worker);
    host_receive(worker->host, intake->datagrams, intake->datagram_count, worker->now);
    intake->datagram_count = 0;
}

void intake_deliver(struct worker *worker)
{
    struct intake *intake = &worker->intake;

    if (intake->datagram_count)
        deliver_datagrams(worker);
    frames_free(intake->frames, intake->frame_count);
    intake->frame_count = 0;
}

static inline void add_datagram(struct worker *worker, const struct packet *packet, unsigned shard,
                                unsigned offset, unsigned length)
{
    struct intake *intake = &worker->intake;

    intake->datagrams[intake->datagram_count++] = (struct incoming){
        .data = packet->transport + offset,
        .ip = load32(packet->ip + IP4_SOURCE),
        .udp_port = load16(packet->transport),
        .length = (uint16_t)length,
        .shard = (uint8_t)shard,
        .congested = (packet->ip[IP4_TOS] & ECN_CONGESTED) == ECN_CONGESTED,
    };
    if (unlikely(intake->datagram_count == INCOMING_MAX))
        deliver_datagrams(worker);
}

void intake_gather(struct worker *worker, struct rte_mbuf *frame, const struct packet *packet, unsigned shard)
{
    const struct offload *batch = frame_batch(frame);
    unsigned offset = UDP_SIZE;

    worker->intake.frames[worker->intake.frame_count++] = frame;
    for (; batch && packet->length - offset > batch->segment_size; offset += batch->segment_size)
        add_datagram(worker, packet, shard, offset, batch->segment_size);
    add_datagram(worker, packet, shard, offset, packet->length - offset);
}

static uint64_t word_at(const uint8_t *data, size_t offset)
{
    uint64_t word;

    memcpy(&word, data + offset, sizeof word);
    return word;
}

/* Compares all but the IP identification and the two checksums. */
static inline bool same_envelope(const uint8_t *a, const uint8_t *b)
{
    enum {
        FLAGS = ETH_SIZE + IP4_FRAGMENT,
        ADDRESSES = ETH_SIZE + IP4_SOURCE,
        PORTS_AND_LENGTH = ENVELOPE_UDP + UDP_CHECKSUM - 8,
    };

    return !((word_at(a, 0) ^ word_at(b, 0)) | (word_at(a, 8) ^ word_at(b, 8)) |
             (load16(a + ETH_SIZE + IP4_LENGTH) ^ load16(b + ETH_SIZE + IP4_LENGTH)) |
             (load32(a + FLAGS) ^ load32(b + FLAGS)) | (word_at(a, ADDRESSES) ^ word_at(b, ADDRESSES)) |
             (word_at(a, PORTS_AND_LENGTH) ^ word_at(b, PORTS_AND_LENGTH)));
}

static inline bool nic_verified(const struct rte_mbuf *frame)
{
    return (frame->ol_flags &
            (RTE_MBUF_F_RX_IP_CKSUM_MASK | RTE_MBUF_F_RX_L4_CKSUM_MASK | FRAME_OFFLOADED)) ==
           (RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD);
}

unsigned intake_gather_followers(struct intake *intake, struct rte_mbuf **frames, unsigned count)
{
    const uint8_t *first = frame_data(frames[0]);

    if (!nic_verified(frames[0]) || first[ETH_SIZE] != IP4_PLAIN || intake->datagram_count == 0)
        return 0;

    struct incoming *datagrams = &intake->datagrams[intake->datagram_count - 1], model = datagrams[0];
    struct rte_mbuf **held = &intake->frames[intake->frame_count - 1];
    unsigned length = frames[0]->pkt_len, limit = RTE_MIN(count, INCOMING_MAX - intake->datagram_count),
             i = 1;

    for (; i < limit && frames[i]->pkt_len == length && nic_verified(frames[i]); i++) {
        const uint8_t *data = frame_data(frames[i]);

        if (!same_envelope(first, data))
            break;
        datagrams[i] = model;
        datagrams[i].data = data + ENVELOPE_SIZE;
        held[i] = frames[i];
    }
    intake->datagram_count += i - 1;
    intake->frame_count += i - 1;
    return i - 1;
}
