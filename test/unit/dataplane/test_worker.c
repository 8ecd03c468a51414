/* The whole dataplane, driven through ring ports. */
#include "dataplane/port/ring.h"
#include "proto/wire.h"
#include "test/unit/dataplane/harness.h"

#include <rte_mempool.h>
#include <unistd.h>

#define SWITCH_MAC UINT64_C(0x02540A4DFF01)
#define PARENT_MAC UINT64_C(0x02540A4DFF65)
#define HOST_MAC UINT64_C(0x020000000001)

enum {
    SWITCH_IP = 0x0A4DFF01,
    PARENT_IP = 0x0A4DFF65,
    HOST_IP = 0x0A4D0001,
    ACCESS = 0,
    UPLINK = 1,
    CAPTURE = 2, /* has one queue, which worker 0 owns */
    PCAP_FILE_HEADER = 24,
    PCAP_PACKET_HEADER = 16,
};

static uint8_t payload[LIMIT_BURST_BYTES];
static FILE *capture;

static void setup(void)
{
    static struct dataplane_config config = {
        .ip = SWITCH_IP,
        .udp_port = 7640,
        .ports = {{.name = "access", .kind = PORT_RING},
                  {.name = "up", .kind = PORT_RING, .mtu = 9000},
                  {.name = "capture", .kind = PORT_PCAP}},
        .port_count = 3,
        .parents = {{PARENT_IP, 7640, UPLINK}},
        .parent_count = 1,
    };

    capture = tmpfile();
    ck_assert_ptr_nonnull(capture);
    snprintf(config.ports[CAPTURE].output, PORT_PATH_MAX, "/proc/self/fd/%d", fileno(capture));
    rig_fill(payload, sizeof payload, 2);
    harness_start(&config);
}

static struct sketch datagram_to(unsigned udp_port, unsigned length)
{
    return (struct sketch){.source_mac = HOST_MAC,
                           .destination_mac = SWITCH_MAC,
                           .source_ip = HOST_IP,
                           .destination_ip = SWITCH_IP,
                           .source_port = 5000,
                           .destination_port = udp_port,
                           .payload = payload,
                           .length = length};
}

static struct rte_mbuf *inject(unsigned port, unsigned worker, const struct sketch *sketch)
{
    struct rte_mbuf *frame = rte_pktmbuf_alloc(rte_mempool_lookup("frames"));

    frame_set_length(frame, sketch_write(sketch, frame_data(frame)));
    ck_assert_int_eq(rte_ring_enqueue(ring_port_find(port, worker, RING_TO_SWITCH), frame), 0);
    return frame;
}

static struct rte_mbuf *collect(unsigned port, unsigned worker)
{
    void *frame;

    while (rte_ring_dequeue(ring_port_find(port, worker, RING_FROM_SWITCH), &frame) != 0)
        harness_serve();
    return frame;
}

static struct peer peer_on(unsigned port, unsigned number)
{
    return (struct peer){.ip = HOST_IP + number,
                         .udp_port = 5000,
                         .local_udp_port = 7642,
                         .port = port,
                         .mac = {2, 0, 0, 0, 0, 1 + number}};
}

static void fill_burst(struct outgoing *burst, unsigned count, unsigned last_length)
{
    for (unsigned i = 0; i < count; i++) {
        burst[i] =
            (struct outgoing){.payload = payload + i * 1440, .length = i + 1 < count ? 1440 : last_length};
        rig_fill(burst[i].header, WIRE_HEADER_SIZE, i);
        burst[i].header[1] &= ~WIRE_TRAILER; /* encrypted payloads are never shared */
    }
}

static void assert_carries(const uint8_t *frame, unsigned length, const struct peer *to,
                           const struct outgoing *datagram)
{
    ck_assert_uint_eq(length, 42 + WIRE_HEADER_SIZE + datagram->length);
    ck_assert_mem_eq(frame, to->mac, 6);
    ck_assert_uint_eq(load_mac(frame + 6), SWITCH_MAC);
    ck_assert_uint_eq(frame[15], 2);               /* ECT(0) */
    ck_assert_uint_eq(load16(frame + 20), 0x4000); /* DF */
    ck_assert(load32(frame + 26) == SWITCH_IP && load32(frame + 30) == to->ip);
    ck_assert(load16(frame + 34) == to->local_udp_port && load16(frame + 36) == to->udp_port);
    ck_assert_mem_eq(frame + 42, datagram->header, WIRE_HEADER_SIZE);
    ck_assert_mem_eq(frame + 42 + WIRE_HEADER_SIZE, datagram->payload, datagram->length);
    sketch_assert_intact(&(struct sketch){0}, frame, length);
}

/* Does a NIC's part first. */
static void assert_mbuf_carries(const struct rte_mbuf *frame, const struct peer *to,
                                const struct outgoing *datagram)
{
    uint8_t wire[1514];

    ck_assert(frame->ol_flags & RTE_MBUF_F_TX_UDP_CKSUM && frame->l2_len == 14 && frame->l3_len == 20);
    memmove(wire, rte_pktmbuf_read(frame, 0, frame->pkt_len, wire), frame->pkt_len);
    store16(wire + 40, (uint16_t)~rig_sum(wire + 34, frame->pkt_len - 34, 0));
    assert_carries(wire, frame->pkt_len, to, datagram);
}

