/* trib lock: holds a lock, and tells a guard process (guard.h) for how long the command may go on. */
#include "client/cli/message.h"
#include "client/cli/space/descendants.h"
#include "client/cli/space/guard.h"
#include "client/cli/space/space.h"
#include "client/cli/status.h"
#include "client/cli/verbs.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ORDERS_PER_LEASE = 40,
};

/* Returns a signalfd for SIGCHLD and the signals that the command should get, or -1. */
static int catch_signals(sigset_t *old_mask)
{
    static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;

    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    for (size_t i = 0; i < COUNT(passed_on); i++) {
        struct sigaction action;

        if (sigaction(passed_on[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, passed_on[i]);
    }
    sigprocmask(SIG_BLOCK, &signals, old_mask);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Waits for a signal, for `other` to become readable or for the timeout. */
static struct guard_order await_signal(int signals, int other, int timeout_ms)
{
    struct pollfd events[] = {{.fd = signals, .events = POLLIN}, {.fd = other, .events = POLLIN}};
    struct signalfd_siginfo info;

    poll(events, COUNT(events), timeout_ms);
    if (read(signals, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGCHLD)
        return (struct guard_order){0};
    /* Keys pressed at the terminal have reached the command already. */
    return (struct guard_order){.signal = (int32_t)info.ssi_signo,
                                .pass_on = info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP};
}

/* After a signal the request is left for trib_disconnect() to cancel, so that the queue moves on at once. */
static int acquire(const struct space_task *task, int signals, trib_lock **lock)
{
    const struct options *options = task->options;
    trib_request *request;
    trib_status status =
        trib_ilock_acquire(task->space, options->operands[0], options->shared ? TRIB_SHARED : TRIB_EXCLUSIVE,
                           options->wait_ms, lock, &request);

    if (status != TRIB_OK)
        return exit_status_for(status);
    while ((status = trib_test(request)) == TRIB_PENDING) {
        trib_flush(task->client);

        int number = await_signal(signals, trib_client_fd(task->client), -1).signal;
        if (number)
            return EXIT_SIGNALLED + number;
    }
    return exit_status_for(status);
}

static int64_t safe_until_ms(trib_lock *lock)
{
    int64_t now_ms = boot_time_ms();
    uint32_t remaining_ms;

    return trib_lock_check(lock, &remaining_ms) == TRIB_OK ? now_ms + remaining_ms : 0;
}

static int direct_guard(struct guard *guard, pid_t process, trib_lock *lock, int signals)
{
    int status;

    while (waitpid(process, &status, WNOHANG) != process) {
        struct guard_order order = await_signal(signals, -1, (int)(guard->lease_ms / ORDERS_PER_LEASE));

        order.safe_until_ms = guard->safe_until_ms = safe_until_ms(lock);
        send(guard->socket, &order, sizeof(order), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (boot_time_ms() >= guard_kill_time_ms(guard))
            kill(process, SIGCONT); /* in case someone has stopped it */
    }
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    descendants_stop(guard_kill_time_ms(guard));
    return message(EXIT_FAILED, "the process that guards the command was killed, so the command was stopped");
}

static int run_guarded(struct guard *guard, trib_lock *lock, int signals)
{
    char token[24];
    int ends[2];

    snprintf(token, sizeof(token), "%" PRIu64, trib_lock_token(lock));
    if (setenv("TRIB_FENCE", token, 1) != 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return message(EXIT_FAILED, "cannot prepare the command: %m");
    guard->safe_until_ms = safe_until_ms(lock);

    pid_t process = fork();
    if (process < 0)
        return message(EXIT_FAILED, "cannot start the command: %m");
    guard->socket = ends[process == 0];
    close(ends[process != 0]);
    if (process == 0)
        _exit(guard_run(guard));
    return direct_guard(guard, process, lock, signals);
}

static int hold(const struct space_task *task)
{
    static trib_lock *lock; /* an abandoned request owns it until the client disconnects */
    struct guard guard = {.command = task->options->command, .lock_name = task->options->operands[0]};
    trib_space_info info = TRIB_SPACE_INFO_INIT;
    int signals = catch_signals(&guard.command_mask);

    if (signals < 0)
        return message(EXIT_FAILED, "cannot catch signals: %m");

    int status = acquire(task, signals, &lock);
    if (status == EXIT_DONE)
        status = exit_status_for(trib_space_get_info(task->space, &info));
    guard.lease_ms = info.lease_ms;
    if (status == EXIT_DONE)
        status = run_guarded(&guard, lock, signals);
    close(signals);
    return status;
}

int verb_lock(const struct options *options)
{
    if (!options->operands[0] || !options->command || !options->command[0])
        return wrong_operands("lock [--shared] [--timeout SECONDS] NAME -- CMD [ARG...]");
    if (access("/proc/self/stat", R_OK) != 0)
        return message(EXIT_FAILED,
                       "/proc must be mounted, to find the command's children if the lock is lost");

    int status = check_name("NAME", options->operands[0]);
    if (status == EXIT_DONE)
        status = in_space(options, hold, NULL);
    /* A shell ends its loop or script on Ctrl-C only if the program died of it. */
    if (status == EXIT_SIGNALLED + SIGINT) {
        sigset_t interrupt;

        sigemptyset(&interrupt);
        sigaddset(&interrupt, SIGINT);
        raise(SIGINT);
        sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    }
    return status;
}
