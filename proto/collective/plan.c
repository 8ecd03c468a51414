#include "proto/collective/plan.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static struct band everyone(const struct stage *stage)
{
    return (struct band){0, stage->terms->size};
}

/* Of one element, or of a byte that is only moved. */
static size_t memory_size(const struct stage *stage)
{
    return stage->reducer ? stage->reducer->memory_size : 1;
}

/* The size of block at which these share tiles, or 0 if they are too large or would be mostly padding. */
static unsigned packed_size(const struct stage *stage, const struct buffer_view *view)
{
    uint64_t largest = 0, total = 0, size = stage->terms->size, room = stage_tile_room(stage);

    for (unsigned rank = 0; rank < size; rank++) {
        uint64_t bytes = view_block(view, rank).size / stage->growth;

        largest = max_u64(largest, bytes);
        total += bytes;
    }
    return largest <= room / 2 && size * largest <= max_u64(room, 2 * total) ? largest : 0;
}

static void append(struct stage *stage, struct run run, bool sends, bool receives)
{
    run.first = stage->chunks;
    stage->chunks += run.count;
    if (run.count && receives)
        stage_add(stage, WAY_IN, run);
    if (stage->reducer && !receives)
        run.code |= CODE_DECLINES;
    if (run.count && sends)
        stage_add(stage, WAY_OUT, run);
}

/* The one block of an allreduce, reduce or broadcast, after the `opened` bytes that its first chunk carries.
 */
static void append_rest(struct stage *stage, uint64_t opened, uint16_t code, bool sends, bool receives)
{
    struct block rest = {opened * stage->growth, stage->views[WAY_OUT].size - opened * stage->growth};

    append(stage, stage_cut(stage, rest, code, false), sends, receives);
}

static unsigned opening_bytes(const struct stage *stage, unsigned prefix)
{
    return min_u64(stage->views[WAY_OUT].size / stage->growth, stage_room(stage, prefix));
}

static void plan_allreduce(struct stage *stage, uint16_t code)
{
    unsigned opened = opening_bytes(stage, CALL_DESCRIPTOR_SIZE);

    append(stage, (struct run){.count = 1, .code = CODE_OPENS | code, .stride = opened, .data = {0, opened}},
           true, true);
    append_rest(stage, opened, code, true, true);
}

static void plan_reduce(struct stage *stage, uint16_t code, unsigned root)
{
    struct tile tile = {everyone(stage), {root, 1}, .block = opening_bytes(stage, PREFIX_MAX)};

    stage_tile(stage, tile, tile.sources.count, 1, code);
    append_rest(stage, tile.block, code, true, stage->terms->rank == root);
}

static void plan_broadcast(struct stage *stage, unsigned root)
{
    struct tile tile = {{root, 1}, everyone(stage), opening_bytes(stage, PREFIX_MAX), .copies = true};

    if (stage->terms->size == 1) {
        stage_open(stage);
        return;
    }
    stage_tile(stage, tile, 1, tile.targets.count, 0);
    append_rest(stage, tile.block, CODE_TO_OTHERS, stage->terms->rank == root, stage->terms->rank != root);
}

static void plan_reduce_scatter(struct stage *stage, uint16_t code)
{
    unsigned packed = packed_size(stage, &stage->views[WAY_OUT]);

    if (packed) {
        stage_tile(stage, (struct tile){everyone(stage), everyone(stage), .block = packed},
                   stage->terms->size, stage_tile_room(stage) / packed, code);
        return;
    }
    stage_open(stage);
    for (unsigned rank = 0; rank < stage->terms->size; rank++)
        append(stage, stage_cut(stage, view_block(&stage->views[WAY_OUT], rank), code, true), true,
               rank == stage->terms->rank);
    /* The result is the only block of its buffer. */
    if (stage->runs[WAY_IN].count > 1)
        stage->runs[WAY_IN].items[1].data.offset = 0;
}

static void plan_allgather(struct stage *stage)
{
    unsigned packed = packed_size(stage, &stage->views[WAY_IN]);

    if (stage->terms->size == 1) {
        stage_open(stage);
        return;
    }
    if (packed) {
        stage_tile(stage, (struct tile){everyone(stage), everyone(stage), packed, .copies = true},
                   stage_tile_room(stage) / packed, stage->terms->size, 0);
        return;
    }
    stage_open(stage);
    for (unsigned rank = 0; rank < stage->terms->size; rank++) {
        bool own = rank == stage->terms->rank;
        struct block block = view_block(&stage->views[own ? WAY_OUT : WAY_IN], rank);

        append(stage, stage_cut(stage, block, CODE_TO_OTHERS, true), own, !own);
    }
}

