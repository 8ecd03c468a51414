/* A Tributary program: a shared object that gives a switch reduction operators, a request handler, a
 * transparent handler of UDP traffic, or any mix of them. There is nothing to link:
 *
 *     cc -O2 -shared -fPIC -o mine.so mine.c
 *
 * A program is trusted code. It runs inside the switch, with the switch's privileges, and must never block.
 *
 * It needs no locks, as long as it changes no global variable. Operators keep no state and run on any thread,
 * on hosts too. Every other function is given a context, which only one thread uses at a time. */
#ifndef TRIB_PROGRAM_H
#define TRIB_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only when old programs would break. Otherwise structs grow at their ends, and zero in a new field
 * means what its absence did. The context grows whenever a struct that the switch hands over does, so its
 * `struct_size` tells a newer program what this switch has. */
#define TRIB_PROGRAM_ABI 1

enum {
    TRIB_PROGRAM_NAME_MAX = 31, /* of programs, operators, settings and counters */
    TRIB_PROGRAM_OPERATORS_MAX = 16,
    TRIB_PROGRAM_SETTINGS_MAX = 32,
    TRIB_PROGRAM_COUNTERS_MAX = 32,
    TRIB_PROGRAM_MATCHES_MAX = 8,
    TRIB_PROGRAM_REQUEST_MAX = 1024, /* these three in bytes */
    TRIB_PROGRAM_REPLY_MAX = 1024,
    TRIB_PROGRAM_STATE_MAX = 2048
};

/* Operators */

/* Hosts lift their inputs into partials, switches and hosts merge partials, and hosts finish them into
 * outputs. Each function takes a run of `count` elements. Runs do not overlap, and start at multiples of 8.
 * `lift` and `finish` are given zeroed targets.
 */
struct trib_operator {
    const char *name; /* unique in a switch */
    uint32_t version; /* of its partials and results: hosts and switches must agree on it */
    uint32_t flags;
    uint32_t input_size, partial_size, output_size; /* bytes in one element, up to 1024 */
    const char *input_type, *output_type; /* optional: an element is a row of "f64", "i32" or the like */
    void (*lift)(void *partials, const void *inputs, size_t count);    /* NULL copies */
    void (*merge)(void *partials, const void *others, size_t count);   /* partial = partial OP other */
    void (*finish)(void *outputs, const void *partials, size_t count); /* NULL copies */
};

enum {
    TRIB_OPERATOR_ANY_ORDER = 1, /* outputs do not depend on the order or the grouping of merges */
    TRIB_OPERATOR_UNALIGNED = 2  /* `merge` takes `others` at any address, which saves a copy */
};

/* Settings and counters. A program knows each by its index in the list that declares it. */

struct trib_address {
    uint32_t ip; /* IPv4. Both are in host byte order */
    uint16_t port;
};

enum trib_setting_type {
    TRIB_SETTING_TEXT = 0,
    TRIB_SETTING_INTEGER = 1,
    TRIB_SETTING_REAL = 2,
    TRIB_SETTING_ADDRESS = 3 /* 10.0.0.9:8125, or :8125 for that port of any address */
};

struct trib_setting {
    const char *name, *help;
    enum trib_setting_type type;
    const char *preset; /* as the administrator would write it. NULL: the setting must be given */
    double least, most; /* of a number, unless both are 0 */
};

struct trib_setting_value {
    const char *text; /* of every type */
    int64_t integer;
    double real;
    struct trib_address address;
};

struct trib_counter {
    const char *name, *help;
    bool gauge; /* a level, which may fall */
};

/* A program with a request handler has a context on every worker, each started by itself, and any other
 * program has one. The transparent handler and the timer run in one context only. */
struct trib_context {
    size_t struct_size;      /* of this struct, as the switch knows it */
    void *state;             /* the program's own; set it in `start` */
    uint64_t now_ns;         /* monotonic */
    uint64_t unix_offset_ns; /* added to `now_ns`, it gives nanoseconds since 1970 */
    uint64_t wake_at_ns;     /* set it to have `timer` called once, when `now_ns` has reached it. 0: never */
    size_t memory;           /* bytes that trib_allocate() can still give this context */
    uint64_t *counters;
    const struct trib_services *services;
};

/* Call these through the functions below. */
struct trib_services {
    const struct trib_setting_value *(*setting)(struct trib_context *context, unsigned index);
    void *(*allocate)(struct trib_context *context, size_t bytes);
    bool (*match)(struct trib_context *context, struct trib_address server);
    bool (*emit)(struct trib_context *context, unsigned match, const void *data, size_t size);
    bool (*reply)(struct trib_context *context, const void *data, size_t size);
};

/* It lasts as long as the program. */
static inline const struct trib_setting_value *trib_setting(struct trib_context *context, unsigned index)
{
    return context->services->setting(context, index);
}

