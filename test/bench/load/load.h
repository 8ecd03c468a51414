/* One client of `./run bench coordination`. load.c keeps the time and checks the results; each server's file
 * supplies the requests. Any failure ends the program. Main thread only. */
#ifndef TEST_BENCH_LOAD_LOAD_H
#define TEST_BENCH_LOAD_LOAD_H

#include <stdbool.h>
#include <stdint.h>

enum {
    LOAD_MAX_DEPTH = 4096,
    LOAD_NAME_BYTES = 12,
};

struct load {
    const char *server; /* an address for Redis; for Tributary "sequence", "volatile" or "durable" */
    unsigned client;
    unsigned depth;                                 /* requests in a round */
    unsigned names;                                 /* how many of its own this client uses in turn */
    unsigned pause_us;                              /* between tries, for a lock that has no queue */
    char name[LOAD_MAX_DEPTH][LOAD_NAME_BYTES + 1]; /* of this round's requests */
};

void server_connect(const struct load *load);

/* Adds 1 to the first `count` names, all sent before any answer is awaited, and gives the old values. */
void server_add(const struct load *load, unsigned count, uint64_t *old);

/* The one contended lock. */
void server_lock(const struct load *load);
void server_unlock(void);

/* Locks the first `count` names, to keep them or to unlock them at once. Only Tributary has it. */
void server_hold(const struct load *load, unsigned count, bool keep) __attribute__((weak));

#endif
