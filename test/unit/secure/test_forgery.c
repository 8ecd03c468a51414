/* An encrypted job beside someone who sees its datagrams and can send from either end's address. */
#include "test/unit/manager/rack.h"

enum {
    RECORDED_MAX = 512
};

static struct datagram recorded[RECORDED_MAX];
static unsigned recorded_count;
static struct client *ranks[2];

static bool record(struct datagram *datagram)
{
    if (recorded_count < RECORDED_MAX)
        recorded[recorded_count++] = *datagram;
    return true;
}

static void sum(void)
{
    rack_allreduce(ranks[0]);
    rack_allreduce(ranks[1]);
    rack_run(100 * MILLISECOND);
    rack_require_sum(ranks[0]);
    rack_require_sum(ranks[1]);
}

static void start(void)
{
    rack_open_encrypted();
    recorded_count = 0;
    rack.clients[0].tamper = record;
    for (unsigned i = 0; i < 2; i++)
        ranks[i] = rack_join(i, "job", i, 2);
    sum();
    rack.clients[0].tamper = NULL;
}

static void require_undisturbed(void)
{
    sum();
    ck_assert_uint_eq(ranks[0]->membership.epoch, 1);
    ck_assert_uint_eq(session_totals(&ranks[0]->session).connections, 1);
}

static uint64_t drops(enum wire_drop reason)
{
    return manager_drops(rack.manager, reason) + host_drops(rack.workers[0], reason) +
           host_drops(rack.workers[1], reason);
}

START_TEST(a_recording_played_again_changes_nothing)
{
    unsigned encrypted = 0;

    for (unsigned i = 0; i < recorded_count; i++) {
        encrypted += recorded[i].header.kind > WIRE_RESET;
        rack_inject(&recorded[i]);
    }
    ck_assert_uint_gt(encrypted, 100);
    ck_assert_uint_eq(drops(WIRE_DROP_REPLAY), encrypted);
    require_undisturbed();
    rack_run(6 * SECOND); /* the replayed CONNECT's connection, which nobody can use */
    ck_assert_uint_eq(rack_connections(), 2);
}
END_TEST

/* Every kind, with and without a trailer, and with a packet number that would leave real ones behind. */
static struct datagram forgery(int index)
{
    const struct path_config *config = &ranks[0]->session.channel.path.config;

    return (struct datagram){.udp_port = DEFAULT_UDP_PORT,
                             .length = index % 2 ? WIRE_TRAILER_SIZE : 0,
                             .header = {.kind = WIRE_RESET + index / 2,
                                        .flags = index % 2 ? WIRE_TRAILER : 0,
                                        .slot = config->peer_slot,
                                        .tag = config->tag,
                                        .packet = UINT64_C(1) << 40}};
}

static void tell_rank(const struct datagram *datagram)
{
    uint8_t bytes[WIRE_HEADER_SIZE + WIRE_TRAILER_SIZE] = {0};
    struct session *session = &ranks[0]->session;

    wire_encode(bytes, &datagram->header);
    session_receive(session,
                    &(struct incoming){bytes, session->dialer.peer.ip, datagram->udp_port,
                                       WIRE_HEADER_SIZE + datagram->length, 0, false},
                    1, rack.now);
}

START_TEST(neither_end_heeds_a_datagram_made_without_the_key)
{
    struct datagram forged = forgery(_i);

    for (unsigned port = 0; port <= RACK_WORKERS; port++, forged.udp_port++) {
        rack_inject(&forged);
        tell_rank(&forged);
    }
    ck_assert_uint_ge(drops(WIRE_DROP_FORGED), RACK_WORKERS);
    ck_assert_uint_eq(counter_get(&ranks[0]->session.drops[WIRE_DROP_FORGED]), 1 + RACK_WORKERS);
    require_undisturbed();
}
END_TEST

START_TEST(a_stream_of_resets_does_not_end_an_idle_connection)
{
    struct datagram reset = forgery(0);

    for (unsigned i = 0; i < 200; i++) {
        tell_rank(&reset);
        rack_run(10 * MILLISECOND);
    }
    require_undisturbed();
}
END_TEST

static bool race_from_elsewhere(struct datagram *datagram)
{
    struct datagram copy = *datagram;

    copy.ip = RACK_STRANGER;
    rack_inject(&copy);
    return true;
}

START_TEST(a_copy_from_another_address_does_not_move_the_connection)
{
    ranks[0]->tamper = race_from_elsewhere;
    require_undisturbed();
    ck_assert_uint_gt(drops(WIRE_DROP_CONNECTION), 100);
    ck_assert_uint_eq(rack.last_to_stranger.length, 0);
}
END_TEST

START_TEST(a_real_goodbye_is_heeded)
{
    session_close(&rack_connect(2)->session);
    rack.clients[2].started = false;
    ck_assert_uint_eq(rack_connections(), 3);
    rack_run(MILLISECOND);
    ck_assert_uint_eq(rack_connections(), 2);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("forgery");
    TCase *tests = tcase_create("forgery");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, start, rack_close);
    tcase_add_test(tests, a_recording_played_again_changes_nothing);
    tcase_add_loop_test(tests, neither_end_heeds_a_datagram_made_without_the_key, 0,
                        2 * (WIRE_VOID - WIRE_RESET + 1));
    tcase_add_test(tests, a_stream_of_resets_does_not_end_an_idle_connection);
    tcase_add_test(tests, a_copy_from_another_address_does_not_move_the_connection);
    tcase_add_test(tests, a_real_goodbye_is_heeded);
    suite_add_tcase(suite, tests);
    return suite;
}
