/* Simulated switches: the shipping manager and engines, with mail that is late or finds its ring full. */
#ifndef TEST_SIM_SWITCH_H
#define TEST_SIM_SWITCH_H

#include "control/manager/manager.h"
#include "dataplane/engine/program.h"
#include "test/sim/world.h"

struct sim_worker {
    struct sim_switch *owner;
    struct host *host;
    uint64_t inbox_at, outbox_at; /* when the last mail each way arrives */
};

struct sim_switch {
    struct node node;
    struct manager_config config; /* may be changed while it is down */
    uint16_t port_mtu;
    bool slow_mail;
    struct sim_disk *disk; /* may be NULL */
    struct manager *manager;
    struct program_table programs;
    struct sim_worker workers[LIMIT_SHARDS];
    unsigned incarnation;
    size_t memory, peak_memory;
    uint64_t crash_at_packet, downtime; /* it crashes on receiving that many; NEVER stays down */
    void (*restarted)(struct sim_switch *self);
    void *context;
};

/* Pods of leaves and spines. With more than one pod, top i is the parent of every pod's spine i. */
struct fabric {
    struct world *world;
    unsigned pods, leaves_per_pod, spines_per_pod;
    unsigned leaf_count, count;
    struct sim_switch *switches; /* leaves, then spines, then tops */
};

void fabric_build(struct fabric *fabric, struct world *world, unsigned pods, unsigned leaves,
                  unsigned spines);
void fabric_start(struct fabric *fabric);
void fabric_destroy(struct fabric *fabric);

/* Once every client has gone: no switch holds memory, a group or a host's connection. */
void fabric_require_clean(struct fabric *fabric);

void switch_start(struct sim_switch *self);
void switch_crash(struct sim_switch *self, uint64_t downtime);

#endif
