/* A faulty client at the manager and at the engine. It may fail its own group, and no other. */
#include "test/unit/manager/rack.h"

#include "control/manager/state.h"

enum {
    DATA_PORT = DEFAULT_UDP_PORT + 1
};

static struct client *const partner = &rack.clients[0], *const faulty = &rack.clients[1];

static void set_up(void)
{
    rack_open();
    rack_join(0, "faulty", 0, 2);
    rack_join(1, "faulty", 1, 2);
    rack_join(2, "sound", 0, 2);
    rack_join(3, "sound", 1, 2);
}

static void require_working(struct client pair[2])
{
    rack_allreduce(&pair[0]);
    rack_allreduce(&pair[1]);
    rack_run(SECOND);
    rack_require_sum(&pair[0]);
    rack_require_sum(&pair[1]);
}

static void tear_down(void)
{
    require_working(&rack.clients[2]);
    rack_close();
}

static uint64_t drops(uint16_t udp_port, enum wire_drop reason)
{
    return udp_port == DEFAULT_UDP_PORT ? manager_drops(rack.manager, reason)
                                        : host_drops(rack.workers[0], reason);
}

/* The next datagram that the faulty client could send to that port. */
static struct datagram next_to(uint16_t udp_port, uint8_t kind)
{
    struct session *session = &faulty->session;
    struct path *path = udp_port == DEFAULT_UDP_PORT ? &session->channel.path : session_path(session, 0, 2);

    return (struct datagram){.ip = faulty - rack.clients,
                             .udp_port = udp_port,
                             .header = {.kind = kind,
                                        .slot = path->config.peer_slot,
                                        .tag = path->config.tag,
                                        .packet = path->next_packet++,
                                        .sequence = path->next_sequence,
                                        .ack = path->expected}};
}

static void require_drop(const struct datagram *datagram, enum wire_drop reason)
{
    uint64_t before = drops(datagram->udp_port, reason);

    rack_inject(datagram);
    ck_assert_msg(drops(datagram->udp_port, reason) == before + 1, "reason %d was not counted", reason);
}

/* test_accept.c has the cookie, and the tests below the payload. */
START_TEST(drops_are_counted_by_reason_and_do_no_harm)
{
    const uint16_t port = _i;
    const uint8_t text[WIRE_HEADER_SIZE] = "GET / HTTP/1.1";
    struct datagram datagram;

    rack_inject_bytes(0, port, text, sizeof text - 1);
    ck_assert_uint_eq(drops(port, WIRE_DROP_SHORT), 1);
    rack_inject_bytes(0, port, text, sizeof text);
    ck_assert_uint_eq(drops(port, WIRE_DROP_VERSION), 1);
    datagram = next_to(port, WIRE_ACK);
    require_drop(&datagram, WIRE_DROP_SHORT);
    datagram = next_to(port, WIRE_KIND_MASK);
    require_drop(&datagram, WIRE_DROP_KIND);

    datagram = next_to(port, WIRE_BYE);
    datagram.header.tag++;
    require_drop(&datagram, WIRE_DROP_CONNECTION);
    datagram = next_to(port, WIRE_BYE);
    datagram.header.slot = UINT16_MAX;
    require_drop(&datagram, WIRE_DROP_CONNECTION);
    datagram = next_to(port, WIRE_BYE);
    datagram.ip = RACK_STRANGER;
    require_drop(&datagram, WIRE_DROP_CONNECTION);

    datagram = next_to(port, WIRE_DATA);
    datagram.header.stream = 999;
    require_drop(&datagram, WIRE_DROP_STREAM);
    datagram.header.sequence--;
    require_drop(&datagram, WIRE_DROP_DUPLICATE);
    datagram.header.sequence += 1 + PATH_DATA_SPAN;
    require_drop(&datagram, WIRE_DROP_WINDOW);
    require_working(rack.clients);

    datagram = next_to(port, WIRE_NOTE);
    datagram.header.packet += UINT16_MAX;
    rack_inject(&datagram);
    datagram.header.packet = 0;
    require_drop(&datagram, WIRE_DROP_STALE);
}
END_TEST

