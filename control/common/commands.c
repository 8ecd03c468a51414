#include "control/common/commands.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const struct command commands[] = {
#define X(first, second, answer, run, ...) {.noun = (first), .verb = (second), __VA_ARGS__},
    COMMANDS(X)
#undef X
        {0},
};

const struct command *command_find(const char *noun, const char *verb)
{
    for (const struct command *command = commands; command->noun; command++)
        if (strcmp(command->noun, noun) == 0 && strcmp(command->verb, verb) == 0)
            return command;
    return NULL;
}

const struct command_option *command_option(const struct command *command, const char *name)
{
    for (const struct command_option *option = command->options; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

struct phrase command_name(const struct command *command)
{
    return phrase_of("%s%s%s", command->noun, *command->verb ? " " : "", command->verb);
}

static struct phrase label_of(const struct command_option *option)
{
    return option->operand ? phrase_of("%s", option->value) : phrase_of("--%s", option->name);
}

static bool fits(const struct command_option *option, const json_t *value)
{
    switch (option->kind) {
    case OPTION_FLAG:
        return json_is_boolean(value);
    case OPTION_TEXT:
        return json_is_string(value);
    case OPTION_NUMBER:
        return json_is_integer(value) && json_integer_value(value) >= option->min &&
               json_integer_value(value) <= option->max;
    case OPTION_TEXTS:
        break;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static json_t *number_of(const struct command_option *option, const char *text, struct phrase *why)
{
    char *end;

    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (isdigit((unsigned char)text[*text == '-']) && !*end && !errno && number >= option->min &&
        number <= option->max)
        return json_integer(number);
    *why = phrase_of("%s \"%.80s\": give a whole number from %" PRId64 " to %" PRId64, label_of(option).text,
                     text, option->min, option->max);
    return NULL;
}

bool command_take(const struct command_option *option, const char *text, json_t *arguments,
                  struct phrase *why)
{
    json_t *had = json_object_get(arguments, option->name);

    *why = phrase_of("out of memory");
    if (option->kind == OPTION_FLAG)
        return json_object_set_new(arguments, option->name, json_true()) == 0;
    if (!*text || (had && option->kind != OPTION_TEXTS)) {
        *why = phrase_of("%s %s", label_of(option).text, *text ? "is given twice" : "must not be empty");
        return false;
    }
    /* A file's name need not be UTF-8, as long as it stays in this process. */
    json_t *value = option->kind == OPTION_NUMBER ? number_of(option, text, why) : json_string_nocheck(text);
    if (had)
        return json_array_append_new(had, value) == 0;
    return json_object_set_new(arguments, option->name,
                               option->kind == OPTION_TEXTS ? json_pack("[o]", value) : value) == 0;
}

bool command_check(const struct command *command, json_t *arguments, struct phrase *why)
{
    const char *name;
    json_t *value;

    json_object_foreach (arguments, name, value) {
        const struct command_option *option = command_option(command, name);

        if (option && fits(option, value))
            continue;
        *why = phrase_of("`%s` %s \"%.80s\"", command_name(command).text,
                         option ? "cannot take this value for" : "has no argument", name);
        return false;
    }
    for (const struct command_option *option = command->options; option->name; option++) {
        if (option->required && !json_object_get(arguments, option->name)) {
            *why = phrase_of("%s is missing", label_of(option).text);
            return false;
        }
    }
    return true;
}

const char *argument_text(const json_t *arguments, const char *name)
{
    return json_string_value(json_object_get(arguments, name));
}

bool argument_flag(const json_t *arguments, const char *name)
{
    return json_is_true(json_object_get(arguments, name));
}

int64_t argument_number(const json_t *arguments, const char *name, int64_t fallback)
{
    const json_t *value = json_object_get(arguments, name);

    return value ? json_integer_value(value) : fallback;
}
