/* Eight ranks behind a ring port, in one endless float32 sum. They speak through the real transport and check
 * every result. Their frames lie ready in memory, as a NIC would leave them, and only the headers are written
 * anew. Each lcore that calls these functions has a lane of the group to itself. */
#ifndef TEST_BENCH_ENGINE_RANKS_H
#define TEST_BENCH_ENGINE_RANKS_H

#include "proto/call.h"
#include "test/bench/ring_rig.h"

enum {
    RANKS = RIG_HOSTS,
    INPUT_BURSTS = 6,
};

struct ranks_shape {
    unsigned chunk_bytes, burst_chunks;
    unsigned input_chunks; /* of each rank, sent over and over */
};

/* Does the manager's part too: attaches the ranks' paths and opens one lane with a full window. */
void ranks_start(struct dataplane *dataplane, unsigned mtu, const struct operator_set *operators);

struct ranks_shape ranks_shape(void);

/* The reduction that the next bursts ask for, at first the built-in one. */
void ranks_choose(const struct call *call);

struct instance *ranks_lane(void);

/* After the dataplane has been destroyed. */
void ranks_stop(void);

/* Each rank queues its next burst at the port, the lowest rank first unless `reversed`. */
void ranks_send(bool reversed);

/* Takes what the switch has sent, and exits if a result is wrong. Returns how many results the ranks have
 * had. */
uint64_t ranks_receive(void);

const void *ranks_input(unsigned rank, unsigned chunk);

/* Exits unless `sum` is the sum of the ranks' inputs for this chunk as they are now. */
void ranks_check(unsigned chunk, const void *sum);

#endif
