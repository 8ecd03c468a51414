/* The transport between two ends joined by a link that loses, repeats and reorders what a test picks. */
#include "proto/path.h"
#include "test/unit/unit.h"

#define HOP (50 * MICROSECOND)

enum {
    STREAM = 7,
    BURST = 8,
    QUEUE = 4 * PATH_DATA_SPAN,
    PIECES_MAX = 200000,
    DATAGRAM_MAX = WIRE_HEADER_SIZE + 8 + PATH_DATA_SPAN / 8,
};

struct datagram {
    uint8_t bytes[DATAGRAM_MAX];
    uint16_t length;
};

/* Piece n carries the number n. In the masks, bit n stands for the nth datagram that this end sends. */
struct end {
    struct outlet outlet;
    struct path path;
    struct stream stream;
    struct flight flights[PATH_DATA_SPAN];
    struct counter drops[WIRE_DROP_COUNT];
    uint64_t lose, repeat;
    unsigned lose_every;
    bool reverse, congest, asleep;
    unsigned wanted, taken, delivered, sent, queued;
    struct datagram queue[QUEUE];
};

static struct end sender, receiver;
static uint32_t numbers[PIECES_MAX];
static bool seen[PIECES_MAX];
static uint64_t now;

static struct end *end_of(struct stream *stream)
{
    return container_of(stream, struct end, stream);
}

static unsigned backlog(struct stream *stream)
{
    return end_of(stream)->wanted - end_of(stream)->taken;
}

static bool retake(struct stream *stream, uint32_t offset, struct piece *piece)
{
    (void)stream;
    numbers[offset] = offset;
    *piece = (struct piece){&numbers[offset], offset, sizeof *numbers, 0};
    return true;
}

static unsigned take(struct stream *stream, struct piece *pieces, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        retake(stream, end_of(stream)->taken++, &pieces[i]);
    return count;
}

static void receive(struct stream *stream, uint16_t offset, uint16_t code, const struct incoming *run,
                    unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        uint32_t number;

        memcpy(&number, run[i].data + WIRE_HEADER_SIZE, sizeof number);
        if (seen[number] || code || (uint16_t)number != offset + i)
            ck_abort_msg("piece %u came twice or in the wrong place", number);
        seen[number] = true;
    }
    end_of(stream)->delivered += count;
}

static void heard(struct stream *stream)
{
    (void)stream;
}

static const struct stream_ops ops = {backlog, take, retake, receive, heard};

static void enqueue(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                    unsigned count)
{
    struct end *end = container_of(outlet, struct end, outlet);

    (void)to;
    for (unsigned i = 0; i < count; i++, end->sent++) {
        uint64_t bit = end->sent < 64 ? UINT64_C(1) << end->sent : 0;
        bool lost = end->lose & bit || (end->lose_every && end->sent % end->lose_every == 0);
        struct datagram datagram = {.length = WIRE_HEADER_SIZE + burst[i].length};

        memcpy(datagram.bytes, burst[i].header, WIRE_HEADER_SIZE);
        if (burst[i].length)
            memcpy(datagram.bytes + WIRE_HEADER_SIZE, burst[i].payload, burst[i].length);
        if (end->queued + 2 > QUEUE)
            ck_abort_msg("the link is flooded");
        for (unsigned copies = lost ? 0 : end->repeat & bit ? 2 : 1; copies; copies--)
            end->queue[end->queued++] = datagram;
    }
}

static void open_end(struct end *end)
{
    struct path_config config = {.outlet = &end->outlet,
                                 .peer.mtu = 1500,
                                 .span = PATH_DATA_SPAN,
                                 .window = PATH_DATA_SPAN,
                                 .peer_delay = PATH_DELAY,
                                 .drops = end->drops};

    memset(end, 0, sizeof *end);
    end->outlet.send = enqueue;
    end->stream = (struct stream){.ops = &ops, .id = STREAM, .burst = BURST};
    path_init(&end->path, &config, end->flights);
    stream_open(&end->stream, &end->path, 0);
}

