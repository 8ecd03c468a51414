/* The verbs that run collectives: allreduce, barrier and perf. */
#include "client/cli/input.h"
#include "client/cli/message.h"
#include "client/cli/number.h"
#include "client/cli/sweep.h"
#include "client/cli/verbs.h"

#include <stdlib.h>

struct reduction {
    struct numbers numbers;
    trib_op op;
};

static int reduce(trib_group *group, void *context)
{
    const struct reduction *reduction = context;
    const struct numbers *numbers = &reduction->numbers;

    return exit_status_for(trib_allreduce(group, numbers->values, numbers->values, numbers->count,
                                          numbers->type, reduction->op));
}

static void print_numbers(const struct numbers *numbers)
{
    size_t size = trib_type_size(numbers->type);
    char text[NUMBER_TEXT_BYTES];

    for (size_t i = 0; i < numbers->count && !ferror(stdout); i++) {
        number_format(numbers->type, numbers->values + i * size, text);
        puts(text);
    }
}

/* Prints after it has left, so that a slow reader holds nothing in the switch. */
int verb_allreduce(const struct options *options)
{
    struct reduction reduction = {{.type = options->type}, options->op};
    int status = input_read(options->operands[0], &reduction.numbers);

    if (status == EXIT_DONE)
        status = in_group(options, reduce, &reduction);
    else
        excuse_from_group(options);
    if (status == EXIT_DONE)
        print_numbers(&reduction.numbers);
    free(reduction.numbers.values);
    return status;
}

static int wait_for_all(trib_group *group, void *context)
{
    (void)context;
    return exit_status_for(trib_barrier(group));
}

int verb_barrier(const struct options *options)
{
    return in_group(options, wait_for_all, NULL);
}

static bool perf_allreduce(void *group, const void *input, void *output, size_t count, trib_type type,
                           trib_op op)
{
    return exit_status_for(trib_allreduce(group, input, output, count, type, op)) == EXIT_DONE;
}

static bool perf_barrier(void *group)
{
    return wait_for_all(group, NULL) == EXIT_DONE;
}

static int sweep(trib_group *group, void *plan)
{
    struct measure_peer peer = {group, trib_group_rank(group), trib_group_size(group), perf_allreduce,
                                perf_barrier};

    return sweep_run(&peer, plan);
}

int verb_perf(const struct options *options)
{
    struct measure_plan plan = options->plan;

    return in_group(options, sweep, &plan);
}
