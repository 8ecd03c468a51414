#include "client/lib/settings/launcher.h"

#include "client/common/process.h"
#include "client/common/scan.h"
#include "proto/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    ANCESTORS = 64, /* how far up to look for a launcher's process */
    VALUE_BYTES = 320,
    OUTER_JOB_BYTES = 56, /* of a job's name; with the label, the launcher and the hash it fits LIMIT_NAME */
    LABEL_BYTES = 40,
};

/* Slurm numbers its batch, interactive and extern steps from here. They are one process, not a set of ranks.
 */
#define SLURM_FIRST_SPECIAL_STEP 0xfffffff0U

#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

/* FNV-1a. The terminator counts, so "a", "bc" differs from "ab", "c". */
static void fold(uint64_t *hash, const char *text)
{
    do
        *hash = (*hash ^ (unsigned char)*text) * FNV_PRIME;
    while (*text++);
}

static bool fold_variable(uint64_t *hash, const char *variable)
{
    const char *value = process_variable(variable);

    fold(hash, value ? value : "");
    return value != NULL;
}

static bool first_line(const char *path, char line[VALUE_BYTES])
{
    FILE *file = fopen(path, "re");
    bool found = file && fgets(line, VALUE_BYTES, file);

    if (file)
        fclose(file);
    return found;
}

/* Looks through a process's "environ" or "cmdline" for NAME=VALUE, or for NAME followed by VALUE. */
static bool process_value(pid_t pid, const char *list, const char *name, char value[VALUE_BYTES])
{
    char path[64], *entry = NULL;
    size_t room = 0, length = strlen(name);
    bool found = false, next = false;

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, list);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    while (!found && getdelim(&entry, &room, '\0', file) > 0) {
        found = next || (strncmp(entry, name, length) == 0 && entry[length] == '=');
        if (found)
            snprintf(value, VALUE_BYTES, "%s", next ? entry : entry + length + 1);
        next = strcmp(entry, name) == 0;
    }
    free(entry);
    fclose(file);
    return found;
}

/* Tells apart machines, and containers on one machine. */
static void fold_host(uint64_t *hash)
{
    char boot[VALUE_BYTES], network[VALUE_BYTES] = "";

    if (first_line("/proc/sys/kernel/random/boot_id", boot))
        fold(hash, boot);
    if (readlink("/proc/self/ns/net", network, sizeof(network) - 1) > 0)
        fold(hash, network);
}

/* The run id is "none" unless the user gave one, so it is the master's port that keeps runs apart. */
static bool identify_torchrun(uint64_t *hash)
{
    const char *here = process_variable("LOCAL_WORLD_SIZE"), *all = process_variable("WORLD_SIZE");

    /* On one node the master is often localhost:29500, the same as on every other machine. On several, each
     * node counts only the restarts that its own failures caused, so the counts may differ. */
    if (here && all && strcmp(here, all) == 0) {
        fold_host(hash);
        fold_variable(hash, "TORCHELASTIC_RESTART_COUNT");
    }
    fold_variable(hash, "MASTER_ADDR");
    fold_variable(hash, "MASTER_PORT");
    return fold_variable(hash, "TORCHELASTIC_RUN_ID");
}

/* Version 5 puts mpirun's host and process into the namespace. Version 4 has only 16 bits of them there,
 * but also gives each run a random key. */
static bool identify_open_mpi(uint64_t *hash)
{
    bool has_key = fold_variable(hash, "OMPI_MCA_orte_precondition_transports");

    return fold_variable(hash, "PMIX_NAMESPACE") || has_key;
}

/* Hydra puts no job id into the environment, and to ask on PMI_FD would disturb an MPI library in this
 * process. Its proxy on each host is started with the address where mpiexec listens. */
static bool identify_hydra(uint64_t *hash)
{
    char address[VALUE_BYTES];
    pid_t pid = getppid();

    for (int depth = 0; pid > 0 && depth < ANCESTORS; depth++, pid = process_parent(pid)) {
        if (process_value(pid, "cmdline", "--control-port", address)) {
            fold(hash, address);
            return true;
        }
    }
    return false;
}

static bool identify_slurm(uint64_t *hash)
{
    fold_variable(hash, "SLURM_CLUSTER_NAME");
    fold_variable(hash, "SLURM_RESTART_COUNT");
    fold_variable(hash, "SLURM_STEP_ID");
    return fold_variable(hash, "SLURM_JOB_ID");
}

/* Innermost first: srun starts mpirun's daemons, and either of them starts torchrun. */
static const struct launcher launchers[] = {
    {"torchrun", "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", identify_torchrun, "TORCHELASTIC_RUN_ID"},
    {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", identify_open_mpi,
     "PMIX_NAMESPACE"},
    {"mpiexec", "MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", identify_hydra, NULL},
    {"srun", "SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", identify_slurm, "SLURM_JOB_ID"},
};

static bool is_special_slurm_step(const struct launcher *launcher, const char *marker)
{
    uint32_t step;

    return launcher->identify == identify_slurm &&
           (!scan_unsigned(marker, &step) || step >= SLURM_FIRST_SPECIAL_STEP);
}

const struct launcher *launcher_find(void)
{
    for (size_t i = 0; i < sizeof(launchers) / sizeof(*launchers); i++) {
        const char *marker = process_variable(launchers[i].marker);

        if (marker && process_variable(launchers[i].rank) && !is_special_slurm_step(&launchers[i], marker))
            return &launchers[i];
    }
    return NULL;
}

/* The launcher's own process is the nearest ancestor that lacks its marker. */
bool launcher_inherited(const struct launcher *launcher, const char *variable)
{
    const char *own = process_variable(variable);
    char value[VALUE_BYTES];
    pid_t pid = getppid();

    for (int depth = 0; own && pid > 0 && depth < ANCESTORS; depth++, pid = process_parent(pid)) {
        if (!process_value(pid, "environ", launcher->marker, value))
            return process_value(pid, "environ", variable, value) && strcmp(value, own) == 0;
    }
    return false;
}

/* The hash alone keeps runs apart. What stands before it is for people, and may be cut short. */
bool launcher_job(const struct launcher *launcher, const char *outer_job, char job[LIMIT_NAME + 1])
{
    const char *outer = outer_job ? outer_job : "";
    const char *label = launcher->label ? process_variable(launcher->label) : NULL;
    uint64_t hash = FNV_BASIS;

    if (!label)
        label = "";
    fold(&hash, outer);
    if (!launcher->identify(&hash))
        return false;
    snprintf(job, LIMIT_NAME + 1, "%.*s%s%s-%.*s%s%016" PRIx64,
             (int)text_valid_prefix(outer, OUTER_JOB_BYTES), outer, *outer ? "/" : "", launcher->name,
             (int)text_valid_prefix(label, LABEL_BYTES), label, *label ? "-" : "", hash);
    return true;
}
