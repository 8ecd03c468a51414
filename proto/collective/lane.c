/* One lane of a member: which offsets are this rank's business, and the stream that moves them. */
#include "proto/collective/lane.h"

#include "proto/bulk.h"

#include <stdlib.h>

enum {
    WANTED_AHEAD_MAX = 8 * LIMIT_WINDOW_MAX,
    MARK_AHEAD_MAX = 1 << 20, /* of the credit, so that a mark's 32 bits always expand rightly */
};

/* A chunk as it travels: copied because it is assembled, or its source is no longer ours, or it came early.
 */
struct kept {
    struct kept *next_spare;
    uint16_t length, code;
    _Alignas(16) uint8_t data[];
};

static struct lane *lane_of(struct stream *stream)
{
    return container_of(stream, struct lane, stream);
}

/* Runs of one burst go to the lanes in turn. This is the first offset at or after one of a stage's chunks. */
static uint64_t offset_of(const struct lane *lane, const struct operation *operation, uint64_t chunk)
{
    const struct terms *terms = &lane->member->terms;
    uint64_t round = (uint64_t)terms->burst * terms->lanes, before = (uint64_t)terms->burst * lane->index;

    if (terms->lanes > 1)
        chunk = chunk / round * terms->burst + min_u64(max_u64(chunk % round, before) - before, terms->burst);
    return operation->start[lane->index] + chunk;
}

static uint64_t chunk_of(const struct lane *lane, const struct operation *operation, uint64_t offset)
{
    const struct terms *terms = &lane->member->terms;
    uint64_t own = offset - operation->start[lane->index];

    return terms->lanes == 1
               ? own
               : (own / terms->burst * terms->lanes + lane->index) * terms->burst + own % terms->burst;
}

/* NULL if its stage has finished. */
static struct operation *operation_at(const struct lane *lane, uint64_t offset)
{
    list_each (struct operation, operation, &lane->member->operations, queue) {
        if (offset < operation->end[lane->index])
            return offset >= operation->start[lane->index] ? operation : NULL;
    }
    return NULL;
}

struct span {
    uint64_t begin, end;
};

/* The next offsets that this rank sends or receives; none, at `wanted`, if there are no more. Of finished
 * stages, which a new epoch may replay, the rings are the only record. */
static struct span seek(const struct lane *lane, enum direction way, uint64_t offset)
{
    const struct list *operations = &lane->member->operations;
    uint64_t planned = list_empty(operations)
                           ? lane->wanted
                           : list_first(operations, struct operation, queue)->start[lane->index];

    for (; offset < min_u64(planned, lane->stable + LIMIT_WINDOW_MAX); offset++) {
        if (way == WAY_OUT ? lane->kept[offset % LIMIT_WINDOW_MAX] != NULL
                           : bit_get(lane->received, offset % LIMIT_WINDOW_MAX))
            return (struct span){offset, offset + 1};
    }
    if (offset >= lane->wanted)
        return (struct span){lane->wanted, lane->wanted};
    list_each (struct operation, operation, operations, queue) {
        const struct runs *runs = &operation->stage.runs[way];

        offset = max_u64(offset, operation->start[lane->index]);
        if (offset >= operation->end[lane->index])
            continue;
        for (const struct run *run = runs_from(runs, chunk_of(lane, operation, offset));
             run < runs->items + runs->count; run++) {
            struct span span = {max_u64(offset, offset_of(lane, operation, run->first)),
                                offset_of(lane, operation, run->first + run->count)};

            if (span.begin < span.end)
                return span;
        }
    }
    return (struct span){lane->wanted, lane->wanted};
}

static struct kept *take_spare(struct member *member)
{
    struct kept *kept = member->spare;

    if (kept)
        member->spare = kept->next_spare;
    else
        kept = malloc(sizeof *kept + member->layout.chunk_size);
    if (!kept)
        member->trouble = failure_of(FAULT_SYSTEM, "ran out of memory");
    return kept;
}

static void make_spare(struct member *member, struct kept **place)
{
    if (!*place)
        return;
    (*place)->next_spare = member->spare;
    member->spare = *place;
    *place = NULL;
}

void lanes_free_spares(struct member *member)
{
    while (member->spare)
        free(take_spare(member));
}

/* True also if this rank sends nothing there. */
static bool keep(struct lane *lane, const struct operation *operation, uint64_t offset)
{
    struct kept **place = &lane->kept[offset % LIMIT_WINDOW_MAX];
    uint64_t chunk = chunk_of(lane, operation, offset);
    const struct run *run = *place ? NULL : runs_at(&operation->stage.runs[WAY_OUT], chunk);

    if (!run)
        return true;
    *place = take_spare(lane->member);
    if (*place) {
        (*place)->code = run->code;
        (*place)->length = cargo_load(&operation->stage, run, chunk, (*place)->data);
    }
    return *place;
}