START_TEST(datagrams_reach_the_owner_of_their_shard_in_order)
{
    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
        struct sketch sketch = datagram_to(7641 + shard, 1472 - shard);

        sketch.tos = shard % 4;
        inject(ACCESS, 0, &sketch);
    }
    harness_await(&harness.workers[0], LIMIT_SHARDS / 2);
    harness_await(&harness.workers[1], LIMIT_SHARDS / 2);
    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
        const struct record *record = &harness.workers[shard % 2].records[shard / 2];

        ck_assert(record->datagram.shard == shard && record->datagram.length == 1472 - shard);
        ck_assert(record->datagram.ip == HOST_IP && record->datagram.udp_port == 5000);
        ck_assert(record->datagram.congested == (shard % 4 == 3));
        ck_assert_uint_eq(record->sum, rig_sum(payload, 1472 - shard, 0));
    }
    dataplane_stop(harness.dataplane);
    ck_assert_uint_eq(harness_port(ACCESS).handoffs, LIMIT_SHARDS / 2);
    ck_assert_str_eq(harness_port(ACCESS).steering, "software");
}
END_TEST

/* The frames of a burst are checked by comparing them with the first. */
START_TEST(a_frame_within_a_burst_is_judged_as_it_would_be_alone)
{
    const struct sketch sketch = datagram_to(7641, 100);
    struct log *log = &harness.workers[0];

    dataplane_stop(harness.dataplane);
    for (unsigned bit = 0; bit < 42 * 8; bit++) {
        struct incoming heard[2] = {0};

        for (unsigned leaders = 0; leaders < 2; leaders++) {
            log->count = 0;
            for (unsigned i = 0; i <= leaders; i++) {
                struct rte_mbuf *frame = inject(ACCESS, 0, &sketch);

                frame->ol_flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
                frame_data(frame)[bit / 8] ^= (i == leaders) << bit % 8;
            }
            dataplane_step(harness.dataplane, 0);
            if (log->count > leaders)
                heard[leaders] = log->records[leaders].datagram;
        }
        ck_assert_msg(heard[0].length == heard[1].length && heard[0].ip == heard[1].ip &&
                          heard[0].udp_port == heard[1].udp_port && heard[0].shard == heard[1].shard &&
                          heard[0].congested == heard[1].congested,
                      "bit %u", bit);
    }
    ck_assert_uint_gt(harness_drops("wrong-ip-address"), 0);
}
END_TEST

START_TEST(the_control_thread_hears_and_answers)
{
    struct sketch sketch = datagram_to(7640, 100);
    const struct record *record = &harness.control.records[0];
    struct outlet *outlet = dataplane_outlet(harness.dataplane);
    struct outgoing burst[3];

    inject(ACCESS, 1, &sketch);
    harness_await(&harness.control, 1);
    ck_assert(record->datagram.length == 100 && record->sum == rig_sum(payload, 100, 0));
    ck_assert(record->from.ip == HOST_IP && record->from.udp_port == 5000 &&
              record->from.local_udp_port == 7640);
    ck_assert(record->from.port == ACCESS && record->from.mtu == 1500 &&
              load_mac(record->from.mac) == HOST_MAC);

    fill_burst(burst, RTE_DIM(burst), 0);
    outlet->send(outlet, &record->from, burst, RTE_DIM(burst));
    for (size_t i = 0; i < RTE_DIM(burst); i++) {
        struct rte_mbuf *frame = collect(ACCESS, 0);

        assert_mbuf_carries(frame, &record->from, &burst[i]);
        rte_pktmbuf_free(frame);
    }
}
END_TEST

START_TEST(receivers_share_one_copy_of_each_payload)
{
    const struct peer peers[] = {peer_on(ACCESS, 0), peer_on(ACCESS, 1), peer_on(ACCESS, 2)};
    struct outgoing burst[44];
    struct order order = {peers, RTE_DIM(peers), burst, RTE_DIM(burst)};
    struct rte_mbuf *frames[RTE_DIM(peers) * RTE_DIM(burst)];

    /* The second round has new bytes behind the same pointers. */
    for (unsigned round = 0; round < 2; round++) {
        rig_fill(payload, sizeof payload, round);
        fill_burst(burst, RTE_DIM(burst), 300);
        dataplane_post(harness.dataplane, 1, &(struct mail){.subject = &order});
        for (size_t i = 0; i < RTE_DIM(frames); i++) {
            frames[i] = collect(ACCESS, 1);
            assert_mbuf_carries(frames[i], &peers[i / RTE_DIM(burst)], &burst[i % RTE_DIM(burst)]);
            ck_assert(frames[i]->next && frames[i]->next == frames[i % RTE_DIM(burst)]->next);
        }
        rte_pktmbuf_free_bulk(frames, RTE_DIM(frames));
    }
}
END_TEST

