#include "control/common/options.h"

#include "control/common/text.h"

#include <errno.h>
#include <string.h>

void options_complain(int result, char **argv, const struct option *options)
{
    const char *word = argv[optind - 1];
    struct phrase name = {""};
    struct suggestion suggestion = {.written = name.text};

    if (result == ':') {
        complain("%s needs a value; see %s --help", word, program_invocation_short_name);
        return;
    }
    if (strncmp(word, "--", 2) != 0 || (optopt && optopt < 256 && !strchr(word, '='))) {
        complain("unknown option -%c; see %s --help", optopt, program_invocation_short_name);
        return;
    }
    phrase_add(&name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    for (; options->name; options++)
        suggestion_offer(&suggestion, options->name);
    if (optopt)
        complain("--%s takes no value", name.text);
    else if (suggestion.best)
        complain("unknown option --%s; did you mean --%s?", name.text, suggestion.best);
    else
        complain("unknown option --%s; see %s --help", name.text, program_invocation_short_name);
}
