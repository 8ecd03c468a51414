#include "dataplane/bridge/local.h"
#include "dataplane/port/offload.h"
#include "test/unit/dataplane/rig.h"

static struct pools pools;
static uint8_t payload[65536];

static void setup(void)
{
    struct dataplane_error error;

    rig_start_eal();
    ck_assert(pools_create(&pools, &(struct pool_plan){.workers = 1, .mtu = 1500}, &error));
    rig_fill(payload, sizeof payload, 1);
}

static void teardown(void)
{
    ck_assert_uint_eq(pools_destroy(&pools), 0);
}

enum {
    SHAPES = 8
};

static struct sketch shape(int number, unsigned length)
{
    return (struct sketch){.ipv6 = number & 1,
                           .tcp = number & 2,
                           .tagged = number & 4,
                           .source_ip = 0x0A000001,
                           .destination_ip = 0xFFFEFDFC,
                           .payload = payload,
                           .length = length};
}

static struct rte_mbuf *frame_of(const struct sketch *sketch)
{
    struct rte_mbuf *frame = frame_new(&pools, sketch_payload_start(sketch) + sketch->length);

    sketch_write(sketch, frame_data(frame));
    return frame;
}

/* As a kernel hands it over. */
static struct rte_mbuf *unfinished_frame_of(const struct sketch *sketch, unsigned segment_size,
                                            struct virtio_net_hdr *header)
{
    struct rte_mbuf *frame = frame_of(sketch);
    uint8_t type = !sketch->tcp ? VIRTIO_NET_HDR_GSO_UDP_L4
                                : VIRTIO_NET_HDR_GSO_ECN |
                                      (sketch->ipv6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4);

    *header = (struct virtio_net_hdr){
        .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
        .gso_type = segment_size ? type : 0,
        .hdr_len = segment_size ? sketch_payload_start(sketch) : 0,
        .gso_size = segment_size,
        .csum_start = sketch_transport_start(sketch),
        .csum_offset = sketch->tcp ? 16 : 6,
    };
    store16(frame_data(frame) + header->csum_start + header->csum_offset,
            sketch_pseudo_sum(sketch, frame_data(frame), frame->pkt_len));
    return frame;
}

START_TEST(sums_agree_with_plain_arithmetic)
{
    static uint8_t ones[FRAME_BATCH_MAX];

    for (size_t start = 0; start < 4; start++)
        for (size_t length = 0; length < 9100; length += length < 300 ? 1 : 731)
            ck_assert_uint_eq(be16toh(checksum_fold(checksum_bytes(payload + start, length))),
                              rig_sum(payload + start, length, 0));
    memset(ones, 0xFF, sizeof ones);
    ck_assert_uint_eq(checksum_fold(checksum_bytes(ones, sizeof ones)), 0xFFFF);
    ck_assert_uint_eq(checksum_fold(UINT64_MAX - 1), 0xFFFE);
}
END_TEST

static void assert_segment(const struct sketch *sketch, const struct rte_mbuf *packet, unsigned index,
                           bool last)
{
    const uint8_t *data = frame_data(packet), *transport = data + sketch_transport_start(sketch);
    unsigned size = last ? sketch->length - index * 1400 : 1400;

    ck_assert_uint_eq(packet->pkt_len, sketch_payload_start(sketch) + size);
    ck_assert_mem_eq(data + sketch_payload_start(sketch), payload + index * 1400, size);
    sketch_assert_intact(sketch, data, packet->pkt_len);
    if (!sketch->ipv6)
        ck_assert_uint_eq(load16(data + sketch_ip_start(sketch) + 4), (SKETCH_ID + index) & 0xFFFF);
    if (sketch->tcp) {
        ck_assert_uint_eq(load32(transport + 4), SKETCH_SEQUENCE + index * 1400);
        ck_assert_uint_eq(transport[13], 0x10 | (index == 0 ? 0x80 : 0) | (last ? 0x09 : 0));
    }
}

START_TEST(a_batch_is_cut_into_finished_segments)
{
    /* The last fills an IPv4 packet, and overflows an mbuf's 16-bit length. */
    const unsigned lengths[] = {1401, 2800, 65535 - 20 - (_i & 2 ? SKETCH_TCP_SIZE : 8)};

    for (size_t each = 0; each < RTE_DIM(lengths); each++) {
        struct sketch sketch = shape(_i, lengths[each]);
        struct virtio_net_hdr header;
        struct rte_mbuf *frame = unfinished_frame_of(&sketch, 1400, &header);
        unsigned count = (sketch.length + 1399) / 1400;

        ck_assert(offload_from_kernel(frame, &header));
        struct virtio_net_hdr onward = offload_to_kernel(frame);
        ck_assert_mem_eq(&onward, &header, sizeof header);
        ck_assert_uint_eq(offload_packets(frame), count);
        for (unsigned i = 0; i < count; i++) {
            struct rte_mbuf *packet = offload_cut(&pools, frame, i);

            assert_segment(&sketch, packet, i, i + 1 == count);
            rte_pktmbuf_free(packet);
        }
        rte_pktmbuf_free(frame);
    }
}
END_TEST

