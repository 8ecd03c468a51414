/* The aggregation engine's data path: chunks in, partial results up, results down. */
#include "dataplane/engine/aggregate/lane.h"

static uint8_t *buffer_of(const struct aggregate *lane, struct slot *slot, unsigned child)
{
    return (uint8_t *)slot + lane->buffers_at + child * lane->buffer_stride;
}

static struct piece piece_of(const struct aggregate *lane, struct slot *slot, uint64_t offset)
{
    return (struct piece){buffer_of(lane, slot, 0), (uint32_t)offset, slot->length, slot->code};
}

static void make_ready(struct aggregate *lane, struct slot *slot, uint64_t offset, enum slot_state state)
{
    struct ready_log *log = state == SLOT_RESULT ? &lane->down : &lane->up;

    slot->state = state;
    log->pieces[log->end++ % LIMIT_WINDOW_MAX] = piece_of(lane, slot, offset);
}

static void copy(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

/* A barrier is a reduction of nothing. */
static const struct reducer barrier = {
    .element_size = LIMIT_MTU_MAX, .any_order = true, .lift = copy, .merge = copy};

static const struct reducer *reducer_for(struct aggregate *lane, uint16_t code)
{
    code &= ~CALL_OPENS;
    if (code == 0)
        return &barrier;
    if (code != lane->reducer_code) {
        lane->reducer_code = code;
        lane->reducer = reduce_find(call_code_type(code), call_code_op(code), reduce_best_isa());
    }
    return lane->reducer;
}

static unsigned prefix_of(uint16_t code)
{
    return code & CALL_OPENS ? CALL_DESCRIPTOR_SIZE : 0;
}

/* One child's chunk. */
struct contribution {
    const struct reducer *reducer;
    const uint8_t *payload;
    uint64_t offset;
    unsigned child;
    /* Not 16 bits each, which would be stored apart and read back as one, with a stall. */
    unsigned length, code;
};

static struct slot *open_slot(struct aggregate *lane, const struct contribution *chunk)
{
    unsigned prefix = prefix_of(chunk->code);

    if (chunk->length < prefix || chunk->length > lane->chunk_size ||
        (chunk->length - prefix) % chunk->reducer->element_size)
        return NULL;
    struct slot *slot = container_of(instance_take_cell(&lane->instance), struct slot, cell);
    slot->length = chunk->length;
    slot->code = chunk->code;
    slot->first_child = chunk->child;
    slot->folded = 0;
    slot->state = SLOT_FOLDING;
    for (unsigned word = 0; word * 64 < lane->child_count; word++)
        slot->arrived[word] = 0;
    if (prefix) {
        memcpy(slot->descriptor, chunk->payload, CALL_DESCRIPTOR_SIZE);
        memcpy(buffer_of(lane, slot, 0), chunk->payload, CALL_DESCRIPTOR_SIZE);
    }
    return lane->slots[chunk->offset % LIMIT_WINDOW_MAX] = slot;
}

static bool agrees(const struct slot *slot, const struct contribution *chunk)
{
    return chunk->length == slot->length && chunk->code == slot->code &&
           (!prefix_of(chunk->code) || memcmp(chunk->payload, slot->descriptor, CALL_DESCRIPTOR_SIZE) == 0);
}

/* The chunk is left out, so its slot never completes. Only the earliest disagreement is a cause. */
static void note_dispute(struct aggregate *lane, const struct slot *slot, const struct contribution *chunk)
{
    if (lane->faulted || chunk->offset >= lane->disputed)
        return;
    lane->disputed = chunk->offset;
    lane->dispute = (struct dispute){.calls_differ = true, .child = {slot->first_child, chunk->child}};
    if (prefix_of(slot->code))
        memcpy(lane->dispute.descriptor[0], slot->descriptor, CALL_DESCRIPTOR_SIZE);
    if (prefix_of(chunk->code) && chunk->length >= CALL_DESCRIPTOR_SIZE)
        memcpy(lane->dispute.descriptor[1], chunk->payload, CALL_DESCRIPTOR_SIZE);
}

static void fold(struct aggregate *lane, struct slot *slot, const struct contribution *chunk)
{
    const struct reducer *reducer = chunk->reducer;
    unsigned prefix = prefix_of(chunk->code), bytes = chunk->length - prefix;
    uint8_t *partial = buffer_of(lane, slot, 0) + prefix;

    bit_set(slot->arrived, chunk->child);
    if (!reducer->any_order && chunk->child != slot->folded) {
        memcpy(buffer_of(lane, slot, chunk->child), chunk->payload + prefix, bytes);
        return;
    }
    (slot->folded++ ? reducer->merge : reducer->lift)(partial, chunk->payload + prefix, bytes);
    while (!reducer->any_order && slot->folded < lane->child_count && bit_get(slot->arrived, slot->folded))
        reducer->merge(partial, buffer_of(lane, slot, slot->folded++), bytes);
    if (slot->folded < lane->child_count)
        return;

    if (reducer->finish)
        reducer->finish(partial, bytes);
    make_ready(lane, slot, chunk->offset, is_root(lane) ? SLOT_RESULT : SLOT_PARTIAL);
    counter_add(&lane->operations, prefix != 0);
}

static bool contribute(struct aggregate *lane, const struct contribution *chunk)
{
    if (chunk->offset - lane->stable >= lane->credit - lane->stable)
        return false;
    struct slot *slot = lane->slots[chunk->offset % LIMIT_WINDOW_MAX];
    if (!slot)
        slot = open_slot(lane, chunk);
    if (!slot || bit_get(slot->arrived, chunk->child))
        return false;
    if (agrees(slot, chunk))
        fold(lane, slot, chunk);
    else
        note_dispute(lane, slot, chunk);
    return true;
}

/* The CPU's own prefetcher needs several misses to notice each new packet. The headers are loaded already. */
static inline void prefetch_next(const struct incoming *run, unsigned index, unsigned count)
{
    enum {
        LINE = 64,
        LINES = 10
    };

    for (unsigned line = 1; line <= LINES && index + 1 < count; line++)
        __builtin_prefetch(run[index + 1].data + WIRE_HEADER_SIZE + line * LINE);
}

/* The common case, without the general one's branches: the chunks of a run are next in turn for slots that
 * they neither open nor complete, and no later child waits. Returns how many it merged. */
static unsigned merge_in_turn(struct aggregate *lane, const struct contribution *first,
                              const struct incoming *run, unsigned count)
{
    void (*merge)(void *, const void *, size_t) = first->reducer->merge;
    const unsigned child = first->child, length = first->length, code = first->code;
    const uint64_t offset = first->offset, earlier = (UINT64_C(1) << child) - 1;
    const size_t buffers_at = lane->buffers_at;
    unsigned i = 0;

    for (count = min_u64(count, lane->credit - offset); i < count; i++) {
        struct slot *slot = lane->slots[(offset + i) % LIMIT_WINDOW_MAX];

        if (!slot || slot->arrived[0] != earlier || slot->folded != child || slot->code != code ||
            slot->length != length || run[i].length != WIRE_HEADER_SIZE + length)
            break;
        slot->arrived[0] = 2 * earlier + 1;
        slot->folded = child + 1;
        prefetch_next(run, i, count);
        merge((uint8_t *)slot + buffers_at, run[i].data + WIRE_HEADER_SIZE, length);
    }
    return i;
}

static bool may_merge_in_turn(const struct aggregate *lane, const struct contribution *chunk)
{
    return chunk->reducer && chunk->child > 0 && chunk->child + 1 < min_u64(lane->child_count, 64) &&
           !prefix_of(chunk->code) && chunk->offset - lane->stable < lane->credit - lane->stable;
}

static void receive_chunks(struct stream *stream, uint16_t offset, uint16_t code, const struct incoming *run,
                           unsigned count)
{
    struct link *child = link_of(stream);
    struct aggregate *lane = child->lane;
    struct contribution chunk = {.reducer = reducer_for(lane, code),
                                 .offset = expand_16(offset, lane->stable),
                                 .child = child->index,
                                 .code = code};

    chunk.length = run->length - WIRE_HEADER_SIZE;
    unsigned merged = may_merge_in_turn(lane, &chunk) ? merge_in_turn(lane, &chunk, run, count) : 0;
    uint64_t bytes = (uint64_t)merged * chunk.length;

    chunk.offset += merged;
    for (unsigned i = merged; i < count; i++, chunk.offset++) {
        chunk.payload = run[i].data + WIRE_HEADER_SIZE;
        chunk.length = run[i].length - WIRE_HEADER_SIZE;
        bytes += chunk.length;
        if (!chunk.reducer || !contribute(lane, &chunk))
            aggregate_blame(child);
    }
    counter_add(&child->contributed, count);
    counter_add(&lane->bytes_in, bytes);
}

static struct slot *slot_in_state(const struct aggregate *lane, uint64_t offset, enum slot_state state)
{
    struct slot *slot = lane->slots[offset % LIMIT_WINDOW_MAX];

    return offset - lane->stable < LIMIT_WINDOW_MAX && slot && slot->state == state ? slot : NULL;
}

static void receive_results(struct stream *stream, uint16_t low, uint16_t code, const struct incoming *run,
                            unsigned count)
{
    struct aggregate *lane = link_of(stream)->lane;
    uint64_t offset = expand_16(low, lane->stable);

    for (unsigned i = 0; i < count; i++, offset++) {
        struct slot *slot = slot_in_state(lane, offset, SLOT_PARTIAL);

        if (!slot || slot->code != code || WIRE_HEADER_SIZE + slot->length != run[i].length) {
            aggregate_blame(&lane->parent);
            continue;
        }
        memcpy(buffer_of(lane, slot, 0), run[i].data + WIRE_HEADER_SIZE, slot->length);
        make_ready(lane, slot, offset, SLOT_RESULT);
    }
    counter_add(&lane->parent.contributed, count);
}

static bool is_parent(const struct link *link)
{
    return link == &link->lane->parent;
}

static const struct ready_log *log_of(const struct link *link)
{
    return is_parent(link) ? &link->lane->up : &link->lane->down;
}

static unsigned backlog(struct stream *stream)
{
    return (unsigned)(log_of(link_of(stream))->end - link_of(stream)->cursor);
}

/* Only a child whose mark ran ahead of what it was sent can find a chunk that is already freed. */
static unsigned take(struct stream *stream, struct piece *pieces, unsigned count)
{
    struct link *link = link_of(stream);
    struct aggregate *lane = link->lane;
    const struct piece *ready = log_of(link)->pieces;
    uint64_t bytes = 0, cursor = link->cursor;
    uint32_t stable = (uint32_t)lane->stable;
    unsigned taken = 0;

    for (unsigned i = 0; i < count; i++) {
        const struct piece *piece = &ready[(cursor + i) % LIMIT_WINDOW_MAX];

        if (piece->offset - stable < LIMIT_WINDOW_MAX) {
            bytes += piece->length;
            pieces[taken++] = *piece;
        }
    }
    link->cursor += count;
    counter_add(is_parent(link) ? &lane->bytes_up : &lane->bytes_out, bytes);
    return taken;
}

static bool retake(struct stream *stream, uint32_t offset, struct piece *piece)
{
    const struct link *link = link_of(stream);
    struct slot *slot = slot_in_state(link->lane, expand_32(offset, link->lane->stable),
                                      is_parent(link) ? SLOT_PARTIAL : SLOT_RESULT);

    if (slot)
        *piece = piece_of(link->lane, slot, offset);
    return slot;
}

const struct stream_ops aggregate_child_ops = {backlog, take, retake, receive_chunks, aggregate_heard};
const struct stream_ops aggregate_parent_ops = {backlog, take, retake, receive_results, aggregate_heard};
