/* AES-GCM against its published vectors, and what a path's cipher accepts. */
#include "proto/secure/cipher.h"
#include "proto/wire.h"
#include "test/unit/unit.h"

#include <sodium.h>

#define ZEROS "00000000000000000000000000000000"
#define KEY "feffe9928665731c6d6a8f9467308308"
#define NONCE "cafebabefacedbaddecaf888"
#define CLEAR                                                          \
    "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72" \
    "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39"
#define HIDDEN                                                         \
    "42831ec2217774244b7221b784d0d49ce3aa212f2c02a4e035c17e2329aca12e" \
    "21d514b25466931c7d8f6a5aac84aa051ba30b396a0aac973d58e091"

/* Test cases 1 to 4 of McGrew and Viega, "The Galois/Counter Mode of Operation (GCM)", appendix B: those with
 * a 128-bit key and a 96-bit nonce. */
static const struct {
    const char *key, *nonce, *header, *clear, *hidden_and_tag;
} vectors[] = {
    {ZEROS, "000000000000000000000000", "", "", "58e2fccefa7e3061367f1d57a4e7455a"},
    {ZEROS, "000000000000000000000000", "", ZEROS,
     "0388dace60b6a392f328c2b971b2fe78ab6e47d42cec13bdf53a67b21257bddf"},
    {KEY, NONCE, "", CLEAR "1aafd255", HIDDEN "473f59854d5c2af327cd64a62cf35abd2ba6fab4"},
    {KEY, NONCE, "feedfacedeadbeeffeedfacedeadbeefabaddad2", CLEAR,
     HIDDEN "5bc94fbc3221a5db94fae95ae7121a47"},
};

struct bytes {
    uint8_t data[128];
    size_t length;
};

static struct bytes from_hex(const char *text)
{
    struct bytes bytes = {0};

    ck_assert(!sodium_hex2bin(bytes.data, sizeof bytes.data, text, strlen(text), NULL, &bytes.length, NULL));
    return bytes;
}

START_TEST(the_published_vectors_hold)
{
    struct bytes nonce = from_hex(vectors[_i].nonce), header = from_hex(vectors[_i].header);
    struct bytes clear = from_hex(vectors[_i].clear), hidden = from_hex(vectors[_i].hidden_and_tag),
                 out = {0};
    struct gcm_text text = {nonce.data, header.data, header.length, clear.data, clear.length};
    struct gcm_key key;

    gcm_expand(&key, from_hex(vectors[_i].key).data);
    gcm_encrypt(&key, &text, out.data);
    ck_assert_mem_eq(out.data, hidden.data, sizeof out.data);
    text.input = hidden.data;
    ck_assert(gcm_decrypt(&key, &text, out.data));
    ck_assert(!memcmp(out.data, clear.data, clear.length));
    hidden.data[hidden.length - 1] ^= 1;
    ck_assert(!gcm_decrypt(&key, &text, out.data));
}
END_TEST

static const char message[] = "the same payload every time";
static const struct secrets ours = {{1}, {2}}, theirs = {{2}, {1}};
static struct cipher sender, receiver;
static struct bytes wire;

static void set_up(void)
{
    ck_assert_int_ge(sodium_init(), 0);
    ck_assert_ptr_null(gcm_obstacle());
    cipher_init(&sender, &ours, 1);
    cipher_init(&receiver, &theirs, 1);
}

static void capture(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                    unsigned count)
{
    (void)outlet, (void)to, (void)count;
    memcpy(wire.data, burst->header, WIRE_HEADER_SIZE);
    memcpy(wire.data + WIRE_HEADER_SIZE, burst->payload, burst->length);
    wire.length = WIRE_HEADER_SIZE + burst->length;
}

static struct bytes encrypted(struct cipher *cipher, uint64_t packet)
{
    struct outgoing out = {.payload = message, .length = sizeof message};

    wire_encode(out.header, &(struct wire_header){.kind = WIRE_DATA, .packet = packet});
    cipher_send(cipher, &(struct outlet){capture}, NULL, &out, 1);
    return wire;
}

/* WIRE_DROP_COUNT if it is taken. */
static enum wire_drop verdict(struct bytes bytes)
{
    uint8_t out[sizeof bytes.data];
    enum wire_drop why;

    if (!cipher_open(&receiver, &(struct incoming){.data = bytes.data, .length = bytes.length}, out, &why))
        return why;
    ck_assert_uint_eq(wire_decode(out).flags, 0);
    ck_assert_mem_eq(out + WIRE_HEADER_SIZE, message, sizeof message);
    return WIRE_DROP_COUNT;
}

START_TEST(no_bit_can_be_changed_and_no_byte_cut)
{
    struct bytes good = encrypted(&sender, 5);

    for (size_t bit = 0; bit < 8 * good.length; bit++) {
        struct bytes bad = good;

        bad.data[bit / 8] ^= 1 << bit % 8;
        ck_assert_int_eq(verdict(bad), WIRE_DROP_FORGED);
    }
    for (struct bytes cut = good; --cut.length >= WIRE_HEADER_SIZE;)
        ck_assert_int_eq(verdict(cut), WIRE_DROP_FORGED);
    ck_assert_int_eq(verdict(good), WIRE_DROP_COUNT);
}
END_TEST

START_TEST(each_port_and_direction_has_its_own_key)
{
    struct cipher other;

    cipher_init(&other, _i ? &ours : &theirs, _i ? 2 * (_i - 1) : 1);
    struct bytes foreign = encrypted(&other, 0), own = encrypted(&sender, 0);
    ck_assert_mem_ne(foreign.data + WIRE_HEADER_SIZE, own.data + WIRE_HEADER_SIZE, sizeof message);
    ck_assert_int_eq(verdict(foreign), WIRE_DROP_FORGED);
}
END_TEST

/* The second run crosses a change of key, in both directions. */
START_TEST(a_packet_is_taken_once_and_may_be_late)
{
    static const struct {
        uint64_t packet;
        bool taken;
    } arrivals[] = {{0, true},
                    {0, false},
                    {9, true},
                    {3, true},
                    {3, false},
                    {9, false},
                    {CIPHER_WINDOW + 5, true},
                    {5, false},
                    {6, true},
                    {9, false},
                    {CIPHER_WINDOW + 3, true},
                    {10 * (uint64_t)CIPHER_WINDOW, true},
                    {9 * CIPHER_WINDOW + 6, true},
                    {CIPHER_WINDOW + 4, false}};
    uint64_t base = _i ? (1 << CIPHER_GENERATION_BITS) - 7 : 0;

    for (size_t i = 0; i < sizeof arrivals / sizeof *arrivals; i++)
        ck_assert_int_eq(verdict(encrypted(&sender, base + arrivals[i].packet)),
                         arrivals[i].taken ? WIRE_DROP_COUNT : WIRE_DROP_REPLAY);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("cipher");
    TCase *tests = tcase_create("cipher");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_loop_test(tests, the_published_vectors_hold, 0, sizeof vectors / sizeof *vectors);
    tcase_add_test(tests, no_bit_can_be_changed_and_no_byte_cut);
    tcase_add_loop_test(tests, each_port_and_direction_has_its_own_key, 0, 3);
    tcase_add_loop_test(tests, a_packet_is_taken_once_and_may_be_late, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
