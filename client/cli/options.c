#include "client/cli/options.h"

#include "client/cli/message.h"
#include "client/cli/perf/plan.h"
#include "client/cli/values.h"
#include "client/common/shape.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

enum {
    HELP_COLUMN = 26,
};

int options_check_root(int root, int ranks)
{
    return root < ranks
               ? EXIT_DONE
               : message(EXIT_USAGE, "--root is %d, but the group has ranks 0 to %d", root, ranks - 1);
}

#define FIELD(member) offsetof(struct options, member)

static const struct option_row {
    const char *name;
    const char *value; /* as shown in the help; NULL for a flag */
    enum option_set set;
    parse_fn *parse;
    size_t field;
    const char *help;
} rows[] = {
    {"--op", "OP", OPTIONS_OP, parse_op, FIELD(op), "the operator"},
    {"--type", "TYPE", OPTIONS_TYPE, parse_type, FIELD(type), "the element type"},
    {"--root", "RANK", OPTIONS_ROOT | OPTIONS_PERF, parse_int, FIELD(root),
     "the rank that alone has the input or the result (0)"},
    {"--counts", "LIST", OPTIONS_COUNTS, parse_counts, FIELD(counts),
     "the numbers that go to each rank, such as 3,0,5 (equal shares)"},
    {"--sizes", "LIST", OPTIONS_PERF, parse_sizes, FIELD(plan),
     "bytes of one rank's block, such as 8,64K,16M"},
    {"--min", "BYTES", OPTIONS_PERF, parse_bytes, FIELD(min_bytes), "or a sweep that doubles from here (8)"},
    {"--max", "BYTES", OPTIONS_PERF, parse_bytes, FIELD(max_bytes), "to here (16M)"},
    {"--iterations", "N", OPTIONS_PERF, parse_positive, FIELD(plan.iterations),
     "timed calls (5 to 1000, by size)"},
    {"--warmup", "N", OPTIONS_PERF, parse_int, FIELD(plan.warmup), "calls before those (a tenth as many)"},
    {"--in-place", NULL, OPTIONS_PERF, parse_flag, FIELD(plan.in_place),
     "let the result overwrite the input"},
    {"--json", NULL, OPTIONS_PERF, parse_flag, FIELD(plan.json), "print JSON instead of a table"},
    {"--op", "LIST", OPTIONS_COMBINE, parse_text, FIELD(fields),
     "for each value: sum, count, min, max, and, or, xor or a program's; or distinct alone (sum)"},
    {"--type", "LIST", OPTIONS_COMBINE, parse_text, FIELD(field_type),
     "i64 or f64, for all values or for each (i64)"},
    {"--receivers", "N", OPTIONS_COMBINE, parse_positive, FIELD(receivers),
     "the first N ranks print the result (all)"},
    {"--memory", "BYTES", OPTIONS_COMBINE, parse_bytes, FIELD(memory),
     "what a receiver merges in before it spills to files (256M)"},
    {"--spill", "DIR", OPTIONS_COMBINE, parse_text, FIELD(spill_directory),
     "where those go (TMPDIR, else /tmp)"},
    {"--group", "NAME", OPTIONS_COMBINE, parse_text, FIELD(group.name),
     "the group (\"combine\" within a job)"},
    {"--shared", NULL, OPTIONS_LOCK, parse_flag, FIELD(shared), "let other --shared holders in"},
    {"--timeout", "SECONDS", OPTIONS_LOCK, parse_wait, FIELD(wait_ms),
     "the wait for the lock (no limit); 0 asks once. Then the status is 3"},
    {"--lease", "SECONDS", OPTIONS_LOCK, parse_lease, FIELD(space.lease_ms),
     "how long the lock outlives its holder, or the switch (10)"},
    {"--ttl", "SECONDS", OPTIONS_ATOMIC, parse_ttl, FIELD(ttl_ms),
     "the key expires this long after the change"},
    {"--generation", "N", OPTIONS_ATOMIC, parse_count, FIELD(space.generation),
     "fail if a restart has emptied the space since it had this generation"},
    {"--from", "STAMP", OPTIONS_SUBSCRIBE, parse_count, FIELD(from), "start here (at the next new message)"},
    {"--count", "N", OPTIONS_SUBSCRIBE, parse_count, FIELD(count), "stop after N messages (never)"},
    {"--space", "NAME", OPTIONS_SPACE, parse_text, FIELD(space.name),
     "\"default\", \"volatile\" or a configured space (\"default\")"},
    {"--group", "NAME", OPTIONS_GROUP, parse_text, FIELD(group.name), "the group (\"world\" within a job)"},
    {"--job", "NAME", OPTIONS_GROUP, parse_text, FIELD(group.job), "the job (TRIB_JOB, else the launcher's)"},
    {"--rank", "N", OPTIONS_GROUP, parse_int, FIELD(group.rank), "from 0 (TRIB_RANK, else the launcher's)"},
    {"--size", "N", OPTIONS_GROUP, parse_positive, FIELD(group.size),
     "ranks (TRIB_SIZE, else the launcher's)"},
    {"--join-timeout", "SECONDS", OPTIONS_GROUP, parse_seconds, FIELD(group.join_timeout_ms),
     "the wait for all ranks to join (TRIB_JOIN_TIMEOUT, else 120)"},
    {"--switch", "HOST[:PORT]", OPTIONS_CLIENT, parse_text, FIELD(client.switch_address),
     "the switch (TRIB_SWITCH, else the client file)"},
    {"--tenant", "NAME", OPTIONS_CLIENT, parse_text, FIELD(client.tenant),
     "the tenant (TRIB_TENANT, else \"default\")"},
    {"--key-file", "FILE", OPTIONS_CLIENT, parse_text, FIELD(client.key_file),
     "the tenant's key, or a folder with TENANT.key (TRIB_KEY_FILE, else none)"},
    {"--require-encryption", NULL, OPTIONS_CLIENT, parse_int_flag, FIELD(client.require_encryption),
     "refuse a switch that does not encrypt (TRIB_REQUIRE_ENCRYPTION)"},
    {"--interface", "NAME", OPTIONS_CLIENT, parse_text, FIELD(client.interface),
     "the interface to use, or its address (TRIB_INTERFACE, else by route)"},
    {"--timeout", "SECONDS", OPTIONS_CLIENT, parse_seconds, FIELD(client.timeout_ms),
     "the silence that means death (TRIB_TIMEOUT, else 10)"},
};

