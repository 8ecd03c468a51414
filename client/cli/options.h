/* The command line: one table of options, of which each verb takes some sets. Main thread only. */
#ifndef CLIENT_CLI_OPTIONS_H
#define CLIENT_CLI_OPTIONS_H

#include "client/cli/perf/measure.h"
#include "trib.h"

enum option_set {
    OPTIONS_CLIENT = 1 << 0,
    OPTIONS_GROUP = 1 << 1,
    OPTIONS_TYPE = 1 << 2,
    OPTIONS_PERF = 1 << 3, /* with the collective as the operand, which must be given */
    OPTIONS_SPACE = 1 << 4,
    OPTIONS_LOCK = 1 << 5, /* with a command after "--" */
    OPTIONS_ATOMIC = 1 << 6,
    OPTIONS_SUBSCRIBE = 1 << 7,
    OPTIONS_COMBINE = 1 << 8,
    OPTIONS_OP = 1 << 9,
    OPTIONS_ROOT = 1 << 10,
    OPTIONS_COUNTS = 1 << 11,
    OPTIONS_ELEMENT = OPTIONS_TYPE | OPTIONS_OP,
};

enum {
    MAX_OPERANDS = 5,
};

struct options {
    trib_client_options client;
    trib_group_options group;
    trib_type type;
    trib_op op;                 /* the group is joined with it if it is a program's */
    enum collective collective; /* the verb's */
    int root;
    const char *counts;
    const char *operands[MAX_OPERANDS + 1]; /* NULL after the last */
    size_t operand_count;
    struct measure_plan plan;
    size_t min_bytes, max_bytes; /* 0: not given */
    trib_space_options space;
    char **command;
    bool shared;
    uint32_t wait_ms;
    uint64_t ttl_ms, from, count;
    const char *fields, *field_type, *spill_directory;
    int receivers;
    size_t memory;
};

struct verb {
    const char *name;    /* as typed after the program's name */
    const char *operand; /* as shown in the help; NULL if it takes none */
    const char *summary;
    unsigned sets;
    trib_type default_type;
    int (*run)(const struct options *options);
    size_t more_operands;  /* that it may take after the first */
    void (*explain)(void); /* prints more help; may be NULL */
    enum collective collective;
};

/* Parses the words after the verb, up to a NULL, then prints the help or runs it. Returns the exit status. */
int options_run(const struct verb *verb, char **words);

/* Returns an exit status, and has said why if it is not 0. */
int options_check_root(int root, int ranks);

#endif
