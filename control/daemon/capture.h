/* The captures that are running. Their packets go from the workers to tribctl through shared memory, so this
 * only starts and ends them. Control thread only. */
#ifndef CONTROL_DAEMON_CAPTURE_H
#define CONTROL_DAEMON_CAPTURE_H

#include "control/daemon/daemon.h"

/* Before the loop is destroyed. */
void captures_end(struct daemon *daemon);

#endif
