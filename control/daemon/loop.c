#include "control/daemon/loop.h"

#include "control/daemon/answers.h"
#include "control/daemon/http.h"
#include "control/daemon/keeping.h"
#include "control/daemon/notify.h"
#include "control/daemon/server.h"
#include "control/store/store.h"
#include "control/topology/topology.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    EVENT_WORK,
    EVENT_TIMER,
    EVENT_SIGNAL,
    EVENT_STORE,
    EVENT_WATCHDOG,
    EVENT_COUNT
};

struct loop {
    struct daemon *daemon;
    struct event_base *base;
    struct event *events[EVENT_COUNT];
    struct server *server;
    int signal_fd;
    uint64_t now;
    uint64_t armed; /* the timer's deadline */
};

static void take_datagram(void *context, const struct peer *from, const uint8_t *data, size_t length)
{
    const struct loop *loop = context;

    manager_receive(loop->daemon->manager, from, data, length, loop->now);
}

static void take_mail(void *context, const struct mail *mail)
{
    const struct loop *loop = context;

    manager_mail(loop->daemon->manager, mail, loop->now);
}

static void take_log(void *context, const char *line)
{
    const struct loop *loop = context;

    daemon_log(loop->daemon, line);
}

static uint64_t count_drops(void *context, enum wire_drop reason)
{
    const struct loop *loop = context;

    return manager_drops(loop->daemon->manager, reason);
}

static struct timeval interval_of(uint64_t us)
{
    return (struct timeval){.tv_sec = (time_t)(us / 1000000), .tv_usec = (long)(us % 1000000)};
}

static void arm_timer(struct loop *loop, uint64_t deadline)
{
    /* Waking early is harmless, and cheaper than moving the timer for every datagram. */
    if (deadline >= loop->armed)
        return;
    uint64_t now = dataplane_now();
    struct timeval wait = interval_of(deadline > now ? (deadline - now) / MICROSECOND + 1 : 0);

    loop->armed = deadline;
    evtimer_add(loop->events[EVENT_TIMER], &wait);
}

static void on_work(evutil_socket_t fd, short what, void *context)
{
    struct loop *loop = context;
    struct dataplane_handlers handlers = {
        .context = loop, .datagram = take_datagram, .mail = take_mail, .log = take_log, .drops = count_drops};

    (void)fd;
    if (what & EV_TIMEOUT)
        loop->armed = NEVER;
    loop->now = dataplane_now();
    uint64_t dataplane_deadline = dataplane_service(loop->daemon->dataplane, &handlers, loop->now);
    uint64_t manager_deadline = manager_flush(loop->daemon->manager, loop->now);
    arm_timer(loop, MIN(dataplane_deadline, manager_deadline));
}

static void on_commit(evutil_socket_t fd, short what, void *context)
{
    const struct loop *loop = context;

    (void)fd;
    (void)what;
    keeping_collect(loop->daemon);
}

struct event_base *loop_base(const struct loop *loop)
{
    return loop->base;
}

bool loop_serve_until(struct loop *loop, bool (*done)(void *context), void *context)
{
    struct pollfd work = {.fd = dataplane_fd(loop->daemon->dataplane), .events = POLLIN};
    uint64_t deadline = dataplane_now() + SECOND;

    while (!done(context) && dataplane_now() < deadline) {
        poll(&work, 1, 1);
        on_work(-1, EV_READ, loop);
    }
    return done(context);
}

static bool is_surveyed(void *manager)
{
    return manager_surveyed(manager);
}

bool loop_survey(struct loop *loop, enum survey_kind kind)
{
    struct manager *manager = loop->daemon->manager;

    return manager_survey(manager, kind) && loop_serve_until(loop, is_surveyed, manager);
}

static json_t *answer(void *context, const struct query *query)
{
    struct loop *loop = context;
    const struct command *command = command_find(query->noun, query->verb);
    struct request request = {
        .daemon = loop->daemon, .arguments = query->arguments, .descriptor = query->descriptor};
    json_t *outcome = command ? answer_command(command, &request) : NULL;

    /* The dataplane and the manager may have earlier deadlines after a change. */
    on_work(-1, EV_READ, loop);
    return outcome;
}

