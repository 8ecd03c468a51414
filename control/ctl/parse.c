/* Reads tribctl's command line, as the table of commands directs. Options may stand anywhere. */
#include "control/ctl/ctl.h"

#include <string.h>

enum {
    SHARED_JSON = 256,
    SHARED_SOCKET,
    SHARED_SWITCH,
    SHARED_VERSION,
    OWN_FIRST, /* plus the index of one of the command's options */
};

static const struct option shared[] = {
    {"json", no_argument, NULL, SHARED_JSON},
    {"socket", required_argument, NULL, SHARED_SOCKET},
    {"switch", required_argument, NULL, SHARED_SWITCH},
    {"version", no_argument, NULL, SHARED_VERSION},
    {"help", no_argument, NULL, 'h'},
};

enum {
    SHARED_COUNT = sizeof shared / sizeof *shared
};

struct words {
    const char *noun, *verb;
};

/* `word` starts with a dash. Like getopt_long(), this takes a long name's beginning for the name. */
static bool spells(const char *word, const char *name, char letter)
{
    if (word[1] != '-')
        return word[1] == letter && !word[2];
    return word[2] && strstr(name, word + 2) == name;
}

static bool is_followed_by_value(const char *word)
{
    for (size_t i = 0; i < SHARED_COUNT; i++)
        if (spells(word, shared[i].name, 0))
            return shared[i].has_arg == required_argument;
    for (const struct command *command = commands; command->noun; command++)
        for (const struct command_option *option = command->options; option->name; option++)
            if (!option->operand && spells(word, option->name, option->letter))
                return option->kind != OPTION_FLAG;
    return false;
}

/* The command decides which options there are, so it has to be found before they are read. */
static struct words find_words(int argc, char **argv)
{
    struct words words = {0};

    for (int i = 1; i < argc && !words.verb; i++) {
        if (argv[i][0] == '-' && argv[i][1])
            i += is_followed_by_value(argv[i]);
        else if (words.noun)
            words.verb = argv[i];
        else
            words = (struct words){argv[i], command_find(argv[i], "") ? "" : NULL};
    }
    return words;
}

static bool explain_words(const struct words *words)
{
    struct suggestion suggestion = {.written = words->noun};
    struct phrase choices = {""};
    const char *noun_for_verb = NULL;

    for (const struct command *command = commands; command->noun; command++) {
        if (command == commands || strcmp(command[-1].noun, command->noun) != 0)
            suggestion_offer(&suggestion, command->noun);
        if (strcmp(command->noun, words->noun) == 0)
            phrase_add(&choices, "%stribctl %s", *choices.text ? ", or " : "", command_name(command).text);
        if (*words->noun && !noun_for_verb && strcmp(command->verb, words->noun) == 0)
            noun_for_verb = words->verb ? words->verb : command->noun;
    }
    if (*choices.text && words->verb)
        return complain("unknown verb \"%s\"; try: %s", words->verb, choices.text);
    if (*choices.text)
        return complain("a verb is missing: %s", choices.text);
    if (noun_for_verb)
        return complain("the noun comes first: tribctl %s %s", noun_for_verb, words->noun);
    return complain("unknown noun \"%s\"; %s", words->noun, suggestion_text(&suggestion).text);
}

struct grammar {
    struct option options[SHARED_COUNT + COMMAND_OPTIONS + 1];
    struct phrase letters;
};

static void build_grammar(const struct command *command, struct grammar *grammar)
{
    struct option *next = grammar->options + SHARED_COUNT;

    *grammar = (struct grammar){.letters = {":h"}};
    memcpy(grammar->options, shared, sizeof shared);
    for (int i = 0; command && command->options[i].name; i++) {
        const struct command_option *option = &command->options[i];
        bool flag = option->kind == OPTION_FLAG;

        if (option->operand)
            continue;
        *next++ = (struct option){option->name, flag ? no_argument : required_argument, NULL, OWN_FIRST + i};
        if (option->letter)
            phrase_add(&grammar->letters, "%c%s", option->letter, flag ? "" : ":");
    }
}

static bool take(const struct command_option *option, const char *text, const struct invocation *invocation)
{
    struct phrase why;

    return command_take(option, text, invocation->arguments, &why) ||
           complain("%s; usage: %s", why.text, ctl_usage(invocation->command).text);
}

static bool take_option(int code, struct invocation *invocation)
{
    if (code == SHARED_JSON)
        invocation->json = true;
    else if (code == SHARED_SOCKET)
        invocation->socket = optarg;
    else if (code == SHARED_SWITCH)
        invocation->switch_name = optarg;
    for (int i = 0; invocation->command && invocation->command->options[i].name; i++)
        if (code == OWN_FIRST + i || code == invocation->command->options[i].letter)
            return take(&invocation->command->options[i], optarg, invocation);
    return true;
}

static bool take_operands(char **words, const struct invocation *invocation)
{
    const struct command *command = invocation->command;
    struct phrase why;

    for (const struct command_option *option = command->options; option->name; option++) {
        for (bool more = option->operand; more && *words; more = option->kind == OPTION_TEXTS)
            if (!take(option, *words++, invocation))
                return false;
    }
    if (*words && !json_object_size(invocation->arguments))
        return complain("unexpected \"%s\": `%s` takes no arguments%s", *words, command_name(command).text,
                        command->options[0].name ? " but options" : "");
    if (*words)
        return complain("unexpected \"%s\"; usage: %s", *words, ctl_usage(command).text);
    return command_check(command, invocation->arguments, &why) ||
           complain("%s; usage: %s", why.text, ctl_usage(command).text);
}

int ctl_parse(int argc, char **argv, struct invocation *invocation)
{
    struct words words = find_words(argc, argv);
    const struct command *command = words.verb ? command_find(words.noun, words.verb) : NULL;
    struct grammar grammar;

    *invocation = (struct invocation){.command = command, .arguments = json_object()};
    build_grammar(command, &grammar);
    for (int code; (code = getopt_long(argc, argv, grammar.letters.text, grammar.options, NULL)) != -1;) {
        bool wrong = code == '?' || code == ':';

        if (code == 'h')
            ctl_help(stdout, words.noun, command);
        else if (code == SHARED_VERSION)
            puts("tribctl " TRIB_BUILD_VERSION);
        if (code == 'h' || code == SHARED_VERSION)
            return EXIT_SUCCESS;
        if (wrong && words.noun && !command) /* the likelier slip */
            break;
        if (wrong)
            options_complain(code, argv, grammar.options);
        if (wrong || !take_option(code, invocation))
            return EXIT_USAGE;
    }
    if (!words.noun)
        ctl_help(stderr, NULL, NULL);
    else if (!command)
        explain_words(&words);
    else if (optind + (*command->verb ? 2 : 1) > argc)
        complain("usage: %s", ctl_usage(command).text);
    else if (take_operands(argv + optind + (*command->verb ? 2 : 1), invocation))
        return -1;
    return EXIT_USAGE;
}
