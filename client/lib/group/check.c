#include "client/lib/group/check.h"

#include "client/common/shape.h"
#include "client/lib/error.h"
#include "client/lib/operator.h"

#include <stdlib.h>

_Static_assert(sizeof(trib_block) == sizeof(struct block) &&
                   offsetof(trib_block, size) == offsetof(struct block, size),
               "blocks are handed on as they are");

struct checker {
    const struct arguments *given;
    const char *name;
    unsigned traits, rank, ranks;
    const struct operator_set *operators;
    const struct loaded_op *program; /* if the operator is one's */
    size_t input_size, output_size;  /* of an element */
};

/* One of the two buffers, as far as this rank uses it. */
struct side {
    const char *name;
    uintptr_t base;
    unsigned holding;
    size_t element_size;
    const trib_block *blocks; /* NULL if it is all one run */
    size_t first, end;        /* the offsets between which its bytes lie */
    size_t own;               /* the offset of this rank's block */
    bool jumbled;             /* its blocks are not one after another */
};

struct span {
    uintptr_t first, end;
    bool written;
};

static trib_status check_program(struct checker *checker)
{
    const trib_op_info *op = &checker->program->info;
    unsigned index = operator_set_find(checker->operators, op->name);

    if (index == checker->operators->count || checker->operators->code[index] != op->code)
        return error_set(TRIB_ERR_ARGUMENT,
                         "%s: the group was joined without the operator \"%s\"; name it in the group's "
                         "`operators`",
                         checker->name, op->name);
    if (checker->given->type != op->input_type)
        return error_set(TRIB_ERR_ARGUMENT, "%s: %s takes %s and no other type", checker->name, op->name,
                         trib_type_name(op->input_type));
    checker->input_size = op->input_size;
    checker->output_size = op->output_size;
    return TRIB_OK;
}

static trib_status check_pair(struct checker *checker)
{
    trib_type type = checker->given->type;
    trib_op op = checker->given->op;

    if ((checker->program = loaded_op(op)))
        return check_program(checker);
    checker->input_size = checker->output_size = trib_element_size(type, op);
    if (checker->input_size)
        return TRIB_OK;
    if (!trib_type_name(type))
        return error_set(TRIB_ERR_ARGUMENT, "%s: %d is not a trib_type", checker->name, type);
    if (!trib_op_name(op))
        return error_set(TRIB_ERR_ARGUMENT, "%s: %d is not a trib_op", checker->name, op);
    return error_set(TRIB_ERR_ARGUMENT, "%s: %s does not take %s; %s", checker->name, trib_op_name(op),
                     trib_type_name(type), shape_pair_advice(op));
}

static trib_status too_large(const struct checker *checker, const struct side *side)
{
    return error_set(TRIB_ERR_ARGUMENT, "%s: the %s would not fit in memory; check its %s", checker->name,
                     side->name,
                     side->blocks                      ? "blocks"
                     : checker->traits & TRAIT_REDUCES ? "count"
                                                       : "size");
}

/* Adds `count` times `size` bytes, unless no object can be that long. */
static bool extend(size_t *total, size_t count, size_t size)
{
    size_t bytes;

    return !__builtin_mul_overflow(count, size, &bytes) && !__builtin_add_overflow(*total, bytes, total) &&
           *total <= PTRDIFF_MAX;
}

/* The offset of an empty block means nothing. */
static bool survey_blocks(const struct checker *checker, struct side *side)
{
    size_t total = 0;

    side->own = side->blocks[checker->rank].offset;
    for (const trib_block *block = side->blocks; block < side->blocks + checker->ranks; block++) {
        size_t end = block->offset;

        if (!block->size)
            continue;
        if (!extend(&end, block->size, 1) || !extend(&total, block->size, 1))
            return false;
        side->jumbled |= block->offset < side->end;
        side->first = side->end ? min_u64(side->first, block->offset) : block->offset;
        side->end = max_u64(side->end, end);
    }
    return true;
}

