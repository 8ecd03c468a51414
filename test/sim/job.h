/* Simulated applications: processes that run a script of collectives through the shipping session, and
 * check every result against plain arithmetic in the order that their places in the fabric imply. */
#ifndef TEST_SIM_JOB_H
#define TEST_SIM_JOB_H

#include "proto/session.h"
#include "test/sim/switch.h"

enum {
    JOB_DEPTH_MAX = 3,
    PROCESS_JOBS_MAX = 4
};

struct step {
    struct call call;
    void *expected; /* worked out when first needed */
};

struct job {
    struct cluster *cluster;
    unsigned number, size, step_count;
    struct step *steps;
    struct part *parts;     /* by rank */
    unsigned depth;         /* operations that a rank has outstanding */
    uint64_t longest_think; /* before joining, between calls and before leaving */
};

struct pending {
    struct operation operation;
    struct part *part;
    unsigned step;
    uint8_t *buffers[2];
};

/* One process's rank in one job. */
struct part {
    struct job *job;
    struct process *process;
    struct membership membership;
    bool joined, leaving;
    unsigned started, finished;
    unsigned odd_step; /* from 1: there it calls with another count */
    uint64_t busy_until, over_at;
    uint64_t *finished_at; /* for each step */
    struct pending pending[JOB_DEPTH_MAX];
};

struct process {
    struct node node;
    struct cluster *cluster;
    unsigned leaf;
    struct session session;
    struct part *parts[PROCESS_JOBS_MAX];
    unsigned part_count;
    uint64_t die_at_packet, died_at;
};

struct cluster {
    struct world *world;
    struct fabric fabric;
    struct process *processes;
    unsigned process_count, running;
    struct job jobs[PROCESS_JOBS_MAX];
    unsigned job_count;
};

/* After fabric_build(). Set each process's `leaf`, then add jobs and start them. */
void cluster_init(struct cluster *cluster, unsigned process_count);
void cluster_destroy(struct cluster *cluster);

/* `members` lists a process for each rank. The caller fills in the steps' calls. */
struct job *job_add(struct cluster *cluster, const unsigned *members, unsigned size, unsigned step_count);

void process_start(struct process *process, const char *tenant, uint32_t socket_buffer);
void process_kill(struct process *process);

/* Runs until every process has ended, and fails if one hangs. */
void cluster_finish(struct cluster *cluster);

/* Every rank of the job got every result. */
void job_require_success(const struct job *job);

/* oracle.c */
void oracle_input(const struct job *job, unsigned step, unsigned rank, void *out);
const void *oracle_result(struct job *job, unsigned step);

#endif
