/* Turns a matrix, a list of hosts and a fabric into a mapping problem, and its answer into a host for each
 * rank. Main thread only. */
#ifndef CONTROL_PLAN_JOB_H
#define CONTROL_PLAN_JOB_H

#include "control/plan/fabric.h"
#include "control/plan/hosts.h"
#include "control/plan/matrix.h"

struct job_cost {
    double total;        /* bytes times the links that they cross */
    double uplink_bytes; /* that leave their rack */
};

struct job {
    struct matrix matrix;
    struct hosts hosts; /* empty: those of the matrix */
    int slots;          /* for each of those; 0 for as many as it had */
    int ranks;          /* 0: as the matrix or the hosts suggest */

    /* job_plan() sets these, and `ranks`. */
    int *present, *planned; /* each rank's number in `hosts` */
    double bytes;
    struct job_cost before, after;
};

/* False after a complaint. */
bool job_plan(struct job *job, const struct fabric *fabric);

void job_destroy(struct job *job);

#endif
