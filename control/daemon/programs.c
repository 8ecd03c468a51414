#include "control/daemon/programs.h"

#include "control/daemon/answers.h"
#include "dataplane/admin/programs.h"
#include "dataplane/clocks.h"

#include <libgen.h>
#include <stdlib.h>

_Static_assert((int)CONF_PROGRAMS <= (int)PROGRAMS_MAX && (int)CONF_PAIRS <= (int)TRIB_PROGRAM_SETTINGS_MAX &&
                   sizeof((struct conf_pairs *)0)->all[0] == sizeof(struct program_setting),
               "the registry takes what a configuration can hold");

static void attach(void *context, struct program *program)
{
    dataplane_attach(((struct daemon *)context)->dataplane, program);
}

static void detach(void *context, struct program *program)
{
    dataplane_detach(((struct daemon *)context)->dataplane, program);
}

void daemon_programs_configure(struct daemon *daemon, struct manager_env *env)
{
    env->programs = dataplane_programs(daemon->dataplane);
    env->programs->epoch = clock_wall_offset();
    env->attach = attach;
    env->detach = detach;
}

/* A relative path starts at the folder of `beside`, if that is not NULL. */
static void translate(const struct conf_program *from, const char *beside, struct program_config *to)
{
    const char *slash = beside && *from->file != '/' && strchr(from->file, '/') ? strrchr(beside, '/') : NULL;

    *to = (struct program_config){.quota_bytes = from->quota_bytes, .setting_count = from->settings.count};
    snprintf(to->name, sizeof to->name, "%s", from->name);
    snprintf(to->file, sizeof to->file, "%.*s%s", slash ? (int)(slash + 1 - beside) : 0, slash ? beside : "",
             from->file);
    memcpy(to->settings, from->settings.all, from->settings.count * sizeof *to->settings);
}

/* Without a manager it only checks. */
static bool prepare(struct manager *manager, struct conf *conf, struct program_change *change)
{
    struct program_config *configs = calloc(CONF_PROGRAMS, sizeof *configs);
    struct manager_config site = {.workers = conf_workers(conf), .pool_bytes = conf->pool_bytes};

    if (!configs)
        return conf_fail(conf, NULL, "out of memory");
    for (unsigned i = 0; i < conf->program_count; i++)
        translate(&conf->programs[i], conf->path, &configs[i]);

    bool good = manager ? programs_prepare(manager, configs, conf->program_count, change)
                        : programs_check(&site, configs, conf->program_count, change);
    free(configs);
    if (good)
        return true;

    const config_setting_t *where = !conf->path ? NULL
                                    : change->culprit < 0
                                        ? conf_setting(conf, "programs")
                                        : conf_entry(conf, "programs", (unsigned)change->culprit);
    return conf_fail(conf, where, "%s", change->why.text);
}

bool daemon_programs_check(struct conf *conf)
{
    struct program_change change;

    return prepare(NULL, conf, &change);
}

bool daemon_programs_prepare(struct daemon *daemon, struct conf *conf, struct program_change *change)
{
    return prepare(daemon->manager, conf, change);
}

bool daemon_programs_start(struct daemon *daemon)
{
    struct program_change change;

    if (!prepare(daemon->manager, daemon->conf, &change))
        return false;
    change.quiet = true;
    programs_conclude(daemon->manager, &change, true);
    return true;
}

static bool take_text(char *out, size_t size, const char *what, const char *text, struct phrase *why)
{
    *why = phrase_of("%s \"%.80s\": give at most %zu bytes", what, text, size - 1);
    return (size_t)snprintf(out, size, "%s", text) < size;
}

static bool take_quota(struct conf_program *program, const char *text, struct phrase *why)
{
    uint64_t bytes = 0;
    bool good = text_parse_size(text, &bytes) && bytes >= 1 && bytes <= CONF_POOL_MAX;

    program->quota_bytes = bytes;
    *why =
        phrase_of("--quota \"%.80s\": give a size up to %s, such as 4M", text, text_size(CONF_POOL_MAX).text);
    return good;
}

static bool take_setting(struct conf_pairs *settings, const char *word, struct phrase *why)
{
    size_t length = strcspn(word, "=");

    if (!length || !word[length] || length > CONF_PAIR_KEY_MAX) {
        *why = phrase_of("\"%.80s\" is not a setting; write KEY=VALUE", word);
        return false;
    }
    if (settings->count == CONF_PAIRS) {
        *why = phrase_of("a program takes at most %d settings", CONF_PAIRS);
        return false;
    }

    unsigned index = settings->count++;
    snprintf(settings->all[index].key, CONF_PAIR_KEY_MAX + 1, "%.*s", (int)length, word);
    return take_text(settings->all[index].value, CONF_PAIR_VALUE_MAX + 1, settings->all[index].key,
                     word + length + 1, why);
}

