/* Control messages and the handshake as bytes: what is written is read back, and nothing less is taken. */
#include "proto/handshake.h"
#include "proto/message.h"
#include "test/unit/unit.h"

#include <stdlib.h>

/* Static, so that padding is zero and whole structs can be compared. Only fields that travel are set. */
static const struct message messages[] = {
    {.kind = MESSAGE_OFFER,
     .offer = {.id = {1, 2},
               .leaf_name = "leaf0",
               .version = 3,
               .key = {"tenant", "jöb", "name"},
               .roster = UINT64_MAX,
               .nonces = 5,
               .size = 70,
               .ranks = {{6, 1 << 5}},
               .epoch = 7,
               .patience_ms = 8,
               .capacity = {1440, 16, 2},
               .layout = {9, 1216, 2},
               .have = {UINT64_C(1) << 40, 10},
               .view = {{2, {11, 12}}, {{1, {13}}}, {8928, 4, 1}, 14}}},
    {.kind = MESSAGE_SEAL,
     .seal = {.stream = 1,
              .key = {"tenant", "", "name"},
              .root = "spine1",
              .outline = "[]",
              .roster = 2,
              .epoch = 3,
              .size = LIMIT_RANKS,
              .layout = {4, 1440, 2},
              .first_shard = 1,
              .start = {5, 6},
              .branch_count = 2,
              .branches = {{{7, 8}, 9, 10, 0, 11}, {{12, 13}, 14, 0, LIMIT_RANKS - 1, 1}}}},
    {.kind = MESSAGE_WITHDRAW, .verdict = {{1, 2}, {"t", "j", "n"}, 3, {FAULT_RANK_LEFT, "left"}}},
    {.kind = MESSAGE_REJECT, .verdict = {.id = {0, 2}, .roster = 3}},
    {.kind = MESSAGE_END, .end = {1, 2, {FAULT_RANK_DIED, "rank 3 died"}}},
    {.kind = MESSAGE_ROUTES, .routes = {{1, {2}}, {1440, 3, 4}, 5}},
    {.kind = MESSAGE_BELOW, .below = 6},
    {.kind = MESSAGE_OPEN, .opening = {1, "space", 2}},
    {.kind = MESSAGE_OPENED, .opened = {1, {FAULT_FULL, "is full"}, 2, 3, 4, 5, 6, 1, 1, 7}},
    {.kind = MESSAGE_CLOSE, .opening = {.ticket = 1}},
    {.kind = MESSAGE_LAG, .lag = {1, 2, 3, 4, "leaf", 5, 6, LINK_THROTTLED}},
    {.kind = MESSAGE_ROLLCALL, .rollcall = {.call = 1, .hops = 2}},
    {.kind = MESSAGE_REPORT, .rollcall = {1, 2, 3, {4, 5, 6}}},
};

static const struct handshake handshakes[] = {
    {.kind = WIRE_HELLO, .flags = WIRE_SEEK_LEAF, .nonce = 1},
    {.kind = WIRE_CHALLENGE, .nonce = 1, .cookie = 2, .mtu = 9000},
    {.kind = WIRE_CONNECT,
     .nonce = 1,
     .cookie = 2,
     .slot = 3,
     .name = "tenant",
     .role = ROLE_HOST,
     .timeout_ms = 4,
     .receive_buffer = 5},
    {.kind = WIRE_WELCOME, .nonce = 1, .slot = 2, .name = "leaf0", .tag = 3},
    {.kind = WIRE_REFUSE, .nonce = 1, .failure = {FAULT_REFUSED, "is full"}},
};

static uint8_t bytes[MESSAGE_SIZE_MAX];
static struct message message, parsed;

/* From the heap and of the exact size, so that a sanitizer sees a read past the end. */
static uint8_t *cut_to(size_t length)
{
    uint8_t *copy = malloc(length ? length : 1);

    ck_assert_ptr_nonnull(copy);
    return memcpy(copy, bytes, length);
}

