/* Stands for gcm.c in a build without encryption. No connection gets past gcm_obstacle(). */
#include "proto/secure/gcm.h"

#include <stdlib.h>

const char *gcm_obstacle(void)
{
    return "this build has no encryption; install libipsec-mb-dev and build with -Dencryption=enabled";
}

void gcm_expand(struct gcm_key *key, const uint8_t bytes[GCM_KEY_SIZE])
{
    (void)key, (void)bytes;
    abort();
}

void gcm_encrypt(const struct gcm_key *key, const struct gcm_text *text, uint8_t *out)
{
    (void)key, (void)text, (void)out;
    abort();
}

bool gcm_decrypt(const struct gcm_key *key, const struct gcm_text *text, uint8_t *out)
{
    (void)key, (void)text, (void)out;
    abort();
}
