/* The command line: one table of options, of which each verb takes some sets. Main thread only. */
#ifndef CLIENT_CLI_OPTIONS_H
#define CLIENT_CLI_OPTIONS_H

#include "client/cli/measure.h"
#include "trib.h"

enum option_set {
    OPTIONS_CLIENT = 1 << 0,
    OPTIONS_GROUP = 1 << 1,
    OPTIONS_ELEMENT = 1 << 2, /* --type and --op */
    OPTIONS_PERF = 1 << 3,    /* with the collective as the operand, which must be given */
};

struct options {
    trib_client_options client;
    trib_group_options group;
    trib_type type;
    trib_op op;
    const char *operand; /* NULL if there is none */
    struct measure_plan plan;
    size_t min_bytes, max_bytes; /* 0: not given */
};

struct verb {
    const char *name;    /* as typed after the program's name */
    const char *operand; /* as shown in the help; NULL if it takes none */
    const char *summary;
    unsigned sets;
    trib_type default_type;
    int (*run)(const struct options *options);
};

/* Parses the words after the verb, up to a NULL, then prints the help or runs it. Returns the exit status. */
int options_run(const struct verb *verb, char **words);

#endif
