/* Chunks that every rank sends: they are folded, the partial result goes up, and the result comes down to the
 * children that want it. */
#include "dataplane/engine/aggregate/lane.h"

void aggregate_bind(struct instance *instance, const struct operator_set *operators)
{
    struct aggregate *lane = container_of(instance, struct aggregate, instance);

    for (unsigned i = 0; i < operators->count; i++)
        lane->programs[i] = operator_reducer(operators->code[i]);
}

const struct reducer *fold_reducer(const struct aggregate *lane, uint16_t code)
{
    unsigned type = call_code_type(code), op = call_code_op(code);

    if (type != OPERATOR_TYPE)
        return reduce_find(type, op, reduce_best_isa());
    return op < OPERATORS_MAX && lane->programs[op].program ? &lane->programs[op] : NULL;
}

static bool is_tile(const struct slot *slot)
{
    return (slot->code & CODE_KIND) == CODE_TILE;
}

/* `result` is the whole payload, and may be the accumulator. */
static inline void pass_down(struct aggregate *lane, struct slot *slot, uint64_t offset,
                             const uint8_t *result)
{
    uint8_t *own = buffer_at(lane, slot, 0);

    slot->state = SLOT_RESULT;
    if (is_tile(slot)) {
        tile_split(lane, slot, offset, result + prefix_of(slot->code));
        return;
    }
    if (result != own)
        memcpy(own, result, slot->length);
    if (!slot->declined)
        lane->log.pieces[lane->log.end++ % LIMIT_WINDOW_MAX] =
            (struct piece){own, (uint32_t)offset, slot->length, slot->code};
    else if (slot->declined < lane->child_count)
        link_enqueue(&lane->links[slot->wanting], offset);
}

static inline void complete(struct aggregate *lane, struct slot *slot, const struct contribution *last)
{
    unsigned prefix = prefix_of(slot->code);
    uint8_t *own = buffer_at(lane, slot, 0);

    /* A result is for all ranks or for one. */
    if (slot->declined && slot->declined + 1U < lane->child_count) {
        slot_dispute(lane, slot, last);
        return;
    }
    count_operation(lane, slot);
    reduce_finish(last->reducer, own + prefix, slot->length - prefix, lane->size - parent_of(lane)->ranks,
                  is_root(lane));
    if (is_root(lane)) {
        pass_down(lane, slot, last->offset, own);
        return;
    }
    slot->state = SLOT_PARTIAL;
    slot->awaits_parent = is_tile(slot) ? slot->code & CODE_OPENS || tile_bytes_below(lane, slot)
                                        : slot->declined < lane->child_count;
    counter_add(&lane->partials, slot->awaits_parent);
    link_enqueue(parent_of(lane), last->offset);
}

static inline void fold_in(const struct reducer *reducer, uint8_t *partial, const uint8_t *input,
                           unsigned bytes, unsigned ranks, bool first)
{
    if (reducer->program && !first)
        operator_merge(reducer->program, partial, input, bytes / reducer->element_size);
    else
        reduce_fold(reducer, partial, input, bytes, ranks, first);
}

static void fold(struct aggregate *lane, struct slot *slot, const struct contribution *chunk)
{
    const struct reducer *reducer = chunk->reducer;
    unsigned prefix = prefix_of(chunk->code), bytes = chunk->length - prefix;
    uint8_t *partial = buffer_at(lane, slot, 0) + prefix;

    bit_set(slot->arrived, chunk->link);
    if (chunk->declines) {
        slot->declined++;
        slot->wanting -= chunk->link;
    }
    if (!reducer->any_order && chunk->link != slot->count) {
        memcpy(buffer_of(lane, slot, chunk->link), chunk->payload + prefix, bytes);
        return;
    }
    fold_in(reducer, partial, chunk->payload + prefix, bytes, lane->links[chunk->link].ranks, !slot->count);
    slot->count++;
    for (; !reducer->any_order && slot->count < lane->child_count && bit_get(slot->arrived, slot->count);
         slot->count++)
        fold_in(reducer, partial, buffer_of(lane, slot, slot->count), bytes, lane->links[slot->count].ranks,
                false);
    if (slot->count == lane->child_count)
        complete(lane, slot, chunk);
}

