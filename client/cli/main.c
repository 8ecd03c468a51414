/* trib: Tributary's collectives and coordination from a shell. */
#include "client/cli/message.h"
#include "client/cli/values.h"
#include "client/cli/verbs.h"

#include <string.h>

#define IN_GROUP (OPTIONS_CLIENT | OPTIONS_GROUP)
#define IN_SPACE (OPTIONS_CLIENT | OPTIONS_SPACE)
#define ON_NUMBERS(name, sets) \
    IN_GROUP | OPTIONS_TYPE | (sets), TRIB_F64, .run = verb_collective, .collective = COLLECTIVE_##name

static const struct verb verbs[] = {
    {"allreduce", "[FILE]", "Combine every rank's numbers, position by position, and print the results",
     ON_NUMBERS(ALLREDUCE, OPTIONS_OP)},
    {"reduce", "[FILE]", "Combine every rank's numbers, and print the results on the root",
     ON_NUMBERS(REDUCE, OPTIONS_OP | OPTIONS_ROOT)},
    {"reduce-scatter", "[FILE]", "Combine every rank's numbers, and print this rank's share of the results",
     ON_NUMBERS(REDUCE_SCATTER, OPTIONS_OP | OPTIONS_COUNTS)},
    {"broadcast", "[FILE]", "Print the root's numbers on every rank", ON_NUMBERS(BROADCAST, OPTIONS_ROOT)},
    {"gather", "[FILE]", "Print every rank's numbers on the root, in the order of ranks",
     ON_NUMBERS(GATHER, OPTIONS_ROOT)},
    {"scatter", "[FILE]", "Divide the root's numbers among the ranks, and print this rank's share",
     ON_NUMBERS(SCATTER, OPTIONS_ROOT | OPTIONS_COUNTS)},
    {"allgather", "[FILE]", "Print every rank's numbers on every rank, in the order of ranks",
     ON_NUMBERS(ALLGATHER, 0)},
    {"alltoall", "[FILE]", "Divide every rank's numbers among the ranks, and print this rank's shares",
     ON_NUMBERS(ALLTOALL, OPTIONS_COUNTS)},
    {"barrier", NULL, "Wait until every rank has arrived", IN_GROUP, TRIB_F64, .run = verb_barrier},
    {"combine", "[FILE]",
     "Merge every rank's key<TAB>value lines by key, and print this rank's share of the keys",
     IN_GROUP | OPTIONS_COMBINE, .run = verb_combine},
    {"seq", "next NAME [COUNT] | advance NAME USED | last NAME",
     "Print a sequence's next number, or a range's first and last; or move it past USED", IN_SPACE,
     .run = verb_seq, .more_operands = 2},
    {"publish", "TOPIC [MESSAGE]", "Send a message, or each line of stdin, to a topic, and print the stamps",
     IN_SPACE, .run = verb_publish, .more_operands = 1},
    {"subscribe", "TOPIC", "Print a topic's stamps and messages, in the order that all subscribers see",
     IN_SPACE | OPTIONS_SUBSCRIBE, .run = verb_subscribe},
    {"lock", "NAME -- CMD [ARG...]",
     "Run CMD under a lock, with its token in TRIB_FENCE; stop CMD if the lock is lost",
     IN_SPACE | OPTIONS_LOCK, .run = verb_lock},
    {"atomic", "OP KEY [ARG...]", "Read, write, compare or count on a key", IN_SPACE | OPTIONS_ATOMIC,
     .run = verb_atomic, .more_operands = MAX_OPERANDS - 1, .explain = verb_atomic_help},
    {"call", "PROGRAM [KEY [REQUEST]]", "Send a request to a program in the switch, and print its reply",
     IN_SPACE, .run = verb_call, .more_operands = 2, .explain = verb_call_help},
    {"perf", MEASURE_COLLECTIVES, "Measure a collective's latency and bandwidth, and check its results",
     IN_GROUP | OPTIONS_ELEMENT | OPTIONS_PERF, TRIB_F32, .run = verb_perf},
    {"doctor", NULL, "Check this host's path to the switch, and say what to fix", OPTIONS_CLIENT, TRIB_F64,
     .run = verb_doctor},
    {"keygen", "FILE", "Make a new key for a tenant or a fabric, in a file that only you can read",
     .run = verb_keygen},
};

static int print_usage(FILE *out, int status)
{
    fputs("usage: trib VERB [OPTION...]\n\n", out);
    for (size_t i = 0; i < COUNT(verbs); i++)
        fprintf(out, "  %-16s%s\n", verbs[i].name, verbs[i].summary);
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

static const char *load_op(const char *source, trib_op *op)
{
    return trib_op_load(source, op) == TRIB_OK ? NULL : trib_last_error();
}

int main(int argc, char **argv)
{
    int status = message_hold_streams();

    values_load_op = load_op;
    return status == EXIT_DONE ? message_finish(run(argv + (argc > 0))) : status;
}
