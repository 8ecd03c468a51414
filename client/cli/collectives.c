/* The verbs that run one collective on lists of numbers. A rank knows only its own list, so those that move
 * numbers first tell each other how many there are. */
#include "client/cli/group.h"
#include "client/cli/message.h"
#include "client/cli/numbers/input.h"
#include "client/cli/numbers/number.h"
#include "client/cli/status.h"
#include "client/cli/values.h"
#include "client/cli/verbs.h"
#include "client/common/shape.h"

#include <stdlib.h>
#include <string.h>

enum {
    COMMAND_BYTES = 64
};

struct exchange {
    const struct options *options;
    enum collective collective;
    trib_group *group;
    int rank, ranks;
    size_t element_size;
    const trib_op_info *program; /* whose elements may be rows of numbers; they are then what is counted */
    struct numbers numbers;      /* the input, and in the end what this rank prints */
    size_t *counts;              /* of the input's numbers for each rank, if it is divided */
    size_t *incoming;            /* of the numbers from each rank */
    trib_block *input_blocks, *output_blocks;
};

/* What every rank tells the others before numbers move. */
struct preamble {
    uint64_t count;
    uint32_t collective, type, root, unused;
};

static int no_memory(void)
{
    return message(EXIT_FAILED, "this host has too little memory for the result");
}

static int divide_evenly(struct exchange *exchange)
{
    size_t count = exchange->numbers.count, ranks = (size_t)exchange->ranks;

    if (count % ranks)
        return message(
            EXIT_FAILED,
            "%zu numbers do not divide evenly among %zu ranks; give each rank's share with --counts", count,
            ranks);
    for (size_t rank = 0; rank < ranks; rank++)
        exchange->counts[rank] = count / ranks;
    return EXIT_DONE;
}

static int divide(struct exchange *exchange)
{
    size_t total = 0, ranks = (size_t)exchange->ranks;

    if (!exchange->options->counts)
        return divide_evenly(exchange);
    size_t listed = values_counts(exchange->options->counts, exchange->counts, ranks);
    if (listed != ranks)
        return message(EXIT_USAGE, "--counts has %zu entries, but the group has %zu ranks; give one for each",
                       listed, ranks);
    for (size_t rank = 0; rank < ranks; rank++)
        total += exchange->counts[rank];
    if (total != exchange->numbers.count)
        return message(EXIT_FAILED, "--counts adds up to %zu, but the input has %zu numbers", total,
                       exchange->numbers.count);
    return EXIT_DONE;
}

static int pair_with_rank(struct exchange *exchange)
{
    struct numbers *numbers = &exchange->numbers;
    char *pairs = reallocarray(numbers->values, numbers->count + 1, exchange->element_size);

    if (!pairs)
        return no_memory();
    numbers->values = pairs;
    number_make_pairs(numbers->type, pairs, numbers->count, &(int32_t){exchange->rank}, 0);
    return EXIT_DONE;
}

static int form_rows(struct exchange *exchange)
{
    size_t width = exchange->element_size / trib_type_size(exchange->numbers.type);

    if (exchange->numbers.count % width)
        return message(EXIT_FAILED, "%s takes rows of %zu numbers, but the input has %zu",
                       exchange->program->name, width, exchange->numbers.count);
    exchange->numbers.count /= width;
    return EXIT_DONE;
}

static trib_status reduce_into(struct exchange *exchange, char *output)
{
    const struct options *options = exchange->options;
    size_t count = exchange->numbers.count;
    char *values = exchange->numbers.values;

    if (exchange->collective == COLLECTIVE_ALLREDUCE)
        return trib_allreduce(exchange->group, values, output, count, options->type, options->op);
    if (exchange->collective == COLLECTIVE_REDUCE) {
        exchange->numbers.count = exchange->rank == options->root ? count : 0;
        return trib_reduce(exchange->group, values, output, count, options->type, options->op, options->root);
    }
    exchange->numbers.count = exchange->counts[exchange->rank];
    if (options->counts)
        return trib_reduce_scatterv(exchange->group, values, output, exchange->counts, options->type,
                                    options->op);
    return trib_reduce_scatter(exchange->group, values, output, exchange->numbers.count, options->type,
                               options->op);
}

