/* Ownership of the control socket's path: a dead switch's socket is replaced, a live one's is not.
 * Control thread only, before other threads exist. */
#ifndef CONTROL_DAEMON_CLAIM_H
#define CONTROL_DAEMON_CLAIM_H

#include "control/config/conf.h"

#include <sys/stat.h>

struct claim {
    int fd; /* listening, non-blocking */
    struct stat file;
};

/* Whether a program listens at `path`. One that is just dying is waited for. */
bool claim_is_live(const char *path);

/* Changes nothing. A live socket passes, so that a running switch's file can be checked. */
bool claim_check(struct conf *conf);

/* Listens at conf->control_socket with mode 0600, making its folder if need be. */
bool claim_take(struct conf *conf, struct claim *claim);
void claim_release(const struct conf *conf, const struct claim *claim);

#endif
