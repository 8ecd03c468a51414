/* What the registry's files share. change.c prepares a change, for which settings.c reads a program's
 * settings and start.c brings it to life. programs.c publishes it, and holds.c lends its operators to groups.
 * Control thread only. */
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

/* PROGRAMS_MAX if there is none. */
static inline unsigned loaded_slot(const struct program_table *table, const char *name)
{
    unsigned slot = 0;

    while (slot < PROGRAMS_MAX && !(loaded_at(table, slot) && strcmp(table->slots[slot]->name, name) == 0))
        slot++;
    return slot;
}

/* change.c. A refusal is left in `change`, and names the program. A prepared change is either concluded or
 * forgotten. */
bool change_prepare_load(struct manager *manager, const struct program_config *config, bool replace,
                         struct program_change *change);
bool change_may_unload(const struct loaded *loaded, struct program_change *change);
void change_forget(struct program_change *change);

/* The refusals of these do not name the program. */
bool loaded_read_settings(struct loaded *loaded, struct failure *why);

/* Opens the file and reads the settings. */
struct loaded *loaded_open(struct pool *pool, const struct program_config *config, struct failure *why);

/* Set the program's worker first. */
bool loaded_start(struct loaded *loaded, unsigned workers, uint64_t now, uint64_t epoch, struct failure *why);

/* Stops what has been started. No worker may be using it. */
void loaded_free(struct loaded *loaded);

#endif
