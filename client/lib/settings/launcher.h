/* What the program that started this process (torchrun, mpirun or srun) says about its job and rank.
 * Any thread. */
#ifndef CLIENT_LIB_SETTINGS_LAUNCHER_H
#define CLIENT_LIB_SETTINGS_LAUNCHER_H

#include "proto/limits.h"

#include <stdbool.h>

struct launcher {
    const char *name;
    const char *marker; /* a variable that only this launcher sets */
    const char *rank;   /* the variables that hold them */
    const char *size;
    /* Folds in what all ranks of one run share and no other run has. False if that cannot be found. */
    bool (*identify)(uint64_t *hash);
    const char *label; /* a variable by which people know the run, or NULL */
};

/* The innermost launcher, or NULL. */
const struct launcher *launcher_find(void);

/* Whether `variable` was set around the launcher, and so says nothing about this one process. */
bool launcher_inherited(const struct launcher *launcher, const char *variable);

/* A name for this run, below the valid name `outer_job` unless that is NULL. False if the run cannot be told
 * from others. */
bool launcher_job(const struct launcher *launcher, const char *outer_job, char job[LIMIT_NAME + 1]);

#endif
