#include "control/daemon/local.h"

#include "control/daemon/claim.h"
#include "control/daemon/daemon.h"
#include "control/store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

/* As shells report them. */
enum {
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

struct child {
    pid_t pid; /* 0 once it has been waited for */
    int gate;  /* it starts the command when it reads the switch's UDP port from here */
    int status;
};

static void configure(struct conf *conf)
{
    snprintf(conf->name, sizeof conf->name, CHANNEL_LOCAL_NAME);
    conf->ip = INADDR_LOOPBACK;
    conf->mode = CONF_ADAPTIVE;
    conf->ports[0] = (struct conf_port){.config = {.name = "local", .kind = PORT_UDP}, .engines = true};
    conf->port_count = 1;
}

static void name_socket(struct conf *conf, const char *folder)
{
    struct phrase path = {""};

    /* Both kinds of folder are chosen so that this fits. */
    phrase_add(&path, "%s/%s.sock", folder, conf->name);
    memcpy(conf->control_socket, path.text, CHANNEL_PATH_MAX);
}

static void print_exports(void *context, uint16_t udp_port)
{
    const struct conf *conf = context;

    printf("export TRIB_SWITCH=127.0.0.1:%u\nexport TRIB_CONTROL='", udp_port);
    for (const char *c = conf->control_socket; *c; c++)
        fputs(*c == '\'' ? "'\\''" : (char[]){*c, 0}, stdout);
    puts("'");
    fflush(stdout);
}

/* Switches on different ports can run at once, so each has its own. */
static bool choose_lasting_state(struct conf *conf)
{
    const char *base = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    bool xdg = base && base[0] == '/';

    if (conf->state_directory[0])
        return true;
    if ((xdg || (home && home[0] == '/')) &&
        snprintf(conf->state_directory, sizeof conf->state_directory, "%s%s/tributary/local-%u",
                 xdg ? base : home, xdg ? "" : "/.local/state", conf->udp_port) <= CONF_PATH_MAX)
        return true;
    return complain(
        "neither XDG_STATE_HOME nor HOME says where to keep the switch's state; give --state DIR");
}

int local_serve(struct conf *conf, bool verbose)
{
    struct role role = {.verbose = verbose, .context = conf, .ready = print_exports};
    struct phrase folder = channel_local_folder();

    configure(conf);
    if (!choose_lasting_state(conf))
        return EXIT_FAILURE;
    daemon_block_signals(NULL);
    if (mkdir(folder.text, 0700) != 0 && !channel_folder_is_private(folder.text)) {
        complain("%s: %s; set XDG_RUNTIME_DIR to a folder of your own with mode 0700", folder.text,
                 errno == EEXIST ? "not a private folder of this user" : strerror(errno));
        return EXIT_FAILURE;
    }
    name_socket(conf, folder.text);
    /* The first keeps the name that tribctl looks for. */
    if (claim_is_live(conf->control_socket)) {
        snprintf(conf->name, sizeof conf->name, CHANNEL_LOCAL_NAME "-%u", conf->udp_port);
        name_socket(conf, folder.text);
    }
    bool good = daemon_run(conf, &role);
    rmdir(folder.text);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool export_switch(const struct conf *conf, uint16_t udp_port)
{
    struct phrase address = {""};
    struct phrase job = {""};
    uint64_t token;

    if (getrandom(&token, sizeof token, 0) != sizeof token)
        return false;
    phrase_add(&address, "127.0.0.1:%u", udp_port);
    phrase_add(&job, "local-%016" PRIx64, token);
    return setenv("TRIB_SWITCH", address.text, 1) == 0 && setenv("TRIB_JOB", job.text, 1) == 0 &&
           setenv("TRIB_CONTROL", conf->control_socket, 1) == 0;
}

/* Returns only if the command did not start. */
static int become_command(const struct conf *conf, char **command, int gate, const sigset_t *mask)
{
    uint16_t udp_port;

    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (read(gate, &udp_port, sizeof udp_port) != sizeof udp_port)
        return EXIT_FAILURE;
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (export_switch(conf, udp_port))
        execvp(command[0], command);
    int cause = errno;
    complain("cannot run %s: %s", command[0], cause == ENOENT ? "command not found" : strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}

/* Forking before the EAL starts is what keeps its pinning, descriptors and environment from the command. */
static bool fork_child(const struct conf *conf, char **command, const sigset_t *mask, struct child *child)
{
    int gate[2];

    if (pipe2(gate, O_CLOEXEC) != 0)
        return false;
    /* If SIGCHLD was left ignored, the command's status would be thrown away. */
    sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
    child->pid = fork();
    if (child->pid == 0) {
        signal(SIGCHLD, inherited);
        close(gate[1]);
        _exit(become_command(conf, command, gate[0], mask));
    }
    close(gate[0]);
    child->gate = gate[1];
    if (child->pid < 0)
        close(gate[1]);
    return child->pid > 0;
}

static void open_gate(void *context, uint16_t udp_port)
{
    const struct child *child = context;

    if (write(child->gate, &udp_port, sizeof udp_port) != sizeof udp_port)
        complain("cannot start the command: %s", strerror(errno));
}

static bool reap(struct child *child, int options)
{
    int status;

    if (waitpid(child->pid, &status, options) != child->pid)
        return false;
    child->pid = 0;
    child->status = WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

/* The switch outlives the command, which may need it in order to finish. */
static bool pass_signal_on(void *context, const struct signalfd_siginfo *signal)
{
    struct child *child = context;
    int number = (int)signal->ssi_signo;
    /* The terminal has sent these to the whole process group already. */
    bool typed = signal->ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);

    if (number == SIGCHLD)
        return reap(child, WNOHANG);
    if (!typed || getpgid(child->pid) != getpgrp())
        kill(child->pid, number);
    return false;
}

static int supervise(struct conf *conf, struct child *child, bool verbose)
{
    struct role role = {
        .verbose = verbose, .wraps = true, .context = child, .ready = open_gate, .stops = pass_signal_on};
    bool good = daemon_run(conf, &role);

    close(child->gate);
    if (child->pid) {
        kill(child->pid, SIGTERM);
        reap(child, 0);
        return EXIT_FAILURE;
    }
    return good || child->status ? child->status : EXIT_FAILURE;
}

static bool make_private_folder(struct phrase *folder)
{
    const char *places[] = {getenv("TMPDIR"), "/tmp"};

    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        if (!places[i] || places[i][0] != '/')
            continue;
        *folder = (struct phrase){""};
        phrase_add(folder, "%s/tribd-XXXXXX", places[i]);
        if (strlen(folder->text) + strlen("/" CHANNEL_LOCAL_NAME ".sock") <= CHANNEL_PATH_MAX &&
            mkdtemp(folder->text))
            return true;
    }
    return complain("cannot make a folder for the control socket: %s; set TMPDIR to one that you can write",
                    strerror(errno));
}

int local_run_command(struct conf *conf, char **command, bool verbose)
{
    struct child child = {0};
    struct phrase folder;
    sigset_t mask;
    int status = EXIT_FAILURE;

    configure(conf);
    daemon_block_signals(&mask);
    if (!make_private_folder(&folder))
        return EXIT_FAILURE;
    name_socket(conf, folder.text);
    bool passing = !conf->state_directory[0];
    if (passing)
        snprintf(conf->state_directory, sizeof conf->state_directory, "%s/state", folder.text);
    if (fork_child(conf, command, &mask, &child))
        status = supervise(conf, &child, verbose);
    else
        complain("cannot start a process for %s: %s", command[0], strerror(errno));
    if (passing)
        directory_remove(conf->state_directory);
    rmdir(folder.text);
    return status;
}