static int reduce(struct exchange *exchange)
{
    struct numbers *numbers = &exchange->numbers;

    if (!exchange->program)
        return exit_status_for(reduce_into(exchange, numbers->values));
    char *output = calloc(numbers->count + 1, exchange->program->output_size);
    if (!output)
        return no_memory();
    int status = exit_status_for(reduce_into(exchange, output));
    free(numbers->values);
    numbers->values = output;
    numbers->type = exchange->program->output_type;
    exchange->element_size = exchange->program->output_size;
    return status;
}

static const char *command_of(const struct preamble *preamble, char text[COMMAND_BYTES])
{
    const char *verb = measure_name(preamble->collective), *type = trib_type_name(preamble->type);
    int length = snprintf(text, COMMAND_BYTES, "%s --type %s", verb ? verb : "?", type ? type : "?");

    if (collective_traits(preamble->collective) & TRAIT_ROOTED)
        snprintf(text + length, COMMAND_BYTES - (size_t)length, " --root %u", preamble->root);
    return text;
}

/* The switch sees only bytes, so it cannot tell that ranks mean different types by them. */
static int introduce(struct exchange *exchange)
{
    struct preamble own = {exchange->numbers.count, exchange->collective, exchange->numbers.type,
                           (uint32_t)exchange->options->root, 0};
    struct preamble *all = calloc((size_t)exchange->ranks, sizeof(*all));

    if (!all)
        return no_memory();
    int status = exit_status_for(trib_allgather(exchange->group, &own, all, sizeof(own)));
    for (int rank = 0; rank < exchange->ranks && status == EXIT_DONE; rank++) {
        char ours[COMMAND_BYTES], theirs[COMMAND_BYTES];

        exchange->incoming[rank] = all[rank].count;
        if (strcmp(command_of(&own, ours), command_of(&all[rank], theirs)) != 0)
            status = message(EXIT_FAILED, "rank %d runs %s, but rank %d runs %s", exchange->rank, ours, rank,
                             theirs);
    }
    free(all);
    return status;
}

/* Returns the count of all, or SIZE_MAX if their bytes cannot be counted. */
static size_t lay_out(const struct exchange *exchange, const size_t *counts, trib_block *blocks)
{
    size_t total = 0;

    for (int rank = 0; rank < exchange->ranks; rank++) {
        if (counts[rank] > PTRDIFF_MAX / exchange->element_size - total)
            return SIZE_MAX;
        blocks[rank] = (trib_block){total * exchange->element_size, counts[rank] * exchange->element_size};
        total += counts[rank];
    }
    return total;
}

static trib_status move(const struct exchange *exchange, char *output, size_t output_bytes)
{
    trib_group *group = exchange->group;
    char *input = exchange->numbers.values;
    int root = exchange->options->root;

    switch (exchange->collective) {
    case COLLECTIVE_BROADCAST:
        return trib_broadcast(group, exchange->rank == root ? input : output, output_bytes, root);
    case COLLECTIVE_GATHER:
        return trib_gatherv(group, input, exchange->numbers.count * exchange->element_size, output,
                            exchange->output_blocks, root);
    case COLLECTIVE_SCATTER:
        return trib_scatterv(group, input, exchange->input_blocks, output, output_bytes, root);
    case COLLECTIVE_ALLGATHER:
        return trib_allgatherv(group, input, output, exchange->output_blocks);
    default:
        return trib_alltoallv(group, input, exchange->input_blocks, output, exchange->output_blocks);
    }
}

/* Where an input is divided, a rank gets only its share of what the preambles announced. */
static trib_status tell_shares(struct exchange *exchange)
{
    int root = exchange->options->root;

    if (exchange->collective == COLLECTIVE_SCATTER)
        return trib_scatter(exchange->group, exchange->counts, &exchange->incoming[root], sizeof(size_t),
                            root);
    if (exchange->collective == COLLECTIVE_ALLTOALL)
        return trib_alltoall(exchange->group, exchange->counts, exchange->incoming, sizeof(size_t));
    return TRIB_OK;
}

