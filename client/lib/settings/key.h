/* The settings that protect a connection: the tenant's key, and whether encryption is required. Failures go
 * through error_set(). Any thread. */
#ifndef CLIENT_LIB_SETTINGS_KEY_H
#define CLIENT_LIB_SETTINGS_KEY_H

#include "client/lib/settings/settings.h"
#include "client/lib/settings/source.h"

/* `settings` has its tenant already. */
trib_status settings_take_terms(const trib_client_options *options, const struct setting found[SETTING_COUNT],
                                struct client_settings *settings);

#endif
