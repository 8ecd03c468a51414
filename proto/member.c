#include "proto/member.h"

#include "proto/bulk.h"
#include "proto/reduce.h"

#include <stdlib.h>

enum {
    /* Results clock contributions out at this distance. It is well short of the switch's window, so that
     * marks ride on data and a repair is done before credit runs out. */
    AWAITED_BURSTS = 4,
    BULK_BYTES = 4 << 20,
    WANTED_AHEAD_MAX = 8 * LIMIT_WINDOW_MAX,
};

/* A chunk as it is sent, copied because it opens an operation or its source is no longer ours. */
struct kept {
    struct kept *next_spare;
    uint16_t length, code;
    _Alignas(16) uint8_t data[];
};

/* The part of an operation's buffers that one chunk covers. */
struct extent {
    uint64_t begin;
    unsigned length, prefix;
};

static struct lane *lane_of(struct stream *stream)
{
    return container_of(stream, struct lane, stream);
}

/* Runs of one burst go to the lanes in turn. */
static void lay_out(struct member *member, struct operation *operation)
{
    unsigned chunk_size = member->layout.chunk_size, burst = member->burst;
    uint64_t chunks = (operation->bytes + CALL_DESCRIPTOR_SIZE + chunk_size - 1) / chunk_size;
    uint64_t round = (uint64_t)burst * member->layout.lanes, rest = chunks % round;

    for (unsigned i = 0; i < member->layout.lanes; i++) {
        uint64_t extra = min_u64(rest, burst);

        operation->start[i] = member->lanes[i].wanted;
        operation->end[i] = member->lanes[i].wanted += chunks / round * burst + extra;
        rest -= extra;
    }
}

static struct extent extent_of(const struct lane *lane, const struct operation *operation, uint64_t offset)
{
    const struct member *member = lane->member;
    uint64_t chunk = offset - operation->start[lane->index];

    if (member->layout.lanes > 1)
        chunk = (chunk / member->burst * member->layout.lanes + lane->index) * member->burst +
                chunk % member->burst;
    unsigned prefix = chunk == 0 ? CALL_DESCRIPTOR_SIZE : 0;
    uint64_t begin = chunk * member->layout.chunk_size + prefix - CALL_DESCRIPTOR_SIZE;
    return (struct extent){begin, min_u64(member->layout.chunk_size - prefix, operation->bytes - begin),
                           prefix};
}

/* NULL if the operation has finished. */
static struct operation *operation_at(const struct lane *lane, uint64_t offset)
{
    list_each (struct operation, operation, &lane->member->operations, queue) {
        if (offset < operation->end[lane->index])
            return offset >= operation->start[lane->index] ? operation : NULL;
    }
    return NULL;
}

static struct kept *keep(struct lane *lane, const struct operation *operation, uint64_t offset)
{
    struct member *member = lane->member;
    struct kept **place = &lane->kept[offset % LIMIT_WINDOW_MAX];

    if (*place)
        return *place;
    struct kept *kept = member->spare;
    if (kept)
        member->spare = kept->next_spare;
    else
        kept = malloc(sizeof *kept + member->layout.chunk_size);
    if (!kept) {
        member->trouble = failure_of(FAULT_SYSTEM, "ran out of memory");
        return NULL;
    }
    struct extent extent = extent_of(lane, operation, offset);
    kept->length = extent.prefix + extent.length;
    kept->code = call_code(&operation->call) | (extent.prefix ? CALL_OPENS : 0);
    if (extent.prefix)
        call_write(&operation->call, kept->data);
    if (extent.length)
        memcpy(kept->data + extent.prefix, operation->input + extent.begin, extent.length);
    return *place = kept;
}

static void release(struct lane *lane, uint64_t end)
{
    for (; lane->stable < end; lane->stable++) {
        struct kept **place = &lane->kept[lane->stable % LIMIT_WINDOW_MAX];

        if (*place) {
            (*place)->next_spare = lane->member->spare;
            lane->member->spare = *place;
            *place = NULL;
        }
    }
}

static bool piece_at(struct lane *lane, uint64_t offset, struct piece *piece)
{
    const struct kept *kept = lane->kept[offset % LIMIT_WINDOW_MAX];

    if (!kept) {
        const struct operation *operation = operation_at(lane, offset);
        struct extent extent = extent_of(lane, operation, offset);

        if (!extent.prefix) {
            *piece = (struct piece){operation->input + extent.begin, (uint32_t)offset, extent.length,
                                    call_code(&operation->call)};
            return true;
        }
        kept = keep(lane, operation, offset);
    }
    if (kept)
        *piece = (struct piece){kept->data, (uint32_t)offset, kept->length, kept->code};
    return kept;
}

