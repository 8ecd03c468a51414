/* What tribctl gives the `run` function of each command in control/common/commands.h. Main thread only. */
#ifndef CONTROL_CTL_CTL_H
#define CONTROL_CTL_CTL_H

#include "control/common/commands.h"
#include "control/common/options.h"

#include <stdlib.h>

/* A command line, checked against the table. */
struct invocation {
    const struct command *command;
    json_t *arguments;
    bool json;
    const char *socket, *switch_name; /* NULL unless given */
};

/* Each returns the exit status. */
#define X(noun, verb, answer, run, ...) int run(const struct invocation *invocation);
COMMANDS(X)
#undef X

/* A request to a switch. */
struct question {
    const char *noun, *verb;
    json_t *arguments;     /* may be NULL */
    const int *descriptor; /* to hand to tribd, or NULL */
    const char *socket;    /* NULL: the switch that the command line chose */
};

/* The switch's rows. NULL after complaining, or with `why` after putting the complaint there. */
json_t *ctl_ask(const struct invocation *invocation, const struct question *question, struct phrase *why);

/* The same for the command as it was given. */
json_t *ctl_answer(const struct invocation *invocation);

/* A new array of paths: the chosen switch's socket, and unless --switch chose it, then the others in its
 * folder, by name. Some may be stale. */
json_t *ctl_sockets(const struct invocation *invocation);

/* Prints rows as text or JSON, releases them and returns the exit status. NULL is a failure. */
int ctl_print(const struct invocation *invocation, json_t *rows);

/* The exit status, or -1 to go on. Either way the caller releases invocation->arguments. */
int ctl_parse(int argc, char **argv, struct invocation *invocation);

/* All commands, or with a noun its own, or with a command that one. */
void ctl_help(FILE *stream, const char *noun, const struct command *command);
struct phrase ctl_usage(const struct command *command);

#endif