static inline bool is_whole(const struct reducer *reducer, unsigned bytes)
{
    return !(reducer->program ? bytes % reducer->element_size : bytes & (reducer->element_size - 1));
}

static inline bool is_foldable(const struct aggregate *lane, const struct contribution *chunk)
{
    unsigned prefix = prefix_of(chunk->code);

    return chunk->length >= prefix && chunk->length <= lane->chunk_size &&
           is_whole(chunk->reducer, chunk->length - prefix) &&
           ((chunk->code & CODE_KIND) != CODE_TILE || tile_is_foldable(lane, chunk));
}

static inline struct slot *open_fold(struct aggregate *lane, const struct contribution *chunk)
{
    struct slot *slot = slot_open(lane, chunk);

    slot->wanting = (uint16_t)(lane->child_count * (lane->child_count - 1) / 2);
    if (prefix_of(chunk->code))
        memcpy(buffer_at(lane, slot, 0), chunk->payload, prefix_of(chunk->code));
    return slot;
}

bool fold_contribute(struct aggregate *lane, const struct contribution *chunk)
{
    struct slot *slot = slot_at(lane, chunk->offset);

    if (!slot && is_foldable(lane, chunk))
        slot = open_fold(lane, chunk);
    if (!slot || bit_get(slot->arrived, chunk->link))
        return false;
    if (chunk->length == slot->length && slot_agrees(slot, chunk))
        fold(lane, slot, chunk);
    else
        slot_dispute(lane, slot, chunk);
    return true;
}

bool fold_take_result(struct aggregate *lane, const struct contribution *chunk)
{
    struct slot *slot = slot_at(lane, chunk->offset);

    if (!slot || slot->state != SLOT_PARTIAL || !slot->awaits_parent || !slot_agrees(slot, chunk) ||
        chunk->length !=
            (is_tile(slot) ? prefix_of(slot->code) + tile_bytes_below(lane, slot) : slot->length))
        return false;
    pass_down(lane, slot, chunk->offset, chunk->payload);
    return true;
}

/* The common case, without the general one's branches: the chunks of a run have no prefix, are next in turn,
 * and no later child waits. */
unsigned fold_run(struct aggregate *lane, const struct contribution *first, const struct incoming *run,
                  unsigned count)
{
    struct contribution chunk = *first;
    const unsigned child = chunk.link, length = chunk.length, code = chunk.code;
    const unsigned declines = chunk.declines, withdrawn = declines * child;
    const struct trib_operator *program = child ? chunk.reducer->program : NULL;
    reduce_kernel *kernel = child ? chunk.reducer->merge : chunk.reducer->lift;
    const unsigned amount = program ? length / program->partial_size : length;
    const bool last = child + 1 == lane->child_count;
    const size_t buffers_at = lane->buffers_at;
    unsigned i = 0;

    if (child + 1 >= 64 || prefix_of(code) || chunk.reducer->fold_mean || !is_foldable(lane, &chunk))
        return 0;
    for (const uint64_t earlier = (UINT64_C(1) << child) - 1; i < count; i++, chunk.offset++) {
        struct slot *slot = slot_at(lane, chunk.offset);

        if (!slot && child == 0)
            slot = open_fold(lane, &chunk);
        else if (!slot || slot->arrived[0] != earlier || slot->count != child || slot->code != code ||
                 slot->length != length)
            break;
        slot->arrived[0] = 2 * earlier + 1;
        slot->count = child + 1;
        slot->declined += declines;
        slot->wanting -= withdrawn;

        uint8_t *partial = (uint8_t *)slot + buffers_at;
        if (program) {
            prefetch_next(run, i, count);
            operator_merge(program, partial, run[i].data + WIRE_HEADER_SIZE, amount);
        } else {
            kernel(partial, run[i].data + WIRE_HEADER_SIZE, amount,
                   run[min_u64(i + REDUCE_AHEAD, count - 1)].data + WIRE_HEADER_SIZE);
        }
        if (last)
            complete(lane, slot, &chunk);
    }
    return i;
}
