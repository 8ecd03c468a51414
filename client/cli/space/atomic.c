/* trib atomic: the operators on keys. */
#include "client/cli/message.h"
#include "client/cli/space/space.h"
#include "client/cli/status.h"
#include "client/cli/values.h"
#include "client/cli/verbs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static space_work operate, list_keys, print_generation;

static const struct action {
    const char *name;
    const char *operands; /* as in the help. One in brackets may be left out */
    trib_atomic_op op;
    space_work *work;
    const char *help;
} actions[] = {
    {"read", "KEY", TRIB_READ, operate, "print the value"},
    {"write", "KEY [VALUE]", TRIB_WRITE, operate, "set it; without VALUE, to all of stdin"},
    {"delete", "KEY", TRIB_DELETE, operate, "remove it"},
    {"cas", "KEY EXPECTED [VALUE]", TRIB_CAS, operate,
     "write if it holds EXPECTED, else print what it holds"},
    {"create", "KEY [VALUE]", TRIB_CAS, operate, "write if it does not exist, else print what it holds"},
    {"caadd", "KEY N eq|ge|le BOUND", TRIB_CAADD, operate, "add N if the value is =, >= or <= BOUND"},
    {"casub", "KEY N eq|ge|le BOUND", TRIB_CASUB, operate, "subtract N, likewise"},
    {"faa", "KEY N", TRIB_FAA, operate, "old + N"},
    {"fasub", "KEY N", TRIB_FASUB, operate, "old - N"},
    {"faor", "KEY N", TRIB_FAOR, operate, "old | N"},
    {"faand", "KEY N", TRIB_FAAND, operate, "old & N"},
    {"fanand", "KEY N", TRIB_FANAND, operate, "~(old & N)"},
    {"faxor", "KEY N", TRIB_FAXOR, operate, "old ^ N"},
    {"list", "[PREFIX]", 0, list_keys, "print the keys that start with PREFIX"},
    {"generation", "", 0, print_generation, "print the number that --generation takes"},
};

void verb_atomic_help(void)
{
    for (const struct action *action = actions; action < actions + COUNT(actions); action++)
        printf("  %s %-*s%s\n", action->name, 29 - (int)strlen(action->name), action->operands, action->help);
    puts("\nThe operators with an N print the old value, 0 for a new key. N is decimal, or 0x and 64 bits.\n"
         "Exit status: 3 no such key, or the comparison failed; 4 outcome unknown; 5 the space was lost.\n");
}

static int parse_integer(const char *what, const char *text, int64_t *integer)
{
    bool negative = *text == '-', bits = strncasecmp(text, "0x", 2) == 0;
    uint64_t size;

    if (!values_number(text + negative, &size) || (!bits && size > (uint64_t)INT64_MAX + negative))
        return message(EXIT_USAGE, "%s \"%s\" must be a whole number from %" PRId64 " to %" PRId64, what,
                       text, INT64_MIN, INT64_MAX);
    *integer = (int64_t)(negative ? -size : size);
    return EXIT_DONE;
}

static int parse_condition(const char *comparison, const char *bound, trib_atomic_args *args)
{
    static const char *const names[][2] = {
        [TRIB_EQ] = {"eq", "="}, [TRIB_GE] = {"ge", ">="}, [TRIB_LE] = {"le", "<="}};

    for (args->compare = TRIB_EQ; args->compare <= TRIB_LE; args->compare++) {
        if (!strcasecmp(comparison, names[args->compare][0]) || !strcmp(comparison, names[args->compare][1]))
            return parse_integer("BOUND", bound, &args->bound);
    }
    return message(EXIT_USAGE, "the comparison \"%s\" must be eq, ge or le (or =, >=, <=)", comparison);
}

static int parse_values(const char *expected, const char *value, trib_atomic_args *args)
{
    static char input[TRIB_VALUE_MAX + 1];

    args->expected = expected;
    args->expected_size = expected ? strlen(expected) : 0;
    args->value = value ? value : input;
    args->value_size = value ? strlen(value) : 0;
    if (!value && read_stdin(input, sizeof(input), &args->value_size) != EXIT_DONE)
        return EXIT_FAILED;
    if (args->value_size > TRIB_VALUE_MAX || args->expected_size > TRIB_VALUE_MAX)
        return message(EXIT_USAGE, "a value may have at most %d bytes", TRIB_VALUE_MAX);
    return EXIT_DONE;
}

