/* Blocking calls on a simulated switch, for tests that script what happens when. Each test has a process of
 * its own, so the rig is global. */
#ifndef TEST_SIM_SPACES_RIG_H
#define TEST_SIM_SPACES_RIG_H

#include "test/sim/spaces/user.h"
#include "test/unit/unit.h"

enum {
    RIG_USERS = 4,
    RIG_LEASE_MS = 1000
};

#define RIG_LEASE (RIG_LEASE_MS * MILLISECOND)

extern struct rig {
    struct world world;
    struct site site;
    struct user users[RIG_USERS];
} rig;

/* A request and what came of it. */
struct call_back {
    struct exchange exchange;
    char name[SPACE_NAME_MAX + 1];
    bool done;
    struct failure failure;
    struct record answer;
    char data[RECORD_DATA_MAX + 1];
};

struct claimant {
    struct space_lock *lock;
    enum fault refusal;
    uint64_t token, granted_at, lost_at;
};

/* A fixture. rig_restart() applies changes to the home's configuration. */
void rig_setup(void);
void rig_teardown(void);
Suite *rig_suite(const char *name, const TTest *const *tests);

void rig_run(uint64_t duration);

/* Crashes the home, and returns when every live user has its spaces open again. */
void rig_restart(uint64_t downtime);

struct space *rig_space(unsigned user, unsigned kind);

/* `request` needs no name. */
void rig_start(struct call_back *call, struct space *space, const char *name, struct record request);
struct call_back *rig_wait(struct call_back *call);

/* Both together. The result lasts until the next call. */
struct call_back *rig_ask(struct space *space, const char *name, struct record request);

/* These require success. rig_read() gives "nil" for a missing key. */
uint64_t rig_word(struct space *space, const char *name, enum request_code code, uint64_t word);
const char *rig_read(struct space *space, const char *name);

struct record rig_writing(const char *value, uint64_t ttl_ms);

/* It asks in the durable space, and lets a few round trips pass. */
void rig_acquire(struct claimant *claimant, unsigned user, const char *name, bool shared, uint64_t deadline);
void rig_release(struct claimant *claimant);

#endif