START_TEST(a_worker_without_a_queue_sends_through_its_owner)
{
    const struct peer peer = peer_on(CAPTURE, 0);
    struct outgoing burst[5];
    struct order order = {&peer, 1, burst, RTE_DIM(burst)};
    off_t at = PCAP_FILE_HEADER;

    fill_burst(burst, RTE_DIM(burst), 7);
    dataplane_post(harness.dataplane, 1, &(struct mail){.subject = &order});
    while (harness_port(CAPTURE).tx_packets < RTE_DIM(burst))
        harness_serve();
    for (size_t i = 0; i < RTE_DIM(burst); i++) {
        uint8_t frame[1514];
        unsigned length = 42 + WIRE_HEADER_SIZE + burst[i].length;

        ck_assert_int_eq(pread(fileno(capture), frame, length, at + PCAP_PACKET_HEADER), length);
        assert_carries(frame, length, &peer, &burst[i]);
        at += PCAP_PACKET_HEADER + length;
    }
}
END_TEST

START_TEST(a_full_port_drops_and_counts)
{
    struct peer peers[70];
    struct outgoing burst[LIMIT_BURST];
    struct order order = {peers, RTE_DIM(peers), burst, RTE_DIM(burst)};

    for (size_t i = 0; i < RTE_DIM(peers); i++)
        peers[i] = peer_on(ACCESS, i);
    for (size_t i = 0; i < RTE_DIM(burst); i++)
        burst[i] =
            (struct outgoing){.payload = payload + i * 512, .length = 512}; /* two to a slot of the share */
    dataplane_post(harness.dataplane, 0, &(struct mail){.subject = &order});
    while (harness_port(ACCESS).tx_packets + harness_drops("tx-failed") < RTE_DIM(peers) * RTE_DIM(burst))
        harness_serve();
    ck_assert_uint_eq(harness_port(ACCESS).tx_packets,
                      rte_ring_get_capacity(ring_port_find(ACCESS, 0, RING_FROM_SWITCH)));
    ck_assert_uint_eq(harness_port(ACCESS).tx_dropped, harness_drops("tx-failed"));
}
END_TEST

START_TEST(mail_outlasts_full_rings_in_both_directions)
{
    harness.stalled = true;
    for (uint32_t i = 0; i < 20000; i++)
        dataplane_post(harness.dataplane, 1, &(struct mail){.a = i});
    harness.stalled = false;
    while (harness.mail_returned < 20000)
        harness_serve();
    ck_assert_uint_eq(harness.mail_returned, 20000);
}
END_TEST

START_TEST(a_leaf_catches_only_the_hello_that_seeks_it)
{
    uint8_t hello[WIRE_HEADER_SIZE];
    struct sketch sketch = datagram_to(7640, sizeof hello);

    sketch.payload = hello;
    sketch.destination_mac = PARENT_MAC;
    sketch.destination_ip = PARENT_IP;
    wire_encode(hello, &(struct wire_header){.kind = WIRE_HELLO});
    inject(ACCESS, 0, &sketch);
    rte_pktmbuf_free(collect(UPLINK, 0));

    wire_encode(hello, &(struct wire_header){.kind = WIRE_HELLO, .flags = WIRE_SEEK_LEAF});
    inject(ACCESS, 0, &sketch);
    harness_await(&harness.control, 1);
    ck_assert_uint_eq(harness.control.records[0].from.ip, HOST_IP);

    sketch.source_mac = HOST_MAC + 1;
    sketch.destination_mac = HOST_MAC;
    inject(UPLINK, 0, &sketch);
    rte_pktmbuf_free(collect(ACCESS, 0));
    ck_assert_uint_eq(harness_port(UPLINK).tx_packets, 1);
    ck_assert_uint_eq(harness.control.count, 1);
}
END_TEST

START_TEST(protocol_drops_are_summed_over_the_hosts)
{
    ck_assert_uint_eq(harness_drops("duplicate"), 2 * (100 + WIRE_DROP_DUPLICATE));
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("worker");
    TCase *tests = rig_case(suite, setup, harness_stop);

    tcase_add_test(tests, datagrams_reach_the_owner_of_their_shard_in_order);
    tcase_add_test(tests, a_frame_within_a_burst_is_judged_as_it_would_be_alone);
    tcase_add_test(tests, the_control_thread_hears_and_answers);
    tcase_add_test(tests, receivers_share_one_copy_of_each_payload);
    tcase_add_test(tests, a_worker_without_a_queue_sends_through_its_owner);
    tcase_add_test(tests, a_full_port_drops_and_counts);
    tcase_add_test(tests, mail_outlasts_full_rings_in_both_directions);
    tcase_add_test(tests, a_leaf_catches_only_the_hello_that_seeks_it);
    tcase_add_test(tests, protocol_drops_are_summed_over_the_hosts);
    return suite;
}
