/* Finds the text of each setting in the environment and the client configuration file, and remembers where
 * it stood, for error messages. Failures go through error_set(). Any thread. */
#ifndef CLIENT_LIB_SETTINGS_SOURCE_H
#define CLIENT_LIB_SETTINGS_SOURCE_H

#include "trib.h"

/* X(identifier, key in the file, environment variable) */
#define SETTINGS(X)                                                        \
    X(SWITCH, "switch", "TRIB_SWITCH")                                     \
    X(TENANT, "tenant", "TRIB_TENANT")                                     \
    X(KEY_FILE, "key_file", "TRIB_KEY_FILE")                               \
    X(REQUIRE_ENCRYPTION, "require_encryption", "TRIB_REQUIRE_ENCRYPTION") \
    X(INTERFACE, "interface", "TRIB_INTERFACE")                            \
    X(TIMEOUT, "timeout", "TRIB_TIMEOUT")                                  \
    X(JOIN_TIMEOUT, "join_timeout", "TRIB_JOIN_TIMEOUT")

enum setting_id {
#define X(identifier, key, variable) SETTING_##identifier,
    SETTINGS(X)
#undef X
    SETTING_COUNT
};

enum {
    SETTING_BYTES = 512,
};

struct setting {
    char text[SETTING_BYTES];   /* empty: set nowhere */
    char origin[SETTING_BYTES]; /* "TRIB_SWITCH" or "client.conf:3: switch" */
};

trib_status settings_read(struct setting settings[SETTING_COUNT]);

#endif
