/* A host's insides, for host.c, which serves its paths, and instance.c, which serves its instances. */
#ifndef DATAPLANE_ENGINE_HOST_STATE_H
#define DATAPLANE_ENGINE_HOST_STATE_H

#include "dataplane/engine/engine.h"
#include "proto/agenda.h"

struct host {
    struct host_config config;
    struct agenda agenda;
    struct list detached; /* paths to give back */
    struct list woken;    /* instances to settle */
    struct list watched;  /* instances that hold or want more than the minimum */
    struct list outbox;   /* instances with something to tell the control thread */
    struct list woken_tables, timed_tables;
    uint64_t now; /* of the call that is running */
    uint64_t tick_at, inspect_at, tables_at;
    struct counter drops[WIRE_DROP_COUNT];
    uint64_t reported[WIRE_DROP_COUNT];
    struct shard_path *paths[]; /* by slot, then shard */
};

void instances_mail(struct host *host, const struct mail *mail);

/* Settles, watches and reports. Returns when to call again at the latest. */
uint64_t instances_flush(struct host *host, uint64_t now);

/* The same for the tables of spaces. */
void tables_mail(struct host *host, const struct mail *mail, uint64_t now);
uint64_t tables_flush(struct host *host, uint64_t now);

#define HOST_RETRY_POST MILLISECOND

#endif
