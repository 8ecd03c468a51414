/* What a worker in adaptive mode does after an empty poll. It yields at first, since waking from sleep costs
 * more than a small collective takes, and sleeps once the traffic has paused. Beside threads that compute it
 * sleeps at once: they keep a yielded CPU for whole time slices, but give way to a sleeper that wakes. */
#include "dataplane/state.h"

#include <sched.h>
#include <sys/socket.h>

#define YIELD_PERIOD (3 * MILLISECOND)
#define YIELD_SLOW (2 * MILLISECOND) /* longer than a round of 16 waiting ranks on one CPU */
#define NAP_MAX (4 * MILLISECOND)
#define SLEEP_MAX SECOND

enum {
    NAP_SHARE = 16,      /* where a port cannot wake the worker, it naps for this part of the pause so far */
    CROWDED_FACTOR = 32, /* after a slow yield there is none for this many times as long */
};

static void watch(struct worker *worker, int fd)
{
    worker->watched[worker->watched_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
}

void idle_prepare(struct worker *worker)
{
    worker->watches_all = true;
    worker->watched_count = 0;
    watch(worker, worker->bell.fd);
    for (unsigned i = 0; i < worker->polled_count; i++) {
        const struct queue *queue = worker->polled[i];
        const struct port_driver *driver = queue->port->driver;
        int fds[QUEUE_FDS];
        int count = driver->descriptors ? driver->descriptors(queue->port, (unsigned)queue->index, fds) : -1;

        worker->watches_all &= count >= 0;
        for (int each = 0; each < count; each++)
            watch(worker, fds[each]);
    }
}

static bool rings_are_empty(const struct worker *worker)
{
    for (unsigned from = 0; from < worker->dataplane->config.workers; from++)
        if (!rte_ring_empty(worker->parcels[from]))
            return false;
    return rte_ring_empty(worker->mail_in);
}

/* A socket reports its link going down until it is asked why. A deleted TAP interface reports an error for
 * good. */
static void clear_errors(struct worker *worker)
{
    for (struct pollfd *each = worker->watched; each < worker->watched + worker->watched_count; each++) {
        int cause;
        socklen_t size = sizeof cause;

        if (each->revents & ~POLLIN && getsockopt(each->fd, SOL_SOCKET, SO_ERROR, &cause, &size) != 0)
            each->fd = -1;
    }
}

/* If not, its descriptors may have been closed. */
static bool is_up_to_date(const struct worker *worker)
{
    return worker->dataplane->rules->generation == worker->generation;
}

static void sleep_for(struct worker *worker, uint64_t duration)
{
    struct rte_rcu_qsbr *readers = worker->dataplane->readers;
    struct timespec timeout = {.tv_sec = (time_t)(duration / SECOND), .tv_nsec = (long)(duration % SECOND)};

    doorbell_arm(&worker->bell);
    if (rings_are_empty(worker) && is_up_to_date(worker) && !worker->dataplane->stopping) {
        rte_rcu_qsbr_thread_offline(readers, worker->index);
        bool woken = ppoll(worker->watched, worker->watched_count, &timeout, NULL) > 0;
        rte_rcu_qsbr_thread_online(readers, worker->index);

        if (woken && worker->watched[0].revents)
            doorbell_silence(&worker->bell);
        if (woken && is_up_to_date(worker))
            clear_errors(worker);
    }
    doorbell_disarm(&worker->bell);
}

static void yield(struct worker *worker)
{
    sched_yield();
    uint64_t taken = dataplane_now() - worker->now;

    if (taken > YIELD_SLOW && worker->watches_all)
        worker->crowded_until = worker->now + RTE_MIN(CROWDED_FACTOR * taken, SLEEP_MAX);
}

void idle_wait(struct worker *worker, uint64_t idle_since, uint64_t deadline)
{
    uint64_t pause = worker->now - idle_since;
    uint64_t longest = worker->watches_all ? SLEEP_MAX : RTE_MIN(pause / NAP_SHARE, NAP_MAX);
    bool crowded = worker->now < worker->crowded_until;

    if (deadline > worker->now && (crowded || pause >= YIELD_PERIOD))
        sleep_for(worker, RTE_MIN(deadline - worker->now, longest));
    else if (!crowded)
        yield(worker);
}