static void set_up(void)
{
    now = SECOND;
    memset(seen, 0, sizeof seen);
    open_end(&sender);
    open_end(&receiver);
}

static void carry(struct end *from, struct end *to)
{
    static struct incoming arrivals[QUEUE];

    while (!from->asleep && path_send(&from->path, now))
        continue;
    now += HOP;
    if (to->asleep)
        return;
    for (unsigned i = 0; i < from->queued; i++) {
        const struct datagram *datagram = &from->queue[from->reverse ? from->queued - 1 - i : i];

        arrivals[i] = (struct incoming){
            .data = datagram->bytes, .length = datagram->length, .congested = from->congest};
    }
    for (unsigned i = 0; i < from->queued;)
        i += path_receive(&to->path, &arrivals[i], from->queued - i, now);
    from->queued = 0;
}

static void run_for(uint64_t duration)
{
    for (uint64_t end = now + duration; now < end;) {
        carry(&sender, &receiver);
        carry(&receiver, &sender);
    }
}

static void offer(unsigned count)
{
    sender.wanted += count;
    stream_wake(&sender.stream);
}

/* Returns how long it took for everything to arrive. Both ends must then fall silent. */
static uint64_t finish(void)
{
    uint64_t began = now;

    while (receiver.delivered < sender.wanted && now - began < 60 * SECOND)
        run_for(HOP);
    uint64_t took = now - began;
    run_for(SECOND);
    ck_assert_uint_eq(receiver.delivered, sender.wanted);
    ck_assert_uint_eq(sender.path.in_flight, 0);
    ck_assert(path_deadline(&sender.path) == NEVER && path_deadline(&receiver.path) == NEVER);
    return took;
}

static uint64_t resent(void)
{
    return counter_get(&sender.path.resent);
}

START_TEST(a_clean_link_costs_one_acknowledgement)
{
    offer(20);
    finish();
    ck_assert_uint_eq(sender.sent, 20);
    ck_assert_uint_eq(receiver.sent, 1);
}
END_TEST

START_TEST(a_gap_is_repaired_without_a_timer)
{
    sender.lose = 1 << 3;
    offer(20);
    ck_assert_uint_lt(finish(), PATH_DELAY);
    ck_assert_uint_eq(resent(), 1);
}
END_TEST

/* A gap, a tail, and a burst that arrives backwards. */
START_TEST(both_ends_count_what_was_lost_and_nothing_else)
{
    static const uint64_t losses[] = {1 << 3 | 1 << 9, 1 << 18 | 1 << 19, 0};
    const struct path_meter *meter = &receiver.path.meter;
    unsigned lost = __builtin_popcountll(losses[_i]);

    offer(1);
    finish();
    sender.lose = losses[_i] << 1;
    sender.reverse = !lost;
    offer(20);
    finish();
    ck_assert_uint_eq(counter_get(&meter->skipped) - counter_get(&meter->overtaken), lost);
    ck_assert_uint_eq(counter_get(&receiver.stream.repaired), lost);
    ck_assert_uint_eq(counter_get(&sender.stream.resent), lost);
    ck_assert_uint_eq(counter_get(&sender.path.meter.tx_arrived), 21);
    ck_assert_uint_eq(counter_get(&sender.path.meter.tx_bytes), 21 * (WIRE_HEADER_SIZE + sizeof *numbers));
    ck_assert_uint_eq(counter_get(&meter->rx_bytes), counter_get(&sender.path.meter.tx_bytes));
}
END_TEST

START_TEST(a_lost_repair_is_repaired)
{
    sender.lose = 1 << 3 | 1 << 20;
    offer(20);
    finish();
    ck_assert_uint_eq(resent(), 2);
}
END_TEST

START_TEST(a_lost_acknowledgement_resends_nothing)
{
    receiver.lose = 1;
    offer(5);
    finish();
    ck_assert_uint_eq(receiver.sent, 2);
    ck_assert_uint_eq(resent(), 0);
}
END_TEST

