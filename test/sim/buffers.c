/* One rank's arguments for a step: buffers of exactly the size that it needs, in any of the forms that trib.h
 * allows, and the check of what they hold afterwards. */
#include "test/sim/job.h"

#include <stdlib.h>

enum {
    UNTOUCHED = 0xA5,
    GAP = 3, /* after each block, where sizes vary */
};

static bool is_root_only(const struct step *step, enum direction way)
{
    if (!step_is(step, TRAIT_ROOTED) || step->call.collective == COLLECTIVE_BROADCAST)
        return false;
    return step_has_one_input(step) == (way == WAY_IN);
}

static bool has_one_block(const struct step *step, enum direction way)
{
    return way == WAY_OUT ? step_has_one_input(step) || step_is(step, TRAIT_REDUCES)
                          : step_has_one_output(step);
}

/* The bytes that the rank has for the peer, or gets from it. */
static size_t size_of(const struct pending *pending, enum direction way, unsigned peer)
{
    const struct job *job = pending->part->job;
    const struct step *step = pending->step;
    unsigned rank = pending->part->membership.rank;

    if (way == WAY_OUT && step_is(step, TRAIT_REDUCES))
        return oracle_vector_count(job, step) * step_element(step);
    if (step->call.collective == COLLECTIVE_BROADCAST)
        return oracle_count(job, step, step->call.root, rank);
    return step_element(step) *
           (way == WAY_OUT ? oracle_count(job, step, rank, peer) : oracle_count(job, step, peer, rank));
}

static struct block block_of(const struct pending *pending, enum direction way, unsigned peer)
{
    if (has_one_block(pending->step, way))
        return (struct block){0, size_of(pending, way, pending->step->call.root)};
    if (pending->blocks[way])
        return pending->blocks[way][peer];
    return (struct block){peer * size_of(pending, way, peer), size_of(pending, way, peer)};
}

/* Blocks that vary lie in falling order of rank. Returns NULL for a buffer that only the root has. */
static uint8_t *make_buffer(struct pending *pending, enum direction way)
{
    const struct step *step = pending->step;
    const struct job *job = pending->part->job;
    size_t skew = world_between(job->cluster->world, 0, 7), bytes = size_of(pending, way, step->call.root);

    if (is_root_only(step, way) && pending->part->membership.rank != step->call.root)
        return NULL;
    if (!has_one_block(step, way) && step_is(step, TRAIT_VARIES)) {
        pending->blocks[way] = allocate(job->size * sizeof(struct block));
        bytes = 0;
        for (unsigned peer = job->size; peer--; bytes += pending->blocks[way][peer].size + GAP)
            pending->blocks[way][peer] = (struct block){bytes, size_of(pending, way, peer)};
    } else if (!has_one_block(step, way)) {
        bytes *= job->size;
    }
    pending->sizes[way] = bytes + skew;
    pending->buffers[way] = memset(allocate(bytes + skew), UNTOUCHED, bytes + skew);
    return pending->buffers[way] + skew;
}

static size_t vector_offset(const struct pending *pending)
{
    size_t count = 0;

    for (unsigned rank = 0; rank < pending->part->membership.rank && !step_has_one_input(pending->step);
         rank++)
        count += oracle_count(pending->part->job, pending->step, 0, rank);
    return count * step_element(pending->step);
}

static void share_buffers(struct pending *pending, uint8_t **input, uint8_t **output)
{
    const struct step *step = pending->step;
    unsigned rank = pending->part->membership.rank;

    if (step_is(step, TRAIT_REDUCES))
        *output =
            *input + (world_chance(pending->part->job->cluster->world, 0.5) ? vector_offset(pending) : 0);
    else if (step_has_one_input(step))
        *input = *output + block_of(pending, WAY_IN, rank).offset;
    else if (step_has_one_output(step))
        *output = *input + block_of(pending, WAY_OUT, rank).offset;
    else if (step->symmetric || !step_is(step, TRAIT_VARIES))
        *output = *input;
}

static void fill_input(const struct pending *pending, uint8_t *input)
{
    const struct job *job = pending->part->job;
    const struct step *step = pending->step;
    unsigned rank = pending->part->membership.rank;

    if (step_is(step, TRAIT_REDUCES))
        oracle_vector(job, step, rank, input);
    else if (step_has_one_input(step))
        oracle_block(job, step, rank, step->call.root, input);
    for (unsigned peer = 0; peer < job->size && !has_one_block(step, WAY_OUT); peer++)
        oracle_block(job, step, rank, peer, input + block_of(pending, WAY_OUT, peer).offset);
}

static uint64_t own_count(const struct pending *pending)
{
    const struct step *step = pending->step;

    if (!step_is(step, TRAIT_VARIES))
        return step->call.count + step->excess;
    if (!step_is(step, TRAIT_ROOTED))
        return 0;
    return size_of(pending, step_has_one_input(step) ? WAY_OUT : WAY_IN, step->call.root);
}

void buffers_prepare(struct pending *pending)
{
    const struct job *job = pending->part->job;
    const struct step *step = pending->step;
    uint8_t *input = make_buffer(pending, WAY_OUT), *output = make_buffer(pending, WAY_IN);

    if (input && output &&
        (step->call.collective == COLLECTIVE_BROADCAST || world_chance(job->cluster->world, 0.5)))
        share_buffers(pending, &input, &output);
    if (input)
        fill_input(pending, input);
    if (step->call.collective == COLLECTIVE_REDUCE_SCATTERV)
        pending->counts = allocate(job->size * sizeof(size_t));
    for (unsigned rank = 0; pending->counts && rank < job->size; rank++)
        pending->counts[rank] = oracle_count(job, step, 0, rank);
    pending->operation = (struct operation){.call = step->call,
                                            .input = input,
                                            .output = output,
                                            .input_blocks = pending->blocks[WAY_OUT],
                                            .output_blocks = pending->blocks[WAY_IN],
                                            .counts = pending->counts};
    pending->operation.call.count = own_count(pending);
}

static bool has_block(const struct pending *pending, unsigned from, uint8_t *expected)
{
    struct block block = block_of(pending, WAY_IN, from);
    const uint8_t *found = pending->operation.output + block.offset;

    oracle_block(pending->part->job, pending->step, from, pending->part->membership.rank, expected);
    return memcmp(found, expected, block.size) == 0 &&
           (!pending->blocks[WAY_IN] || found[block.size] == UNTOUCHED);
}

bool buffers_are_right(const struct pending *pending)
{
    const struct job *job = pending->part->job;
    struct step *step = pending->step;

    if (!pending->operation.output)
        return true;
    if (step_is(step, TRAIT_REDUCES))
        return memcmp(pending->operation.output, oracle_reduced(job, step) + vector_offset(pending),
                      size_of(pending, WAY_IN, 0)) == 0;
    uint8_t *expected = allocate(pending->sizes[WAY_IN]);
    bool right = !step_has_one_output(step) || has_block(pending, step->call.root, expected);
    for (unsigned from = 0; from < job->size && !step_has_one_output(step); from++)
        right &= has_block(pending, from, expected);
    free(expected);
    return right;
}

void buffers_free(struct pending *pending)
{
    for (enum direction way = 0; way < DIRECTIONS; way++) {
        if (pending->buffers[way])
            explicit_bzero(pending->buffers[way], pending->sizes[way]);
        free(pending->buffers[way]);
        free(pending->blocks[way]);
    }
    free(pending->counts);
}