static bool reads(size_t length)
{
    uint8_t *copy = cut_to(length);
    bool good = message_read(&parsed, copy, length);

    free(copy);
    return good;
}

static size_t write_sample(unsigned index)
{
    memcpy(&message, &messages[index], sizeof message);
    return message_write(&message, bytes);
}

START_TEST(a_message_is_read_as_written)
{
    size_t length = write_sample(_i);

    ck_assert(reads(length));
    ck_assert_mem_eq(&parsed, &messages[_i], sizeof parsed);
    ck_assert_msg(reads(length + 10), "a later version may add fields");
}
END_TEST

START_TEST(every_truncated_message_is_refused)
{
    for (size_t length = write_sample(_i); length-- > 0;)
        ck_assert_msg(!reads(length), "%zu bytes were taken", length);
}
END_TEST

START_TEST(the_largest_message_fits)
{
    struct seal *seal = &message.seal;

    write_sample(1);
    memset(&seal->key, 'x', sizeof seal->key);
    memset(seal->root, 'x', sizeof seal->root);
    memset(seal->outline, 'x', sizeof seal->outline);
    seal->layout.lanes = LIMIT_SHARDS;
    seal->branch_count = SEAL_BRANCHES_MAX;
    seal->branches[SEAL_BRANCHES_MAX - 1].rank_count = 77;
    ck_assert(reads(message_write(&message, bytes)));
    ck_assert_uint_eq(parsed.seal.branches[SEAL_BRANCHES_MAX - 1].rank_count, 77);
}
END_TEST

/* What the manager relies on, whichever byte of an offer is wrong. */
START_TEST(an_offer_that_is_taken_is_within_the_limits)
{
    const struct offer *offer = &parsed.offer;
    size_t length = write_sample(0);
    unsigned refused = 0;

    for (size_t at = 1; at < length; at++) {
        for (unsigned bit = 0; bit < 8; bit++) {
            bytes[at] ^= 1 << bit;
            if (reads(length))
                ck_assert(offer->size <= LIMIT_RANKS && ranks_lowest(&offer->ranks) < offer->size &&
                          offer->layout.lanes <= LIMIT_SHARDS && offer->capacity.shards > 0 &&
                          offer->capacity.chunk_size % WIRE_CHUNK_ALIGN == 0 &&
                          offer->capacity.chunk_size <= LIMIT_MTU_MAX &&
                          offer->view.parents.count <= LIMIT_PARENTS);
            else
                refused++;
            bytes[at] ^= 1 << bit;
        }
    }
    ck_assert_uint_gt(refused, 0);
}
END_TEST

START_TEST(an_unknown_kind_is_refused)
{
    memset(bytes, 0, sizeof bytes);
    ck_assert(!reads(sizeof bytes));
    bytes[0] = MESSAGE_OPTIONAL - 1;
    ck_assert(!reads(sizeof bytes));
    bytes[0] = UINT8_MAX;
    ck_assert_msg(reads(sizeof bytes), "unless it is optional");
}
END_TEST

START_TEST(a_later_releases_status_is_a_refusal)
{
    message = (struct message){.kind = MESSAGE_END, .end.failure = {FAULT_OVERFLOW + 1, "a new cause"}};
    ck_assert(reads(message_write(&message, bytes)));
    ck_assert_int_eq(parsed.end.failure.fault, FAULT_REFUSED);
    ck_assert_str_eq(parsed.end.failure.text, "a new cause");
}
END_TEST

START_TEST(a_peers_reason_is_made_safe_to_show)
{
    message = (struct message){.kind = MESSAGE_END, .end.failure = {FAULT_REFUSED, "a\033[2Jb\n"}};
    ck_assert(reads(message_write(&message, bytes)));
    ck_assert_str_eq(parsed.end.failure.text, "a?[2Jb?");
}
END_TEST

