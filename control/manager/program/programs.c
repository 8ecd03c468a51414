/* Publishes programs to the workers and takes them back. Nothing here fails, because change.c has tried all
 * that can. */
#include "control/manager/program/loaded.h"
#include "control/manager/state.h"

#define PROGRAM_STRANDED \
    "could not emit all that it had absorbed, which is lost; check the link to its server"

/* False if what it had absorbed is lost. */
static bool detach(struct manager *manager, struct program *program)
{
    if (manager->env.detach)
        manager->env.detach(manager->env.context, program);
    if (program->stranded)
        manager_log(manager, "warning: program \"%s\" " PROGRAM_STRANDED, program->name);
    return !program->stranded;
}

/* Gives a slot to a program or to NULL. Requests find the old one or the new, and never neither. Returns as
 * detach(). */
static bool fill_slot(struct manager *manager, unsigned slot, struct loaded *coming)
{
    struct loaded *going = loaded_at(manager->env.programs, slot);

    manager->env.programs->slots[slot] = coming ? &coming->program : NULL;
    if (!going)
        return true;

    bool whole = detach(manager, &going->program);
    manager_log(manager, "program \"%s\" has been unloaded", going->program.name);
    loaded_free(going);
    return whole;
}

static struct loaded *successor_of(const struct program_change *change, const char *name)
{
    for (unsigned i = 0; i < change->coming_count; i++) {
        if (strcmp(change->coming[i]->program.name, name) == 0)
            return change->coming[i];
    }
    return NULL;
}

void programs_conclude(struct manager *manager, struct program_change *change, bool commit)
{
    const struct manager_env *env = &manager->env;

    if (!commit) {
        change_forget(change);
        return;
    }
    for (unsigned slot = 0; slot < PROGRAMS_MAX; slot++) {
        if (change->kept[slot])
            loaded_at(env->programs, slot)->configured = true;
        if (change->unread[slot])
            manager_log(manager, "program \"%s\" keeps the code that it has, because %s",
                        env->programs->slots[slot]->name,
                        list_empty(&loaded_at(env->programs, slot)->holds) ? "its file is gone"
                                                                           : "it is in use");
        if (change->going[slot])
            fill_slot(manager, slot, successor_of(change, env->programs->slots[slot]->name));
    }
    for (unsigned i = 0, vacant = 0; i < change->coming_count; i++) {
        struct program *program = &change->coming[i]->program;

        if (loaded_slot(env->programs, program->name) == PROGRAMS_MAX) {
            while (env->programs->slots[vacant])
                vacant++;
            fill_slot(manager, vacant, change->coming[i]);
        }
        if (env->attach)
            env->attach(env->context, program);
        if (!change->quiet)
            manager_log(manager, "program \"%s\" has been loaded from %s", program->name,
                        program->image->path);
    }
}

static bool load(struct manager *manager, const struct program_config *config, bool replace,
                 struct failure *why)
{
    struct program_change change = {0};
    bool good = change_prepare_load(manager, config, replace, &change);

    programs_conclude(manager, &change, good);
    if (!good)
        *why = change.why;
    return good;
}

bool programs_load(struct manager *manager, const struct program_config *config, struct failure *why)
{
    return load(manager, config, false, why);
}

bool programs_replace(struct manager *manager, const struct program_config *config, struct failure *why)
{
    return load(manager, config, true, why);
}

bool programs_unload(struct manager *manager, const char *name, struct failure *why)
{
    unsigned slot = loaded_slot(manager->env.programs, name);
    struct program_change change = {0};

    if (slot == PROGRAMS_MAX) {
        *why = failure_of(FAULT_REFUSED, "no program \"%.80s\" is loaded; see tribctl program show", name);
        return false;
    }
    if (!change_may_unload(loaded_at(manager->env.programs, slot), &change)) {
        *why = change.why;
        return false;
    }
    if (fill_slot(manager, slot, NULL))
        return true;
    *why = failure_of(FAULT_LOST, "program \"%s\" has been unloaded, but " PROGRAM_STRANDED, name);
    return false;
}

void programs_stop(struct manager *manager)
{
    for (unsigned slot = 0; slot < PROGRAMS_MAX; slot++) {
        if (loaded_at(manager->env.programs, slot))
            detach(manager, manager->env.programs->slots[slot]);
    }
}

void programs_destroy(struct manager *manager)
{
    for (unsigned slot = 0; slot < PROGRAMS_MAX; slot++) {
        struct loaded *loaded = loaded_at(manager->env.programs, slot);

        if (loaded) {
            manager->env.programs->slots[slot] = NULL;
            loaded_free(loaded);
        }
    }
}
