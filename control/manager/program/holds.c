/* Finds the program that has an operator, and keeps it loaded while a group may call that. */
#include "control/manager/program/loaded.h"
#include "control/manager/state.h"

#include <stdlib.h>

static struct loaded *provider_of(const struct manager *manager, const char *name)
{
    for (unsigned slot = 0; slot < PROGRAMS_MAX; slot++) {
        struct loaded *loaded = loaded_at(manager->env.programs, slot);

        if (loaded && program_image_operator(loaded->program.image, name))
            return loaded;
    }
    return NULL;
}

const struct trib_operator *programs_operator(const struct manager *manager, const char *name)
{
    const struct loaded *loaded = provider_of(manager, name);

    return loaded ? program_image_operator(loaded->program.image, name) : NULL;
}

struct program_hold *programs_hold_operator(struct manager *manager, const char *name, const char *user)
{
    struct loaded *loaded = provider_of(manager, name);
    size_t size = strlen(user) + 1;
    struct program_hold *hold = loaded ? malloc(sizeof *hold + size) : NULL;

    if (!hold)
        return NULL;
    hold->op = program_image_operator(loaded->program.image, name);
    hold->program = &loaded->program;
    memcpy(hold->user, user, size);
    list_push(&loaded->holds, &hold->node);
    return hold;
}

void programs_release(struct program_hold *hold)
{
    if (hold)
        list_remove(&hold->node);
    free(hold);
}
