/* A lane's streams: what arrives is sorted by its code, and what is ready for a link is handed over. */
#include "dataplane/engine/aggregate/lane.h"

/* A barrier is a reduction of nothing. Its element is larger than any chunk. */
static const struct reducer barrier = {
    .element_size = 1 << 16, .any_order = true, .lift = reduce_copy, .merge = reduce_copy};

static const struct reducer *reducer_for(struct aggregate *lane, uint16_t code)
{
    code &= CODE_LOW;
    if (code == 0)
        return &barrier;
    if (code != lane->reducer_code) {
        lane->reducer_code = code;
        lane->reducer = fold_reducer(lane, code);
    }
    return lane->reducer;
}

bool slot_agrees(const struct slot *slot, const struct contribution *chunk)
{
    unsigned prefix = prefix_of(chunk->code);

    return chunk->code == slot->code &&
           (!prefix || (chunk->length >= prefix && memcmp(chunk->payload, slot->prefix, prefix) == 0));
}

/* Only the earliest disagreement is a cause. */
void slot_dispute(struct aggregate *lane, const struct slot *slot, const struct contribution *chunk)
{
    if (lane->faulted || chunk->offset >= lane->disputed)
        return;
    lane->disputed = chunk->offset;
    lane->dispute = (struct dispute){.calls_differ = true, .child = {slot->first_link, chunk->link}};
    if (slot->code & CODE_OPENS)
        memcpy(lane->dispute.descriptor[0], slot->prefix, CALL_DESCRIPTOR_SIZE);
    if (chunk->code & CODE_OPENS && chunk->length >= CALL_DESCRIPTOR_SIZE)
        memcpy(lane->dispute.descriptor[1], chunk->payload, CALL_DESCRIPTOR_SIZE);
}

static bool is_parent(const struct link *link)
{
    return link->index == link->lane->child_count;
}

static bool is_folded(unsigned code)
{
    return (code & CODE_KIND) == CODE_FOLD || ((code & CODE_KIND) == CODE_TILE && code & CODE_LOW);
}

typedef bool taker(struct aggregate *lane, const struct contribution *chunk);

/* NULL for a code that is not valid. */
static taker *taker_for(const struct link *link, struct contribution *chunk)
{
    if ((chunk->code & CODE_KIND) >= CODE_TO_ONE)
        return relay_parcel;
    chunk->declines = chunk->code & CODE_DECLINES;
    chunk->code &= ~CODE_DECLINES;
    if (chunk->declines && (prefix_of(chunk->code) || is_parent(link)))
        return NULL;
    if (!is_folded(chunk->code))
        return tile_contribute;
    if (is_parent(link))
        return fold_take_result;
    /* It cannot have the answer to what is only now arriving. */
    if (!chunk->declines && (chunk->code & CODE_KIND) == CODE_FOLD && link->stream.peer_mark > chunk->offset)
        return NULL;
    chunk->reducer = reducer_for(link->lane, chunk->code);
    return chunk->reducer ? fold_contribute : NULL;
}

static void note_openings(struct link *link, const struct incoming *run, unsigned count)
{
    list_remove(&link->turn);
    list_push(&link->lane->turns, &link->turn);
    for (unsigned i = 0; link->lane->instance.pace && i < count; i++) {
        if (run[i].length >= WIRE_HEADER_SIZE + CALL_DESCRIPTOR_SIZE &&
            call_stage(run[i].data + WIRE_HEADER_SIZE) == 0)
            instance_time_opening(&link->lane->instance, link->index);
    }
}