enum mistake {
    PART_OF_A_NUMBER,
    TOO_LONG,
    NO_SUCH_OPERATOR,
    NO_SUCH_TYPE,
    BEYOND_CREDIT,
    BEFORE_STABLE,
    SAME_OFFSET_AGAIN,
    RESULTS_NEVER_SENT,
    MISTAKES
};

static enum mistake mistake;

static bool make_mistake(struct datagram *datagram)
{
    struct wire_header *header = &datagram->header;

    if (datagram->udp_port == DEFAULT_UDP_PORT || header->kind != WIRE_DATA || header->offset != 2)
        return true;
    datagram->length += mistake == PART_OF_A_NUMBER ? -1 : mistake == TOO_LONG ? 4000 : 0;
    header->code |= mistake == NO_SUCH_OPERATOR ? 0xFF : mistake == NO_SUCH_TYPE ? 0x7F00 : 0;
    header->offset += mistake == BEYOND_CREDIT ? LIMIT_WINDOW_MAX : mistake == BEFORE_STABLE ? -3 : 0;
    header->offset -= mistake == SAME_OFFSET_AGAIN;
    header->mark += mistake == RESULTS_NEVER_SENT ? 1000 : 0;
    return true;
}

static void require_failure(const char *text)
{
    rack_run(SECOND);
    ck_assert_str_eq(partner->membership.failure.text, text);
    ck_assert_str_eq(faulty->membership.failure.text, text);
    ck_assert_int_eq(partner->membership.failure.fault, FAULT_MISMATCH);
}

START_TEST(bad_data_fails_its_group_and_names_the_rank)
{
    mistake = _i;
    faulty->tamper = make_mistake;
    rack_allreduce(faulty);
    require_failure("rank 1 sent data that is not valid");
    ck_assert_uint_ge(drops(DATA_PORT, WIRE_DROP_PAYLOAD) + host_drops(rack.workers[1], WIRE_DROP_PAYLOAD),
                      1);
}
END_TEST

START_TEST(data_that_does_not_match_an_agreed_call_names_both_ranks)
{
    mistake = _i;
    faulty->tamper = make_mistake;
    rack_allreduce(partner);
    rack_allreduce(faulty);
    require_failure("rank 0 and rank 1 sent data of different lengths or operators within one call");
}
END_TEST

static bool shorten_on_second_lane(struct datagram *datagram)
{
    const struct wire_header *header = &datagram->header;

    if (datagram->udp_port == faulty->membership.member.lanes[1].stream.path->config.peer.udp_port &&
        header->kind == WIRE_DATA && header->offset == 2) {
        datagram->length -= 4;
        faulty->tamper = NULL;
    }
    return true;
}

START_TEST(data_that_differs_only_on_a_later_lane_fails_the_group_too)
{
    faulty->tamper = shorten_on_second_lane;
    rack_allreduce(partner);
    rack_allreduce(faulty);
    rack_run(SECOND);
    require_failure("rank 0 and rank 1 sent data of different lengths or operators within one call");
}
END_TEST

static bool garble_message(struct datagram *datagram)
{
    if (datagram->udp_port == DEFAULT_UDP_PORT && datagram->header.kind == WIRE_DATA) {
        datagram->payload[0] = MESSAGE_OPTIONAL - 1;
        faulty->tamper = NULL;
    }
    return true;
}

START_TEST(a_message_that_cannot_be_read_ends_the_connection)
{
    faulty->tamper = garble_message;
    channel_send(&faulty->session.channel, &(struct message){.kind = MESSAGE_BELOW});
    rack_run(SECOND);
    ck_assert_str_eq(partner->membership.failure.text,
                     "rank 1 died: its process sent a message that could not be read");
    ck_assert_uint_eq(drops(DEFAULT_UDP_PORT, WIRE_DROP_PAYLOAD), 1);
}
END_TEST

/* For rank 0 of two, in a group of its own. */
static struct message offer(uint32_t ticket)
{
    struct message message = {.kind = MESSAGE_OFFER,
                              .offer = {.id.ticket = ticket,
                                        .size = 2,
                                        .ranks.bits = {1},
                                        .patience_ms = UINT32_MAX,
                                        .capacity = {wire_chunk_size(RACK_MTU), 1, 1}}};

