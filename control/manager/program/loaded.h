/* What the registry's files share: settings.c reads a program's settings, start.c brings it
 * to life, and programs.c publishes it. Control thread only. */
#ifndef CONTROL_MANAGER_PROGRAM_LOADED_H
#define CONTROL_MANAGER_PROGRAM_LOADED_H

#include "control/manager/pool/pool.h"
#include "control/manager/program/programs.h"

struct loaded {
    struct program program;
    struct program_config config;
    bool configured; /* the configuration's, and not an administrator's request */
    struct trib_setting_value values[TRIB_PROGRAM_SETTINGS_MAX];
    struct list holds;

    struct pool *pool;
    struct block *blocks;
    size_t used_bytes;
    unsigned started;   /* a bit for each seat */
    bool starting;      /* only then may it allocate and match */
    struct failure why; /* a service was refused while it started */
};

/* NULL for an empty slot. */
static inline struct loaded *loaded_at(const struct program_table *table, unsigned slot)
{
    struct program *program = table ? table->slots[slot] : NULL;

    return program ? container_of(program, struct loaded, program) : NULL;
}

/* The refusals of these do not name the program. */
bool loaded_read_settings(struct loaded *loaded, struct failure *why);

/* Opens the file and reads the settings. */
struct loaded *loaded_open(struct pool *pool, const struct program_config *config, struct failure *why);

/* Set the program's worker first. */
bool loaded_start(struct loaded *loaded, unsigned workers, uint64_t now, uint64_t epoch, struct failure *why);

/* Stops what has been started. No worker may be using it. */
void loaded_free(struct loaded *loaded);

#endif
