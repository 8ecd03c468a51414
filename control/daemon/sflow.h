/* The sFlow version 5 agent: it sends samples of arriving packets and the ports' counters to a collector,
 * through the machine's own network stack and without ever waiting. Control thread only. */
#ifndef CONTROL_DAEMON_SFLOW_H
#define CONTROL_DAEMON_SFLOW_H

#include "control/daemon/daemon.h"

/* Makes the agent that `conf` asks for, once the loop exists: NULL if it asks for none, and the daemon's own
 * if that fits. On false see conf->error. */
bool sflow_prepare(struct daemon *daemon, struct conf *conf, struct sflow **agent);

/* Keeps the prepared agent, or else the daemon's own, and ends the other. Keep NULL before the loop is
 * destroyed. */
void sflow_settle(struct daemon *daemon, struct sflow *prepared, bool keep);

#endif