struct seating plan_seating(const struct stage *stage, const struct buffer_view *blocks, unsigned root)
{
    struct seating seating = {1, 1, packed_size(stage, blocks)};

    for (unsigned rank = 0; rank < stage->terms->size && !seating.packed; rank++) {
        if (rank == stage->terms->rank)
            seating.first = seating.chunks;
        if (rank != root)
            seating.chunks += stage_cut(stage, view_block(blocks, rank), 0, true).count;
    }
    return seating;
}

void plan_rooted(struct operation *operation, enum direction root_way, struct seating seating)
{
    struct stage *stage = &operation->stage;
    unsigned root = operation->call.root, own = stage->terms->rank;
    bool gathers = root_way == WAY_IN;

    if (seating.packed) {
        struct band one = {root, 1}, all = everyone(stage);
        unsigned width = stage_tile_room(stage) / seating.packed;

        stage_tile(stage, (struct tile){gathers ? all : one, gathers ? one : all, .block = seating.packed},
                   width, width, 0);
        return;
    }
    stage_open(stage);
    stage->chunks = own == root ? 1 : seating.first;
    for (unsigned rank = 0; rank < stage->terms->size; rank++) {
        bool sends = (own == root) != gathers;

        if (rank != root && (own == root || own == rank))
            append(stage,
                   stage_cut(stage, view_block(&stage->views[sends ? WAY_OUT : WAY_IN], rank),
                             CODE_TO_ONE | (gathers ? root : rank), true),
                   sends, !sends);
    }
    stage->chunks = seating.chunks;
}

static void plan_alltoall(struct operation *operation)
{
    struct stage *stage = &operation->stage;

    if (operation->call.count <= LIMIT_PACKED) {
        exchange_plan_packed(stage, operation->call.count);
        return;
    }
    if (!operation->table)
        operation->table = malloc(stage->terms->size * sizeof(struct pairing));
    if (!operation->table) {
        stage->short_of_memory = true;
        return;
    }
    exchange_equal_threads(stage, operation->table);
    exchange_plan(stage, operation->table, stage->number);
}

static void describe_sizes(struct stage *stage, const struct buffer_view *view)
{
    uint64_t total = 0, digest = 0;

    for (unsigned rank = 0; rank < stage->terms->size; rank++) {
        uint64_t size = htole64(view->blocks[rank].size);

        total += view->blocks[rank].size;
        digest = XXH64(&size, sizeof size, digest);
    }
    call_write_sizes(total / memory_size(stage), digest, stage->descriptor);
}

static void plan_collective(struct operation *operation, struct failure *trouble)
{
    struct stage *stage = &operation->stage;
    const struct call *call = &operation->call;
    enum direction root_way =
        call->collective == COLLECTIVE_GATHER || call->collective == COLLECTIVE_GATHERV ? WAY_IN : WAY_OUT;

    switch (call->collective) {
    case COLLECTIVE_REDUCE:
        plan_reduce(stage, call_code(call), call->root);
        break;
    case COLLECTIVE_REDUCE_SCATTERV:
    case COLLECTIVE_REDUCE_SCATTER:
        plan_reduce_scatter(stage, call_code(call));
        break;
    case COLLECTIVE_BROADCAST:
        plan_broadcast(stage, call->root);
        break;
    case COLLECTIVE_GATHER:
    case COLLECTIVE_SCATTER:
        plan_rooted(operation, root_way, plan_seating(stage, &stage->views[root_way], call->root));
        break;
    case COLLECTIVE_GATHERV:
    case COLLECTIVE_SCATTERV:
        sizes_plan_rooted(operation, root_way, trouble);
        break;
    case COLLECTIVE_ALLGATHERV:
    case COLLECTIVE_ALLGATHER:
        plan_allgather(stage);
        break;
    case COLLECTIVE_ALLTOALL:
        plan_alltoall(operation);
        break;
    case COLLECTIVE_ALLTOALLV:
        sizes_plan_exchange(operation, trouble);
        break;
    default:
        plan_allreduce(stage, call_code(call));
    }
}

static void plan_stage(struct operation *operation, unsigned number, struct failure *trouble)
{
    struct stage *stage = &operation->stage;
    unsigned collective = operation->call.collective;

    stage_clear(stage);
    stage->number = number;
    stage->last = true;
    stage->views[WAY_OUT] = operation->views[WAY_OUT];
    stage->views[WAY_IN] = operation->views[WAY_IN];
    call_write(&operation->call, number, stage->descriptor);
    if (collective == COLLECTIVE_REDUCE_SCATTERV || collective == COLLECTIVE_ALLGATHERV)
        describe_sizes(stage, &stage->views[stage->reducer ? WAY_OUT : WAY_IN]);
    plan_collective(operation, trouble);
    if (stage->short_of_memory)
        *trouble = failure_of(FAULT_SYSTEM, "ran out of memory");
}

