/* Who serves the connection. A blocking call does it on its own thread, for the latency. The background
 * thread takes over when calls stop coming; it learns that by looking, because waking it on every return
 * would cost more than a small collective does. */
#include "client/lib/client.h"
#include "client/lib/error.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

/* Longer than a round of 16 ranks that share one CPU, since waking a sleeper costs the switch an interrupt.
 */
#define YIELD_FOR (2 * MILLISECOND)
/* When a call's first yield returns, the ranks that share its CPU have sent, and the answer is on its way. A
 * second yield would cost each of them an idle turn. */
#define SPIN_FOR (8 * MICROSECOND)
/* Two of these must fit in PATH_HOST_DELAY. */
#define WATCH_EVERY (5 * MILLISECOND)

/* A shorter turn of a wait would end before it had yielded the CPU. */
#define HOOK_INTERVAL_MIN (10 * MICROSECOND)

enum {
    BACKGROUND_BATCH = 16
};

struct wait {
    bool (*done)(const void *subject);
    const void *subject;
    uint64_t deadline;
    uint64_t busy_at; /* when something last arrived; 0 before this thread has served */
};

static bool is_done(const struct wait *wait)
{
    return wait->done(wait->subject);
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

/* A lease runs on at the switch while this machine is suspended, so the clock must too. */
uint64_t progress_now(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

uint64_t progress_deadline(uint32_t timeout_ms)
{
    return timeout_ms == TRIB_FOREVER ? NEVER : progress_now() + timeout_ms * MILLISECOND;
}

static struct timespec timespec_of(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

static void sleep_until(int bell, int socket, uint64_t deadline)
{
    struct pollfd watched[] = {{bell, POLLIN, 0}, {socket, POLLIN, 0}};
    uint64_t now = progress_now();
    struct timespec wait = timespec_of(max_u64(deadline, now) - now);

    if (ppoll(watched, 2, deadline == NEVER ? NULL : &wait, NULL) > 0 && watched[0].revents)
        eventfd_read(bell, &(eventfd_t){0});
}

static void flush(trib_client *client, uint64_t now)
{
    client->progress.deadline = homes_flush(&client->homes, now);
    if (client->progress.followers)
        pthread_cond_broadcast(&client->progress.changed);
}

/* Whether anything arrived. */
static bool serve(trib_client *client, uint64_t *now)
{
    struct incoming datagrams[SOCKET_RECEIVE_MAX];
    unsigned count = socket_receive(&client->socket, datagrams);

    *now = progress_now();
    if (count)
        homes_receive(&client->homes, datagrams, count, *now);
    if (count || *now >= client->progress.deadline)
        flush(client, *now);
    return count;
}

static void rouse_background(struct progress *progress)
{
    progress->background = BACKGROUND_WATCHING;
    eventfd_write(progress->background_bell, 1);
}

static void pause_driver(trib_client *client, bool deeply, uint64_t deadline)
{
    struct progress *progress = &client->progress;

    deadline = min_u64(deadline, progress->deadline);
    progress->driver_asleep = deeply;
    pthread_mutex_unlock(&progress->lock);
    if (deeply)
        sleep_until(progress->driver_bell, client->socket.fd, deadline);
    else
        sched_yield();
    pthread_mutex_lock(&progress->lock);
    progress->driver_asleep = false;
}

static void drive(trib_client *client, struct wait *wait, uint64_t limit)
{
    struct progress *progress = &client->progress;
    uint64_t now = progress_now();

    /* A call that reads nothing must not keep the background thread away. */
    bool serves = !is_done(wait);
    progress->driven = true;
    if (progress->background == BACKGROUND_SERVING)
        rouse_background(progress);
    /* No answer can be here yet, and a rank that shares this CPU may still have to send. */
    bool yields_first = serves && !wait->busy_at && wait->deadline > now + YIELD_FOR;
    uint64_t spin_until = yields_first ? NEVER : 0;
    if (yields_first)
        pause_driver(client, false, limit);
    wait->busy_at = wait->busy_at ? wait->busy_at : now;
    for (bool expired = false; !expired && !is_done(wait); expired = now >= limit) {
        bool arrived = serve(client, &now);

        spin_until = min_u64(spin_until, arrived ? 0 : now + SPIN_FOR);
        if (arrived)
            wait->busy_at = now;
        else if (now >= spin_until && now < limit && !is_done(wait))
            pause_driver(client, now - wait->busy_at > YIELD_FOR, limit);
    }
    progress->calls += serves;
    progress->driven = false;
    if (progress->followers)
        pthread_cond_broadcast(&progress->changed);
    else if (progress->unattended || progress->background == BACKGROUND_PARKED)
        rouse_background(progress);
}

static void send_queued(trib_client *client)
{
    flush(client, progress_now());
    if (client->progress.driver_asleep)
        eventfd_write(client->progress.driver_bell, 1);
}

static int follow(struct progress *progress, uint64_t deadline)
{
    if (deadline == NEVER)
        return pthread_cond_wait(&progress->changed, &progress->lock);
    uint64_t now = progress_now();
    struct timespec limit = timespec_of(read_clock(CLOCK_MONOTONIC) + max_u64(deadline, now) - now);
    return pthread_cond_clockwait(&progress->changed, &progress->lock, CLOCK_MONOTONIC, &limit);
}

static bool take_turn(trib_client *client, struct wait *wait, uint64_t limit)
{
    struct progress *progress = &client->progress;

    while (progress->driven && !is_done(wait)) {
        progress->followers++;
        int error = follow(progress, limit);
        progress->followers--;
        if (error)
            break;
    }
    if (!progress->driven)
        drive(client, wait, limit);
    return is_done(wait);
}

bool progress_until(trib_client *client, bool (*done)(const void *subject), const void *subject,
                    uint64_t deadline)
{
    send_queued(client);
    return take_turn(client, &(struct wait){done, subject, deadline, 0}, deadline);
}

/* This thread has stopped driving, so another caller or the background thread serves while the hook runs. */
static bool hook_interrupts(struct progress *progress)
{
    trib_wait_hook hook = progress->hook;
    void *context = progress->hook_context;

    if (!hook)
        return false;
    pthread_mutex_unlock(&progress->lock);
    bool interrupts = hook(context) != 0;
    pthread_mutex_lock(&progress->lock);
    progress->abandoned = interrupts && progress->closing;
    return interrupts;
}

enum wait_end progress_wait(trib_client *client, bool (*done)(const void *subject), const void *subject,
                            uint64_t deadline)
{
    struct progress *progress = &client->progress;
    struct wait wait = {done, subject, deadline, 0};

    send_queued(client);
    for (bool interrupted = progress->abandoned; !interrupted; interrupted = hook_interrupts(progress)) {
        uint64_t limit =
            progress->hook ? min_u64(deadline, progress_now() + progress->hook_interval) : deadline;

        if (take_turn(client, &wait, limit))
            return WAIT_DONE;
        if (limit == deadline)
            return WAIT_EXPIRED;
    }
    return is_done(&wait) ? WAIT_DONE : WAIT_INTERRUPTED;
}

trib_status trib_client_set_wait_hook(trib_client *client, trib_wait_hook hook, void *context,
                                      uint32_t interval_us)
{
    trib_status status = client ? client_enter(client) : error_set(TRIB_ERR_ARGUMENT, "the client is NULL");

    if (!client || status != TRIB_OK)
        return status;
    client->progress.hook = hook;
    client->progress.hook_context = context;
    client->progress.hook_interval = max_u64(interval_us * MICROSECOND, HOOK_INTERVAL_MIN);
    client_exit(client);
    return TRIB_OK;
}

void progress_hand_over(trib_client *client)
{
    send_queued(client);
    if (!client->progress.driven)
        rouse_background(&client->progress);
}

void progress_defer(trib_client *client)
{
    struct progress *progress = &client->progress;

    if (progress->driver_asleep || progress->background == BACKGROUND_SERVING) {
        progress->calls++;
        progress_hand_over(client);
    } else {
        progress->deadline = 0;
    }
}

static void serve_in_background(trib_client *client)
{
    struct progress *progress = &client->progress;
    uint64_t now;

    pthread_mutex_lock(&progress->lock);
    bool needed = !progress->driven;
    for (unsigned i = 0; needed && i < BACKGROUND_BATCH && serve(client, &now); i++)
        continue;
    /* A driver that holds on this long is waiting for a late rank, and need not be watched. */
    progress->background = needed ? BACKGROUND_SERVING : BACKGROUND_PARKED;
    uint64_t deadline = needed ? progress->deadline : NEVER;
    pthread_mutex_unlock(&progress->lock);
    sleep_until(progress->background_bell, needed ? client->socket.fd : -1, deadline);
}

/* The clients of one machine all look at the same moments, and so disturb one round of a job, not many. */
static uint64_t next_watch(void)
{
    return (progress_now() / WATCH_EVERY + 1) * WATCH_EVERY;
}

static void *background(void *argument)
{
    trib_client *client = argument;
    struct progress *progress = &client->progress;

    for (uint64_t seen = 0; !progress->stopping;) {
        uint64_t calls = progress->calls;

        if (calls != seen && !progress->unattended)
            sleep_until(progress->background_bell, -1, next_watch());
        else
            serve_in_background(client);
        seen = calls;
    }
    return NULL;
}

static void release(struct progress *progress)
{
    if (progress->background_bell >= 0)
        close(progress->background_bell);
    if (progress->driver_bell >= 0)
        close(progress->driver_bell);
    pthread_cond_destroy(&progress->changed);
    pthread_mutex_destroy(&progress->lock);
}

/* The thread blocks every signal, so that the application's handlers run where it expects them. */
static int start_thread(trib_client *client)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&client->progress.thread, NULL, background, client);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        pthread_setname_np(client->progress.thread, "trib");
    return error;
}

trib_status progress_start(trib_client *client)
{
    struct progress *progress = &client->progress;

    pthread_mutex_init(&progress->lock, NULL);
    pthread_cond_init(&progress->changed, NULL);
    progress->background_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    progress->driver_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int error = progress->background_bell < 0 || progress->driver_bell < 0 ? errno : start_thread(client);
    if (!error)
        return TRIB_OK;
    release(progress);
    return error_set(TRIB_ERR_SYSTEM, "cannot start the background thread: %s", strerror(error));
}

void progress_stop(trib_client *client)
{
    client->progress.stopping = true;
    rouse_background(&client->progress);
    pthread_join(client->progress.thread, NULL);
    release(&client->progress);
}
