/* The control thread's protocol logic: connections, groups, trees, spaces and the memory pool. Datagrams,
 * mail and the time go in; datagrams, mail and a deadline come out. No DPDK, socket or clock, so the
 * simulator runs it too. Control thread only. */
#ifndef CONTROL_MANAGER_MANAGER_H
#define CONTROL_MANAGER_MANAGER_H

#include "dataplane/engine/host.h"
#include "dataplane/engine/space/survey.h"
#include "proto/limits.h"
#include "proto/secure/key.h"

#include <jansson.h>
#include <stddef.h>

struct tenant_config {
    char name[LIMIT_NAME + 1];
    size_t quota_bytes;    /* 0: the whole pool */
    int priority;          /* higher takes from lower */
    struct shared_key key; /* without one, the name alone is taken */
    bool encrypt;          /* needs a key */
};

/* For each tenant. 0 is no limit, but for the two that then follow from the switch's own. */
struct tenant_limits {
    unsigned connections, waiters; /* 0: three quarters of the switch's, if it has several tenants */
    unsigned address_connections, groups, join_rate;
    size_t heap_bytes;
};

enum {
    MANAGER_CLAIMS_MAX = 65536, /* offers waiting at one switch */
    MANAGER_SPACES_MAX = 64
};

struct home_config {
    uint32_t ip; /* 0: not given */
    unsigned udp_port;
};

struct space_config {
    char name[LIMIT_SPACE_NAME + 1];
    bool durable;
    struct home_config home;
};

struct manager_config {
    char name[LIMIT_NAME + 1]; /* unique in the fabric */
    uint32_t ip;               /* its own, by which it knows the spaces whose home it is */
    uint16_t udp_port;
    unsigned workers;
    unsigned shards;          /* data ports listened on: at least `workers`, at most LIMIT_SHARDS */
    unsigned max_connections; /* at most 65000 */
    struct tenant_limits limits;
    size_t pool_bytes;
    unsigned uplink_timeout_ms;
    struct peer parents[LIMIT_PARENTS]; /* their control ports, with every field filled in */
    unsigned parent_count;
    const struct tenant_config *tenants; /* copied. With none, any name is taken, without a quota */
    unsigned tenant_count;
    struct shared_key fabric_key; /* what switches prove to each other */
    uint8_t seed[32];             /* fresh random bytes at every start */

    struct home_config home;           /* of the spaces that name none */
    const struct space_config *spaces; /* copied. Besides the two that every switch has, or in their place */
    unsigned space_count;
    unsigned max_lease_ms;
    size_t history_bytes;
    uint64_t wall_offset; /* added to the time, it gives nanoseconds since 1970 */
    uint64_t floor;       /* numbers up to this count as used; 0 unless the state once came from a backup */
    bool restored;        /* and no run since has lasted max_lease_ms */
};

struct batch;
struct failure;
struct program;
struct program_table;
struct stored;

/* What the manager needs from the program around it. */
struct manager_env {
    struct outlet *outlet;
    void *context;
    /* Queues mail for host_mail() on a worker. It never fails or blocks. */
    void (*post)(void *context, unsigned worker, const struct mail *mail);
    /* Pool memory, 64-byte aligned and not zeroed, or NULL. */
    void *(*allocate)(void *context, size_t bytes);
    void (*release)(void *context, void *memory);
    /* Bit i: the uplink to parents[i] should carry bridged traffic. All do until the first call. */
    void (*use_uplinks)(void *context, unsigned mask);
    /* One line, in which names that users chose are already escaped. */
    void (*log)(void *context, const char *line);
    /* Has the batch written and synced, without waiting, and later gives it to manager_committed(). NULL if
     * there is no state directory. */
    void (*commit)(void *context, struct batch *batch);

    /* Where workers find programs. NULL: none can be loaded. */
    struct program_table *programs;
    /* As dataplane_attach() and dataplane_detach(). NULL where the workers share the manager's thread. */
    void (*attach)(void *context, struct program *program);
    void (*detach)(void *context, struct program *program);
};

struct manager;

struct manager *manager_create(const struct manager_config *config, const struct manager_env *env,
                               uint64_t now);

/* Takes a record of the state directory, before any other call. `why` follows the directory's name. */
bool manager_load(struct manager *manager, const char *tenant, const char *space, const struct stored *stored,
                  struct failure *why);

/* Takes a batch back from `commit`, with its outcome set. */
void manager_committed(struct manager *manager, struct batch *batch);

/* A reload in two steps, with nothing served between them. The first refuses what would disturb a job.
 * Whatever it returns, follow it with the second, which cannot fail: with the new tenants or the old. It ends
 * the connections that were made with a key that has changed. */
bool manager_prepare_tenants(struct manager *manager, const struct tenant_config *tenants, unsigned count,
                             struct failure *why);
void manager_set_tenants(struct manager *manager, const struct tenant_config *tenants, unsigned count,
                         const struct shared_key *fabric_key);

/* Only after the workers have stopped. Clients are not told: they wait for the switch to come back. */
void manager_destroy(struct manager *manager);

/* Takes a datagram sent to the control port, or one in transit that wire_seeks_leaf() accepts. */
void manager_receive(struct manager *manager, const struct peer *from, const uint8_t *data, size_t length,
                     uint64_t now);

void manager_mail(struct manager *manager, const struct mail *mail, uint64_t now);

/* Runs due timers and sends what is ready. Call it after either of the above, and by the time that it
 * returns. */
uint64_t manager_flush(struct manager *manager, uint64_t now);

uint64_t manager_drops(const struct manager *manager, enum wire_drop reason);

/* What tribctl shows: new arrays of objects whose values are strings, numbers, booleans, null or
 * arrays of those. Every object of one array has the same keys in the same order. */
json_t *manager_show_groups(const struct manager *manager);
json_t *manager_show_ended_groups(const struct manager *manager);
json_t *manager_show_trees(const struct manager *manager);
json_t *manager_show_pool(const struct manager *manager);
json_t *manager_show_connections(const struct manager *manager);

/* Spaces are the workers', so showing them takes mail both ways: start a survey, unless that returns false,
 * go on serving until it is complete, and then show it. */
bool manager_survey(struct manager *manager, enum survey_kind kind);
bool manager_surveyed(const struct manager *manager);
json_t *manager_show_survey(const struct manager *manager, enum survey_kind kind);

#endif