/* `words` start with the key. */
static int parse_arguments(const struct action *action, const char *const *words, trib_atomic_args *args)
{
    int status = check_name("KEY", words[0]);

    args->op = action->op;
    args->key = words[0];
    args->key_size = strlen(words[0]);
    if (status != EXIT_DONE || args->op == TRIB_READ || args->op == TRIB_DELETE)
        return status;
    if (strstr(action->operands, "EXPECTED"))
        return parse_values(words[1], words[2], args);
    if (strstr(action->operands, "VALUE"))
        return parse_values(NULL, words[1], args);
    status = parse_integer("N", words[1], &args->operand);
    return status == EXIT_DONE && words[2] ? parse_condition(words[2], words[3], args) : status;
}

/* Each run of this command has a new handle, which the library would not stop from reading a lost key as new.
 */
static void warn_if_emptied(const struct space_task *task)
{
    const trib_space_options *wanted = &task->options->space;
    trib_space_info info = TRIB_SPACE_INFO_INIT;

    if (!wanted->generation && trib_space_get_info(task->space, &info) == TRIB_OK && info.emptied)
        message(EXIT_DONE, "warning: space \"%s\" is volatile, and lost its keys when %s restarted",
                wanted->name ? wanted->name : "default", info.home_name);
}

static int operate(const struct space_task *task)
{
    const trib_atomic_args *args = task->context;
    const char *key = args->key;
    trib_atomic_result result;
    int status = exit_status_for(trib_atomic(task->space, args, &result));

    if (status != EXIT_DONE)
        return status;
    if (!result.found && args->op != TRIB_WRITE)
        warn_if_emptied(task);
    if (args->op >= TRIB_CAADD)
        printf("%" PRId64 "\n", result.old);
    else if (result.found && !result.applied)
        print_value(result.value, result.size);
    if (result.applied || (args->op == TRIB_READ && result.found))
        return EXIT_DONE;
    if (!result.found && args->op < TRIB_CAADD)
        return message(EXIT_NO, "there is no key \"%s\"", key);
    return message(EXIT_NO, "\"%s\" is unchanged: %s", key,
                   args->op == TRIB_CAS && !args->expected ? "it exists" : "the comparison failed");
}

static int list_keys(const struct space_task *task)
{
    const char *prefix = task->options->operands[1] ? task->options->operands[1] : "";
    trib_key *keys;
    size_t count;
    int status = exit_status_for(trib_list(task->space, prefix, strlen(prefix), &keys, &count));

    if (status != EXIT_DONE)
        return status;
    warn_if_emptied(task);
    for (size_t i = 0; i < count; i++) {
        print_escaped(keys[i].data, keys[i].size);
        putchar('\n');
    }
    free(keys);
    return EXIT_DONE;
}

static int print_generation(const struct space_task *task)
{
    trib_space_info info = TRIB_SPACE_INFO_INIT;
    int status = exit_status_for(trib_space_get_info(task->space, &info));

    if (status == EXIT_DONE)
        printf("%" PRIu64 "\n", info.generation);
    return status;
}

static bool operands_fit(const char *form, size_t given)
{
    size_t most = *form != '\0';

    for (const char *letter = form; *letter; letter++)
        most += *letter == ' ';
    return given == most || (given + 1 == most && strchr(form, '['));
}

int verb_atomic(const struct options *options)
{
    const char *name = options->operands[0];
    const struct action *action = actions;
    trib_atomic_args args = TRIB_ATOMIC_ARGS_INIT;

    if (!name)
        return wrong_operands("atomic OP KEY [ARG...]; --help lists the operators");
    while (strcasecmp(name, action->name) != 0) {
        if (++action == actions + COUNT(actions))
            return message(EXIT_USAGE, "unknown operator \"%s\"; --help lists the operators", name);
    }
    if (!operands_fit(action->operands, options->operand_count - 1))
        return message(EXIT_USAGE, "usage: trib atomic %s %s", action->name, action->operands);
    if (options->ttl_ms && (!action->op || action->op == TRIB_READ || action->op == TRIB_DELETE))
        return message(EXIT_USAGE, "--ttl is for operators that write, which %s does not", action->name);
    args.ttl_ms = options->ttl_ms;

    int status = action->op ? parse_arguments(action, options->operands + 1, &args) : EXIT_DONE;
    return status == EXIT_DONE ? in_space(options, action->work, &args) : status;
}
