/* Lets one switch hear from all the others. Its call floods the connections between switches, and each report
 * goes back the way that the call first came. Nothing is sent unless somebody asks, and the manager does not
 * look into the reports. Control thread only. */
#ifndef CONTROL_MANAGER_CONNECTION_ROLLCALL_H
#define CONTROL_MANAGER_CONNECTION_ROLLCALL_H

#include "proto/io.h"
#include "proto/message.h"

enum {
    ROLLCALL_HOPS = 16,
    ROLLCALL_TRAILS = 256, /* calls that are remembered */
    ROLLCALL_RATE = 100,   /* new calls that a switch takes in a second, so that no trail is lost early */
    ROLLCALL_BACKLOG =
        768, /* KiB that may wait on a connection before it is given no more of these messages */
};

struct rollcall_handlers {
    void *context;
    /* Writes this switch's report, and returns its length. */
    size_t (*write)(void *context, uint8_t out[REPORT_SIZE_MAX]);
    /* Takes another switch's answer to the last rollcall_start(). */
    void (*take)(void *context, const uint8_t *report, size_t length);
};

struct rollcall {
    struct rollcall_handlers handlers;
    uint64_t own_call;
    uint64_t second; /* of the manager's clock, in which `taken` calls have come */
    unsigned taken, next_trail;
    struct trail {
        uint64_t call;
        uint32_t tag; /* with `slot`, the connection that it came by. Unused for this switch's own */
        uint16_t slot;
    } trails[ROLLCALL_TRAILS];
};

enum acquaintance_kind {
    ACQUAINTANCE_HOST,
    ACQUAINTANCE_CHILD,
    ACQUAINTANCE_PARENT
};

/* A connection, or a configured parent without one. */
struct acquaintance {
    enum acquaintance_kind kind;
    bool connected;
    const char *name;        /* a switch's, or empty if it has never answered */
    const char *refusal;     /* why a parent does not connect, or empty if it says nothing */
    const struct peer *peer; /* while it is connected, with the MTU that was found to cross */
};

struct connection;
struct manager;

/* Without handlers a switch only passes calls and reports on. */
void rollcall_set_handlers(struct manager *manager, struct rollcall_handlers handlers);

/* Asks every switch for its report. Follow it with manager_flush(). */
void rollcall_start(struct manager *manager);

void rollcall_each_acquaintance(const struct manager *manager,
                                void (*visit)(void *context, const struct acquaintance *acquaintance),
                                void *context);

/* For connection.c. */
void rollcall_message(struct manager *manager, const struct connection *from, const struct message *message);

#endif
