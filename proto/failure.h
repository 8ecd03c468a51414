/* Why a connection, group or operation failed. The numbers are on the wire and in trib.h. */
#ifndef PROTO_FAILURE_H
#define PROTO_FAILURE_H

enum fault {
    FAULT_NONE = 0,
    FAULT_SYSTEM = 3,
    FAULT_UNREACHABLE,
    FAULT_REFUSED,
    FAULT_INCOMPLETE,
    FAULT_MISMATCH,
    FAULT_RANK_DIED,
    FAULT_RANK_LEFT,
    FAULT_UNKNOWN_OUTCOME = 11,
    FAULT_LOST,
    FAULT_TIMEOUT,
    FAULT_FULL,
    FAULT_NOT_FOUND,
    FAULT_NOT_AN_INTEGER,
    FAULT_CANCELLED,
    FAULT_OVERFLOW,
};

enum {
    FAILURE_TEXT_SIZE = 512
};

struct failure {
    enum fault fault;
    char text[FAILURE_TEXT_SIZE]; /* safe to show */
};

struct failure failure_of(enum fault fault, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
