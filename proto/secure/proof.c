#include "proto/secure/proof.h"

#include <sodium.h>

_Static_assert(KEY_SIZE == crypto_scalarmult_BYTES && KEY_SIZE == crypto_kdf_KEYBYTES, "one size for all");

enum purpose {
    PURPOSE_PROOF = 1,
    PURPOSE_UP,
    PURPOSE_DOWN
};

/* The header's version and kind, and the fields as they travel but with a proof of zeros. Texts carry their
 * lengths, so no two transcripts read the same. */
static void absorb(crypto_generichash_state *state, const struct handshake *handshake)
{
    struct handshake unproven = *handshake;
    uint8_t bytes[LIMIT_MTU_MIN] = {WIRE_VERSION, handshake->kind};

    memset(unproven.proof, 0, KEY_SIZE);
    crypto_generichash_update(state, bytes, 2 + handshake_write(&unproven, bytes + 2, sizeof bytes - 2));
}

static void make_half(uint8_t own[KEY_SIZE], uint8_t shown[KEY_SIZE])
{
    randombytes_buf(own, KEY_SIZE);
    crypto_scalarmult_base(shown, own);
}

static void sign(const struct shared_key *key, const struct handshake *connect, uint8_t proof[KEY_SIZE])
{
    crypto_generichash_state state;

    crypto_generichash_init(&state, key->bytes, KEY_SIZE, KEY_SIZE);
    absorb(&state, connect);
    crypto_generichash_final(&state, proof, KEY_SIZE);
    sodium_memzero(&state, sizeof state);
}

void proof_offer(const struct shared_key *key, struct handshake *connect, uint8_t own[KEY_SIZE])
{
    make_half(own, connect->half);
    sign(key, connect, connect->proof);
}

bool proof_holds(const struct shared_key *key, const struct handshake *connect)
{
    uint8_t expected[KEY_SIZE];

    sign(key, connect, expected);
    return crypto_verify_32(expected, connect->proof) == 0;
}

static void derive(uint8_t out[KEY_SIZE], enum purpose purpose, const uint8_t root[KEY_SIZE])
{
    crypto_kdf_derive_from_key(out, KEY_SIZE, purpose, "tribroot", root);
}

/* `root` comes in as the result of the exchange. */
static void bind_to_transcript(uint8_t root[KEY_SIZE], const struct shared_key *key,
                               const struct handshake *connect, const struct handshake *welcome)
{
    crypto_generichash_state state;

    crypto_generichash_init(&state, key->bytes, KEY_SIZE, KEY_SIZE);
    absorb(&state, connect);
    absorb(&state, welcome);
    crypto_generichash_update(&state, root, KEY_SIZE);
    crypto_generichash_final(&state, root, KEY_SIZE);
    sodium_memzero(&state, sizeof state);
}

bool proof_answer(const struct shared_key *key, const struct handshake *connect, struct handshake *welcome,
                  struct secrets *secrets)
{
    uint8_t own[KEY_SIZE], root[KEY_SIZE];

    make_half(own, welcome->half);
    bool good = crypto_scalarmult(root, own, connect->half) == 0;
    if (good) {
        bind_to_transcript(root, key, connect, welcome);
        derive(welcome->proof, PURPOSE_PROOF, root);
        derive(secrets->sending, PURPOSE_DOWN, root);
        derive(secrets->receiving, PURPOSE_UP, root);
    }
    sodium_memzero(own, sizeof own);
    sodium_memzero(root, sizeof root);
    return good;
}

bool proof_conclude(const struct shared_key *key, const uint8_t own[KEY_SIZE],
                    const struct handshake *connect, const struct handshake *welcome, struct secrets *secrets)
{
    uint8_t root[KEY_SIZE], expected[KEY_SIZE];

    if (crypto_scalarmult(root, own, welcome->half) != 0)
        return false;
    bind_to_transcript(root, key, connect, welcome);
    derive(expected, PURPOSE_PROOF, root);
    bool good = crypto_verify_32(expected, welcome->proof) == 0;
    if (good) {
        derive(secrets->sending, PURPOSE_UP, root);
        derive(secrets->receiving, PURPOSE_DOWN, root);
    }
    sodium_memzero(root, sizeof root);
    return good;
}
