/* trib: Tributary's collectives from a shell. */
#include "client/cli/message.h"
#include "client/cli/verbs.h"

#include <string.h>

#define IN_GROUP (OPTIONS_CLIENT | OPTIONS_GROUP)

static const struct verb verbs[] = {
    {"allreduce", "[FILE]", "Combine every rank's numbers, position by position, and print the results",
     IN_GROUP | OPTIONS_ELEMENT, TRIB_F64, verb_allreduce},
    {"barrier", NULL, "Wait until every rank has arrived", IN_GROUP, TRIB_F64, verb_barrier},
    {"perf", "allreduce|barrier", "Measure a collective's latency and bandwidth, and check its results",
     IN_GROUP | OPTIONS_ELEMENT | OPTIONS_PERF, TRIB_F32, verb_perf},
    {"doctor", NULL, "Check this host's path to the switch, and say what to fix", OPTIONS_CLIENT, TRIB_F64,
     verb_doctor},
};

static int print_usage(FILE *out, int status)
{
    fputs("usage: trib VERB [OPTION...]\n\n", out);
    for (size_t i = 0; i < COUNT(verbs); i++)
        fprintf(out, "  %-11s%s\n", verbs[i].name, verbs[i].summary);
    fputs("\n\"trib VERB --help\" lists a verb's options, and \"trib --version\" prints the version.\n", out);
    return status;
}

static int run(char **words)
{
    if (!*words)
        return print_usage(stderr, EXIT_USAGE);
    if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0 || strcmp(*words, "help") == 0)
        return print_usage(stdout, EXIT_DONE);
    if (strcmp(*words, "--version") == 0) {
        printf("trib %s\n", trib_version());
        return EXIT_DONE;
    }
    for (size_t i = 0; i < COUNT(verbs); i++) {
        if (strcmp(*words, verbs[i].name) == 0)
            return options_run(&verbs[i], words + 1);
    }
    message(EXIT_USAGE, **words == '-' ? "the verb must come before \"%s\"" : "unknown verb \"%s\"", *words);
    return print_usage(stderr, EXIT_USAGE);
}

int main(int argc, char **argv)
{
    int status = message_hold_streams();

    return status == EXIT_DONE ? message_finish(run(argv + (argc > 0))) : status;
}
