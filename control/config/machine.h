/* What this machine offers, and where on it a configured switch will run. Looking and deciding are apart,
 * so that tests can describe machines. Control thread only, before the EAL pins it. */
#ifndef CONTROL_CONFIG_MACHINE_H
#define CONTROL_CONFIG_MACHINE_H

#include "control/config/numa.h"

struct machine {
    cpu_set_t inherited; /* the affinity that tribd was started with */
    cpu_set_t usable;    /* all that it may move to, isolated CPUs too */
    uint64_t memory_bytes;
    const char *memory_limit; /* what sets memory_bytes */
    uint64_t hugepage_bytes;  /* free */
    struct numa numa;
};

enum {
    WARNING_CROWDING,
    WARNING_CROSSING,
    WARNING_MEMORY,
    WARNING_COUNT
};

struct placement {
    cpu_set_t control;
    cpu_set_t workers[DATAPLANE_WORKERS];
    unsigned worker_count;
    size_t memory_bytes;                   /* to ask of the EAL; whole MiB */
    int home_node;                         /* where the pool belongs, or NODE_ANY */
    size_t node_bytes[NUMA_NODES];         /* hugepages to take from each node. All 0: from any */
    struct phrase warnings[WARNING_COUNT]; /* each empty, or why this will be slow */
};

/* `conf` may be NULL. */
void machine_inspect(struct machine *machine, const struct conf *conf);

/* `dataplane_bytes` is what the ports and the EAL need. On failure see conf->error. */
bool machine_place(const struct machine *machine, struct conf *conf, size_t dataplane_bytes,
                   struct placement *placement);

/* As in "0-3,8". The text is the caller's to free; NULL when memory is short. */
char *machine_cpu_text(const cpu_set_t *cpus);

#endif
