/* Users that ask for random things, several at once, and record what they see. */
#ifndef TEST_SIM_SPACES_CROWD_H
#define TEST_SIM_SPACES_CROWD_H

#include "test/history/history.h"
#include "test/sim/spaces/user.h"

enum {
    CROWD_MAX = 6,
    STRANDS_MAX = 3,
    CROWD_KEYS = 5,
    CROWD_NAMES = 2, /* of sequences, and of locks */
    STAMPS_MAX = 1024,
};

/* One line of work: a request or a lock at a time. */
struct strand {
    struct person *person;
    struct space *space;
    unsigned left;
    uint64_t started_at, resume_at;
    bool busy;

    struct exchange exchange;
    char name[16];
    uint8_t data[RECORD_DATA_MAX];
    char call[96]; /* as the history has it, after the name */
    const char *verb;

    struct space_lock *lock;
    uint64_t granted_at, believed_until;
};

struct person {
    struct user user;
    struct crowd *crowd;
    struct strand strands[STRANDS_MAX];
    struct subscription *subscription;
    uint64_t next_stamp;
};

struct crowd {
    struct world *world;
    struct site site;
    struct history *history;
    uint64_t longest_think;
    bool calm;    /* nothing may fail */
    bool reading; /* strands only read the durable keys in turn */
    uint64_t serial;
    struct {
        uint64_t stamp, digest;
    } messages[STAMPS_MAX];
    unsigned message_count;
    uint64_t last_stamp;
    unsigned count;
    struct person people[CROWD_MAX];
};

/* strand.c */
uint64_t strand_act(struct strand *strand);
void strand_abandon(struct strand *strand);

/* crowd.c: everyone who sees a stamp must see the same message. */
void crowd_witness(struct crowd *crowd, uint64_t stamp, const void *data, size_t size);

#endif
