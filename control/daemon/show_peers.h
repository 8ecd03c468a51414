/* The health of links, as the manager's transport sees it. Control thread only. */
#ifndef CONTROL_DAEMON_SHOW_PEERS_H
#define CONTROL_DAEMON_SHOW_PEERS_H

#include "control/daemon/daemon.h"

/* Adds the worst loss, round trip and condition of a port's latest peers, and the sum of their rates. */
void put_port_health(json_t *row, const struct daemon *daemon, unsigned port);

#endif
