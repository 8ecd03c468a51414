/* The verbs of `trib`. Each returns an exit status, and has said why if it is not 0. Main thread only. */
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

#endif
