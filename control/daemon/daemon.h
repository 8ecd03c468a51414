/* The life of a switch: checking the machine, starting the parts in order, and stopping them.
 * Control thread only. */
#ifndef CONTROL_DAEMON_DAEMON_H
#define CONTROL_DAEMON_DAEMON_H

#include "control/config/machine.h"

#include <signal.h>
#include <sys/signalfd.h>

/* How `tribd -c` and the two forms of `tribd --local` differ. */
struct role {
    bool verbose;
    bool wraps; /* it serves one command, so it logs only errors unless it is verbose */
    void *context;
    void (*ready)(void *context, uint16_t udp_port);                     /* may be NULL */
    bool (*stops)(void *context, const struct signalfd_siginfo *signal); /* NULL: daemon_stops() */
};

/* A switch that runs. */
struct daemon {
    struct conf *conf; /* the daemon's own once it has reloaded */
    const struct role *role;
    struct dataplane_config dataplane_config;
    struct dataplane_needs needs;
    struct placement placement;
    struct dataplane *dataplane;
    struct manager *manager;
    struct store *store; /* NULL without a state directory */
    struct loop *loop;
    struct capture *captures;
    struct sflow *sflow; /* NULL without a collector */
    struct http *http;   /* the loop's */
    struct topology *topology;
    uint64_t started, next_store_warning;
    uint64_t reloads;
    char reload_error[2100]; /* empty unless the last one was refused */
};

/* Blocks the signals that a role is told of, so that none is lost or cuts a start short. `before` may be
 * NULL. */
void daemon_block_signals(sigset_t *before);

/* What a switch of its own does about a signal. */
bool daemon_stops(const struct signalfd_siginfo *signal);

bool daemon_is_verbose(const struct daemon *daemon);

/* Prints an event, if the log level asks for it. `context` is the daemon. */
void daemon_log(void *context, const char *line);

/* Name, address, ports and workers, in a line. */
struct phrase daemon_summary(const struct daemon *daemon);

#define DAEMON_IS_OPEN "no tenants are configured, so it is open to every host that reaches it"

/* Both print why they fail. */
bool daemon_check(struct conf *conf);
bool daemon_run(struct conf *conf, const struct role *role);

#endif
