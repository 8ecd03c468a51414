/* The process between `trib lock` and its command. It lets the command run only until the deadline that it
 * last heard, so the command is stopped in time even if `trib` is frozen or killed. */
#ifndef CLIENT_CLI_SPACE_GUARD_H
#define CLIENT_CLI_SPACE_GUARD_H

#include <signal.h>
#include <stdint.h>

/* One packet on the guard's socket. */
struct guard_order {
    int64_t safe_until_ms; /* by boot_time_ms() */
    int32_t signal;        /* that `trib` has received, or 0 */
    int32_t pass_on;       /* whether the command has yet to get it */
};

struct guard {
    char **command;
    const char *lock_name;
    sigset_t command_mask;
    uint32_t lease_ms;
    int64_t safe_until_ms;
    int socket;
};

/* When whatever still runs must get SIGKILL. */
int64_t guard_kill_time_ms(const struct guard *guard);

/* For a freshly forked child with SIGCHLD blocked. Returns the exit status of `trib lock`. */
int guard_run(struct guard *guard);

#endif
