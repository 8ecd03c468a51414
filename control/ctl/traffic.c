/* The commands about traffic whose text is not a plain table of their rows. */
#include "control/ctl/ctl.h"
#include "control/ctl/display.h"

#include <string.h>

static json_int_t count_of(const json_t *row)
{
    return json_integer_value(json_object_get(row, "count"));
}

/* In text, a paragraph for each reason that has occurred. */
int ctl_drops(const struct invocation *invocation)
{
    json_t *rows = ctl_answer(invocation), *row;
    bool all = argument_flag(invocation->arguments, "all");
    size_t index, shown = 0;

    if (!rows || invocation->json)
        return ctl_print(invocation, rows);
    json_array_foreach (rows, index, row) {
        if (!count_of(row) && !all)
            continue;
        fputs(shown++ ? "\n" : "", stdout);
        display_record(stdout, row);
    }
    if (!shown)
        complain("nothing has been dropped");
    json_decref(rows);
    return EXIT_SUCCESS;
}

static void print_csv(const json_t *rows)
{
    const json_t *row;
    size_t index;

    puts("source,destination,bytes,packets");
    json_array_foreach (rows, index, row) {
        const char *source = json_string_value(json_object_get(row, "source"));
        const char *destination = json_string_value(json_object_get(row, "destination"));
        json_int_t bytes = json_integer_value(json_object_get(row, "bytes"));

        if (!source || !destination)
            complain("warning: the switch had no room for the pairs of %s; run `tribctl matrix clear` before "
                     "the job",
                     text_size((uint64_t)bytes).text);
        else if (!json_is_true(json_object_get(row, "with_switch")))
            printf("%s,%s,%" JSON_INTEGER_FORMAT ",%" JSON_INTEGER_FORMAT "\n", source, destination, bytes,
                   json_integer_value(json_object_get(row, "packets")));
    }
}

int ctl_matrix(const struct invocation *invocation)
{
    bool csv = argument_flag(invocation->arguments, "csv");

    if (csv && invocation->json) {
        complain("give either --csv or --json");
        return EXIT_USAGE;
    }
    json_t *rows = ctl_answer(invocation);
    if (!rows || !csv)
        return ctl_print(invocation, rows);
    print_csv(rows);
    json_decref(rows);
    return EXIT_SUCCESS;
}

int ctl_quiet(const struct invocation *invocation)
{
    json_t *rows = ctl_answer(invocation);

    if (!rows || invocation->json)
        return ctl_print(invocation, rows);
    json_decref(rows);
    return EXIT_SUCCESS;
}
