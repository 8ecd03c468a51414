/* A port of kind udp, on loopback. */
#include "dataplane/port/sockets.h"
#include "test/unit/dataplane/harness.h"

#include <arpa/inet.h>
#include <netinet/udp.h>
#include <stdlib.h>

enum {
    SEGMENT = 1472,
    BURST = 44,
    BURST_BYTES = SEGMENT * BURST - 100,
};

static uint8_t bytes[BURST_BYTES];
static int client;

static void start(bool batching)
{
    static struct dataplane_config config = {
        .ip = INADDR_LOOPBACK, .ports = {{.name = "udp", .kind = PORT_UDP}}, .port_count = 1};

    setenv("TRIB_UDP_OFFLOAD", batching ? "1" : "0", 1);
    rig_fill(bytes, sizeof bytes, 3);
    client = socket(AF_INET, SOCK_DGRAM, 0);
    ck_assert(socket_set(client, IPPROTO_UDP, UDP_SEGMENT, SEGMENT) &&
              socket_set(client, IPPROTO_UDP, UDP_GRO, 1));
    harness_start(&config);
}

static void send_to(unsigned distance, size_t length)
{
    struct sockaddr_in to = {
        AF_INET, htons(dataplane_udp_port(harness.dataplane) + distance), {htonl(INADDR_LOOPBACK)}, {0}};

    ck_assert_int_eq(sendto(client, bytes, length, 0, (struct sockaddr *)&to, sizeof to), length);
}

static unsigned size_of_segment(unsigned index)
{
    return index + 1 < BURST ? SEGMENT : BURST_BYTES - index * SEGMENT;
}

static void assert_heard_burst(const struct log *log)
{
    harness_await(log, BURST);
    for (unsigned i = 0; i < BURST; i++) {
        ck_assert_uint_eq(log->records[i].datagram.length, size_of_segment(i));
        ck_assert_uint_eq(log->records[i].sum, rig_sum(bytes + i * SEGMENT, size_of_segment(i), 0));
    }
}

START_TEST(bursts_arrive_as_their_datagrams)
{
    start(_i);
    ck_assert_uint_eq(dataplane_shards(harness.dataplane), 2);
    send_to(0, BURST_BYTES);
    assert_heard_burst(&harness.control);
    ck_assert_uint_eq(harness.control.records[0].from.mtu, 9000);

    ck_assert(socket_set(client, IPPROTO_IP, IP_TOS, 3));
    send_to(2, BURST_BYTES);
    assert_heard_burst(&harness.workers[1]);
    ck_assert(harness.workers[1].records[0].datagram.congested);
    ck_assert_uint_eq(harness_port(0).handoffs, 0);
    ck_assert_uint_eq(harness_port(0).rx_packets, 2 * BURST);
}
END_TEST

START_TEST(a_burst_leaves_whole_unless_that_is_turned_off)
{
    static uint8_t received[BURST_BYTES];
    struct outgoing burst[BURST];
    unsigned reads = 0;

    start(_i);
    send_to(0, 0);
    harness_await(&harness.control, 1);

    struct peer peer = harness.control.records[0].from;
    struct order order = {&peer, 1, burst, BURST};
    peer.local_udp_port += 2;
    for (unsigned i = 0; i < BURST; i++) {
        burst[i] = (struct outgoing){.payload = bytes + i * SEGMENT + WIRE_HEADER_SIZE,
                                     .length = size_of_segment(i) - WIRE_HEADER_SIZE};
        memcpy(burst[i].header, bytes + i * SEGMENT, WIRE_HEADER_SIZE);
    }
    dataplane_post(harness.dataplane, 1, &(struct mail){.subject = &order});
    for (size_t at = 0; at < BURST_BYTES; reads++) {
        struct sockaddr_in from = {0};
        ssize_t length = recvfrom(client, received + at, BURST_BYTES - at, 0, (struct sockaddr *)&from,
                                  &(socklen_t){sizeof from});

        ck_assert(length > 0 && ntohs(from.sin_port) == peer.local_udp_port);
        at += length;
    }
    ck_assert_mem_eq(received, bytes, BURST_BYTES);
    ck_assert_uint_eq(reads, _i ? 1 : BURST);
    dataplane_stop(harness.dataplane);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("udp");
    TCase *tests = rig_case(suite, NULL, harness_stop);

    tcase_add_loop_test(tests, bursts_arrive_as_their_datagrams, 0, 2);
    tcase_add_loop_test(tests, a_burst_leaves_whole_unless_that_is_turned_off, 0, 2);
    return suite;
}
