/* What the verbs that work in a group share. No signal is caught: SIGINT and SIGTERM end the process wherever
 * it waits, and the switch tells the other ranks. Main thread only. */
#ifndef CLIENT_CLI_GROUP_H
#define CLIENT_CLI_GROUP_H

#include "client/cli/options.h"

/* Connects, joins, calls `work`, and leaves. Returns an exit status, and has said why if it is not 0. */
int in_group(const struct options *options, int (*work)(trib_group *group, void *context), void *context);

/* For a rank that cannot take part: joins and leaves at once, so that the others fail now and not at their
 * join timeout. Gives up quietly after a few seconds. */
void excuse_from_group(const struct options *options);

/* The options with the short timeouts of that. */
struct options options_for_excuse(const struct options *options);

#endif