bool lane_keep_unstable(struct lane *lane, const struct operation *operation)
{
    uint64_t end = min_u64(operation->end[lane->index], lane->stable + LIMIT_WINDOW_MAX);

    for (uint64_t offset = max_u64(lane->stable, operation->start[lane->index]); offset < end;) {
        struct span span = seek(lane, WAY_OUT, offset);

        for (offset = span.begin; offset < min_u64(span.end, end); offset++) {
            if (!keep(lane, operation, offset))
                return false;
        }
    }
    return true;
}

void lane_release(struct lane *lane, uint64_t end)
{
    for (uint64_t offset = lane->stable; offset < min_u64(end, lane->stable + LIMIT_WINDOW_MAX); offset++) {
        make_spare(lane->member, &lane->kept[offset % LIMIT_WINDOW_MAX]);
        bit_clear(lane->received, offset % LIMIT_WINDOW_MAX);
    }
    lane->stable = max_u64(lane->stable, end);
}

static bool piece_at(struct lane *lane, uint64_t offset, struct piece *piece)
{
    struct kept *const *kept = &lane->kept[offset % LIMIT_WINDOW_MAX];
    const struct operation *operation = *kept ? NULL : operation_at(lane, offset);

    if (operation) {
        uint64_t chunk = chunk_of(lane, operation, offset);
        const struct run *run = runs_at(&operation->stage.runs[WAY_OUT], chunk);
        unsigned length;
        const uint8_t *payload = cargo_peek(&operation->stage, run, chunk, &length);

        if (payload) {
            *piece = (struct piece){payload, (uint32_t)offset, length, run->code};
            return true;
        }
        keep(lane, operation, offset);
    }
    if (*kept)
        *piece = (struct piece){(*kept)->data, (uint32_t)offset, (*kept)->length, (*kept)->code};
    return *kept;
}

static bool is_awaited(uint16_t code)
{
    return (code & (CODE_KIND | CODE_DECLINES)) == CODE_FOLD;
}

static unsigned backlog(struct stream *stream)
{
    const struct lane *lane = lane_of(stream);
    unsigned burst = stream->burst, room = AWAITED_BURSTS * burst - lane->awaited;
    uint64_t end = min_u64(min_u64(lane->wanted, stream->peer_credit), lane->stable + LIMIT_WINDOW_MAX);
    uint64_t count = 0;

    for (uint64_t offset = lane->next; offset < end && count < burst;) {
        struct span span = seek(lane, WAY_OUT, offset);

        count += min_u64(span.end, end) - min_u64(span.begin, end);
        offset = span.end;
    }
    count = min_u64(count, burst);
    return room < count || lane->member->trouble.fault ? 0 : count;
}

static uint64_t mark_of(const struct lane *lane)
{
    return min_u64(lane->next, lane->lacking);
}

void lane_announce(struct lane *lane)
{
    struct stream *stream = &lane->stream;

    if (!stream->path)
        return;
    uint64_t mark = min_u64(mark_of(lane), stream->peer_credit + (lane->member->bound ? MARK_AHEAD_MAX : 0));
    uint64_t limit = min_u64(lane->wanted + LIMIT_WINDOW_MIN, mark + WANTED_AHEAD_MAX);
    bool awaited =
        stream_news(mark, stream->told_mark, stream->peer_credit - stream->peer_mark, stream->peer_credit) ||
        (limit > stream->told_credit && stream->told_credit < mark + LIMIT_WINDOW_MAX);

    stream_tell(stream, mark, limit,
                lane->member->hurried || (stream->peer_credit < lane->wanted && awaited));
    if (lane->next < min_u64(lane->wanted, stream->peer_credit))
        stream_wake(stream);
}

/* The burst carries the mark that lies beyond it. */
static unsigned take(struct stream *stream, struct piece *pieces, unsigned count)
{
    struct lane *lane = lane_of(stream);
    struct span span = seek(lane, WAY_OUT, lane->next);
    unsigned taken = 0;

    while (taken < count && piece_at(lane, span.begin, &pieces[taken])) {
        lane->awaited += is_awaited(pieces[taken++].code);
        if (++span.begin == span.end)
            span = seek(lane, WAY_OUT, span.begin);
    }
    lane->next = span.begin;
    lane_announce(lane);
    return taken;
}

static bool retake(struct stream *stream, uint32_t low, struct piece *piece)
{
    struct lane *lane = lane_of(stream);
    uint64_t offset = expand_32(low, lane->stable);

    return offset - lane->stable < LIMIT_WINDOW_MAX && piece_at(lane, offset, piece);
}

/* A chunk that fits no run may come from a rank that disagrees, which the switch will explain better. */
static bool unload(struct lane *lane, struct operation *operation, uint64_t offset, const struct piece *piece)
{
    struct stage *stage = &operation->stage;
    uint64_t chunk = chunk_of(lane, operation, offset);
    const struct run *run = runs_at(&stage->runs[WAY_IN], chunk);

    if (!run || run->code != piece->code || cargo_expected(stage, run, chunk) != piece->length) {
        stage->strayed = true;
        return false;
    }
    if (stage->in_place && !keep(lane, operation, offset))
        return false;
    cargo_unload(stage, run, chunk, piece->payload);
    return true;
}

