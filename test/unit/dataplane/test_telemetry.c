/* Drops by port, busy time, the traffic matrix and mirrors, on ring ports. The test turns the workers' loops
 * itself, so every count is exact. */
#include "dataplane/mirror/mirror.h"
#include "dataplane/port/ring.h"
#include "dataplane/telemetry/telemetry.h"
#include "proto/wire.h"
#include "test/unit/dataplane/rig.h"

#include <pcap/bpf.h>
#include <stdlib.h>

#define SWITCH_MAC UINT64_C(0x02540A4DFF01)
#define HOST_MAC UINT64_C(0x020000000000)

enum {
    SWITCH_IP = 0x0A4DFF01,
    HOST_IP = 0x0A4D0000,
    CONTROL_PORT = 7640,
    WORKERS = 2,
};

static struct dataplane_config config = {
    .ip = SWITCH_IP,
    .udp_port = CONTROL_PORT,
    .workers = WORKERS,
    .ports = {{.name = "a", .kind = PORT_RING, .vlan = 1}, {.name = "b", .kind = PORT_RING}},
    .port_count = 2,
};
static struct dataplane *dataplane;
static uint8_t payload[1472];
static uint64_t control_drops;

static void setup(void)
{
    struct dataplane_error error = {0};

    rig_start_eal();
    dataplane = dataplane_create(&config, &error);
    ck_assert_msg(dataplane, "%s", error.text);
}

static void teardown(void)
{
    ck_assert_uint_eq(dataplane_destroy(dataplane), 0);
}

static void drop_datagram(void *context, const struct peer *from, const uint8_t *data, size_t length)
{
    (void)context;
    (void)from;
    (void)data;
    (void)length;
    control_drops++;
}

static uint64_t count_drops(void *context, enum wire_drop reason)
{
    (void)context;
    return reason == WIRE_DROP_COOKIE ? control_drops : 0;
}

static void serve(uint64_t now)
{
    dataplane_service(dataplane,
                      &(struct dataplane_handlers){.datagram = drop_datagram, .drops = count_drops}, now);
}

static void settle(void)
{
    void *frame;

    while (dataplane_step(dataplane, 0) || dataplane_step(dataplane, 1))
        continue;
    serve(dataplane_now());
    for (unsigned i = 0; i < config.port_count * WORKERS; i++)
        while (rte_ring_dequeue(ring_port_find(i / WORKERS, i % WORKERS, RING_FROM_SWITCH), &frame) == 0)
            rte_pktmbuf_free(frame);
}

/* Host 0 is the switch. */
static struct sketch between(unsigned source, unsigned destination, unsigned length)
{
    return (struct sketch){.source_mac = HOST_MAC + source,
                           .destination_mac = destination ? HOST_MAC + destination : SWITCH_MAC,
                           .source_ip = HOST_IP + source,
                           .destination_ip = destination ? HOST_IP + destination : SWITCH_IP,
                           .source_port = 5000,
                           .destination_port = CONTROL_PORT + 1,
                           .payload = payload,
                           .length = length};
}

static void inject(unsigned port, unsigned worker, struct sketch sketch, unsigned count)
{
    while (count--) {
        struct rte_mbuf *frame = rte_pktmbuf_alloc(rte_mempool_lookup("frames"));

        frame_set_length(frame, sketch_write(&sketch, frame_data(frame)));
        frame->ol_flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
        if (rte_ring_enqueue(ring_port_find(port, worker, RING_TO_SWITCH), frame) != 0)
            ck_abort_msg("the port is full");
    }
}

static struct port_drop_status drops_of(const char *reason, const char *port)
{
    struct port_drop_status status;

    for (uint32_t cursor = 0; dataplane_port_drop_status(dataplane, &cursor, &status);)
        if (strcmp(status.name, reason) == 0 && strcmp(status.port, port) == 0)
            return status;
    return (struct port_drop_status){0};
}

