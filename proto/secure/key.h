/* The secret that a tenant shares with the switches, or the switches with each other, and the file that
 * holds it: 64 hexadecimal digits. No message made here shows a key. Any thread. */
#ifndef PROTO_SECURE_KEY_H
#define PROTO_SECURE_KEY_H

#include "proto/failure.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    KEY_SIZE = 32,
    KEY_FINGERPRINT_SIZE = 9,
};

struct shared_key {
    bool present;
    uint8_t bytes[KEY_SIZE];
};

/* Both give a reason that names the file. The second never replaces one. */
bool shared_key_read(struct shared_key *key, const char *path, struct failure *why);
bool shared_key_create(struct shared_key *key, const char *path, struct failure *why);

/* Two that are absent are equal. */
bool shared_key_equal(const struct shared_key *a, const struct shared_key *b);

/* Eight digits by which people can tell keys apart. They give nothing of the key away. */
const char *shared_key_fingerprint(const struct shared_key *key, char out[KEY_FINGERPRINT_SIZE]);

#endif
