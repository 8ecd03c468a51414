/* The checks that a client's and a group's settings share. Failures go through error_set(). Any thread. */
#ifndef CLIENT_LIB_SETTINGS_CHECK_H
#define CLIENT_LIB_SETTINGS_CHECK_H

#include "client/lib/settings/source.h"
#include "proto/limits.h"

/* `origin` says where the text stood. */
trib_status setting_name(const char *origin, const char *text, char name[LIMIT_NAME + 1]);

/* The caller's option wins unless it is 0, and then the setting. `*ms` comes in as the default. */
trib_status setting_timeout(const char *option, uint32_t option_ms, const struct setting *setting,
                            uint32_t *ms);

#endif