START_TEST(a_drop_has_its_port_its_times_and_its_header)
{
    struct sketch stray = between(1, 2, 100);
    uint64_t before = dataplane_now();

    stray.tagged = true;
    inject(0, 0, stray, 2);
    settle();

    uint64_t meanwhile = dataplane_now();
    inject(0, 1, stray, 3);
    settle();

    struct port_drop_status drops = drops_of("wrong-vlan", "a");
    ck_assert_uint_eq(drops.count, 5);
    ck_assert(before <= drops.first && drops.first <= meanwhile && meanwhile <= drops.last);
    ck_assert_ptr_nonnull(strstr(drops.sample, "02:00:00:00:00:01 > 02:00:00:00:00:02, VLAN "));
    ck_assert_ptr_nonnull(strstr(drops.sample, ", UDP 10.77.0.1:5000 > 10.77.0.2:7641, 146 bytes"));
    ck_assert_mem_eq(drops.header, "0200000000020200000000018100", 28);
    ck_assert_uint_eq(drops_of("wrong-vlan", "b").count, 0);
}
END_TEST

START_TEST(the_protocols_drops_have_the_port_and_the_sender_that_caused_them)
{
    struct sketch hello = between(4, 0, 64);

    hello.destination_port = CONTROL_PORT;
    inject(0, 1, between(1, 0, 64), 3); /* worker 1 hands all of these over, in one run */
    inject(0, 1, between(2, 0, 5), 1);
    inject(1, 1, between(3, 0, 64), 2);
    inject(1, 1, hello, 4);
    settle();
    ck_assert_uint_eq(drops_of("wrong-version", "a").count, 3);
    ck_assert_uint_eq(drops_of("wrong-version", "b").count, 2);
    ck_assert_uint_eq(drops_of("bad-cookie", "b").count, 4);
    ck_assert_str_eq(
        drops_of("short-datagram", "a").sample,
        "02:00:00:00:00:02 > 02:54:0a:4d:ff:01, UDP 10.77.0.2:5000 > 10.77.255.1:7641, 47 bytes");
}
END_TEST

START_TEST(only_turns_with_work_are_busy)
{
    struct lcore_status worked, idle;

    serve(dataplane_now());
    inject(0, 0, between(1, 0, 64), 10);
    settle();
    ck_assert(dataplane_lcore_status(dataplane, 0, &worked) && worked.busy_ns > 0 &&
              worked.busy_ns < worked.total_ns);
    for (unsigned i = 0; i < 1000; i++)
        settle();
    ck_assert(dataplane_lcore_status(dataplane, 0, &idle) && idle.busy_ns == worked.busy_ns);
    ck_assert(dataplane_lcore_status(dataplane, 1, &idle) && idle.busy_ns == 0);
    ck_assert(!dataplane_lcore_status(dataplane, WORKERS, &idle));

    inject(0, 0, between(1, 0, 64), 10);
    dataplane_step(dataplane, 0);
    dataplane_step(dataplane, 0);
    serve(dataplane_now() + 2 * SECOND);
    ck_assert(dataplane_lcore_status(dataplane, 0, &worked) && worked.busy_share > 0 &&
              worked.busy_share < 1);
    serve(dataplane_now() + 4 * SECOND);
    ck_assert(dataplane_lcore_status(dataplane, 0, &idle) && idle.busy_share == 0);
}
END_TEST

static void assert_pair(const struct matrix_pair *pair, struct sketch sketch, uint64_t packets,
                        const char *port)
{
    ck_assert(pair->source == sketch.source_ip && pair->destination == sketch.destination_ip);
    ck_assert_uint_eq(pair->packets, packets);
    ck_assert_uint_eq(pair->bytes, packets * (ENVELOPE_SIZE + sketch.length));
    ck_assert_str_eq(pair->port, port);
    ck_assert(pair->with_switch == (sketch.destination_ip == SWITCH_IP));
}

