/* Simulated processes that use spaces, and a fabric with a home for them. */
#ifndef TEST_SIM_SPACES_USER_H
#define TEST_SIM_SPACES_USER_H

#include "proto/space/lock.h"
#include "proto/space/subscription.h"
#include "test/sim/disk.h"

enum {
    DURABLE,
    VOLATILE,
    SPACES
};

struct site {
    struct fabric fabric;
    struct sim_switch *home;
    struct sim_disk disk;
};

struct user {
    struct node node;
    struct session session;
    struct homes homes;
    struct space spaces[SPACES];
    /* The application, if any. Returns when it next wants to run. */
    uint64_t (*act)(struct user *user);
};

/* With several leaves there is a spine too. `home` counts the switches. Change what you like before
 * fabric_start(). */
void site_build(struct site *site, struct world *world, unsigned leaves, unsigned home);
void site_destroy(struct site *site);

/* The sum of one column of `tribctl space show`. */
uint64_t site_total(struct site *site, const char *column);

void user_start(struct user *user, struct sim_switch *leaf, const char *tenant, uint32_t lease_ms);

/* Frees all that it has. If it is killed, nobody hears of it. */
void user_stop(struct user *user, bool killed);

#endif
