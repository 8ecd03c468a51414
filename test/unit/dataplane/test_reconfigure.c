/* Reloads, and the placing of ports on NUMA nodes. */
#include "dataplane/port/bank.h"
#include "dataplane/port/numa.h"
#include "dataplane/port/ring.h"
#include "test/unit/dataplane/harness.h"

#define HOST(number) (UINT64_C(0x020000000000) + (number))

static struct dataplane_config config;

static void setup(void)
{
    config = (struct dataplane_config){
        .ip = 0x0A4DFF01,
        .udp_port = 7640,
        .ports = {{.name = "a", .kind = PORT_RING},
                  {.name = "b", .kind = PORT_RING},
                  {.name = "up", .kind = PORT_RING}},
        .port_count = 3,
        .parents = {{0x0A4DFF65, 7640, 2}},
        .parent_count = 1,
        .static_macs = {{.mac = HOST(2), .port = 1}},
        .static_mac_count = 1,
    };
    harness_start(&config);
}

static void apply(void)
{
    struct dataplane_error error = {0};

    ck_assert_msg(dataplane_reconfigure(harness.dataplane, &config, &error), "%s", error.text);
}

static void assert_refused(const char *words)
{
    struct dataplane_error error;

    ck_assert(!dataplane_reconfigure(harness.dataplane, &config, &error));
    ck_assert_msg(strstr(error.text, words), "%s", error.text);
}

static void send_to_host_2(unsigned count)
{
    const struct sketch sketch = {
        .source_mac = HOST(1), .destination_mac = HOST(2), .payload = (const uint8_t *)"data", .length = 4};

    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = rte_pktmbuf_alloc(rte_mempool_lookup("frames"));

        frame_set_length(frame, sketch_write(&sketch, frame_data(frame)));
        ck_assert_int_eq(rte_ring_enqueue(ring_port_find(0, 0, RING_TO_SWITCH), frame), 0);
    }
}

static void collect(unsigned slot, unsigned count, unsigned length)
{
    while (count--) {
        struct rte_mbuf *frame;

        while (rte_ring_dequeue(ring_port_find(slot, 0, RING_FROM_SWITCH), (void **)&frame) != 0)
            harness_serve();
        ck_assert_uint_eq(frame->pkt_len, length);
        rte_pktmbuf_free(frame);
    }
}

START_TEST(no_frame_is_lost_while_other_ports_change)
{
    for (unsigned round = 0; round < 8; round++) {
        send_to_host_2(500);
        config.ports[3] = (struct port_config){.name = "new", .kind = PORT_RING, .mtu = 1500 + round * 1000};
        config.port_count = round % 3 == 2 ? 3 : 4;
        apply();
        collect(1, 500, 46);
    }
}
END_TEST

START_TEST(rules_and_static_entries_take_effect_at_once)
{
    send_to_host_2(3);
    collect(1, 3, 46);
    config.ports[0].vlan = config.static_macs[0].vlan = 7;
    apply();
    send_to_host_2(3);
    collect(1, 3, 46 + VLAN_SIZE);

    /* A port keeps its slot, and its counters, wherever the file lists it. */
    config.ports[3] = config.ports[1];
    config.ports[1] = (struct port_config){.name = "new", .kind = PORT_RING, .vlan = 7};
    config.port_count = 4;
    apply();
    send_to_host_2(3);
    collect(3, 3, 46);
    ck_assert_uint_eq(harness_port(3).tx_packets, 6);
}
END_TEST

START_TEST(a_refused_change_leaves_everything_as_it_was)
{
    config.ports[0].vlan = 7;
    config.ports[3] = (struct port_config){.name = "new", .kind = PORT_RING};
    config.port_count = 4;
    config.ports[2].mtu = 9000;
    assert_refused("an uplink needs a restart");
    config.ports[2].mtu = 0;
    config.ports[1].kind = PORT_PCAP; /* which fails only once the old port has been closed */
    assert_refused("needs an input file");

    struct port_status status;
    ck_assert(!dataplane_port_status(harness.dataplane, 3, &status));
    ck_assert_ptr_null(ring_port_find(3, 0, RING_TO_SWITCH));
    send_to_host_2(3);
    collect(1, 3, 46);
}
END_TEST

START_TEST(ports_get_the_workers_and_buffers_of_their_node)
{
    static const struct dataplane_config machine = {.workers = 5, .worker_nodes = {0, 1, 0, 1, 1}};
    const unsigned turns[] = {1, 3, 4, 1};
    const int nodes[] = {NODE_ANY, 1, 0, 1};
    struct bank bank = {0};

    ck_assert_uint_eq(numa_workers(&machine, 0), 0x05);
    ck_assert_uint_eq(numa_workers(&machine, 2), 0x1F);
    ck_assert_uint_eq(numa_workers(&machine, NODE_ANY), 0x1F);
    for (unsigned i = 0; i < RTE_DIM(turns); i++) {
        ck_assert_uint_eq(numa_deal(numa_workers(&machine, 1), i), turns[i]);
        bank_plan(&bank, &(struct pool_plan){.workers = 5, .mtu = 1500 + i, .held = 10, .node = nodes[i]});
    }
    ck_assert_uint_eq(bank.count, 2);
    ck_assert(bank.plans[0].node == 1 && bank.plans[0].held == 30 && bank.plans[0].mtu == 1503);
    ck_assert(bank.plans[1].node == 0 && bank.plans[1].held == 10 && bank.plans[1].mtu == 1502);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("reconfigure");
    TCase *tests = rig_case(suite, setup, harness_stop);

    tcase_add_test(tests, no_frame_is_lost_while_other_ports_change);
    tcase_add_test(tests, rules_and_static_entries_take_effect_at_once);
    tcase_add_test(tests, a_refused_change_leaves_everything_as_it_was);
    tcase_add_test(tests, ports_get_the_workers_and_buffers_of_their_node);
    return suite;
}
