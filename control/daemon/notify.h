/* Tells systemd how a Type=notify service is doing, by the protocol of sd_notify(3). Without NOTIFY_SOCKET it
 * does nothing, and it never waits. Control thread only. */
#ifndef CONTROL_DAEMON_NOTIFY_H
#define CONTROL_DAEMON_NOTIFY_H

#include <stdint.h>

/* `state` is lines such as "READY=1". `status` may be any text, or NULL. */
void notify_send(const char *state, const char *status);

/* The silence after which systemd ends this process, or 0. */
uint64_t notify_watchdog_us(void);

#endif
