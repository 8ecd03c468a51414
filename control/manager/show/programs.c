/* The rows of `tribctl program show` and `tribctl program counters`. */
#include "control/common/row.h"
#include "control/manager/program/loaded.h"
#include "control/manager/state.h"
#include "proto/text.h"

#include <inttypes.h>

static const struct trib_counter tallies[TALLY_COUNT] = {
#define X(identifier, text, meaning) {.name = (text), .help = (meaning)},
    PROGRAM_TALLIES(X)
#undef X
};

__attribute__((format(printf, 1, 2))) static json_t *shown(const char *format, ...)
{
    char text[PROGRAM_PATH_SIZE];
    va_list arguments;

    va_start(arguments, format);
    text_vformat(text, sizeof text, format, arguments);
    va_end(arguments);
    return json_string(text);
}

static void add_counter(json_t *rows, const struct program *program, const struct trib_counter *counter,
                        uint64_t value)
{
    json_array_append_new(rows, json_pack("{ss ss sI ss so}", "program", program->name, "counter",
                                          counter->name, "value", (json_int_t)min_u64(value, INT64_MAX),
                                          "kind", counter->gauge ? "gauge" : "counter", "meaning",
                                          counter->help ? shown("%s", counter->help) : json_null()));
}

static void add_counters(json_t *rows, const struct program *program)
{
    const struct program_image *image = program->image;

    for (enum program_tally tally = 0; tally < TALLY_COUNT; tally++) {
        uint64_t sum = 0;

        for (unsigned worker = 0; worker < LIMIT_SHARDS; worker++)
            sum += counter_get(&program->seats[worker].tallies[tally]);
        if (tally == TALLY_CALLS ? image->declared.answer != NULL : image->declared.datagram != NULL)
            add_counter(rows, program, &tallies[tally], sum);
    }
    for (unsigned i = 0; i < image->counter_count; i++) {
        uint64_t sum = 0;

        for (unsigned worker = 0; worker < LIMIT_SHARDS; worker++)
            sum += __atomic_load_n(&program->seats[worker].counters[i], __ATOMIC_RELAXED);
        add_counter(rows, program, &image->counters[i], sum);
    }
}

static json_t *counters_of(const struct program *program)
{
    json_t *rows = json_array(), *texts = json_array(), *row;
    size_t i;

    add_counters(rows, program);
    json_array_foreach (rows, i, row)
        json_array_append_new(
            texts, shown("%s=%" JSON_INTEGER_FORMAT, text_in(row, "counter"), integer_in(row, "value")));
    json_decref(rows);
    return texts;
}

static json_t *operators_of(const struct program_image *image)
{
    json_t *names = json_array();

    for (const struct trib_operator *op = image->operators; op->name; op++)
        json_array_append_new(names, json_string(op->name));
    return names;
}

static json_t *matches_of(const struct program *program)
{
    json_t *texts = json_array();
    char address[TEXT_ADDRESS_SIZE];

    for (const struct trib_address *match = program->matches; match < program->matches + program->match_count;
         match++)
        json_array_append_new(texts, match->ip ? json_string(text_address(address, match->ip, match->port))
                                               : shown(":%u", match->port));
    return texts;
}

static json_t *settings_of(const struct loaded *loaded)
{
    const struct program_image *image = loaded->program.image;
    json_t *texts = json_array();

    for (unsigned i = 0; i < image->setting_count; i++)
        json_array_append_new(texts, shown("%s=%s", image->settings[i].name, loaded->values[i].text));
    return texts;
}

/* The holds of one user follow each other. */
static json_t *users_of(const struct loaded *loaded)
{
    json_t *users = json_array();
    const char *last = "";

    list_each (struct program_hold, hold, &loaded->holds, node) {
        if (strcmp(hold->user, last) != 0)
            json_array_append_new(users, shown("%s", hold->user));
        last = hold->user;
    }
    return users;
}

static json_t *program_row(const struct loaded *loaded, bool with_settings)
{
    const struct program *program = &loaded->program;
    const struct program_image *image = program->image;

    return json_pack("{ss so so so ss so sb so so sI sI so so so}", "name", program->name, "summary",
                     image->declared.summary ? shown("%s", image->declared.summary) : json_null(), "file",
                     with_settings ? shown("%s", image->path) : json_null(), "digest",
                     shown("%016" PRIx64, image->digest), "loaded_by",
                     loaded->configured ? "configuration" : "tribctl", "operators", operators_of(image),
                     "requests", image->declared.answer != NULL, "matches", matches_of(program), "worker",
                     program->match_count ? json_integer(program->worker) : json_null(), "limit_bytes",
                     (json_int_t)program->quota_bytes, "held_bytes", (json_int_t)loaded->used_bytes,
                     "settings", with_settings ? settings_of(loaded) : json_null(), "users", users_of(loaded),
                     "counters", counters_of(program));
}

static const struct loaded *picked(const struct manager *manager, unsigned slot, const char *name)
{
    const struct loaded *loaded = loaded_at(manager->env.programs, slot);

    return loaded && (!name || strcmp(loaded->program.name, name) == 0) ? loaded : NULL;
}

json_t *programs_show(const struct manager *manager, const char *name, bool with_settings)
{
    json_t *rows = json_array();

    for (unsigned slot = 0; slot < PROGRAMS_MAX; slot++) {
        if (picked(manager, slot, name))
            json_array_append_new(rows, program_row(picked(manager, slot, name), with_settings));
    }
    return rows;
}

json_t *programs_show_counters(const struct manager *manager, const char *name)
{
    json_t *rows = json_array();

    for (unsigned slot = 0; slot < PROGRAMS_MAX; slot++) {
        if (picked(manager, slot, name))
            add_counters(rows, &picked(manager, slot, name)->program);
    }
    return rows;
}

void programs_describe_change(const struct manager *manager, const struct program_change *change,
                              json_t *rows)
{
    for (unsigned i = 0; i < change->coming_count; i++) {
        const struct program *coming = &change->coming[i]->program;
        const struct program *going = program_find(manager->env.programs, coming->name, strlen(coming->name));

        if (!going || going->image->digest != coming->image->digest)
            json_array_append_new(
                rows, json_pack("{so so so}", "setting", shown("programs.%s.digest", coming->name), "old",
                                going ? shown("%016" PRIx64, going->image->digest) : json_null(), "new",
                                shown("%016" PRIx64, coming->image->digest)));
    }
}
