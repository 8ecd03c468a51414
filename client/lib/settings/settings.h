/* Turns a caller's options, the environment, the launcher and the client configuration file into checked
 * settings. Failures go through error_set(). Any thread. */
#ifndef CLIENT_LIB_SETTINGS_SETTINGS_H
#define CLIENT_LIB_SETTINGS_SETTINGS_H

#include "proto/handshake.h"
#include "trib.h"

#include <net/if.h>

struct client_settings {
    uint32_t ip; /* host byte order */
    uint16_t udp_port;
    char tenant[LIMIT_NAME + 1];
    struct access_terms terms;
    uint32_t timeout_ms;
    char interface[IF_NAMESIZE]; /* empty: the routing table decides */
    uint32_t local_ip;           /* 0 unless the interface was named by it */
};

struct group_settings {
    char job[LIMIT_NAME + 1]; /* empty: none */
    char name[LIMIT_NAME + 1];
    unsigned rank, size;
    uint32_t join_timeout_ms;
};

trib_status settings_for_client(const trib_client_options *options, struct client_settings *settings);
trib_status settings_for_group(const trib_group_options *options, struct group_settings *settings);

#endif
