/* Joins the registry of programs to the configuration, the command line and the dataplane. Control thread
 * only.
 */
#ifndef CONTROL_DAEMON_PROGRAMS_H
#define CONTROL_DAEMON_PROGRAMS_H

#include "control/daemon/daemon.h"
#include "control/manager/program/programs.h"

/* Adds what follows --program to the configuration: "FILE [--name=NAME] [--quota=SIZE] [KEY=VALUE...]".
 * It prints why it fails. */
bool daemon_program_option(struct conf *conf, const char *words);

void daemon_programs_configure(struct daemon *daemon, struct manager_env *env);

/* These three leave a refusal in the configuration's `error`. programs_conclude() must follow the last. */
bool daemon_programs_check(struct conf *conf);
bool daemon_programs_start(struct daemon *daemon);
bool daemon_programs_prepare(struct daemon *daemon, struct conf *conf, struct program_change *change);

#endif