/* In `start`: zeroed pool memory, aligned to 64 bytes and kept until the end. NULL past the quota. */
static inline void *trib_allocate(struct trib_context *context, size_t bytes)
{
    return context->services->allocate(context, bytes);
}

static inline void trib_gauge(struct trib_context *context, unsigned counter, uint64_t value)
{
    __atomic_store_n(&context->counters[counter], value, __ATOMIC_RELAXED);
}

static inline void trib_count(struct trib_context *context, unsigned counter, uint64_t amount)
{
    trib_gauge(context, counter, context->counters[counter] + amount);
}

/* Request handlers */

#define TRIB_KEEP_FOREVER UINT64_MAX

/* One trib_call(). The switch keeps a state for each tenant, space and key. The pointers last until the
 * handler returns. */
struct trib_question {
    const char *tenant;
    const void *key, *request; /* at any alignment */
    size_t key_size, request_size;
    void *state;            /* `state_size` bytes, aligned to 16 */
    bool fresh;             /* the state is new, and zeroed */
    uint64_t keep_until_ns; /* the handler may set when the state is forgotten; at first TRIB_KEEP_FOREVER */
    void *reply;            /* room for TRIB_PROGRAM_REPLY_MAX bytes */
    size_t reply_size;      /* 0 until the handler sets it */
};

enum trib_answer {
    TRIB_ANSWER_YES = 0,
    TRIB_ANSWER_NO = 1,
    TRIB_ANSWER_INVALID = 2 /* the reply is text that says why */
};

/* Transparent handlers */

/* A whole UDP datagram with a good checksum. `data` lasts until the handler returns. */
struct trib_datagram {
    const void *data;
    size_t size;
    struct trib_address from, to;
    unsigned vlan;
    unsigned match; /* counts the calls of trib_match() from 0 */
};

enum trib_verdict {
    TRIB_PASS = 0,    /* it goes on unchanged, behind whatever the handler has emitted */
    TRIB_DROP = 1,    /* it is discarded */
    TRIB_ABSORB = 2,  /* the program has taken over its contents */
    TRIB_ANSWERED = 3 /* the program has answered in the server's place */
};

/* In `start`: asks for the datagrams on their way to `server`, whose `ip` is 0 for any. False past the limit.
 */
static inline bool trib_match(struct trib_context *context, struct trib_address server)
{
    return context->services->match(context, server);
}

/* Sends a datagram to a match's server, in the name of the sender of the datagram in hand, or else of the
 * last one absorbed. False if there has been none, or if it cannot be sent now. */
static inline bool trib_emit(struct trib_context *context, unsigned match, const void *data, size_t size)
{
    return context->services->emit(context, match, data, size);
}

/* In `datagram`: sends one back to its sender, in the server's name. False if it cannot be sent. */
static inline bool trib_reply(struct trib_context *context, const void *data, size_t size)
{
    return context->services->reply(context, data, size);
}

/* The program. Every field after the sizes is optional, and each list ends with an entry of zeros. */
struct trib_program {
    uint32_t abi, size, operator_size, setting_size, counter_size; /* TRIB_PROGRAM fills these in */

    const char *summary;
    size_t memory; /* its quota in bytes, unless the administrator gives another. 0: 1 MiB */
    const struct trib_operator *operators;
    const struct trib_setting *settings;
    const struct trib_counter *counters;

    /* Returns NULL, or why the program cannot run. It is also called to check a configuration. */
    const char *(*start)(struct trib_context *context);
    void (*stop)(struct trib_context *context);

    /* Runs once for each request. */
    enum trib_answer (*answer)(struct trib_context *context, struct trib_question *question);
    size_t state_size; /* for each key */

    void (*timer)(struct trib_context *context);
    enum trib_verdict (*datagram)(struct trib_context *context, const struct trib_datagram *datagram);
    /* For a program that absorbs: emits all of it. That is due before an unload or a stop, and before a
     * datagram that the program cannot see, or that goes to another address, next hop or VLAN than those
     * absorbed. */
    void (*flush)(struct trib_context *context);
};

extern __attribute__((visibility("default"))) const struct trib_program trib_program;

/* Once in a program, as in TRIB_PROGRAM(.summary = "Counts", .answer = count); */
#define TRIB_PROGRAM(...)                                                                    \
    const struct trib_program trib_program = {.abi = TRIB_PROGRAM_ABI,                       \
                                              .size = sizeof(struct trib_program),           \
                                              .operator_size = sizeof(struct trib_operator), \
                                              .setting_size = sizeof(struct trib_setting),   \
                                              .counter_size = sizeof(struct trib_counter),   \
                                              __VA_ARGS__}

#ifdef __cplusplus
}
#endif

#endif
