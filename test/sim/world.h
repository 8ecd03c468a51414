/* The simulator's time, chance and network. One seed decides everything, so a failure can be run again. */
#ifndef TEST_SIM_WORLD_H
#define TEST_SIM_WORLD_H

#include "proto/io.h"
#include "proto/limits.h"
#include "proto/list.h"
#include "proto/number.h"

/* Chances for each datagram. */
struct weather {
    double loss, duplication, reordering, long_delay, corruption, congestion, garbage;
    uint64_t longest_delay;
};

/* Datagrams that arrive together. */
struct packet {
    struct node *from;
    uint16_t from_port, to_port;
    unsigned count;
    struct incoming datagrams[];
};

struct node_ops {
    void (*receive)(struct node *node, const struct packet *packet);
    /* Does what is due, and returns when to run again. */
    uint64_t (*run)(struct node *node);
};

/* What has crossed a link one way, to or from the data ports. */
struct traffic {
    uint64_t chunks, bytes; /* datagrams of data, and their payloads */
    uint64_t others;
};

/* A host's process or a switch. */
struct node {
    struct outlet outlet;
    const struct node_ops *ops;
    struct world *world;
    uint32_t ip;
    unsigned level;    /* 0 for a host, 1 for a leaf, and so on */
    struct node *leaf; /* a host's */
    uint16_t mtu;      /* larger datagrams vanish */
    bool alive;
    bool data_blocked;     /* only control datagrams reach or leave it */
    struct node *cut_from; /* the link to this node is down */
    uint64_t stopped_until, run_at, up_free_at, down_free_at;
    uint64_t received, sent;
    struct traffic up, down; /* on its links to the level above */
};

struct event;

struct world {
    uint64_t seed, random, now;
    const char *scenario;
    bool verbose;
    struct secrecy *secrecy; /* NULL unless everything is encrypted */
    struct weather weather;
    struct node **nodes;
    unsigned node_count;
    struct event *events;
    size_t event_count, event_room;
    uint64_t event_serial;
};

void world_init(struct world *world, const char *scenario, uint64_t seed);
void world_destroy(struct world *world);

/* Gives it an address, and leaves it dead. */
void world_add(struct world *world, struct node *node, const struct node_ops *ops);

/* Calls `action` at that time, or after the node's stop. `data` is NULL or from malloc, and is then freed. */
void world_schedule(struct world *world, uint64_t at, struct node *node,
                    void (*action)(struct node *node, void *data), void *data);

/* Runs the node now, and again when it asks. */
void world_poke(struct node *node);

/* Returns whether `done` came true in time. It may be NULL. */
bool world_run(struct world *world, uint64_t duration, bool (*done)(void *subject), void *subject);

uint64_t world_random(struct world *world);
/* Both ends included. The second makes small values as likely as large ones. */
uint64_t world_between(struct world *world, uint64_t low, uint64_t high);
uint64_t world_scale(struct world *world, uint64_t low, uint64_t high);
bool world_chance(struct world *world, double probability);
uint64_t mix(uint64_t value);

/* Ends the program, saying how to run the seed again. */
void world_require(const struct world *world, bool condition, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void world_trace(const struct world *world, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Zeroed, and never NULL. */
void *allocate(size_t size);

/* network.c: every node's outlet. */
void network_send(struct outlet *outlet, const struct peer *to, const struct outgoing *burst, unsigned count);

enum {
    WORLD_FIRST_IP = 0x0A000001
};

#endif