static void on_watchdog(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    (void)context;
    notify_send("WATCHDOG=1", NULL);
}

static bool feed_watchdog(struct loop *loop)
{
    struct timeval interval = interval_of(notify_watchdog_us() / 3);

    if (!timerisset(&interval))
        return true;
    loop->events[EVENT_WATCHDOG] = event_new(loop->base, -1, EV_PERSIST, on_watchdog, NULL);
    return loop->events[EVENT_WATCHDOG] && event_add(loop->events[EVENT_WATCHDOG], &interval) == 0;
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    const struct loop *loop = context;
    const struct role *role = loop->daemon->role;
    struct signalfd_siginfo signal;

    (void)what;
    if (read(fd, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGHUP && loop->daemon->conf->path)
        json_decref(answer(context, &(struct query){.noun = "config", .verb = "reload", .descriptor = -1}));
    else if (role->stops ? role->stops(role->context, &signal) : daemon_stops(&signal))
        event_base_loopbreak(loop->base);
}

/* Without these flags libevent rounds to milliseconds and reads a coarse clock. */
static struct event_base *precise_base(void)
{
    struct event_config *config = event_config_new();

    if (!config)
        return NULL;
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME |
                                      EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static bool watch(struct loop *loop, unsigned index, int fd, event_callback_fn callback)
{
    loop->events[index] = event_new(loop->base, fd, EV_READ | EV_PERSIST, callback, loop);
    return loop->events[index] && event_add(loop->events[index], NULL) == 0;
}

static bool open_loop(struct loop *loop, int listener, const sigset_t *signals)
{
    loop->signal_fd = signalfd(-1, signals, SFD_NONBLOCK | SFD_CLOEXEC);
    loop->base = precise_base();
    if (loop->signal_fd < 0 || !loop->base)
        return false;
    loop->daemon->topology = topology_create(loop->daemon, loop->base);
    if (!loop->daemon->topology)
        return false;
    loop->events[EVENT_TIMER] = evtimer_new(loop->base, on_work, loop);
    loop->server = server_create(loop->base, listener, answer, loop);
    loop->daemon->http = http_create(loop->base, loop->daemon);
    return loop->events[EVENT_TIMER] && loop->server && loop->daemon->http && feed_watchdog(loop) &&
           watch(loop, EVENT_WORK, dataplane_fd(loop->daemon->dataplane), on_work) &&
           watch(loop, EVENT_SIGNAL, loop->signal_fd, on_signal) &&
           (!loop->daemon->store || watch(loop, EVENT_STORE, store_fd(loop->daemon->store), on_commit));
}

struct loop *loop_create(struct daemon *daemon, int listener, const sigset_t *signals)
{
    struct loop *loop = calloc(1, sizeof *loop);

    if (loop) {
        loop->daemon = daemon;
        daemon->loop = loop;
        if (open_loop(loop, listener, signals))
            return loop;
    }
    conf_fail(daemon->conf, NULL, "cannot set up the event loop: %s; check ulimit -n", strerror(errno));
    if (loop)
        loop_destroy(loop);
    return NULL;
}

void loop_destroy(struct loop *loop)
{
    if (loop->daemon->http)
        http_destroy(loop->daemon->http);
    if (loop->server)
        server_destroy(loop->server);
    topology_destroy(loop->daemon->topology);
    for (unsigned i = 0; i < EVENT_COUNT; i++)
        if (loop->events[i])
            event_free(loop->events[i]);
    if (loop->base)
        event_base_free(loop->base);
    if (loop->signal_fd >= 0)
        close(loop->signal_fd);
    free(loop);
}

bool loop_run(struct loop *loop)
{
    on_work(-1, EV_TIMEOUT, loop);
    return event_base_dispatch(loop->base) == 0;
}
