#include "client/cli/perf/plan.h"

#include "client/cli/message.h"

#include <string.h>

enum {
    DEFAULT_MIN_BYTES = 8,
    DEFAULT_MAX_BYTES = 16 << 20,
};

/* Doubles from the least size, and ends on the greatest even if that is no power of two. */
static int plan_sweep(const struct options *options, struct measure_plan *plan)
{
    size_t least = (DEFAULT_MIN_BYTES + plan->element_size - 1) / plan->element_size * plan->element_size;
    size_t min = options->min_bytes ? options->min_bytes : least;
    size_t max =
        options->max_bytes ? options->max_bytes : DEFAULT_MAX_BYTES - DEFAULT_MAX_BYTES % plan->element_size;

    if (min > max)
        return message(EXIT_USAGE, "--min (%zu bytes) is above --max (%zu bytes)", min, max);
    for (size_t bytes = min; bytes < max; bytes *= 2)
        plan->sizes[plan->size_count++] = bytes;
    plan->sizes[plan->size_count++] = max;
    return EXIT_DONE;
}

static enum collective find_collective(const char *name)
{
    for (enum collective collective = 1; name && collective < COLLECTIVE_END; collective++) {
        if (strcmp(name, measure_name(collective)) == 0)
            return collective;
    }
    return 0;
}

int plan_complete(struct options *options)
{
    struct measure_plan *plan = &options->plan;

    plan->collective = find_collective(options->operands[0]);
    plan->type = options->type;
    plan->op = collective_traits(plan->collective) & TRAIT_REDUCES ? options->op : TRIB_SUM;
    plan->root = options->root;
    plan->element_size = trib_element_size(plan->type, plan->op);
    if (!plan->collective)
        return message(EXIT_USAGE, "name the collective to measure: %s", MEASURE_COLLECTIVES);
    const trib_op_info *program = trib_op_describe(plan->op);
    if (program && program->input_size != program->output_size)
        return message(EXIT_USAGE,
                       "%s turns %zu bytes into %zu; perf takes only operators that keep the size",
                       program->name, program->input_size, program->output_size);
    if (plan->collective == COLLECTIVE_BARRIER) {
        plan->sizes[0] = 0;
        plan->size_count = 1;
        return EXIT_DONE;
    }
    if (plan->size_count && (options->min_bytes || options->max_bytes))
        return message(EXIT_USAGE, "give either --sizes, or --min and --max");

    int status = plan->size_count ? EXIT_DONE : plan_sweep(options, plan);
    for (size_t i = 0; i < plan->size_count; i++) {
        if (plan->sizes[i] % plan->element_size != 0)
            return message(EXIT_USAGE,
                           "%zu bytes is no whole number of %s elements, which have %zu bytes each",
                           plan->sizes[i], trib_type_name(plan->type), plan->element_size);
    }
    return status;
}
