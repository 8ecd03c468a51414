/* What a caller with a key believes, whatever comes back, and what a switch believes of a caller. */
#include "proto/dialer.h"
#include "test/unit/unit.h"

#include <sodium.h>

enum {
    SWITCH_IP = 9,
    SIZE = 1500 - WIRE_IP_UDP_SIZE,
    CONNECT_EDITS = 10,
    WELCOME_EDITS = 8,
};

static const struct shared_key key = {true, {1}}, other_key = {true, {2}};
static struct dialer dialer;
static struct secrets switch_secrets;

static bool answer(struct handshake handshake, uint64_t now)
{
    handshake.nonce = dialer.call.nonce;
    return dialer_receive(&dialer, &handshake, SWITCH_IP, SIZE, now);
}

static void challenge(void)
{
    answer((struct handshake){.kind = WIRE_CHALLENGE, .cookie = 77, .mtu = 1500}, 0);
}

static void dial(void)
{
    ck_assert_int_ge(sodium_init(), 0);
    dialer_init(&dialer, NULL, &(struct peer){.ip = SWITCH_IP, .mtu = 1500},
                &(struct handshake){.role = ROLE_HOST, .timeout_ms = 1000, .name = "a"},
                &(struct access_terms){key, PROTECTION_KEY});
    challenge();
}

static struct handshake welcome_with(const struct shared_key *switch_key, enum protection protection)
{
    struct handshake welcome = {
        .kind = WIRE_WELCOME, .nonce = dialer.call.nonce, .tag = 5, .name = "s", .protection = protection};

    ck_assert(proof_answer(switch_key, &dialer.call, &welcome, &switch_secrets));
    return welcome;
}

START_TEST(both_ends_get_the_same_secrets_and_never_again)
{
    ck_assert(proof_holds(&key, &dialer.call));
    struct handshake first = welcome_with(&key, PROTECTION_KEY);
    struct secrets before = switch_secrets;

    ck_assert(answer(first, 0));
    ck_assert_mem_eq(dialer.secrets.sending, before.receiving, KEY_SIZE);
    ck_assert_mem_eq(dialer.secrets.receiving, before.sending, KEY_SIZE);
    ck_assert_mem_ne(before.sending, before.receiving, KEY_SIZE);

    welcome_with(&key, PROTECTION_KEY); /* as a restarted switch would answer the same CONNECT */
    ck_assert_mem_ne(switch_secrets.sending, before.sending, KEY_SIZE);
    dialer.call.nonce--;
    dialer_restart(&dialer);
    challenge();
    ck_assert(!answer(first, 0));
}
END_TEST

START_TEST(every_field_of_a_connect_is_proved)
{
    struct handshake connect = dialer.call;

    connect.nonce += _i == 0;
    connect.cookie += _i == 1;
    connect.slot += _i == 2;
    connect.role += _i == 3;
    connect.timeout_ms += _i == 4;
    connect.receive_buffer += _i == 5;
    connect.protection += _i == 6;
    connect.half[31] ^= _i == 7;
    connect.name[0] ^= _i == 8;
    ck_assert(!proof_holds(_i == 9 ? &other_key : &key, &connect));
}
END_TEST

START_TEST(a_welcome_that_was_changed_or_made_without_the_key_is_ignored)
{
    struct handshake bad =
        welcome_with(_i == 0 ? &other_key : &key, _i == 1 ? PROTECTION_ENCRYPTION : PROTECTION_KEY);

    bad.protection -= _i == 1 || _i == 2;
    bad.slot += _i == 3;
    bad.tag += _i == 4;
    bad.name[0] ^= _i == 5;
    bad.half[0] ^= _i == 6;
    if (_i == 7)
        memset(bad.half, 0, KEY_SIZE);
    ck_assert(!answer(bad, 0) && dialer.unproven);
    ck_assert(answer(welcome_with(&key, PROTECTION_KEY), 0) && !dialer.unproven);
}
END_TEST

START_TEST(a_caller_that_requires_encryption_takes_no_less)
{
    dialer_set_terms(&dialer, &(struct access_terms){key, PROTECTION_ENCRYPTION});
    challenge();
    ck_assert(!answer(welcome_with(&key, PROTECTION_KEY), 0));
}
END_TEST

START_TEST(a_refusal_counts_only_if_no_welcome_follows)
{
    struct handshake refusal = {.kind = WIRE_REFUSE, .failure = {FAULT_REFUSED, "no"}};

    answer(refusal, 0);
    answer(refusal, _i ? 200 * MILLISECOND : 199 * MILLISECOND);
    ck_assert_int_eq(dialer.refusal.fault, _i ? FAULT_REFUSED : FAULT_NONE);
    ck_assert(answer(welcome_with(&key, PROTECTION_KEY), SECOND) == !_i);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("proof");
    TCase *tests = tcase_create("proof");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, dial, NULL);
    tcase_add_test(tests, both_ends_get_the_same_secrets_and_never_again);
    tcase_add_loop_test(tests, every_field_of_a_connect_is_proved, 0, CONNECT_EDITS);
    tcase_add_loop_test(tests, a_welcome_that_was_changed_or_made_without_the_key_is_ignored, 0,
                        WELCOME_EDITS);
    tcase_add_test(tests, a_caller_that_requires_encryption_takes_no_less);
    tcase_add_loop_test(tests, a_refusal_counts_only_if_no_welcome_follows, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
