/* The `answer` function of each command in control/common/commands.h. Control thread only. */
#ifndef CONTROL_DAEMON_ANSWERS_H
#define CONTROL_DAEMON_ANSWERS_H

#include "control/common/commands.h"
#include "control/daemon/daemon.h"

struct request {
    struct daemon *daemon;
    json_t *arguments; /* already checked against the table; may be NULL */
    int descriptor;    /* that tribctl handed over, or -1. To keep it, duplicate it */
    bool web;          /* it came by HTTP, so from anybody: leave out payloads, settings and keys */
};

/* Each returns a new array of rows, or a string that says why there is none. */
#define X(noun, verb, answer, run, ...) json_t *answer(const struct request *request);
COMMANDS(X)
#undef X

/* Checks the arguments and calls the command's function. NULL if it has none. */
json_t *answer_command(const struct command *command, const struct request *request);

#endif