START_TEST(waiting_for_a_probe_does_not_count_as_round_trip)
{
    receiver.lose = 0x5555555555555555;
    for (unsigned i = 0; i < 10; i++) {
        offer(5);
        finish();
    }
    ck_assert_uint_le(sender.path.congestion.round_trip, 2 * HOP);
}
END_TEST

START_TEST(a_lost_tail_is_found_by_a_probe)
{
    sender.lose = 1 << 4;
    offer(5);
    ck_assert_uint_lt(finish(), 10 * PATH_DELAY);
    ck_assert_uint_eq(resent(), 1);
}
END_TEST

START_TEST(any_losses_among_the_first_datagrams_are_repaired)
{
    for (unsigned lost_acks = 0; lost_acks < 4; lost_acks++) {
        set_up();
        sender.lose = _i;
        receiver.lose = lost_acks;
        offer(4);
        finish();
    }
}
END_TEST

START_TEST(reordered_datagrams_are_delivered_once)
{
    sender.reverse = true;
    offer(100);
    finish();
    ck_assert_uint_eq(resent(), 0);
}
END_TEST

START_TEST(duplicates_are_dropped_and_counted)
{
    sender.repeat = 1 << 0 | 1 << 5;
    sender.lose = 1 << 2; /* so that one of them lies beyond a gap */
    offer(20);
    finish();
    ck_assert_uint_eq(counter_get(&receiver.drops[WIRE_DROP_DUPLICATE]), 2);
}
END_TEST

START_TEST(a_slow_peer_is_sent_nothing_twice)
{
    receiver.asleep = true;
    offer(20);
    run_for(5 * SECOND);
    ck_assert_uint_lt(sender.sent, 20 + 30);
    receiver.asleep = false;
    finish();
    ck_assert_uint_eq(resent(), 0);
}
END_TEST

START_TEST(the_window_shrinks_by_what_went_wrong)
{
    static const struct {
        uint64_t lose;
        bool congest;
        unsigned eighths;
    } cases[] = {{0, false, 8}, {1 << 2, false, 7}, {7 << 2, false, 4}, {0, true, 6}};
    unsigned before = sender.path.congestion.window;

    sender.lose = cases[_i].lose;
    sender.congest = cases[_i].congest;
    offer(20);
    finish();
    ck_assert_uint_eq(sender.path.congestion.window, before * cases[_i].eighths / 8);
}
END_TEST

START_TEST(the_window_grows_while_it_is_used)
{
    offer(20000);
    finish();
    ck_assert_uint_ge(sender.path.congestion.window, PATH_DATA_SPAN);
}
END_TEST

START_TEST(the_receivers_window_bounds_what_is_in_flight)
{
    sender.path.config.window = 16;
    offer(1000);
    while (receiver.delivered < sender.wanted) {
        unsigned before = receiver.delivered;

        run_for(HOP);
        ck_assert_uint_le(receiver.delivered - before, 16);
        ck_assert_uint_lt(now, 2 * SECOND);
    }
}
END_TEST

START_TEST(a_socket_buffer_backs_its_window)
{
    /* Linux charges 2,304 bytes for a full datagram at MTU 1500. */
    ck_assert_uint_le(path_window(212992, 1500, 1) * 2304, 212992);
    ck_assert_uint_ge(path_window(212992, 1500, 1), 80);
    ck_assert_uint_le(path_window(212992, 1500, 4) * 4 * 2304, 212992);
    ck_assert_uint_eq(path_window(0, 9000, 16), 1);
    ck_assert_uint_eq(path_window(UINT32_MAX, 1280, 1), PATH_DATA_SPAN);
}
END_TEST

START_TEST(numbers_wrap_under_loss)
{
    sender.lose_every = 101;
    receiver.lose_every = 7;
    offer(PIECES_MAX);
    finish();
}
END_TEST

START_TEST(a_copy_from_before_the_wrap_is_not_taken_for_new)
{
    offer(1);
    path_send(&sender.path, now);
    struct datagram first = sender.queue[0];
    offer(UINT16_MAX);
    finish();
    path_receive(&receiver.path, &(struct incoming){.data = first.bytes, .length = first.length}, 1, now);
    ck_assert_uint_eq(counter_get(&receiver.drops[WIRE_DROP_STALE]), 1);
    ck_assert_uint_eq(receiver.delivered, UINT16_MAX + 1);
}
END_TEST

