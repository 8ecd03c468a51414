/* Joins the state directory to the manager. Every function does nothing for a switch that has none.
 * Control thread only. */
#ifndef CONTROL_DAEMON_KEEPING_H
#define CONTROL_DAEMON_KEEPING_H

#include "control/daemon/daemon.h"

/* These three set conf->error. The first two come before the EAL starts its threads. */
bool keeping_check(struct conf *conf);
bool keeping_open(struct daemon *daemon);
bool keeping_start(struct daemon *daemon);

void keeping_configure(struct daemon *daemon, struct manager_config *config, struct manager_env *env);

/* Gives the manager the batches that have been committed. Call it when store_fd() is readable. */
void keeping_collect(struct daemon *daemon);

/* Before the manager is destroyed. Harmless to repeat. */
void keeping_close(struct daemon *daemon);

#endif
