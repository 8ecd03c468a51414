/* The workers as RCU readers. Between two turns of its loop, and while it sleeps, a worker holds nothing that
 * the control thread has published. */
#ifndef DATAPLANE_READERS_H
#define DATAPLANE_READERS_H

#include <rte_malloc.h>
#include <rte_rcu_qsbr.h>
#include <unistd.h>

/* NULL when memory is short. rte_free() destroys it. */
static inline struct rte_rcu_qsbr *readers_create(unsigned workers)
{
    struct rte_rcu_qsbr *readers =
        rte_zmalloc("readers", rte_rcu_qsbr_get_memsize(workers), RTE_CACHE_LINE_SIZE);

    if (!readers)
        return NULL;
    rte_rcu_qsbr_init(readers, workers);
    for (unsigned worker = 0; worker < workers; worker++)
        rte_rcu_qsbr_thread_register(readers, worker);
    return readers;
}

/* Returns when no worker uses what was withdrawn before the call. It sleeps, as it may share their CPU. */
static inline void readers_wait(struct rte_rcu_qsbr *readers)
{
    uint64_t token = rte_rcu_qsbr_start(readers);

    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    while (!rte_rcu_qsbr_check(readers, token, false))
        usleep(50);
}

#endif