static struct block *blocks_of_counts(const struct operation *operation)
{
    const struct stage *stage = &operation->stage;
    struct block *blocks = calloc(stage->terms->size, sizeof *blocks);

    for (size_t rank = 0, offset = 0; blocks && rank < stage->terms->size; offset += blocks[rank++].size)
        blocks[rank] = (struct block){offset, operation->counts[rank] * memory_size(stage)};
    return blocks;
}

/* In place, the result first replaces this rank's own block: the start of the input may not be sent yet. */
static void view_reduce_scatter(struct operation *operation)
{
    struct buffer_view *input = &operation->views[WAY_OUT], *output = &operation->views[WAY_IN];
    struct block own = view_block(input, operation->stage.terms->rank);
    size_t offset = stage_memory(&operation->stage, WAY_OUT, own.offset);

    output->size = own.size;
    operation->stage.in_place =
        own.size && (output->base == input->base || output->base == input->base + offset);
    if (operation->stage.in_place)
        output->base = input->base + offset;
}

static void set_views(struct operation *operation)
{
    struct stage *stage = &operation->stage;
    struct buffer_view *input = &operation->views[WAY_OUT], *output = &operation->views[WAY_IN];
    size_t size = operation->call.count * memory_size(stage);

    *input = (struct buffer_view){(uint8_t *)operation->input, .size = size};
    *output = (struct buffer_view){operation->output, .size = size};
    stage->in_place = input->base == output->base;
    switch (operation->call.collective) {
    case COLLECTIVE_REDUCE_SCATTERV:
    case COLLECTIVE_REDUCE_SCATTER:
        input->blocks = operation->table;
        input->step = size;
        view_reduce_scatter(operation);
        break;
    case COLLECTIVE_GATHER:
    case COLLECTIVE_ALLGATHER:
        output->step = size;
        break;
    case COLLECTIVE_ALLGATHERV:
        input->size = operation->output_blocks[stage->terms->rank].size;
        output->blocks = operation->output_blocks;
        break;
    case COLLECTIVE_SCATTER:
        input->step = size;
        break;
    case COLLECTIVE_ALLTOALL:
        input->step = output->step = size;
        break;
    case COLLECTIVE_GATHERV:
        output->blocks = stage->terms->rank == operation->call.root ? operation->output_blocks : NULL;
        break;
    case COLLECTIVE_SCATTERV:
        input->blocks = stage->terms->rank == operation->call.root ? operation->input_blocks : NULL;
        break;
    case COLLECTIVE_ALLTOALLV:
        input->blocks = operation->input_blocks;
        output->blocks = operation->output_blocks;
        break;
    default:
        break;
    }
}

void plan_first(struct operation *operation, const struct terms *terms, struct failure *trouble)
{
    struct stage *stage = &operation->stage;
    const struct call *call = &operation->call;

    stage->terms = terms;
    stage->reducer = operation->program;
    if (call->type && !stage->reducer)
        stage->reducer = reduce_find(call->type, call->op, reduce_best_isa());
    stage->growth = stage->reducer ? stage->reducer->memory_size / stage->reducer->element_size : 1;
    stage->converts =
        stage->growth > 1 ||
        (operation->program && (operation->program->program->lift || operation->program->program->finish));
    if (call->collective == COLLECTIVE_REDUCE_SCATTERV && !(operation->table = blocks_of_counts(operation))) {
        *trouble = failure_of(FAULT_SYSTEM, "ran out of memory");
        return;
    }
    set_views(operation);
    plan_stage(operation, 0, trouble);
}

void plan_next(struct operation *operation, struct failure *trouble)
{
    plan_stage(operation, operation->stage.number + 1, trouble);
}

void plan_conclude(const struct operation *operation)
{
    const struct buffer_view *input = &operation->views[WAY_OUT], *output = &operation->views[WAY_IN];
    const struct call *call = &operation->call;
    unsigned rank = operation->stage.terms->rank, traits = collective_traits(call->collective);

    if (traits & TRAIT_ROOTED && rank != call->root)
        return;
    struct block from = view_block(input, rank), to = view_block(output, rank);
    if (!to.size)
        return;
    const uint8_t *source = traits & TRAIT_REDUCES ? output->base : input->base + from.offset;
    if (source != operation->output + to.offset)
        memmove(operation->output + to.offset, source, stage_memory(&operation->stage, WAY_IN, to.size));
}

void plan_free(struct operation *operation)
{
    stage_clear(&operation->stage);
    free(operation->table);
    operation->table = NULL;
}