START_TEST(marks_cross_32_bits_and_survive_loss)
{
    const uint64_t start = UINT32_MAX - 1;

    for (struct end *end = &sender; end; end = end == &sender ? &receiver : NULL) {
        stream_close(&end->stream);
        stream_open(&end->stream, &end->path, start);
    }
    sender.lose = 1;
    stream_tell(&sender.stream, start + 5, start + 5 + UINT16_MAX, false);
    finish();
    ck_assert_uint_eq(receiver.stream.peer_mark, start + 5);
    ck_assert_uint_eq(receiver.stream.peer_credit, start + 5 + UINT16_MAX);
}
END_TEST

START_TEST(marks_arrive_although_the_repair_that_bore_them_was_a_duplicate)
{
    offer(BURST);
    while (path_send(&sender.path, now))
        continue;
    struct datagram late = sender.queue[0];
    sender.queue[0] = sender.queue[--sender.queued];
    run_for(2 * HOP);
    ck_assert_uint_gt(sender.path.lost, 0);

    stream_tell(&sender.stream, 5, 9, false);
    sender.queue[sender.queued++] = late;
    finish();
    ck_assert_uint_eq(counter_get(&receiver.drops[WIRE_DROP_DUPLICATE]), 1);
    ck_assert_uint_eq(receiver.stream.peer_mark, 5);
}
END_TEST

START_TEST(data_waits_for_its_stream_to_open)
{
    stream_close(&receiver.stream);
    offer(3);
    run_for(20 * MILLISECOND);
    ck_assert_uint_ge(counter_get(&receiver.drops[WIRE_DROP_STREAM]), 3);
    stream_open(&receiver.stream, &receiver.path, 0);
    finish();
}
END_TEST

START_TEST(a_closed_stream_leaves_no_gap)
{
    sender.lose = 7;
    offer(3);
    run_for(HOP);
    stream_close(&sender.stream);
    sender.wanted = 0;
    finish();
    ck_assert_uint_eq(receiver.path.expected, 3);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("path");
    TCase *tests = tcase_create("link");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, a_clean_link_costs_one_acknowledgement);
    tcase_add_test(tests, a_gap_is_repaired_without_a_timer);
    tcase_add_loop_test(tests, both_ends_count_what_was_lost_and_nothing_else, 0, 3);
    tcase_add_test(tests, a_lost_repair_is_repaired);
    tcase_add_test(tests, a_lost_acknowledgement_resends_nothing);
    tcase_add_test(tests, waiting_for_a_probe_does_not_count_as_round_trip);
    tcase_add_test(tests, a_lost_tail_is_found_by_a_probe);
    tcase_add_loop_test(tests, any_losses_among_the_first_datagrams_are_repaired, 0, 64);
    tcase_add_test(tests, reordered_datagrams_are_delivered_once);
    tcase_add_test(tests, duplicates_are_dropped_and_counted);
    tcase_add_test(tests, a_slow_peer_is_sent_nothing_twice);
    tcase_add_loop_test(tests, the_window_shrinks_by_what_went_wrong, 0, 4);
    tcase_add_test(tests, the_window_grows_while_it_is_used);
    tcase_add_test(tests, the_receivers_window_bounds_what_is_in_flight);
    tcase_add_test(tests, a_socket_buffer_backs_its_window);
    tcase_add_test(tests, numbers_wrap_under_loss);
    tcase_add_test(tests, a_copy_from_before_the_wrap_is_not_taken_for_new);
    tcase_add_test(tests, marks_cross_32_bits_and_survive_loss);
    tcase_add_test(tests, marks_arrive_although_the_repair_that_bore_them_was_a_duplicate);
    tcase_add_test(tests, data_waits_for_its_stream_to_open);
    tcase_add_test(tests, a_closed_stream_leaves_no_gap);
    suite_add_tcase(suite, tests);
    return suite;
}
