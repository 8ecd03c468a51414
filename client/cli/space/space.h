/* What the verbs that work in a space share. Functions that return an int return an exit status, and have
 * said why if it is not 0. Main thread only. */
#ifndef CLIENT_CLI_SPACE_SPACE_H
#define CLIENT_CLI_SPACE_SPACE_H

#include "client/cli/options.h"

struct space_task {
    trib_client *client;
    trib_space *space;
    const struct options *options;
    void *context;
};

typedef int space_work(const struct space_task *task);

/* Connects, opens the space, calls `work`, and disconnects. */
int in_space(const struct options *options, space_work *work, void *context);

/* Checks the length of a name, so that a wrong one needs no switch to be refused. `what` is as in the help.
 */
int check_name(const char *what, const char *name);

/* Says how the verb is used, and returns EXIT_USAGE. */
int wrong_operands(const char *form);

/* Reads stdin to its end, or until `room` bytes are full. */
int read_stdin(char *bytes, size_t room, size_t *size);

/* Writes bytes to stdout so that they stay on one line, and `printf %b` gives them back. A NUL follows them.
 */
void print_escaped(const char *bytes, size_t size);

/* Writes them as they are, or escaped to a terminal, and then a line break. */
void print_value(const char *bytes, size_t size);

#endif
