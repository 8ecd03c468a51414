/* A table's account of itself, for tribctl. The control thread makes one and mails it; the worker fills it
 * in and mails it back. */
#ifndef DATAPLANE_ENGINE_SPACE_SURVEY_H
#define DATAPLANE_ENGINE_SPACE_SURVEY_H

#include "proto/space/record.h"

enum survey_kind {
    SURVEY_TOTALS,
    SURVEY_KEYS,
    SURVEY_LOCKS,
    SURVEY_SEQUENCES,
    SURVEY_TOPICS
};

struct survey_row {
    uint8_t name[SPACE_NAME_MAX], name_size;
    union {
        struct {
            uint64_t size, ttl_ms;
        } key;
        struct {
            uint64_t holders, waiters;
            uint64_t token, lease_left_ms; /* these and the rest are the first holder's */
            bool shared;
            uint32_t ip;
            uint16_t udp_port;
        } lock;
        struct {
            uint64_t last, ceiling;
            uint64_t oldest, history_bytes, subscribers; /* a topic's */
        } sequence;
    };
};

struct survey_totals {
    uint64_t keys, locks, waiters, sequences, topics, call_states, requests, grace_ms;
};

struct survey {
    enum survey_kind kind;
    struct survey_totals totals;
    unsigned room, count;
    struct survey_row rows[];
};

struct table;

void table_survey(struct table *table, struct survey *survey);

#endif
