/* `tribd --local`: a switch on a loopback socket, alone or for the life of one command.
 * Control thread only, before other threads exist. */
#ifndef CONTROL_DAEMON_LOCAL_H
#define CONTROL_DAEMON_LOCAL_H

#include "control/config/conf.h"

/* `conf` holds the defaults and what the options changed. Both return the exit status. */
int local_serve(struct conf *conf, bool verbose);
int local_run_command(struct conf *conf, char **command, bool verbose);

#endif
