/* The verbs of `trib`, and the membership of a group that most of them need. Functions that return an int
 * return an exit status, and have said why if it is not 0. Main thread only. */
#ifndef CLIENT_CLI_VERBS_H
#define CLIENT_CLI_VERBS_H

#include "client/cli/options.h"

int verb_collective(const struct options *options);
int verb_barrier(const struct options *options);
int verb_combine(const struct options *options);
int verb_perf(const struct options *options);
int verb_doctor(const struct options *options);
int verb_keygen(const struct options *options);
int verb_seq(const struct options *options);
int verb_publish(const struct options *options);
int verb_subscribe(const struct options *options);
int verb_lock(const struct options *options);
int verb_atomic(const struct options *options);
int verb_call(const struct options *options);

/* These print more of a verb's help. */
void verb_atomic_help(void);
void verb_call_help(void);

int exit_status_for(trib_status status);

/* Loads a program's operator. Returns NULL, or why not. */
const char *load_op(const char *source, trib_op *op);

/* Connects, joins, calls `work`, and leaves. */
int in_group(const struct options *options, int (*work)(trib_group *group, void *context), void *context);

/* For a rank that cannot take part: joins and leaves at once, so that the others fail now and not at their
 * join timeout. Gives up quietly after a few seconds. */
void excuse_from_group(const struct options *options);

/* The options with the short timeouts of that. */
struct options options_for_excuse(const struct options *options);

#endif
