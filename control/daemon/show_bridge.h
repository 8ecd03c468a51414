/* The nouns of tribctl that describe the ports and the bridge. Control thread only. */
#ifndef CONTROL_DAEMON_SHOW_BRIDGE_H
#define CONTROL_DAEMON_SHOW_BRIDGE_H

#include "control/daemon/daemon.h"

json_t *show_port(const struct daemon *daemon);
json_t *show_link(const struct daemon *daemon);
json_t *show_vlan(const struct daemon *daemon);
json_t *show_fdb(const struct daemon *daemon);
json_t *show_lldp(const struct daemon *daemon);

#endif