static unsigned backlog(struct stream *stream)
{
    const struct lane *lane = lane_of(stream);
    unsigned burst = lane->member->burst, room = AWAITED_BURSTS * burst - lane->awaited;
    uint64_t end = min_u64(min_u64(lane->wanted, stream->peer_credit), lane->stable + LIMIT_WINDOW_MAX);

    if (end <= lane->next || room < min_u64(end - lane->next, burst))
        return 0;
    return min_u64(end - lane->next, room);
}

static unsigned take(struct stream *stream, struct piece *pieces, unsigned count)
{
    struct lane *lane = lane_of(stream);
    unsigned taken = 0;

    while (taken < count && piece_at(lane, lane->next + taken, &pieces[taken]))
        taken++;
    lane->next += taken;
    lane->awaited += taken;
    return taken;
}

static bool retake(struct stream *stream, uint32_t low, struct piece *piece)
{
    struct lane *lane = lane_of(stream);
    uint64_t offset = expand_32(low, lane->next);

    return offset >= lane->confirmed && piece_at(lane, offset, piece);
}

static void write_output(const struct lane *lane, const struct operation *operation, struct extent extent,
                         const uint8_t *result)
{
    const struct member *member = lane->member;

    if (operation->bytes < BULK_BYTES) {
        memcpy(operation->output + extent.begin, result, extent.length);
        return;
    }
    /* The chunk that this result will clock out. */
    uint64_t soon = extent.begin + (uint64_t)AWAITED_BURSTS * member->burst * member->layout.lanes *
                                       member->layout.chunk_size;
    bulk_copy(operation->output + extent.begin, result, extent.length,
              operation->input + min_u64(soon, operation->bytes - extent.length));
}

/* False if the result does not fit what was sent. */
static bool place_result(struct lane *lane, uint64_t offset, uint16_t code, const struct incoming *result)
{
    if (offset < lane->confirmed || offset >= lane->next || bit_get(lane->early, offset % LIMIT_WINDOW_MAX))
        return false;
    const struct operation *operation = operation_at(lane, offset);
    if (operation) {
        struct extent extent = extent_of(lane, operation, offset);

        if (result->length != WIRE_HEADER_SIZE + extent.prefix + extent.length ||
            (code & ~CALL_OPENS) != call_code(&operation->call))
            return false;
        if (operation->input == operation->output && !keep(lane, operation, offset))
            return true;
        if (extent.length)
            write_output(lane, operation, extent, result->data + WIRE_HEADER_SIZE + extent.prefix);
    }
    bit_set(lane->early, offset % LIMIT_WINDOW_MAX);
    lane->awaited--;
    return true;
}

static bool is_complete(const struct member *member, const struct operation *operation)
{
    for (unsigned i = 0; i < member->layout.lanes; i++) {
        if (member->lanes[i].have < operation->end[i])
            return false;
    }
    return true;
}

static bool keep_unstable(struct member *member, const struct operation *operation)
{
    for (unsigned i = 0; i < member->layout.lanes; i++) {
        struct lane *lane = &member->lanes[i];

        for (uint64_t offset = max_u64(lane->stable, operation->start[i]); offset < operation->end[i];
             offset++) {
            if (!keep(lane, operation, offset))
                return false;
        }
    }
    return true;
}

/* In order only: after a call on which the ranks disagree, later chunks may meet the wrong partners. */
static void finish_complete(struct member *member)
{
    list_each (struct operation, operation, &member->operations, queue) {
        if (!is_complete(member, operation) || !keep_unstable(member, operation))
            break;
        list_remove(&operation->queue);
        operation->finish(operation, NULL);
    }
}

static void receive(struct stream *stream, uint16_t low, uint16_t code, const struct incoming *run,
                    unsigned count)
{
    struct lane *lane = lane_of(stream);
    uint64_t offset = expand_16(low, lane->confirmed);

    lane->member->bound = true;
    for (unsigned i = 0; i < count; i++) {
        if (!place_result(lane, offset + i, code, &run[i]))
            lane->member->trouble = failure_of(FAULT_MISMATCH, "received a result that it had not asked for");
    }
    bulk_publish();
    while (bit_get(lane->early, lane->confirmed % LIMIT_WINDOW_MAX))
        bit_clear(lane->early, lane->confirmed++ % LIMIT_WINDOW_MAX);
    lane->have = max_u64(lane->have, lane->confirmed);
}

