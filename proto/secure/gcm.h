/* AES-128-GCM, from Intel's multi-buffer library. That is 12 MB and for x86-64 only, so it is loaded when
 * first needed, and programs that never encrypt run without it. Any thread. */
#ifndef PROTO_SECURE_GCM_H
#define PROTO_SECURE_GCM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GCM_KEY_SIZE = 16,
    GCM_NONCE_SIZE = 12,
    GCM_TAG_SIZE = 16,
};

/* An expanded key, with room to align it, in version 2 of the library too. It must not be moved. */
struct gcm_key {
    uint8_t room[1344];
};

struct gcm_text {
    const uint8_t *nonce;
    const uint8_t *header; /* authenticated, not encrypted */
    size_t header_length;
    const uint8_t *input;
    size_t length; /* without the tag */
};

/* NULL if encryption works here, and only then may the rest be called. Otherwise the cause and the way out.
 * Not for a worker. */
const char *gcm_obstacle(void);

void gcm_expand(struct gcm_key *key, const uint8_t bytes[GCM_KEY_SIZE]);

/* The tag follows the ciphertext: in `out` for the first, and in the input for the second. */
void gcm_encrypt(const struct gcm_key *key, const struct gcm_text *text, uint8_t *out);
bool gcm_decrypt(const struct gcm_key *key, const struct gcm_text *text, uint8_t *out);

#endif
