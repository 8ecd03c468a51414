/* A parsed line of a history, and the three checks, each of which takes all operations on one name. */
#ifndef TEST_HISTORY_OPERATION_H
#define TEST_HISTORY_OPERATION_H

#include "test/history/history.h"

#include <stdbool.h>
#include <stdint.h>

#define NEVER UINT64_MAX
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

enum verb {
    VERB_READ,
    VERB_WRITE,
    VERB_DELETE,
    VERB_CAS,
    VERB_FAA,
    VERB_FASUB,
    VERB_FAOR,
    VERB_FAAND,
    VERB_FANAND,
    VERB_FAXOR,
    VERB_CAADD,
    VERB_CASUB,
    VERB_NEXT,
    VERB_ADVANCE,
    VERB_LOCK,
    VERB_CRASH,
};

enum comparison {
    COMPARE_EQ,
    COMPARE_GE,
    COMPARE_LE,
};

struct value {
    enum {
        VALUE_NIL,
        VALUE_INTEGER,
        VALUE_WORD,
    } kind;
    uint64_t bits; /* a word's hash; 0 for nil */
};

struct operation {
    char *line, *name;
    uint64_t start, end;
    enum verb verb;
    struct value operand; /* what is written or added; a count; a floor */
    struct value expected;
    enum comparison comparison;
    bool exclusive;

    bool unknown, wrong_type, yes;
    struct value result; /* the old value; the first number; the token */
    uint64_t until;
};

struct operations {
    struct operation *at;
    size_t count;
};

void *history_allocate(size_t count, size_t size);

/* Keeps the first fault. Returns false. */
bool history_fault(struct history *history, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Each gets its operations by start time, and may reorder them. */
bool check_key(struct history *history, struct operations all);
bool check_sequence(struct history *history, struct operations all, struct operations crashes);
bool check_lock(struct history *history, struct operations all);

/* Moves the operations of this verb that have a result to the front, by that result, and returns them. */
struct operations by_result(struct operations all, enum verb verb);

#endif
