/* A running dataplane with two workers, whose hosts record what they get and send what they are told to.
 * The test is its control thread. */
#ifndef TEST_UNIT_DATAPLANE_HARNESS_H
#define TEST_UNIT_DATAPLANE_HARNESS_H

#include "test/unit/dataplane/rig.h"

#include <stdatomic.h>

enum {
    RECORDS_MAX = 1024
};

struct record {
    struct incoming datagram; /* its data is gone */
    struct peer from;         /* on the control thread */
    uint16_t sum;
};

struct log {
    atomic_uint count;
    struct record records[RECORDS_MAX];
};

/* The subject of mail that makes a host send one burst to each of some peers, in one flush. Mail without a
 * subject comes back to the control thread. */
struct order {
    const struct peer *peers;
    unsigned peer_count;
    const struct outgoing *burst;
    unsigned count;
};

extern struct harness {
    struct dataplane *dataplane;
    struct log workers[2], control;
    uint32_t mail_returned; /* each must carry its number in `a` */
    atomic_bool stalled;    /* hosts wait while this is set */
} harness;

void harness_start(struct dataplane_config *config);

/* Fails if an mbuf leaked. */
void harness_stop(void);

/* Sleeps until the descriptor wakes it, for a millisecond at most, and serves. Call it until a condition
 * holds. */
void harness_serve(void);

void harness_await(const struct log *log, unsigned count);
uint64_t harness_drops(const char *reason);
struct port_status harness_port(unsigned index);

#endif