static bool take_word(struct conf_program *program, const char *word, struct phrase *why)
{
    static const char name[] = "--name=", quota[] = "--quota=";

    if (!*program->file)
        return take_text(program->file, sizeof program->file, "the file", word, why);
    if (strncmp(word, name, strlen(name)) == 0)
        return take_text(program->name, sizeof program->name, "--name", word + strlen(name), why);
    if (strncmp(word, quota, strlen(quota)) == 0)
        return take_quota(program, word + strlen(quota), why);
    return take_setting(&program->settings, word, why);
}

/* So that the command which `tribd --local` runs finds the program's operators too. */
static void share_folder(const char *file)
{
    const char *before = getenv("TRIB_PROGRAM_PATH");
    char *path = strchr(file, '/') ? realpath(file, NULL) : NULL, *folders;

    if (path && asprintf(&folders, "%s%s%s", before ? before : "", before ? ":" : "", dirname(path)) >= 0) {
        setenv("TRIB_PROGRAM_PATH", folders, true);
        free(folders);
    }
    free(path);
}

bool daemon_program_option(struct conf *conf, const char *words)
{
    if (conf->program_count == CONF_PROGRAMS)
        return complain("--program may be given at most %d times", CONF_PROGRAMS);

    struct conf_program *program = &conf->programs[conf->program_count++];
    struct phrase why = phrase_of("give a file or the name of an installed program, such as statsd");
    char *copy = strdup(words), *rest = copy;
    bool good = copy;

    *program = (struct conf_program){0};
    for (const char *word; good && (word = strsep(&rest, " \t\n"));)
        good = !*word || take_word(program, word, &why);
    free(copy);
    if (!good || !*program->file)
        return complain("--program: %s", why.text);
    share_folder(program->file);
    return true;
}

static bool read_request(const json_t *arguments, struct conf_program *program, struct phrase *why)
{
    const char *name = argument_text(arguments, "name"), *quota = argument_text(arguments, "quota");
    const json_t *settings = json_object_get(arguments, "settings");

    for (size_t i = 0; i < json_array_size(settings); i++)
        if (!take_setting(&program->settings, json_string_value(json_array_get(settings, i)), why))
            return false;
    return take_word(program, argument_text(arguments, "file"), why) &&
           (!name || take_text(program->name, sizeof program->name, "--name", name, why)) &&
           (!quota || take_quota(program, quota, why));
}

json_t *load_program(const struct request *request)
{
    struct manager *manager = request->daemon->manager;
    struct conf_program program = {0};
    struct program_config config;
    char name[PROGRAM_NAME_SIZE];
    struct failure refusal;
    struct phrase why;

    if (!read_request(request->arguments, &program, &why))
        return text_json(why.text);
    translate(&program, NULL, &config);
    if (!program_config_name(&config, name, &refusal) ||
        !(argument_flag(request->arguments, "replace") ? programs_replace : programs_load)(manager, &config,
                                                                                           &refusal))
        return text_json(refusal.text);
    return programs_show(manager, name, true);
}

json_t *unload_program(const struct request *request)
{
    const char *name = argument_text(request->arguments, "name");
    struct failure refusal;

    if (!programs_unload(request->daemon->manager, name, &refusal))
        return text_json(refusal.text);
    return json_pack("[{ss}]", "unloaded", name);
}

/* For a name that picked nothing, gives the error in place of `rows`. */
static json_t *if_loaded(const struct request *request, const char *name, json_t *rows)
{
    if (!name || program_find(dataplane_programs(request->daemon->dataplane), name, strlen(name)))
        return rows;
    json_decref(rows);
    return text_json(phrase_of("no program \"%.80s\" is loaded; see tribctl program show", name).text);
}

json_t *show_program(const struct request *request)
{
    const char *name = argument_text(request->arguments, "name");

    return if_loaded(request, name, programs_show(request->daemon->manager, name, !request->web));
}

json_t *show_program_counters(const struct request *request)
{
    const char *name = argument_text(request->arguments, "name");

    return if_loaded(request, name, programs_show_counters(request->daemon->manager, name));
}