    snprintf(message.offer.key.name, sizeof message.offer.key.name, "%u", ticket);
    return message;
}

START_TEST(a_host_cannot_speak_as_a_switch)
{
    static struct message messages[5];

    messages[0] = messages[1] = offer(100);
    messages[0].offer.id.leaf = 1;
    messages[1].offer.ranks.bits[0] = 3;
    messages[2].kind = MESSAGE_BELOW;
    messages[3].kind = MESSAGE_REJECT;
    messages[4] = (struct message){.kind = MESSAGE_ROUTES, .routes.capacity = messages[0].offer.capacity};
    for (unsigned i = 0; i < 5; i++)
        channel_send(&faulty->session.channel, &messages[i]);
    rack_run(SECOND);
    ck_assert_uint_eq(drops(DEFAULT_UDP_PORT, WIRE_DROP_PAYLOAD), 5);
    ck_assert_uint_eq(rack.manager->claim_count, 0);
    require_working(rack.clients);
}
END_TEST

START_TEST(one_host_cannot_take_every_place_for_waiting_ranks)
{
    static struct membership extra = {.key.name = "extra", .size = 1, .nonce = 99}, other;

    other = extra;
    for (uint32_t ticket = 100; ticket < 100 + LIMIT_RANKS; ticket++) {
        struct message message = offer(ticket);

        channel_send(&faulty->session.channel, &message);
    }
    session_join(&faulty->session, &extra, rack.now);
    session_join(&partner->session, &other, rack.now);
    rack_run(100 * MILLISECOND);
    ck_assert_str_eq(
        extra.failure.text,
        "switch leaf0 has reached its limit of 4096 ranks of one process waiting for groups to form");
    ck_assert_int_eq(other.state, MEMBERSHIP_SEALED);
}
END_TEST

static uint16_t frozen_ack;

static bool acknowledge_nothing(struct datagram *datagram)
{
    if (datagram->udp_port == DEFAULT_UDP_PORT)
        datagram->header.ack = frozen_ack;
    return true;
}

START_TEST(answers_that_a_host_does_not_take_do_not_pile_up)
{
    const struct channel *channel =
        &rack.manager->slots[faulty->session.channel.path.config.peer_slot]->channel;
    const unsigned asked = 5000;

    frozen_ack = faulty->session.channel.path.expected;
    faulty->tamper = acknowledge_nothing;
    for (uint32_t ticket = 100; ticket < 100 + asked; ticket++) {
        struct message message = offer(ticket);

        channel_send(&faulty->session.channel, &message);
        message = (struct message){.kind = MESSAGE_WITHDRAW,
                                   .verdict = {.id.ticket = ticket, .failure.fault = FAULT_RANK_LEFT}};
        channel_send(&faulty->session.channel, &message);
    }
    rack_run(SECOND);
    ck_assert_uint_lt(channel->queued - channel->freed, asked / 2);

    faulty->tamper = NULL;
    rack_run(5 * SECOND);
    ck_assert(channel_drained(channel) && channel->queued >= asked);
    require_working(rack.clients);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("faulty");
    TCase *tests = tcase_create("client");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, drops_are_counted_by_reason_and_do_no_harm, DEFAULT_UDP_PORT, DATA_PORT + 1);
    tcase_add_loop_test(tests, bad_data_fails_its_group_and_names_the_rank, 0, MISTAKES);
    tcase_add_loop_test(tests, data_that_does_not_match_an_agreed_call_names_both_ranks, 0, TOO_LONG + 1);
    tcase_add_test(tests, data_that_differs_only_on_a_later_lane_fails_the_group_too);
    tcase_add_test(tests, a_message_that_cannot_be_read_ends_the_connection);
    tcase_add_test(tests, a_host_cannot_speak_as_a_switch);
    tcase_add_test(tests, one_host_cannot_take_every_place_for_waiting_ranks);
    tcase_add_test(tests, answers_that_a_host_does_not_take_do_not_pile_up);
    suite_add_tcase(suite, tests);
    return suite;
}
