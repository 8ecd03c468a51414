#include "client/cli/options.h"

#include "client/cli/message.h"
#include "client/cli/perf/plan.h"
#include "client/common/shape.h"
#include "client/common/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    HELP_COLUMN = 26,
    MIN_LEASE_MS = 100,
};

#define MAX_COUNT (UINT64_C(1) << 48) /* so that those of a whole group add up without overflow */

/* Stores `text` in `field`. Returns NULL, or what the value should have been. */
typedef const char *parse_fn(const char *text, void *field);

static const char *parse_text(const char *text, void *field)
{
    *(const char **)field = text;
    return NULL;
}

static const char *parse_flag(const char *text, void *field)
{
    *(bool *)field = true;
    return text ? "left out" : NULL;
}

static const char *parse_int_flag(const char *text, void *field)
{
    *(int *)field = 1;
    return text ? "left out" : NULL;
}

static const char *parse_int(const char *text, void *field)
{
    uint32_t value;

    if (!text_to_unsigned(text, &value) || value > MEASURE_MAX_ITERATIONS)
        return "a whole number from 0 to 10000000";
    *(int *)field = (int)value;
    return NULL;
}

static const char *parse_positive(const char *text, void *field)
{
    return parse_int(text, field) || *(int *)field == 0 ? "a whole number from 1 to 10000000" : NULL;
}

static const char *parse_seconds(const char *text, void *field)
{
    return text_seconds_to_ms(text, field) && *(uint32_t *)field > 0 ? NULL
                                                                     : "a number of seconds, 0.5 or more";
}

bool options_number(const char *text, uint64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

static const char *parse_count(const char *text, void *field)
{
    return options_number(text, field) && *(uint64_t *)field > 0 ? NULL
                                                                 : "a whole number above 0, of 64 bits";
}

static const char *parse_wait(const char *text, void *field)
{
    return text_seconds_to_ms(text, field) ? NULL : "a number of seconds, 0 or more";
}

static const char *parse_lease(const char *text, void *field)
{
    return text_seconds_to_ms(text, field) && *(uint32_t *)field >= MIN_LEASE_MS
               ? NULL
               : "a number of seconds, 0.1 or more";
}

/* Unlike the timeouts, it may be longer than 32 bits of milliseconds. */
static const char *parse_ttl(const char *text, void *field)
{
    uint32_t syntax;
    double ms = text_seconds_to_ms(text, &syntax) ? strtod(text, NULL) * 1000 : 0;

    if (ms < 1 || ms > 1e12)
        return "a number of seconds from 0.001 to 1000000000";
    *(uint64_t *)field = (uint64_t)llround(ms);
    return NULL;
}

static const char *type_name(int number)
{
    return trib_type_name((trib_type)number);
}

static const char *op_name(int number)
{
    return trib_op_name((trib_op)number);
}

static const char *list_names(const char *(*name_of)(int))
{
    static char list[256];
    size_t used = 0;

    for (int number = 1; name_of(number) && used < sizeof(list); number++)
        used += (size_t)snprintf(list + used, sizeof(list) - used, "%s%s", used ? ", " : "one of ",
                                 name_of(number));
    return list;
}

/* 0 if `text` names nothing. */
static int find_name(const char *text, const char *(*name_of)(int))
{
    for (int number = 1; name_of(number); number++) {
        if (strcasecmp(text, name_of(number)) == 0)
            return number;
    }
    return 0;
}

static const char *parse_type(const char *text, void *field)
{
    *(trib_type *)field = (trib_type)find_name(text, type_name);
    return *(trib_type *)field ? NULL : list_names(type_name);
}

const char *(*options_load_op)(const char *source, trib_op *op);

static const char *parse_op(const char *text, void *field)
{
    static char wanted[1024];

    *(trib_op *)field = (trib_op)find_name(text, op_name);
    if (*(trib_op *)field || !options_load_op)
        return *(trib_op *)field ? NULL : list_names(op_name);
    const char *cause = options_load_op(text, field);
    if (!cause)
        return NULL;
    snprintf(wanted, sizeof(wanted), "%s, or a program's operator (%s)", list_names(op_name), cause);
    return wanted;
}

/* Reads "8", "64K" or "16MiB". Returns where it ends, or NULL. */
static const char *read_bytes(const char *text, size_t *bytes)
{
    static const char units[] = "KMG";
    char *end;

    if (!isdigit((unsigned char)*text))
        return NULL;

    unsigned long long number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;

    if (number > (SIZE_MAX / 4) >> shift)
        return NULL;
    *bytes = (size_t)number << shift;
    if (unit)
        end += strncmp(end + 1, "iB", 2) == 0 ? 3 : 1;
    return end;
}

static const char *parse_bytes(const char *text, void *field)
{
    const char *end = read_bytes(text, field);

    return end && !*end && *(size_t *)field > 0 ? NULL : "a size above 0, such as 8, 64K, 16M or 3G";
}

static const char *parse_sizes(const char *text, void *field)
{
    struct measure_plan *plan = field;

    for (plan->size_count = 0; plan->size_count < MEASURE_MAX_SIZES; text++) {
        text = read_bytes(text, &plan->sizes[plan->size_count++]);
        if (text && *text == '\0')
            return NULL;
        if (!text || *text != ',')
            break;
    }
    return "a list of up to 64 sizes, such as 8,64K,16M";
}

size_t options_counts(const char *text, size_t *counts, size_t room)
{
    for (size_t listed = 0;; text++) {
        char *end;
        unsigned long long count = strtoull(text, &end, 10);

        if (!isdigit((unsigned char)*text) || count > MAX_COUNT || (*end && *end != ','))
            return 0;
        if (listed++ < room)
            counts[listed - 1] = count;
        if (!*end)
            return listed;
        text = end;
    }
}

static const char *parse_counts(const char *text, void *field)
{
    return options_counts(text, NULL, 0) ? parse_text(text, field)
                                         : "a whole number for each rank, such as 3,0,5";
}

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
    {"--spill", "FOLDER", OPTIONS_COMBINE, parse_text, FIELD(spill_folder),
     "where those go (TMPDIR, else /tmp)"},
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
    {"--switch", "HOST[:PORT]", OPTIONS_CLIENT, parse_text, FIELD(client.address),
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
            printf(", %s (%s)", list_names(type_name), trib_type_name(verb->default_type));
        if (row->parse == parse_op)
            printf(", %s (%s)%s", list_names(op_name), trib_op_name(TRIB_SUM),
                   options_load_op ? "; or a program's" : "");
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
