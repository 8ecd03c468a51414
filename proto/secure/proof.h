/* How both ends of a handshake prove a shared key, and agree on secrets that nobody else can work out, even
 * with that key: an X25519 exchange of fresh halves, hashed with the key and every field of the CONNECT and
 * the WELCOME. docs/encryption-protocol.md gives the formulas. Any thread but a worker. */
#ifndef PROTO_SECURE_PROOF_H
#define PROTO_SECURE_PROOF_H

#include "proto/handshake.h"
#include "proto/secure/cipher.h"

/* The caller. Every other field of `connect` must be final. `own` gets its private half. */
void proof_offer(const struct shared_key *key, struct handshake *connect, uint8_t own[KEY_SIZE]);
bool proof_conclude(const struct shared_key *key, const uint8_t own[KEY_SIZE],
                    const struct handshake *connect, const struct handshake *welcome,
                    struct secrets *secrets);

/* The switch. The first costs one hash, so that a stranger cannot make it do the exchange. For the second,
 * every other field of `welcome` must be final. */
bool proof_holds(const struct shared_key *key, const struct handshake *connect);
bool proof_answer(const struct shared_key *key, const struct handshake *connect, struct handshake *welcome,
                  struct secrets *secrets);

#endif