/* The first row wins, so for `lock` --timeout is the wait for the lock. */
static const struct option_row *find_row(const struct verb *verb, const char *name, size_t length)
{
    for (const struct option_row *row = rows; row < rows + COUNT(rows); row++) {
        if (row->set & verb->sets && strlen(row->name) == length && strncmp(row->name, name, length) == 0)
            return row;
    }
    return NULL;
}

static int print_help(const struct verb *verb)
{
    printf("usage: %s%s%s [OPTION...] %s\n\n%s.\n\n", program_invocation_short_name, *verb->name ? " " : "",
           verb->name, verb->operand ? verb->operand : "", verb->summary);
    if (verb->explain)
        verb->explain();
    for (const struct option_row *row = rows; row < rows + COUNT(rows); row++) {
        if (row != find_row(verb, row->name, strlen(row->name)))
            continue;

        int width = printf("  %s %s", row->name, row->value ? row->value : "");
        printf("%*s%s", HELP_COLUMN - width, "", row->help);
        if (row->parse == parse_type)
            printf(", %s (%s)", values_of_type(), trib_type_name(verb->default_type));
        if (row->parse == parse_op)
            printf(", %s (%s)%s", values_of_op(), trib_op_name(TRIB_SUM),
                   values_load_op ? "; or a program's" : "");
        putchar('\n');
    }
    return EXIT_DONE;
}

/* Takes "--name", "--name=value" or "--name" "value", and advances `*words` to the last word used. */
static int parse_option(const struct verb *verb, char ***words, struct options *options)
{
    const char *word = **words;
    size_t length = strcspn(word, "=");
    const char *text = word[length] ? word + length + 1 : NULL;
    const struct option_row *row = find_row(verb, word, length);

    if (!row)
        return message(EXIT_USAGE, "unknown option \"%s\"; --help lists the options", word);
    if (row->value && !text)
        text = *++*words;
    if (row->value && !text)
        return message(EXIT_USAGE, "%s needs a value: %s %s", row->name, row->name, row->value);

    const char *wanted = row->parse(text, (char *)options + row->field);
    return wanted ? message(EXIT_USAGE, "%s: \"%s\" must be %s", row->name, text, wanted) : EXIT_DONE;
}

static int check_pair(const struct verb *verb, struct options *options)
{
    const trib_op_info *program = trib_op_describe(options->op);

    if (!options->type)
        options->type = program ? program->input_type : verb->default_type;
    if (program && options->type != program->input_type)
        return message(EXIT_USAGE, "--op %s takes %s, not %s; leave out --type", program->name,
                       trib_type_name(program->input_type), trib_type_name(options->type));
    if (trib_element_size(options->type, options->op))
        return EXIT_DONE;
    return message(EXIT_USAGE, "--op %s does not take --type %s; %s", trib_op_name(options->op),
                   trib_type_name(options->type), shape_pair_advice(options->op));
}

int options_run(const struct verb *verb, char **words)
{
    struct options options = {
        .client = TRIB_CLIENT_OPTIONS_INIT,
        .group = TRIB_GROUP_OPTIONS_INIT,
        .op = TRIB_SUM,
        .collective = verb->collective,
        .plan = {.warmup = -1},
        .space = TRIB_SPACE_OPTIONS_INIT,
        .wait_ms = TRIB_FOREVER,
    };
    bool only_operands = false;
    int status = EXIT_DONE;

    for (; status == EXIT_DONE && *words; words++) {
        const char *word = *words;

        if (verb->sets & OPTIONS_LOCK && options.operand_count && strcmp(word, "--") == 0) {
            options.command = words + 1;
            break;
        }
        if (only_operands || word[0] != '-' || word[1] == '\0' ||
            (verb->sets & OPTIONS_SPACE && isdigit((unsigned char)word[1]))) {
            if (!verb->operand || options.operand_count > verb->more_operands)
                return message(EXIT_USAGE, "unexpected argument \"%s\"; --help shows the usage", word);
            options.operands[options.operand_count++] = word;
        } else if (strcmp(word, "--") == 0) {
            only_operands = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            return print_help(verb);
        } else {
            status = parse_option(verb, &words, &options);
        }
    }
    if (status == EXIT_DONE && verb->sets & OPTIONS_TYPE)
        status = check_pair(verb, &options);
    if (status == EXIT_DONE && verb->sets & OPTIONS_PERF)
        status = plan_complete(&options);
    return status == EXIT_DONE ? verb->run(&options) : status;
}
