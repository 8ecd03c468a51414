/* The hosts that a job may use, in the notations of mpirun and Slurm. Main thread only. */
#ifndef CONTROL_PLAN_HOSTS_H
#define CONTROL_PLAN_HOSTS_H

#include "control/plan/base.h"

/* All zero is an empty list. */
struct hosts {
    struct names names;
    int slots[PLAN_HOSTS_MAX];
    int order[PLAN_RANKS_MAX]; /* the host of each of the first slots, as they were listed */
    int64_t total;
};

/* Returns the host's number, or -1 after a complaint that begins with `where`. A host that is listed again
 * gets more slots. */
int hosts_add(struct hosts *hosts, const char *name, int slots, const char *where);

/* These return false after a complaint. `slots` is for a host that has no number of its own. */
bool hosts_parse(struct hosts *hosts, const char *list, int slots); /* "a,b:4,node[01-16,20]" */
bool hosts_read(struct hosts *hosts, const char *path, int slots);  /* such lists, or "a slots=4", by line */

#endif
