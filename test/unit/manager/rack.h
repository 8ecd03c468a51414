/* One switch, made of the shipping manager and engines, and a few clients, joined in memory without loss.
 * A client is a real session; a test makes it faulty by editing what it sends. */
#ifndef TEST_UNIT_MANAGER_RACK_H
#define TEST_UNIT_MANAGER_RACK_H

#include "control/manager/manager.h"
#include "proto/session.h"
#include "test/unit/unit.h"

enum {
    RACK_CLIENTS = 4, /* and so many connections */
    RACK_WORKERS = 2,
    RACK_MTU = 1500,
    RACK_COUNT = 40000,   /* numbers in an allreduce, enough to reach both lanes */
    RACK_STRANGER = 1000, /* an address that is no client's */
};

struct datagram {
    uint32_t ip;       /* of the client, whichever way it goes */
    uint16_t udp_port; /* of the switch */
    uint16_t length;   /* of the payload */
    struct wire_header header;
    uint8_t payload[LIMIT_MTU_MAX];
};

struct client {
    struct outlet outlet;
    struct session session;
    struct membership membership;
    struct operation operation;
    bool started, finished;
    /* Sees each datagram that the client sends. False drops it. */
    bool (*tamper)(struct datagram *datagram);
    int32_t numbers[RACK_COUNT];
};

struct rack {
    struct manager *manager;
    struct host *workers[RACK_WORKERS];
    struct client clients[RACK_CLIENTS];
    struct access_terms terms; /* of the clients to come */
    uint64_t now;
    size_t bytes_to_strangers;
    struct datagram last_to_stranger;
};

extern struct rack rack;

/* A fixture. Closing requires that the switch frees everything once its clients have gone. */
void rack_open(void);
void rack_close(void);

/* Opens one whose only tenant requires encryption. Clients get its key. */
void rack_open_encrypted(void);

void rack_run(uint64_t duration);

/* Hands the switch these bytes, or this datagram, at once. */
void rack_inject_bytes(uint32_t ip, uint16_t udp_port, const uint8_t *bytes, size_t length);
void rack_inject(const struct datagram *datagram);

struct client *rack_connect(unsigned index);
struct client *rack_join(unsigned index, const char *name, unsigned rank, unsigned size);

/* Starts a sum in a group of two. */
void rack_allreduce(struct client *client);
void rack_require_sum(const struct client *client);

size_t rack_connections(void);

#endif
