#include "client/cli/space/guard.h"

#include "client/cli/message.h"
#include "client/cli/space/descendants.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The command gets SIGTERM, and then SIGKILL, when these parts of the lease are left. */
enum {
    TERM_DIVISOR = 5,
    KILL_DIVISOR = 20,
};

int64_t guard_kill_time_ms(const struct guard *guard)
{
    return guard->safe_until_ms - guard->lease_ms / KILL_DIVISOR;
}

static int64_t time_left_ms(const struct guard *guard)
{
    return guard->safe_until_ms - guard->lease_ms / TERM_DIVISOR - boot_time_ms();
}

static int become_command(const struct guard *guard, pid_t parent)
{
    /* For when `trib` and the guard are killed together. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        return EXIT_FAILED;
    sigprocmask(SIG_SETMASK, &guard->command_mask, NULL);
    execvp(guard->command[0], guard->command);
    return message(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run \"%s\": %m",
                   guard->command[0]);
}

/* False once `trib` is gone. */
static bool take_orders(struct guard *guard, pid_t command, bool *signalled)
{
    struct guard_order order;
    ssize_t size;

    while ((size = recv(guard->socket, &order, sizeof(order), MSG_DONTWAIT)) == sizeof(order)) {
        guard->safe_until_ms = order.safe_until_ms;
        *signalled |= order.signal != 0;
        if (order.pass_on)
            kill(command, order.signal);
    }
    return size < 0 && errno == EAGAIN;
}

static bool has_ended(pid_t command, int *status)
{
    pid_t ended;

    while ((ended = waitpid(-1, status, WNOHANG)) > 0 && ended != command)
        continue;
    return ended == command;
}

/* Speaks last, since stderr may block. */
static int stop(const struct guard *guard, const char *cause)
{
    descendants_stop(guard_kill_time_ms(guard));
    return message(EXIT_LOST, "lock \"%s\" is lost, so the command was stopped: %s", guard->lock_name, cause);
}

static int watch(struct guard *guard, pid_t command, int children)
{
    struct pollfd events[] = {{.fd = guard->socket, .events = POLLIN}, {.fd = children, .events = POLLIN}};
    bool signalled = false;
    int status;

    for (;;) {
        struct signalfd_siginfo ignored;

        if (!take_orders(guard, command, &signalled))
            return stop(guard, "trib was killed");

        int64_t left_ms = time_left_ms(guard);
        if (left_ms <= 0)
            return stop(guard, "its lease could not be renewed");
        if (has_ended(command, &status))
            break;
        if (poll(events, COUNT(events), (int)left_ms) > 0 && events[1].revents &&
            read(children, &ignored, sizeof(ignored)) < 0)
            return stop(guard, "the command could not be watched");
    }
    /* A command that ends by itself may leave a daemon behind. One that was cut short leaves unfinished work.
     */
    if (signalled || WIFSIGNALED(status))
        descendants_stop(guard_kill_time_ms(guard));
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

int guard_run(struct guard *guard)
{
    pid_t self = getpid();
    sigset_t signals;

    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);

    int children = signalfd(-1, &signals, SFD_CLOEXEC);
    if (children < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return message(EXIT_FAILED, "cannot watch the command: %m");
    if (time_left_ms(guard) <= 0)
        return message(EXIT_LOST, "lock \"%s\" was lost before the command could start", guard->lock_name);

    pid_t command = fork();
    if (command < 0)
        return message(EXIT_FAILED, "cannot start the command: %m");
    if (command == 0)
        return become_command(guard, self);
    /* The command keeps the terminal and the process group; what stops or kills that group spares the guard.
     */
    setsid();
    prctl(PR_SET_NAME, "lock-guard");
    return watch(guard, command, children);
}