static int move_numbers(struct exchange *exchange)
{
    bool is_root = exchange->rank == exchange->options->root;
    int status = introduce(exchange);

    if (status != EXIT_DONE || (status = exit_status_for(tell_shares(exchange))) != EXIT_DONE)
        return status;
    lay_out(exchange, exchange->counts, exchange->input_blocks);
    size_t count = lay_out(exchange, exchange->incoming, exchange->output_blocks);
    if (exchange->collective == COLLECTIVE_BROADCAST && is_root)
        return exit_status_for(move(exchange, NULL, count * exchange->element_size));
    if (exchange->collective == COLLECTIVE_GATHER && !is_root)
        count = 0;

    char *output = count < SIZE_MAX ? calloc(count + 1, exchange->element_size) : NULL;
    if (!output)
        return no_memory();
    status = exit_status_for(move(exchange, output, count * exchange->element_size));
    free(exchange->numbers.values);
    exchange->numbers.values = output;
    exchange->numbers.count = count;
    return status;
}

static int take_part(struct exchange *exchange)
{
    const struct options *options = exchange->options;
    unsigned input = shape_of(exchange->collective).input;
    bool has_input = shape_blocks(input, 1, exchange->rank == options->root);
    int status = options_check_root(options->root, exchange->ranks);

    /* Only now is it known which rank is the root. */
    if (status == EXIT_DONE && has_input && input & HOLDS_AT_ROOT)
        status = input_read(options->operands[0], &exchange->numbers);
    if (status == EXIT_DONE && exchange->program)
        status = form_rows(exchange);
    if (status == EXIT_DONE && has_input && input & HOLDS_EACH)
        status = divide(exchange);
    if (status == EXIT_DONE && number_is_paired(options->op))
        status = pair_with_rank(exchange);
    if (status != EXIT_DONE)
        return status;
    return collective_traits(exchange->collective) & TRAIT_REDUCES ? reduce(exchange)
                                                                   : move_numbers(exchange);
}

static int work(trib_group *group, void *context)
{
    struct exchange *exchange = context;
    size_t ranks = (size_t)trib_group_size(group);

    exchange->group = group;
    exchange->rank = trib_group_rank(group);
    exchange->ranks = (int)ranks;
    exchange->counts = calloc(2 * ranks, sizeof(size_t));
    exchange->input_blocks = calloc(2 * ranks, sizeof(trib_block));
    if (!exchange->counts || !exchange->input_blocks)
        return no_memory();
    exchange->incoming = exchange->counts + ranks;
    exchange->output_blocks = exchange->input_blocks + ranks;
    return take_part(exchange);
}

static void print_numbers(const struct exchange *exchange)
{
    const struct numbers *numbers = &exchange->numbers;
    char text[NUMBER_TEXT_BYTES];

    for (size_t i = 0; i < numbers->count && !ferror(stdout); i++) {
        const char *element = numbers->values + i * exchange->element_size;

        number_format(numbers->type, element, text);
        for (size_t size = trib_type_size(numbers->type), at = size;
             exchange->program && at < exchange->element_size; at += size) {
            printf("%s\t", text);
            number_format(numbers->type, element + at, text);
        }
        if (number_is_paired(exchange->options->op))
            printf("%s\t%d\n", text, number_index(numbers->type, element));
        else
            puts(text);
    }
}

/* Prints after it has left, so that a slow reader holds nothing in the switch. */
int verb_collective(const struct options *options)
{
    struct exchange exchange = {.options = options,
                                .collective = options->collective,
                                .element_size = trib_element_size(options->type, options->op),
                                .program = trib_op_describe(options->op),
                                .numbers.type = options->type};
    bool all_read = !(shape_of(options->collective).input & HOLDS_AT_ROOT);
    int status = all_read ? input_read(options->operands[0], &exchange.numbers) : EXIT_DONE;

    if (status == EXIT_DONE)
        status = in_group(options, work, &exchange);
    else
        excuse_from_group(options);
    if (status == EXIT_DONE)
        print_numbers(&exchange);
    free(exchange.numbers.values);
    free(exchange.counts);
    free(exchange.input_blocks);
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
