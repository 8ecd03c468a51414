#include "test/unit/dataplane/rig.h"

#include <netinet/in.h>
#include <rte_eal.h>
#include <sched.h>
#include <stdlib.h>

void rig_start_eal(void)
{
    char lcores[64];
    char *arguments[] = {
        "test", "--no-huge", "--no-shconf", "--no-pci", "--no-telemetry", "--log-level=critical",
        "-m",   "512",       lcores,        NULL};

    snprintf(lcores, sizeof lcores, "--lcores=(0-2)@%d", sched_getcpu());
    setenv("RUNTIME_DIRECTORY", "/dev/null", 1); /* so that the EAL leaves no folder behind */
    rte_log_set_global_level(RTE_LOG_CRIT);
    ck_assert_int_ge(rte_eal_init(RTE_DIM(arguments) - 1, arguments), 0);
}

TCase *rig_case(Suite *suite, void (*setup)(void), void (*teardown)(void))
{
    TCase *tests = tcase_create("main");

    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_set_timeout(tests, 30);
    suite_add_tcase(suite, tests);
    return tests;
}

void rig_fill(uint8_t *data, size_t length, unsigned seed)
{
    for (size_t i = 0; i < length; i++)
        data[i] = (uint8_t)(rand_r(&seed) >> 8);
}

uint16_t rig_sum(const uint8_t *data, size_t length, uint32_t start)
{
    uint64_t sum = start;

    for (size_t i = 0; i < length; i++)
        sum += i % 2 ? data[i] : data[i] << 8;
    while (sum >> 16)
        sum = (sum & 0xFFFF) + (sum >> 16);
    return (uint16_t)sum;
}

unsigned sketch_ip_start(const struct sketch *sketch)
{
    return sketch->tagged ? 18 : 14;
}

unsigned sketch_transport_start(const struct sketch *sketch)
{
    return sketch_ip_start(sketch) + (sketch->ipv6 ? 40 : 20);
}

unsigned sketch_payload_start(const struct sketch *sketch)
{
    return sketch_transport_start(sketch) + (sketch->tcp ? SKETCH_TCP_SIZE : 8);
}

static uint8_t protocol_of(const struct sketch *sketch)
{
    return sketch->tcp ? IPPROTO_TCP : IPPROTO_UDP;
}

uint16_t sketch_pseudo_sum(const struct sketch *sketch, const uint8_t *frame, unsigned length)
{
    unsigned transport = sketch_transport_start(sketch), addresses = sketch->ipv6 ? 32 : 8;

    return rig_sum(frame + transport - addresses, addresses, protocol_of(sketch) + length - transport);
}

static void write_ip(const struct sketch *sketch, uint8_t *ip, unsigned length)
{
    if (sketch->ipv6) {
        store16(ip - 2, 0x86DD);
        ip[0] = 0x60;
        store16(ip + 4, (uint16_t)(length - 40));
        ip[6] = protocol_of(sketch);
        store32(ip + 20, sketch->source_ip);
        store32(ip + 36, sketch->destination_ip);
        return;
    }
    store16(ip - 2, 0x0800);
    ip[0] = 0x45;
    ip[1] = sketch->tos;
    store16(ip + 2, (uint16_t)length);
    store16(ip + 4, SKETCH_ID);
    ip[9] = protocol_of(sketch);
    store32(ip + 12, sketch->source_ip);
    store32(ip + 16, sketch->destination_ip);
    store16(ip + 10, (uint16_t)~rig_sum(ip, 20, 0));
}

unsigned sketch_write(const struct sketch *sketch, uint8_t *out)
{
    unsigned length = sketch_payload_start(sketch) + sketch->length;
    unsigned transport_length = length - sketch_transport_start(sketch);
    uint8_t *transport = out + sketch_transport_start(sketch);

    memset(out, 0, sketch_payload_start(sketch));
    memcpy(out + sketch_payload_start(sketch), sketch->payload, sketch->length);
    store_mac(out, sketch->destination_mac);
    store_mac(out + 6, sketch->source_mac);
    if (sketch->tagged)
        store32(out + 12, 0x81000007);
    write_ip(sketch, out + sketch_ip_start(sketch), length - sketch_ip_start(sketch));
    store16(transport, sketch->source_port);
    store16(transport + 2, sketch->destination_port);
    if (sketch->tcp) {
        store32(transport + 4, SKETCH_SEQUENCE);
        transport[12] = SKETCH_TCP_SIZE / 4 << 4;
        transport[13] = SKETCH_TCP_FLAGS;
    } else {
        store16(transport + 4, (uint16_t)transport_length);
    }

    uint16_t checksum =
        (uint16_t)~rig_sum(transport, transport_length, sketch_pseudo_sum(sketch, out, length));
    store16(transport + (sketch->tcp ? 16 : 6), checksum || sketch->tcp ? checksum : 0xFFFF);
    return length;
}

void sketch_assert_intact(const struct sketch *sketch, const uint8_t *frame, unsigned length)
{
    const uint8_t *ip = frame + sketch_ip_start(sketch), *transport = frame + sketch_transport_start(sketch);
    unsigned transport_length = length - sketch_transport_start(sketch);

    if (sketch->ipv6) {
        ck_assert_uint_eq(load16(ip + 4), transport_length);
    } else {
        ck_assert_uint_eq(load16(ip + 2), transport_length + 20);
        ck_assert_uint_eq(rig_sum(ip, 20, 0), 0xFFFF);
    }
    if (!sketch->tcp) {
        ck_assert_uint_eq(load16(transport + 4), transport_length);
        ck_assert_uint_ne(load16(transport + 6), 0);
    }
    ck_assert_uint_eq(rig_sum(transport, transport_length, sketch_pseudo_sum(sketch, frame, length)), 0xFFFF);
}
