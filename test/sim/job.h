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

/* How sizes that vary are drawn. */
enum spread {
    SPREAD_EVEN,
    SPREAD_RANDOM,
    SPREAD_SPARSE,
    SPREAD_SKEWED
};

struct step {
    struct call call; /* where sizes vary, its count is the most that one may be */
    unsigned number;
    enum spread spread;
    bool symmetric;   /* two ranks have as much for each other, so an alltoallv may be in place */
    uint64_t excess;  /* added to every count, by a rank that disagrees */
    uint8_t *reduced; /* worked out when first needed */
};

struct job {
    struct cluster *cluster;
    unsigned number, size, step_count;
    struct step *steps;
    struct part *parts;     /* by rank */
    unsigned depth;         /* operations that a rank has outstanding */
    uint64_t longest_think; /* before joining, between calls and before leaving */
    bool unchecked;
};

struct pending {
    struct operation operation;
    struct part *part;
    struct step *step;
    uint8_t *buffers[DIRECTIONS];
    size_t sizes[DIRECTIONS];
    struct block *blocks[DIRECTIONS];
    size_t *counts;
};

/* One process's rank in one job. */
struct part {
    struct job *job;
    struct process *process;
    struct membership membership;
    bool joined, leaving;
    unsigned started, finished;
    unsigned odd_step; /* from 1: there it calls `odd` instead */
    struct step odd;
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
    bool roused;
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
bool step_is(const struct step *step, unsigned trait);
bool step_has_one_input(const struct step *step);  /* and not a block for each rank */
bool step_has_one_output(const struct step *step); /* and not a block from each rank */
size_t step_element(const struct step *step);
size_t step_wire_element(const struct step *step);

/* The elements, or bytes, that one rank has for another, and for a step that moves bytes those bytes. */
uint64_t oracle_count(const struct job *job, const struct step *step, unsigned from, unsigned to);
void oracle_block(const struct job *job, const struct step *step, unsigned from, unsigned to, uint8_t *out);

/* A rank's whole input to a reduction, and the whole result. */
uint64_t oracle_vector_count(const struct job *job, const struct step *step);
void oracle_vector(const struct job *job, const struct step *step, unsigned rank, uint8_t *out);
const uint8_t *oracle_reduced(const struct job *job, struct step *step);

/* buffers.c. The first fills in all but the operation's `finish`, given `part` and `step`. */
void buffers_prepare(struct pending *pending);
bool buffers_are_right(const struct pending *pending);
void buffers_free(struct pending *pending);

#endif
