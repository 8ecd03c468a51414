/* Wakes a thread that sleeps on a descriptor, at the cost of a system call only if it does sleep.
 * Any thread may ring; one thread arms and disarms. */
#ifndef DATAPLANE_DOORBELL_H
#define DATAPLANE_DOORBELL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/eventfd.h>

struct doorbell {
    _Alignas(64) atomic_bool armed;
    int fd;
};

static inline bool doorbell_open(struct doorbell *bell)
{
    bell->fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    return bell->fd >= 0;
}

/* Call after queueing the work. */
static inline void doorbell_ring(struct doorbell *bell)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&bell->armed, memory_order_relaxed) && atomic_exchange(&bell->armed, false))
        eventfd_write(bell->fd, 1);
}

/* Look for work once more after this: what was queued before it rang no bell. */
static inline void doorbell_arm(struct doorbell *bell)
{
    atomic_store(&bell->armed, true);
    atomic_thread_fence(memory_order_seq_cst);
}

static inline void doorbell_disarm(struct doorbell *bell)
{
    atomic_store(&bell->armed, false);
}

/* Makes the descriptor unreadable again. */
static inline void doorbell_silence(struct doorbell *bell)
{
    eventfd_t rings;
    eventfd_read(bell->fd, &rings);
}

#endif
