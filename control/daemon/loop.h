/* The control thread's event loop: it feeds the manager with datagrams, mail and the time, and serves
 * signals and the control socket. Control thread only. */
#ifndef CONTROL_DAEMON_LOOP_H
#define CONTROL_DAEMON_LOOP_H

#include "control/daemon/daemon.h"

struct event_base;
struct loop;

/* The signals must be blocked in every thread. On NULL see daemon->conf->error. */
struct loop *loop_create(struct daemon *daemon, int listener, const sigset_t *signals);
void loop_destroy(struct loop *loop);

/* Returns true when a signal has stopped it. */
bool loop_run(struct loop *loop);

struct event_base *loop_base(const struct loop *loop);

/* For an answer that needs the workers: serves datagrams and mail until `done`. False after a second. */
bool loop_serve_until(struct loop *loop, bool (*done)(void *context), void *context);

/* The same, until the workers have described their spaces. */
bool loop_survey(struct loop *loop, enum survey_kind kind);

#endif
