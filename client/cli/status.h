/* libtrib's statuses as exit statuses. It is apart from message.h, which programs without libtrib use too.
 * Main thread only. */
#ifndef CLIENT_CLI_STATUS_H
#define CLIENT_CLI_STATUS_H

#include "trib.h"

/* Says what failed, unless `status` is TRIB_OK. */
int exit_status_for(trib_status status);

#endif