static void capture(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                    unsigned count)
{
    (void)outlet;
    (void)to;
    ck_assert_uint_eq(count, 1);
    memcpy(bytes, burst->header, WIRE_HEADER_SIZE);
    memcpy(bytes + WIRE_HEADER_SIZE, burst->payload, burst->length);
}

static bool reads_handshake(struct handshake *handshake, size_t length)
{
    uint8_t *copy = cut_to(length);
    bool good = handshake_read(handshake, copy, length);

    free(copy);
    return good;
}

START_TEST(a_handshake_is_read_whole_or_not_at_all)
{
    struct handshake sent = handshakes[_i], got;
    size_t length = WIRE_HEADER_SIZE;

    handshake_send(&(struct outlet){capture}, &(struct peer){0}, &sent, LIMIT_MTU_MIN);
    while (!reads_handshake(&got, length))
        ck_assert_uint_lt(length++, LIMIT_MTU_MIN);
    /* Every sample ends in a byte that is not zero, so the shortest that is taken must have them all. */
    ck_assert(got.kind == sent.kind && got.flags == sent.flags && got.nonce == sent.nonce &&
              got.cookie == sent.cookie && got.mtu == sent.mtu && got.slot == sent.slot &&
              got.role == sent.role && got.timeout_ms == sent.timeout_ms && got.tag == sent.tag &&
              got.receive_buffer == sent.receive_buffer && got.failure.fault == sent.failure.fault);
    ck_assert_str_eq(got.name, sent.name);
    ck_assert_str_eq(got.failure.text, sent.failure.text);
}
END_TEST

START_TEST(a_connect_needs_a_role_and_a_timeout)
{
    struct handshake bad[] = {handshakes[2], handshakes[2], handshakes[2]}, got;

    bad[0].role = ROLE_SWITCH + 1;
    bad[1].timeout_ms = 0;
    bad[2].timeout_ms = LIMIT_TIMEOUT_MS + 1;
    handshake_send(&(struct outlet){capture}, &(struct peer){0}, &bad[_i], LIMIT_MTU_MIN);
    ck_assert(!reads_handshake(&got, LIMIT_MTU_MIN));
}
END_TEST

START_TEST(the_header_is_in_network_order)
{
    struct wire_header header = {WIRE_DATA,  WIRE_ACK_NOW, 0x0203, 0x04050607, 0x08090A0B0C0D, 0x0E0F,
                                 0x10111213, 0x1415,       0x1617, 0x18191A1B, 0x1C1D,         0x1E1F};
    uint8_t again[WIRE_HEADER_SIZE];

    wire_encode(bytes, &header);
    ck_assert_uint_eq(bytes[0], WIRE_VERSION);
    ck_assert_uint_eq(bytes[1], WIRE_DATA | WIRE_ACK_NOW);
    for (unsigned i = 2; i < WIRE_HEADER_SIZE; i++)
        ck_assert_uint_eq(bytes[i], i);
    header = wire_decode(bytes);
    wire_encode(again, &header);
    ck_assert_mem_eq(again, bytes, sizeof again);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("messages");
    TCase *tests = tcase_create("bytes");

    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, a_message_is_read_as_written, 0, sizeof messages / sizeof *messages);
    tcase_add_loop_test(tests, every_truncated_message_is_refused, 0, sizeof messages / sizeof *messages);
    tcase_add_test(tests, the_largest_message_fits);
    tcase_add_test(tests, an_offer_that_is_taken_is_within_the_limits);
    tcase_add_test(tests, an_unknown_kind_is_refused);
    tcase_add_test(tests, a_later_releases_status_is_a_refusal);
    tcase_add_test(tests, a_peers_reason_is_made_safe_to_show);
    tcase_add_loop_test(tests, a_handshake_is_read_whole_or_not_at_all, 0,
                        sizeof handshakes / sizeof *handshakes);
    tcase_add_loop_test(tests, a_connect_needs_a_role_and_a_timeout, 0, 3);
    tcase_add_test(tests, the_header_is_in_network_order);
    suite_add_tcase(suite, tests);
    return suite;
}