static size_t own_count(const struct checker *checker)
{
    const struct arguments *given = checker->given;

    if (given->collective == COLLECTIVE_REDUCE_SCATTERV)
        return given->counts[checker->rank];
    return given->collective == COLLECTIVE_ALLGATHERV ? given->output_blocks[checker->rank].size
                                                      : given->count;
}

static bool survey_run(const struct checker *checker, struct side *side)
{
    const size_t *counts = checker->given->counts;
    size_t block = 0;

    if (side->holding & HOLDS_EACH && counts) {
        for (unsigned rank = 0; rank < checker->ranks; rank++) {
            side->own = rank == checker->rank ? side->end : side->own;
            if (!extend(&side->end, counts[rank], side->element_size))
                return false;
        }
        return true;
    }
    if (!extend(&block, own_count(checker), side->element_size))
        return false;
    side->own = side->holding & HOLDS_EACH ? checker->rank * block : 0;
    return extend(&side->end, side->holding & HOLDS_EACH ? checker->ranks : 1, block);
}

static trib_status survey(const struct checker *checker, struct side *side)
{
    if (!shape_blocks(side->holding, checker->ranks, (int)checker->rank == checker->given->root)) {
        side->blocks = NULL;
        return TRIB_OK;
    }
    if (side->holding & HOLDS_EACH && checker->traits & TRAIT_VARIES && !side->blocks &&
        !checker->given->counts)
        return error_set(TRIB_ERR_ARGUMENT, "%s: the %s's %s are NULL", checker->name, side->name,
                         checker->traits & TRAIT_REDUCES ? "counts" : "blocks");
    if (!(side->blocks ? survey_blocks(checker, side) : survey_run(checker, side)) ||
        side->end > UINTPTR_MAX - side->base ||
        (checker->program &&
         !extend(&(size_t){0}, side->end / side->element_size, checker->program->info.partial_size)))
        return too_large(checker, side);
    if (side->end && !side->base)
        return error_set(TRIB_ERR_ARGUMENT, "%s: the %s is NULL", checker->name, side->name);
    return TRIB_OK;
}

static bool same_blocks(const trib_block *a, const trib_block *b, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (a[i].size != b[i].size || (a[i].size && a[i].offset != b[i].offset))
            return false;
    }
    return true;
}

static bool is_in_place(const struct checker *checker, const struct side *input, const struct side *output)
{
    bool alike = (input->holding & HOLDS_EACH) == (output->holding & HOLDS_EACH);

    if (input->base == output->base && (alike || checker->traits & TRAIT_REDUCES))
        return true;
    return !alike && input->base + input->own == output->base + output->own;
}

static struct span *add_spans(struct span *next, const struct side *side, unsigned ranks, bool written)
{
    if (!side->blocks && side->end)
        *next++ = (struct span){side->base, side->base + side->end, written};
    for (unsigned i = 0; side->blocks && side->end && i < ranks; i++) {
        uintptr_t first = side->base + side->blocks[i].offset;

        if (side->blocks[i].size)
            *next++ = (struct span){first, first + side->blocks[i].size, written};
    }
    return next;
}

static int by_address(const void *left, const void *right)
{
    const struct span *a = left, *b = right;

    return (a->first > b->first) - (a->first < b->first);
}

/* Blocks may lie in any order and between one another, and those that are only read may overlap. */
static trib_status check_spans(const struct checker *checker, const struct side *input,
                               const struct side *output)
{
    struct span *spans = reallocarray(NULL, checker->ranks, 2 * sizeof *spans);
    uintptr_t read_end = 0, written_end = 0;
    const char *fault = NULL;

    if (!spans)
        return error_set(TRIB_ERR_SYSTEM, "out of memory");
    struct span *end =
        add_spans(add_spans(spans, input, checker->ranks, false), output, checker->ranks, true);
    qsort(spans, end - spans, sizeof *spans, by_address);
    for (const struct span *span = spans; span < end && !fault; span++) {
        uintptr_t *reach = span->written ? &written_end : &read_end;

        if (span->written && span->first < written_end)
            fault = "two blocks of the output overlap; give each rank's bytes a place of their own";
        else if (span->first < (span->written ? read_end : written_end))
            fault = "input and output overlap; use separate buffers, or work exactly in place";
        *reach = max_u64(*reach, span->end);
    }
    free(spans);
    return fault ? error_set(TRIB_ERR_ARGUMENT, "%s: %s", checker->name, fault) : TRIB_OK;
}

