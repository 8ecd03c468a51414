/* Applies the configuration file again, completely or not at all. Control thread only. */
#ifndef CONTROL_DAEMON_RELOAD_H
#define CONTROL_DAEMON_RELOAD_H

#include "control/daemon/daemon.h"

/* Returns a new array of what changed, or a string that says why nothing did. It logs both. */
json_t *reload(struct daemon *daemon);

#endif