START_TEST(an_unfinished_checksum_is_recognised_and_finished)
{
    struct sketch sketch = shape(_i, 333);
    struct virtio_net_hdr header;
    struct rte_mbuf *finished = frame_of(&sketch), *frame = unfinished_frame_of(&sketch, 0, &header);

    offload_detect(finished);
    ck_assert(!(finished->ol_flags & FRAME_OFFLOADED));
    offload_detect(frame);
    ck_assert(frame->ol_flags & FRAME_OFFLOADED);

    struct rte_mbuf *packet = offload_cut(&pools, frame, 0);
    ck_assert_uint_eq(packet->pkt_len, finished->pkt_len);
    ck_assert_mem_eq(frame_data(packet), frame_data(finished), finished->pkt_len);
    rte_pktmbuf_free_bulk((struct rte_mbuf *[]){finished, frame, packet}, 3);
}
END_TEST

START_TEST(a_udp_checksum_is_never_zero)
{
    uint8_t field[2];

    checksum_store_udp(field, 0xFFFF);
    ck_assert_uint_eq(load16(field), 0xFFFF);
}
END_TEST

START_TEST(offloads_that_do_not_fit_their_frame_are_refused)
{
    struct sketch sketch = shape(2, 3000);
    struct virtio_net_hdr good;
    struct rte_mbuf *frame = unfinished_frame_of(&sketch, 1400, &good);
    struct virtio_net_hdr bad[] = {good, good, good, good, good, good};

    bad[0].gso_size = 0;
    bad[1].gso_type = VIRTIO_NET_HDR_GSO_UDP_L4;
    bad[2].gso_type = VIRTIO_NET_HDR_GSO_UDP;
    bad[3].csum_start += 50; /* a tunnel */
    bad[4].gso_type = VIRTIO_NET_HDR_GSO_NONE;
    bad[4].csum_start = frame->pkt_len - 17;
    bad[5] = (struct virtio_net_hdr){.flags = VIRTIO_NET_HDR_F_NEEDS_CSUM, .csum_start = ETH_SIZE - 1};
    for (size_t i = 0; i < RTE_DIM(bad); i++)
        ck_assert_msg(!offload_from_kernel(frame, &bad[i]), "header %zu was taken", i);
    for (unsigned length = frame->pkt_len; length-- > 0;) {
        frame_set_length(frame, length);
        ck_assert(!offload_from_kernel(frame, &good));
    }
    rte_pktmbuf_free(frame);
}
END_TEST

static enum frame_drop verdict_on(const struct rte_mbuf *frame)
{
    struct packet packet;
    enum frame_drop verdict = local_parse_ip(frame, &packet);

    return verdict == DROP_NONE ? local_check_udp(frame, &packet) : verdict;
}

START_TEST(every_flipped_bit_and_every_cut_is_noticed)
{
    struct sketch sketch = shape(0, 41);
    struct rte_mbuf *frame = frame_of(&sketch);
    unsigned length = frame->pkt_len;

    ck_assert_int_eq(verdict_on(frame), DROP_NONE);
    for (unsigned bit = ETH_SIZE * 8; bit < length * 8; bit++) {
        frame_data(frame)[bit / 8] ^= 1 << bit % 8;
        ck_assert_msg(verdict_on(frame) != DROP_NONE, "bit %u", bit);
        frame_data(frame)[bit / 8] ^= 1 << bit % 8;
    }
    for (unsigned cut = ETH_SIZE; cut < length; cut++) {
        frame_set_length(frame, cut);
        ck_assert_int_eq(verdict_on(frame), DROP_IP_HEADER);
    }
    frame_set_length(frame, length + 9); /* padding */
    ck_assert_int_eq(verdict_on(frame), DROP_NONE);
    rte_pktmbuf_free(frame);
}
END_TEST

START_TEST(only_a_good_flag_spares_the_checksum)
{
    struct sketch sketch = shape(0, 41);
    struct rte_mbuf *frame = frame_of(&sketch);

    frame_data(frame)[frame->pkt_len - 1]++;
    frame->ol_flags = RTE_MBUF_F_RX_L4_CKSUM_BAD;
    ck_assert_int_eq(verdict_on(frame), DROP_UDP_CHECKSUM);
    frame->ol_flags = RTE_MBUF_F_RX_L4_CKSUM_NONE;
    ck_assert_int_eq(verdict_on(frame), DROP_UDP_CHECKSUM);
    frame->ol_flags = RTE_MBUF_F_RX_L4_CKSUM_GOOD;
    ck_assert_int_eq(verdict_on(frame), DROP_NONE);
    rte_pktmbuf_free(frame);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("offload");
    TCase *tests = rig_case(suite, setup, teardown);

    tcase_add_test(tests, sums_agree_with_plain_arithmetic);
    tcase_add_loop_test(tests, a_batch_is_cut_into_finished_segments, 0, SHAPES);
    tcase_add_loop_test(tests, an_unfinished_checksum_is_recognised_and_finished, 0, SHAPES);
    tcase_add_test(tests, a_udp_checksum_is_never_zero);
    tcase_add_test(tests, offloads_that_do_not_fit_their_frame_are_refused);
    tcase_add_test(tests, every_flipped_bit_and_every_cut_is_noticed);
    tcase_add_test(tests, only_a_good_flag_spares_the_checksum);
    return suite;
}