static trib_status check_overlap(const struct checker *checker, struct side input, const struct side *output)
{
    if (input.end && output->end && is_in_place(checker, &input, output)) {
        if (input.element_size != output->element_size)
            return error_set(
                TRIB_ERR_ARGUMENT,
                "%s: %s turns %zu bytes into %zu, so it cannot work in place; use separate buffers",
                checker->name, trib_op_name(checker->given->op), input.element_size, output->element_size);
        if (input.blocks && output->blocks && !same_blocks(input.blocks, output->blocks, checker->ranks))
            return error_set(TRIB_ERR_ARGUMENT,
                             "%s: in place, the input's and the output's blocks must be equal",
                             checker->name);
        input.end = 0;
    }
    bool apart = !input.end || !output->end || input.base + input.end <= output->base + output->first ||
                 output->base + output->end <= input.base + input.first;

    return apart && !output->jumbled ? TRIB_OK : check_spans(checker, &input, output);
}

static trib_status check_call(struct checker *checker)
{
    const struct arguments *given = checker->given;

    if (given->root < 0 || (unsigned)given->root >= checker->ranks)
        return error_set(TRIB_ERR_ARGUMENT, "%s: the root is %d, but the group has ranks 0 to %u",
                         checker->name, given->root, checker->ranks - 1);
    return checker->traits & TRAIT_REDUCES ? check_pair(checker) : TRIB_OK;
}

trib_status arguments_check(const trib_group *group, const struct arguments *given,
                            struct operation *operation)
{
    struct checker checker = {given,
                              collective_name(given->collective),
                              collective_traits(given->collective),
                              group->membership.rank,
                              group->membership.size,
                              &group->membership.operators,
                              .input_size = 1,
                              .output_size = 1};
    trib_status status = check_call(&checker);
    struct shape shape = shape_of(given->collective);
    bool one_buffer = given->collective == COLLECTIVE_BROADCAST;
    struct side input = {"input", (uintptr_t)given->input, shape.input, checker.input_size,
                         .blocks = given->input_blocks};
    struct side output = {one_buffer ? "buffer" : "output", (uintptr_t)given->output, shape.output,
                          checker.output_size, .blocks = given->output_blocks};

    /* The side with a block for each rank goes first, since the other's size may come from it. */
    bool output_first = one_buffer || shape.output & HOLDS_EACH;
    if (status != TRIB_OK || (status = survey(&checker, output_first ? &output : &input)) != TRIB_OK ||
        (status = survey(&checker, output_first ? &input : &output)) != TRIB_OK ||
        (status = check_overlap(&checker, input, &output)) != TRIB_OK)
        return status;

    /* An empty buffer may have any address, and must not pass for the other one used in place. */
    *operation = (struct operation){
        .call = {given->collective, given->type, given->op, given->count, given->root},
        .input = input.end || one_buffer ? given->input : NULL,
        .output = output.end || one_buffer ? given->output : NULL,
        .input_blocks = (const struct block *)input.blocks,
        .output_blocks = (const struct block *)output.blocks,
        .counts = given->counts,
    };
    if (checker.program) {
        operation->program = &checker.program->reducer;
        operation->call.type = OPERATOR_TYPE;
        operation->call.op = operator_set_find(checker.operators, checker.program->info.name);
    }
    return TRIB_OK;
}
