/* Prepares a change of the loaded programs: it starts those that come and checks that the others may go. The
 * workers see nothing of it, so a refusal leaves the switch as it was. */
#include "control/manager/program/loaded.h"
#include "control/manager/state.h"
#include "proto/program/search.h"
#include "proto/text.h"

#include <stdlib.h>

enum {
    USERS_NAMED = 3
};

/* What a change needs to know of the switch. */
struct site {
    struct pool *pool;
    struct program_table *table;
    unsigned workers;
    uint64_t now;
};

static struct site site_of(struct manager *manager)
{
    return (struct site){&manager->pool, manager->env.programs, manager->config.workers, manager->clock.real};
}

bool program_config_name(const struct program_config *config, char name[PROGRAM_NAME_SIZE],
                         struct failure *why)
{
    const char *slash = strrchr(config->file, '/');
    const char *given = *config->name ? config->name : slash ? slash + 1 : config->file;
    size_t length = strlen(given);

    if (!*config->name && length > 3 && strcmp(given + length - 3, ".so") == 0)
        length -= 3;
    snprintf(name, PROGRAM_NAME_SIZE, "%.*s", (int)length, given);
    if (length < PROGRAM_NAME_SIZE && program_name_is_valid(name))
        return true;
    *why =
        failure_of(FAULT_REFUSED, "a program cannot be called \"%.*s\"; give it a name of " PROGRAM_NAME_RULE,
                   (int)min_u64(length, 80), given);
    return false;
}

static bool blame(struct program_change *change, const char *name)
{
    change->why = failure_of(change->why.fault, "program \"%s\": %s", name, change->why.text);
    return false;
}

bool change_may_unload(const struct loaded *loaded, struct program_change *change)
{
    char users[FAILURE_TEXT_SIZE / 2] = "";
    const char *named[USERS_NAMED];
    unsigned count = 0;

    list_each (struct program_hold, hold, &loaded->holds, node) {
        bool known = false;

        for (unsigned i = 0; i < count; i++)
            known |= strcmp(named[i], hold->user) == 0;
        if (known)
            continue;

        size_t length = strlen(users);
        text_format(users + length, sizeof users - length, "%s%s", count ? ", " : "",
                    count < USERS_NAMED ? hold->user : "and others");
        if (count == USERS_NAMED)
            break;
        named[count++] = hold->user;
    }
    if (count)
        change->why = failure_of(FAULT_REFUSED, "it is in use by %s; wait for that to end, or end it", users);
    return !count || blame(change, loaded->program.name);
}

static bool overlap(struct trib_address a, struct trib_address b)
{
    return a.port == b.port && (a.ip == b.ip || !a.ip || !b.ip);
}

static bool agree(const struct program *coming, const struct program *other, struct failure *why)
{
    char address[TEXT_ADDRESS_SIZE];

    if (strcmp(coming->name, other->name) == 0) {
        *why =
            failure_of(FAULT_REFUSED, "another program has that name; replace that, or give this a `name`");
        return false;
    }
    for (const struct trib_operator *op = coming->image->operators; op->name; op++) {
        if (program_image_operator(other->image, op->name)) {
            *why = failure_of(FAULT_REFUSED, "program \"%s\" has an operator \"%s\" too; unload that first",
                              other->name, op->name);
            return false;
        }
    }
    for (unsigned i = 0; i < coming->match_count; i++) {
        for (unsigned j = 0; j < other->match_count; j++) {
            if (!overlap(coming->matches[i], other->matches[j]))
                continue;
            *why = failure_of(
                FAULT_REFUSED, "program \"%s\" already handles the datagrams for %s; unload that first",
                other->name, text_address(address, other->matches[j].ip, other->matches[j].port));
            return false;
        }
    }
    return true;
}

/* With those that stay, and those that come before it. */
static bool fits_in(const struct site *site, struct program_change *change, unsigned index)
{
    const struct program *coming = &change->coming[index]->program;
    unsigned others = index;

    for (unsigned i = 0; i < index; i++) {
        if (!agree(coming, &change->coming[i]->program, &change->why))
            return blame(change, coming->name);
    }
    for (unsigned slot = 0; slot < PROGRAMS_MAX; slot++) {
        if (!loaded_at(site->table, slot) || change->going[slot])
            continue;
        if (!agree(coming, site->table->slots[slot], &change->why))
            return blame(change, coming->name);
        others++;
    }
    if (others < PROGRAMS_MAX)
        return true;
    change->why = failure_of(FAULT_REFUSED, "a switch takes at most %d programs; unload one", PROGRAMS_MAX);
    return blame(change, coming->name);
}

static struct loaded *open_program(const struct site *site, const struct program_config *config,
                                   struct program_change *change)
{
    char name[PROGRAM_NAME_SIZE];

    if (!program_config_name(config, name, &change->why))
        return NULL;
    change->why = failure_of(FAULT_REFUSED, "this switch takes no programs");

    struct loaded *loaded = site->table ? loaded_open(site->pool, config, &change->why) : NULL;
    if (loaded)
        memcpy(loaded->program.name, name, sizeof name);
    else
        blame(change, name);
    return loaded;
}

/* Programs take the workers in turn. */
static bool start_program(const struct site *site, struct loaded *loaded, struct program_change *change)
{
    change->coming[change->coming_count++] = loaded;
    loaded->program.worker = (unsigned)(site->table->serials % site->workers);
    loaded->program.serial = ++site->table->serials;
    return loaded_start(loaded, site->workers, site->now, site->table->epoch, &change->why) ||
           blame(change, loaded->program.name);
}