static void receive(struct stream *stream, uint16_t offset, uint16_t code, const struct incoming *run,
                    unsigned count)
{
    struct link *link = link_of(stream);
    struct aggregate *lane = link->lane;
    struct contribution chunk = {.offset = expand_16(offset, lane->stable),
                                 .link = link->index,
                                 .length = run->length - WIRE_HEADER_SIZE,
                                 .code = code};
    taker *take_chunk = taker_for(link, &chunk);
    uint64_t end = is_parent(link) ? lane->room : lane->credit;

    if (!take_chunk || chunk.offset - lane->stable > end - lane->stable || count > end - chunk.offset) {
        aggregate_blame(link);
        return;
    }
    unsigned merged = take_chunk == fold_contribute ? fold_run(lane, &chunk, run, count) : 0;
    uint64_t bytes = (uint64_t)count * chunk.length;
    chunk.offset += merged;
    for (unsigned i = merged; i < count; i++, chunk.offset++) {
        chunk.payload = run[i].data + WIRE_HEADER_SIZE;
        prefetch_next(run, i, count);
        if (!take_chunk(lane, &chunk))
            aggregate_blame(link);
    }
    if (code & CODE_OPENS || is_folded(code))
        counter_add(&link->contributed, count);
    if (is_parent(link))
        return;
    counter_add(&lane->bytes_in, bytes);
    if (is_folded(code))
        counter_add(&lane->bytes_folded, bytes);
    if (code & CODE_OPENS)
        note_openings(link, run, count);
}

static bool piece_at(const struct link *link, uint64_t offset, struct piece *piece)
{
    const struct aggregate *lane = link->lane;
    struct slot *slot = slot_at(lane, offset);

    if (offset - lane->stable >= LIMIT_WINDOW_MAX || !slot)
        return false;
    *piece = (struct piece){buffer_at(lane, slot, 0), (uint32_t)offset, slot->length, slot->code};
    if ((slot->code & CODE_KIND) >= CODE_TO_ONE)
        return relay_piece(lane, slot, link->index, piece);
    if (is_parent(link) && is_folded(slot->code)) {
        piece->code |= slot->declined == lane->child_count ? CODE_DECLINES : 0;
        return slot->state == SLOT_PARTIAL;
    }
    if (slot->state < (is_parent(link) ? SLOT_PARTIAL : SLOT_RESULT))
        return false;
    if ((slot->code & CODE_KIND) == CODE_TILE) {
        piece->payload = buffer_of(lane, slot, link->index);
        piece->length = lengths_of(lane, slot)[link->index];
    }
    return true;
}

static unsigned logged(const struct link *link)
{
    return is_parent(link) ? 0 : (unsigned)(link->lane->log.end - link->cursor);
}

static unsigned backlog(struct stream *stream)
{
    const struct link *link = link_of(stream);

    return logged(link) + (link->queued - link->dequeued);
}

/* Only a child whose mark ran ahead of what it was sent can find a chunk that is already freed. */
static unsigned take(struct stream *stream, struct piece *pieces, unsigned count)
{
    struct link *link = link_of(stream);
    struct aggregate *lane = link->lane;
    const struct piece *ready = lane->log.pieces;
    uint64_t bytes = 0, cursor = link->cursor;
    uint32_t stable = (uint32_t)lane->stable;
    unsigned taken = 0, shared = min_u64(count, logged(link));

    for (unsigned i = 0; i < shared; i++) {
        const struct piece *piece = &ready[(cursor + i) % LIMIT_WINDOW_MAX];

        if (piece->offset - stable < LIMIT_WINDOW_MAX) {
            bytes += piece->length;
            pieces[taken++] = *piece;
        }
    }
    link->cursor += shared;
    counter_add(&lane->bytes_shared, bytes);
    for (unsigned i = shared; i < count; i++) {
        uint16_t offset = link->queue[link->dequeued++ % LIMIT_WINDOW_MAX];

        if (piece_at(link, expand_16(offset, lane->stable), &pieces[taken]))
            bytes += pieces[taken++].length;
    }
    counter_add(is_parent(link) ? &lane->bytes_up : &lane->bytes_out, bytes);
    if (lane->instance.pace)
        instance_time_data(&lane->instance);
    return taken;
}

static bool retake(struct stream *stream, uint32_t offset, struct piece *piece)
{
    const struct link *link = link_of(stream);
    struct piece found;

    if (!piece_at(link, expand_32(offset, link->lane->stable), &found))
        return false;
    *piece = found;
    return true;
}

const struct stream_ops aggregate_link_ops = {backlog, take, retake, receive, aggregate_heard};