START_TEST(the_matrix_counts_what_passes_by_any_way)
{
    struct sketch up = between(1, 0, 64), across = between(1, 2, 1000), back = between(2, 1, 10);
    struct sketch beside = across, stray = between(1, 2, 1), other = between(1, 2, 1);
    struct matrix_status status;

    beside.destination_ip++; /* the same shortcut, but another pair */
    stray.tagged = other.ipv6 = true;
    inject(0, 0, between(1, 9, 1), 1);
    inject(1, 0, back, 1);
    settle();
    ck_assert(dataplane_matrix_clear(dataplane));
    for (unsigned worker = 0; worker < WORKERS; worker++) {
        inject(0, worker, across, 10);
        inject(0, worker, beside, 3);
        inject(0, worker, other, 2);
        inject(0, worker, across, 5);
        inject(0, worker, stray, 1);
        inject(0, worker, up, 20);
    }
    inject(1, 1, back, 7);
    settle();
    ck_assert(dataplane_matrix_status(dataplane, &status));
    ck_assert(status.count == 4 && status.overflow_packets == 0);
    assert_pair(&status.pairs[0], across, 30, "a");
    assert_pair(&status.pairs[1], beside, 6, "a");
    assert_pair(&status.pairs[2], up, 40, "a");
    assert_pair(&status.pairs[3], back, 7, "b");
    free(status.pairs);
}
END_TEST

START_TEST(a_full_matrix_counts_the_rest_together)
{
    struct sketch sketch = between(1, 2, 18);
    struct matrix_status status;

    for (unsigned i = 0; i < MATRIX_PAIRS + 128; i++) {
        sketch.source_ip = HOST_IP + i / 128;
        sketch.destination_ip = HOST_IP + i % 128;
        inject(0, 0, sketch, 1);
        if (i % 128 == 127)
            settle();
    }
    ck_assert(dataplane_matrix_status(dataplane, &status));
    ck_assert_uint_eq(status.count, MATRIX_PAIRS);
    ck_assert(status.overflow_packets == 128 && status.overflow_bytes == 128 * UINT64_C(60));
    free(status.pairs);
}
END_TEST

static struct mirror *open_mirror(struct mirror_config wanted)
{
    struct dataplane_error error = {0};

    wanted.sampling = 1;
    wanted.snap = 1514;

    struct mirror *mirror = dataplane_mirror_open(dataplane, &wanted, &error);
    ck_assert_msg(mirror, "%s", error.text);
    return mirror;
}

START_TEST(a_mirror_does_the_nics_part_for_its_copy)
{
    struct mirror *mirror = open_mirror((struct mirror_config){.directions[MIRROR_OUT] = true});
    struct outgoing datagram = {.payload = payload, .length = 1440};
    struct outlet *outlet = dataplane_outlet(dataplane);
    struct mirror_ring *ring;

    rig_fill(payload, sizeof payload, 1);
    datagram.header[1] = WIRE_DATA;
    ck_assert(wire_is_shareable(&datagram)); /* so its frame is a chain */
    outlet->send(outlet, &(struct peer){.ip = HOST_IP + 1, .udp_port = 5000, .port = 1, .vlan = 7}, &datagram,
                 1);
    settle();

    const struct mirror_record *record = mirror_oldest(mirror_memory(mirror), &ring);
    ck_assert(record && record->port == 1 && record->length == 1518 && record->kept == 1514);
    ck_assert_mem_eq(record->data + 78, payload, 1436);

    uint8_t whole[1518];
    memcpy(whole, record->data, 1514);
    memcpy(whole + 1514, payload + 1436, 4);
    sketch_assert_intact(&(struct sketch){.tagged = true}, whole, sizeof whole);
    dataplane_mirror_close(dataplane, mirror);
}
END_TEST

