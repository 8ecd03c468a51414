/* tribctl's help, from the table of commands. The completion and the man page are made from it. */
#include "control/common/channel.h"
#include "control/ctl/ctl.h"

#include <string.h>

#define SHARED_OPTIONS                                                               \
    "\nOptions:\n"                                                                   \
    "  --json         print an array of objects, with exact numbers\n"               \
    "  --socket PATH  the control socket. Default: $TRIB_CONTROL, else\n"            \
    "                 " CHANNEL_DEFAULT_PATH ", else that of your `tribd --local`\n" \
    "  --switch NAME  use NAME.sock in that socket's folder\n"                       \
    "  --help, --version\n"

static struct phrase spelling_of(const struct command_option *option)
{
    struct phrase spelling = {""};

    if (option->operand)
        return phrase_of("%s", option->value);
    if (option->letter)
        phrase_add(&spelling, "-%c, ", option->letter);
    phrase_add(&spelling, "--%s%s%s", option->name, option->value ? " " : "",
               option->value ? option->value : "");
    return spelling;
}

struct phrase ctl_usage(const struct command *command)
{
    struct phrase usage = phrase_of("tribctl %s", command_name(command).text);
    bool options = false;

    for (const struct command_option *option = command->options; option->name; option++) {
        if (option->required || option->operand)
            phrase_add(&usage, option->required ? " %s%s" : " [%s%s]", spelling_of(option).text,
                       option->kind == OPTION_TEXTS ? "..." : "");
        else
            options = true;
    }
    phrase_add(&usage, "%s", options ? " [OPTION...]" : "");
    return usage;
}

static void print_command(FILE *stream, const struct command *command)
{
    fprintf(stream, "Usage: %s\n       %s\n", ctl_usage(command).text, command->summary);
    if (command->details)
        fprintf(stream, "\n%s", command->details);
    if (command->options[0].name)
        fputc('\n', stream);
    for (const struct command_option *option = command->options; option->name; option++)
        fprintf(stream, "  %-20s  %s\n", spelling_of(option).text, option->help);
}

static void print_overview(FILE *stream)
{
    fputs("Usage: tribctl [--json] [--socket PATH] [--switch NAME] COMMAND [ARG...]\n\n"
          "Shows and changes the state of a running tribd. `tribctl COMMAND --help` has the\n"
          "arguments of each.\n\nCommands:\n",
          stream);
    for (const struct command *command = commands; command->noun; command++)
        fprintf(stream, "  %-15s  %s\n", command_name(command).text, command->summary);
    fputs(SHARED_OPTIONS, stream);
}

void ctl_help(FILE *stream, const char *noun, const struct command *command)
{
    unsigned printed = 0;

    for (const struct command *each = commands; noun && each->noun; each++) {
        if (command ? each != command : strcmp(each->noun, noun) != 0)
            continue;
        fputs(printed++ ? "\n" : "", stream);
        print_command(stream, each);
    }
    if (!printed)
        print_overview(stream);
}