static bool are_alike(const struct loaded *a, const struct loaded *b)
{
    const struct program_image *image = a->program.image;

    if (image->digest != b->program.image->digest || a->config.linked != b->config.linked ||
        a->program.quota_bytes != b->program.quota_bytes)
        return false;
    for (unsigned i = 0; i < image->setting_count; i++) {
        if (strcmp(a->values[i].text, b->values[i].text) != 0)
            return false;
    }
    return true;
}

static bool same_entry(const struct program_config *a, const struct program_config *b)
{
    bool same = strcmp(a->file, b->file) == 0 && a->quota_bytes == b->quota_bytes &&
                a->setting_count == b->setting_count;

    for (unsigned i = 0; same && i < a->setting_count; i++)
        same = strcmp(a->settings[i].name, b->settings[i].name) == 0 &&
               strcmp(a->settings[i].text, b->settings[i].text) == 0;
    return same;
}

/* A reload that leaves a program's entry alone is not refused for that program's sake. */
static bool must_stay(const struct site *site, const struct program_config *config,
                      struct program_change *change)
{
    char name[PROGRAM_NAME_SIZE], path[PROGRAM_PATH_SIZE];
    struct failure ignored;
    unsigned slot =
        program_config_name(config, name, &ignored) ? loaded_slot(site->table, name) : PROGRAMS_MAX;
    const struct loaded *loaded = slot < PROGRAMS_MAX ? loaded_at(site->table, slot) : NULL;

    if (!loaded || !same_entry(&loaded->config, config) ||
        (list_empty(&loaded->holds) && program_search(config->file, path, &ignored)))
        return false;
    change->going[slot] = false;
    change->kept[slot] = change->unread[slot] = true;
    return true;
}

static bool may_all_go(const struct site *site, struct program_change *change)
{
    for (unsigned slot = 0; slot < PROGRAMS_MAX; slot++) {
        if (change->going[slot] && !change_may_unload(loaded_at(site->table, slot), change))
            return false;
    }
    return true;
}

void change_forget(struct program_change *change)
{
    while (change->coming_count)
        loaded_free(change->coming[--change->coming_count]);
}

static bool stage(const struct site *site, const struct program_config *configs, unsigned count,
                  struct program_change *change)
{
    int origins[PROGRAMS_MAX] = {0};
    bool named[PROGRAMS_MAX] = {false};

    for (unsigned slot = 0; slot < PROGRAMS_MAX; slot++)
        change->going[slot] = loaded_at(site->table, slot) && loaded_at(site->table, slot)->configured;
    for (change->culprit = 0; change->culprit < (int)count; change->culprit++) {
        if (must_stay(site, &configs[change->culprit], change))
            continue;

        struct loaded *loaded = open_program(site, &configs[change->culprit], change);
        if (!loaded)
            return false;
        loaded->configured = true;

        unsigned slot = loaded_slot(site->table, loaded->program.name);
        if (slot < PROGRAMS_MAX && !named[slot]) {
            named[slot] = true;
            change->going[slot] = !are_alike(loaded_at(site->table, slot), loaded);
            change->kept[slot] = !change->going[slot];
            if (change->kept[slot]) {
                loaded_free(loaded);
                continue;
            }
        }
        origins[change->coming_count] = change->culprit;
        if (!start_program(site, loaded, change))
            return false;
    }
    for (unsigned i = 0; i < change->coming_count; i++) {
        change->culprit = origins[i];
        if (!fits_in(site, change, i))
            return false;
    }
    change->culprit = -1;
    return may_all_go(site, change);
}

bool programs_prepare(struct manager *manager, const struct program_config *configs, unsigned count,
                      struct program_change *change)
{
    struct site site = site_of(manager);

    *change = (struct program_change){0};
    if (stage(&site, configs, count, change))
        return true;
    change_forget(change);
    return false;
}

bool change_prepare_load(struct manager *manager, const struct program_config *config, bool replace,
                         struct program_change *change)
{
    struct site site = site_of(manager);
    struct loaded *loaded = open_program(&site, config, change);
    unsigned slot = loaded && replace ? loaded_slot(site.table, loaded->program.name) : PROGRAMS_MAX;

    if (slot < PROGRAMS_MAX) {
        change->going[slot] = true;
        loaded->configured = loaded_at(site.table, slot)->configured;
    }
    return loaded && start_program(&site, loaded, change) && fits_in(&site, change, 0) &&
           may_all_go(&site, change);
}

static void *allocate_to_check(void *context, size_t bytes)
{
    (void)context;
    return aligned_alloc(64, bytes);
}

static void release_checked(void *context, void *memory)
{
    (void)context;
    free(memory);
}

bool programs_check(const struct manager_config *config, const struct program_config *configs, unsigned count,
                    struct program_change *change)
{
    struct manager_env env = {.allocate = allocate_to_check, .release = release_checked};
    struct pool pool = {.env = &env, .capacity = config->pool_bytes};
    struct program_table table = {0};
    struct site site = {.pool = &pool, .table = &table, .workers = config->workers};

    *change = (struct program_change){0};
    bool good = stage(&site, configs, count, change);
    change_forget(change);
    return good;
}