START_TEST(a_ring_wraps_and_accounts_for_what_it_loses)
{
    struct mirror *mirror = open_mirror((struct mirror_config){.directions[MIRROR_IN] = true, .ports = 1});
    const struct mirror_memory *memory = mirror_memory(mirror);
    const struct mirror_record *record;
    struct mirror_ring *ring = NULL;
    uint64_t taken = 0, told = 0;

    rig_fill(payload, sizeof payload, 1);
    inject(1, 0, between(2, 1, 10), 1);
    for (unsigned round = 0; round < 6; round++) {
        inject(0, 0, between(1, 2, 1400 + round), round < 5 ? 200 : 1);
        settle();
        for (; (record = mirror_oldest(memory, &ring)); taken++) {
            ck_assert(record->kept == 1442 + round && !memcmp(record->data + 42, payload, 1400 + round));
            told += record->lost;
            mirror_release(ring, record);
        }
    }
    ck_assert(told > 0 && told == mirror_totals(memory, 0).lost && taken + told == 1001);

    mirror_ring(memory, 0)->tail = UINT64_MAX / 2; /* as a faulty reader might leave it */
    inject(0, 0, between(1, 2, 10), 1);
    settle();
    ck_assert_uint_eq(mirror_totals(memory, 0).lost, told + 1);
    dataplane_mirror_close(dataplane, mirror);
}
END_TEST

START_TEST(a_mirror_does_not_follow_its_slot_to_another_port)
{
    struct mirror *named =
        open_mirror((struct mirror_config){.directions[MIRROR_IN] = true, .ports = ~UINT64_C(0)});
    struct mirror *all = open_mirror((struct mirror_config){.directions[MIRROR_IN] = true});
    struct dataplane_error error = {0};

    config.ports[config.port_count++] = (struct port_config){.name = "c", .kind = PORT_RING};
    ck_assert_msg(dataplane_reconfigure(dataplane, &config, &error), "%s", error.text);
    inject(2, 0, between(1, 2, 10), 3);
    settle();
    ck_assert_uint_eq(mirror_totals(mirror_memory(named), 2).seen, 0);
    ck_assert_uint_eq(mirror_totals(mirror_memory(all), 2).seen, 3);
    dataplane_mirror_close(dataplane, named);
    dataplane_mirror_close(dataplane, all);
}
END_TEST

START_TEST(a_filter_that_would_stop_a_worker_is_refused)
{
    const struct bpf_insn firsts[] = {BPF_STMT(BPF_JMP | BPF_JA, -1), BPF_STMT(BPF_LD | BPF_ABS | 0x18, 0),
                                      BPF_STMT(BPF_LD | BPF_MEM, BPF_MEMWORDS)};
    struct bpf_insn filter[] = {firsts[_i], BPF_STMT(BPF_RET | BPF_K, 1)};
    struct dataplane_error error = {0};

    ck_assert(!dataplane_mirror_open(dataplane, &(struct mirror_config){.filter = filter, .filter_length = 2},
                                     &error));
    ck_assert_ptr_nonnull(strstr(error.text, "not valid"));
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("telemetry");
    TCase *tests = rig_case(suite, setup, teardown);

    tcase_add_test(tests, a_drop_has_its_port_its_times_and_its_header);
    tcase_add_test(tests, the_protocols_drops_have_the_port_and_the_sender_that_caused_them);
    tcase_add_test(tests, only_turns_with_work_are_busy);
    tcase_add_test(tests, the_matrix_counts_what_passes_by_any_way);
    tcase_add_test(tests, a_full_matrix_counts_the_rest_together);
    tcase_add_test(tests, a_mirror_does_the_nics_part_for_its_copy);
    tcase_add_test(tests, a_ring_wraps_and_accounts_for_what_it_loses);
    tcase_add_test(tests, a_mirror_does_not_follow_its_slot_to_another_port);
    tcase_add_loop_test(tests, a_filter_that_would_stop_a_worker_is_refused, 0, 3);
    return suite;
}