static void announce(struct lane *lane)
{
    struct stream *stream = &lane->stream;

    if (!stream->path)
        return;
    stream_tell(stream, lane->confirmed, min_u64(lane->wanted, lane->confirmed + WANTED_AHEAD_MAX),
                lane->member->hurried || stream_starved(stream->peer_credit, lane->next, lane->wanted));
    if (lane->next < lane->wanted)
        stream_wake(stream);
}

static void heard(struct stream *stream)
{
    struct lane *lane = lane_of(stream);

    release(lane, min_u64(stream->peer_mark, lane->confirmed));
    finish_complete(lane->member);
    announce(lane);
}

static const struct stream_ops lane_ops = {backlog, take, retake, receive, heard};

void member_init(struct member *member)
{
    *member = (struct member){0};
    list_init(&member->operations);
}

static void free_spares(struct member *member)
{
    while (member->spare) {
        struct kept *kept = member->spare;

        member->spare = kept->next_spare;
        free(kept);
    }
}

static void free_lanes(struct member *member)
{
    for (unsigned i = 0; i < member->layout.lanes; i++)
        release(&member->lanes[i], member->lanes[i].stable + LIMIT_WINDOW_MAX);
    free_spares(member);
    free(member->lanes);
    member->lanes = NULL;
    member->layout.lanes = 0;
}

static bool adopt_layout(struct member *member, const struct layout *layout)
{
    free_lanes(member);
    member->lanes = calloc(layout->lanes, sizeof *member->lanes);
    if (!member->lanes)
        return false;
    member->layout = *layout;
    member->burst = wire_burst_size(layout->chunk_size);
    for (unsigned i = 0; i < layout->lanes; i++) {
        member->lanes[i].member = member;
        member->lanes[i].index = i;
    }
    list_each (struct operation, operation, &member->operations, queue)
        lay_out(member, operation);
    return true;
}

static bool can_replay(const struct member *member, const struct seal *seal)
{
    if (seal->layout.shape != member->layout.shape || seal->layout.chunk_size != member->layout.chunk_size ||
        seal->layout.lanes != member->layout.lanes)
        return false;
    for (unsigned i = 0; i < member->layout.lanes; i++) {
        if (seal->start[i] < member->lanes[i].stable || seal->start[i] > member->lanes[i].have)
            return false;
    }
    return true;
}

void member_start(struct member *member, const struct seal *seal, struct path *const *paths)
{
    if (!member->bound && !adopt_layout(member, &seal->layout)) {
        member->trouble = failure_of(FAULT_SYSTEM, "ran out of memory");
        return;
    }
    if (!can_replay(member, seal)) {
        member->trouble = failure_of(FAULT_MISMATCH, "was asked to replay data that it does not have");
        return;
    }
    for (unsigned i = 0; i < member->layout.lanes; i++) {
        struct lane *lane = &member->lanes[i];

        release(lane, seal->start[i]);
        lane->next = lane->confirmed = seal->start[i];
        lane->awaited = 0;
        memset(lane->early, 0, sizeof lane->early);
        lane->stream = (struct stream){.ops = &lane_ops, .id = seal->stream, .burst = member->burst};
        stream_open(&lane->stream, paths[i], seal->start[i]);
        announce(lane);
        stream_greet(&lane->stream);
    }
}

void member_stop(struct member *member)
{
    for (unsigned i = 0; i < member->layout.lanes; i++)
        stream_close(&member->lanes[i].stream);
}

void member_abandon(struct member *member, const struct failure *failure)
{
    member_stop(member);
    free_lanes(member);
    while (!list_empty(&member->operations)) {
        struct operation *operation = container_of(list_pop(&member->operations), struct operation, queue);

        operation->finish(operation, failure);
    }
}

void member_submit(struct member *member, struct operation *operation)
{
    operation->bytes = operation->call.count * reduce_type_size(operation->call.type);
    lay_out(member, operation);
    list_init(&operation->queue);
    list_append(&member->operations, &operation->queue);
    for (unsigned i = 0; i < member->layout.lanes; i++)
        announce(&member->lanes[i]);
}

void member_hurry(struct member *member)
{
    member->hurried = true;
    for (unsigned i = 0; i < member->layout.lanes; i++)
        announce(&member->lanes[i]);
}

bool member_settled(const struct member *member)
{
    for (unsigned i = 0; i < member->layout.lanes; i++) {
        if (member->lanes[i].stable < member->lanes[i].wanted)
            return false;
    }
    return true;
}

void member_trim(struct member *member)
{
    if (member_settled(member))
        free_spares(member);
}
