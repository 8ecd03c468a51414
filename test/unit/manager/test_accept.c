/* The handshake's promises: until an address is proved, the switch keeps nothing and amplifies nothing. */
#include "test/unit/manager/rack.h"

enum {
    CONNECT_SIZE = RACK_MTU - WIRE_IP_UDP_SIZE
};

static void inject(struct outlet *outlet, const struct peer *from, const struct outgoing *burst,
                   unsigned count)
{
    struct datagram datagram = {from->ip, DEFAULT_UDP_PORT, burst->length, wire_decode(burst->header), {0}};

    (void)outlet;
    (void)count;
    memcpy(datagram.payload, burst->payload, burst->length);
    rack_inject(&datagram);
}

/* Returns the answer, whose kind is 0 if there was none. */
static struct handshake ask(uint32_t ip, struct handshake request, size_t size)
{
    const struct datagram *last = &rack.last_to_stranger;
    uint8_t bytes[WIRE_HEADER_SIZE + LIMIT_MTU_MAX];
    struct handshake answer = {0};

    rack.bytes_to_strangers = 0;
    handshake_send(&(struct outlet){inject}, &(struct peer){.ip = ip}, &request, size);
    rack_run(MILLISECOND);
    ck_assert_uint_le(rack.bytes_to_strangers, size);
    wire_encode(bytes, &last->header);
    memcpy(bytes + WIRE_HEADER_SIZE, last->payload, last->length);
    if (rack.bytes_to_strangers)
        ck_assert(handshake_read(&answer, bytes, WIRE_HEADER_SIZE + last->length));
    return answer;
}

static struct handshake challenged(uint32_t ip)
{
    struct handshake challenge =
        ask(ip, (struct handshake){.kind = WIRE_HELLO, .nonce = 5}, HANDSHAKE_HELLO_SIZE);

    ck_assert_uint_eq(challenge.kind, WIRE_CHALLENGE);
    return (struct handshake){.kind = WIRE_CONNECT,
                              .nonce = challenge.nonce,
                              .cookie = challenge.cookie,
                              .role = ROLE_HOST,
                              .timeout_ms = LIMIT_TIMEOUT_MS};
}

START_TEST(no_datagram_of_a_stranger_leaves_state_or_earns_more_bytes)
{
    static const uint16_t lengths[] = {0, 8, 31, 32, 33, 600, CONNECT_SIZE - WIRE_HEADER_SIZE};

    for (unsigned port = 0; port <= RACK_WORKERS; port++) {
        for (unsigned i = 0; i < sizeof lengths / sizeof *lengths; i++) {
            rack.bytes_to_strangers = 0;
            rack_inject(
                &(struct datagram){RACK_STRANGER, DEFAULT_UDP_PORT + port, lengths[i], {.kind = _i}, {0}});
            rack_run(SECOND);
            ck_assert_uint_le(rack.bytes_to_strangers, WIRE_HEADER_SIZE + lengths[i]);
            ck_assert_uint_eq(rack_connections(), 0);
        }
    }
}
END_TEST

START_TEST(a_cookie_makes_one_connection_however_often_it_comes)
{
    struct handshake connect = challenged(RACK_STRANGER);

    ck_assert_uint_eq(rack_connections(), 0);
    struct handshake first = ask(RACK_STRANGER, connect, CONNECT_SIZE);
    struct handshake second = ask(RACK_STRANGER, connect, CONNECT_SIZE);
    ck_assert(first.kind == WIRE_WELCOME && second.kind == WIRE_WELCOME && first.tag == second.tag);
    ck_assert_str_eq(first.name, "leaf0");
    ck_assert_uint_eq(rack_connections(), 1);
}
END_TEST

START_TEST(a_cookie_holds_for_one_address_one_attempt_and_a_while)
{
    struct handshake connect = challenged(RACK_STRANGER);

    connect.cookie += _i == 0;
    connect.nonce += _i == 1;
    rack_run(_i == 2 ? 10 * SECOND : 0);
    ck_assert_uint_eq(ask(RACK_STRANGER + (_i == 3), connect, CONNECT_SIZE).kind, WIRE_CHALLENGE);
    ck_assert_uint_eq(manager_drops(rack.manager, WIRE_DROP_COOKIE), 1);
    ck_assert_uint_eq(rack_connections(), 0);
}
END_TEST

START_TEST(a_connect_must_be_as_large_as_a_possible_mtu)
{
    struct handshake connect = challenged(RACK_STRANGER);

    ck_assert_uint_eq(ask(RACK_STRANGER, connect, LIMIT_MTU_MIN - WIRE_IP_UDP_SIZE - 1).kind, 0);
    ck_assert_uint_eq(ask(RACK_STRANGER, connect, CONNECT_SIZE + 1).kind, 0);
    ck_assert_uint_eq(manager_drops(rack.manager, WIRE_DROP_PAYLOAD), 2);
}
END_TEST

START_TEST(a_full_switch_names_its_limit_and_drops_connections_never_used)
{
    const uint32_t last = RACK_STRANGER + RACK_CLIENTS;

    for (uint32_t ip = RACK_STRANGER; ip < last; ip++)
        ck_assert_uint_eq(ask(ip, challenged(ip), CONNECT_SIZE).kind, WIRE_WELCOME);
    struct handshake refusal = ask(last, challenged(last), CONNECT_SIZE);
    ck_assert_str_eq(refusal.failure.text,
                     "switch leaf0 has reached its limit of 4 connections; raise `max_connections`");
    rack_run(6 * SECOND);
    ck_assert_uint_eq(ask(last, challenged(last), CONNECT_SIZE).kind, WIRE_WELCOME);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("accept");
    TCase *tests = tcase_create("handshake");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, rack_open, rack_close);
    tcase_add_loop_test(tests, no_datagram_of_a_stranger_leaves_state_or_earns_more_bytes, 0,
                        WIRE_KIND_MASK + 1);
    tcase_add_test(tests, a_cookie_makes_one_connection_however_often_it_comes);
    tcase_add_loop_test(tests, a_cookie_holds_for_one_address_one_attempt_and_a_while, 0, 4);
    tcase_add_test(tests, a_connect_must_be_as_large_as_a_possible_mtu);
    tcase_add_test(tests, a_full_switch_names_its_limit_and_drops_connections_never_used);
    suite_add_tcase(suite, tests);
    return suite;
}
