#include "proto/secure/cipher.h"

#include "proto/number.h"
#include "proto/wire.h"

#include <sodium.h>

_Static_assert((int)WIRE_TRAILER_SIZE == (int)GCM_TAG_SIZE, "the trailer is the tag");

enum {
    FLAGS_AT = 1,
    PACKET_AT = 8,
    PACKET_SIZE = 6,
};

void cipher_init(struct cipher *cipher, const struct secrets *secrets, unsigned port)
{
    *cipher = (struct cipher){.secrets = *secrets, .port = port, .sending.id = NEVER, .receiving.id = NEVER};
}

void cipher_wipe(struct cipher *cipher)
{
    sodium_memzero(cipher, sizeof *cipher);
}

static uint64_t packet_of(const uint8_t *header)
{
    return wire_decode(header).packet;
}

/* A key follows from the packet number alone, so the ends need not agree on when to change it. */
static const struct gcm_key *key_for(struct cipher_key *key, const uint8_t secret[KEY_SIZE], unsigned port,
                                     uint64_t packet)
{
    uint64_t id = (uint64_t)port << 32 | packet >> CIPHER_GENERATION_BITS;

    if (key->id != id) {
        uint8_t bytes[GCM_KEY_SIZE];

        crypto_kdf_derive_from_key(bytes, sizeof bytes, id, "tribdata", secret);
        gcm_expand(&key->gcm, bytes);
        sodium_memzero(bytes, sizeof bytes);
        key->id = id;
    }
    return &key->gcm;
}

static const uint8_t *nonce_of(uint8_t nonce[GCM_NONCE_SIZE], const uint8_t *header)
{
    memset(nonce, 0, GCM_NONCE_SIZE - PACKET_SIZE);
    memcpy(nonce + GCM_NONCE_SIZE - PACKET_SIZE, header + PACKET_AT, PACKET_SIZE);
    return nonce;
}

void cipher_send(struct cipher *cipher, struct outlet *outlet, const struct peer *to,
                 const struct outgoing *burst, unsigned count)
{
    _Alignas(64) uint8_t bytes[LIMIT_BURST_BYTES];
    struct outgoing encrypted[LIMIT_BURST];
    uint8_t *end = bytes, nonce[GCM_NONCE_SIZE];

    for (unsigned i = 0; i < count; i++) {
        uint8_t *header = memcpy(encrypted[i].header, burst[i].header, WIRE_HEADER_SIZE);

        header[FLAGS_AT] |= WIRE_TRAILER;
        gcm_encrypt(key_for(&cipher->sending, cipher->secrets.sending, cipher->port, packet_of(header)),
                    &(struct gcm_text){nonce_of(nonce, header), header, WIRE_HEADER_SIZE, burst[i].payload,
                                       burst[i].length},
                    end);
        encrypted[i].payload = end;
        encrypted[i].length = burst[i].length + WIRE_TRAILER_SIZE;
        end += encrypted[i].length;
    }
    if (count)
        outlet->send(outlet, to, encrypted, count);
}

static bool was_seen(const struct cipher *cipher, uint64_t packet)
{
    return packet < cipher->seen_end &&
           (cipher->seen_end - packet > CIPHER_WINDOW || bit_get(cipher->seen, packet % CIPHER_WINDOW));
}

static void note_seen(struct cipher *cipher, uint64_t packet)
{
    if (packet >= cipher->seen_end + CIPHER_WINDOW)
        cipher->seen_end = packet - CIPHER_WINDOW + 1;
    for (; cipher->seen_end <= packet; cipher->seen_end++)
        bit_clear(cipher->seen, cipher->seen_end % CIPHER_WINDOW);
    bit_set(cipher->seen, packet % CIPHER_WINDOW);
}

bool cipher_open(struct cipher *cipher, const struct incoming *datagram, uint8_t *out, enum wire_drop *why)
{
    const uint8_t *header = memcpy(out, datagram->data, WIRE_HEADER_SIZE);
    uint64_t packet = packet_of(header);
    uint8_t nonce[GCM_NONCE_SIZE];

    *why = WIRE_DROP_FORGED;
    if (!(header[FLAGS_AT] & WIRE_TRAILER) || datagram->length < WIRE_HEADER_SIZE + WIRE_TRAILER_SIZE)
        return false;
    struct gcm_text text = {nonce_of(nonce, header), header, WIRE_HEADER_SIZE,
                            datagram->data + WIRE_HEADER_SIZE,
                            datagram->length - WIRE_HEADER_SIZE - WIRE_TRAILER_SIZE};
    if (!gcm_decrypt(key_for(&cipher->receiving, cipher->secrets.receiving, cipher->port, packet), &text,
                     out + WIRE_HEADER_SIZE))
        return false;
    *why = WIRE_DROP_REPLAY;
    if (was_seen(cipher, packet))
        return false;
    note_seen(cipher, packet);
    out[FLAGS_AT] &= ~WIRE_TRAILER;
    return true;
}
