/* The commands about traffic whose text is not a plain table of their rows. */
#include "control/common/row.h"
#include "control/ctl/ctl.h"
#include "control/ctl/display.h"

/* In text, a paragraph for each reason that has occurred. */
int ctl_drops(const struct invocation *invocation)
{
    json_t *rows = ctl_answer(invocation), *row;
    bool all = argument_flag(invocation->arguments, "all");
    size_t index, shown = 0;

    if (!rows || invocation->json)
        return ctl_print(invocation, rows);
    json_array_foreach (rows, index, row) {
        if (!integer_in(row, "count") && !all)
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
        const char *source = text_in(row, "source");
        const char *destination = text_in(row, "destination");
        json_int_t bytes = integer_in(row, "bytes");

        if (!*source || !*destination)
            complain("warning: the switch had no room for the pairs of %s; run `tribctl matrix clear` before "
                     "the job",
                     text_size((uint64_t)bytes).text);
        else if (!flag_in(row, "with_switch"))
            printf("%s,%s,%" JSON_INTEGER_FORMAT ",%" JSON_INTEGER_FORMAT "\n", source, destination, bytes,
                   integer_in(row, "packets"));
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