static bool set_aside(struct lane *lane, uint64_t offset, const struct piece *piece)
{
    struct kept **place = &lane->unplanned[offset % LIMIT_WINDOW_MIN];

    if (offset - lane->wanted >= LIMIT_WINDOW_MIN || *place ||
        piece->length > lane->member->layout.chunk_size)
        return false;
    *place = take_spare(lane->member);
    if (*place) {
        (*place)->code = piece->code;
        (*place)->length = piece->length;
        memcpy((*place)->data, piece->payload, piece->length);
    }
    return true;
}

/* False if no rank, however it called, could have caused it. */
static bool place(struct lane *lane, uint64_t offset, const struct piece *piece)
{
    unsigned ring = offset % LIMIT_WINDOW_MAX;

    if (offset - lane->stable >= LIMIT_WINDOW_MAX || bit_get(lane->early, ring))
        return false;
    if (offset >= lane->wanted)
        return set_aside(lane, offset, piece);
    struct operation *operation = operation_at(lane, offset);
    if (offset < lane->lacking && bit_get(lane->received, ring))
        return false;
    if (!operation && !bit_get(lane->received, ring))
        return false;
    if (operation && !unload(lane, operation, offset, piece))
        return true;
    bit_set(lane->early, ring);
    bit_set(lane->received, ring);
    lane->awaited -= lane->awaited && is_awaited(piece->code);
    return true;
}

static void accept_chunk(struct lane *lane, uint64_t offset, const struct piece *piece)
{
    if (!place(lane, offset, piece))
        lane->member->trouble = failure_of(FAULT_MISMATCH, "received data that it had not asked for");
}

static void find_lacking(struct lane *lane)
{
    bulk_publish();
    do {
        while (bit_get(lane->early, lane->lacking % LIMIT_WINDOW_MAX))
            bit_clear(lane->early, lane->lacking++ % LIMIT_WINDOW_MAX);
        lane->lacking = seek(lane, WAY_IN, lane->lacking).begin;
    } while (bit_get(lane->early, lane->lacking % LIMIT_WINDOW_MAX));
    lane->have = max_u64(lane->have, mark_of(lane));
}

static void take_marks(struct lane *lane)
{
    lane->member->bound |= lane->stream.peer_credit > 0;
    lane_release(lane, min_u64(lane->stream.peer_mark, mark_of(lane)));
}

static void receive(struct stream *stream, uint16_t low, uint16_t code, const struct incoming *run,
                    unsigned count)
{
    struct lane *lane = lane_of(stream);

    take_marks(lane);
    uint64_t offset = expand_16(low, lane->stable);
    for (unsigned i = 0; i < count; i++)
        accept_chunk(
            lane, offset + i,
            &(struct piece){run[i].data + WIRE_HEADER_SIZE, 0, run[i].length - WIRE_HEADER_SIZE, code});
    find_lacking(lane);
}

static void heard(struct stream *stream)
{
    struct lane *lane = lane_of(stream);

    take_marks(lane);
    member_advance(lane->member);
    lane_announce(lane);
}

/* A rank that only sends finishes when its last chunk has left. */
static void sent(struct stream *stream)
{
    struct lane *lane = lane_of(stream);

    lane->have = max_u64(lane->have, mark_of(lane));
    member_advance(lane->member);
}

static const struct stream_ops lane_ops = {backlog, take, retake, receive, heard};

void lane_extend(struct lane *lane, struct operation *operation)
{
    uint64_t start = operation->start[lane->index] = lane->wanted;

    lane->wanted = operation->end[lane->index] = offset_of(lane, operation, operation->stage.chunks);
    lane->next = seek(lane, WAY_OUT, lane->next).begin;
    for (uint64_t offset = start; offset < min_u64(start + LIMIT_WINDOW_MIN, lane->wanted); offset++) {
        struct kept **kept = &lane->unplanned[offset % LIMIT_WINDOW_MIN];

        if (*kept)
            accept_chunk(lane, offset, &(struct piece){(*kept)->data, 0, (*kept)->length, (*kept)->code});
        make_spare(lane->member, kept);
    }
    find_lacking(lane);
    lane_announce(lane);
}

void lane_open(struct lane *lane, struct path *path, uint32_t stream, uint64_t start)
{
    lane_release(lane, start);
    memset(lane->early, 0, sizeof lane->early);
    lane->next = seek(lane, WAY_OUT, start).begin;
    lane->lacking = seek(lane, WAY_IN, start).begin;
    lane->awaited = 0;
    lane->stream =
        (struct stream){.ops = &lane_ops, .id = stream, .burst = lane->member->terms.burst, .sent = sent};
    stream_open(&lane->stream, path, start);
    lane_announce(lane);
    stream_greet(&lane->stream);
}

void lane_close(struct lane *lane)
{
    stream_close(&lane->stream);
    for (unsigned i = 0; i < LIMIT_WINDOW_MIN; i++)
        make_spare(lane->member, &lane->unplanned[i]);
}
