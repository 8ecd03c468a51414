#include "proto/space/pipe.h"

_Static_assert(RECORD_MAX <= PIPE_SPILL * PIPE_CHUNK, "a record must fit the spill");
_Static_assert(PIPE_CHUNK + WIRE_HEADER_SIZE + WIRE_TRAILER_SIZE + WIRE_IP_UDP_SIZE <= LIMIT_MTU_MIN,
               "a chunk must fit any MTU");

static struct pipe *pipe_of(struct stream *stream)
{
    return container_of(stream, struct pipe, stream);
}

static uint16_t out_size(const struct pipe *pipe, uint64_t slot)
{
    return pipe->out_sizes[slot % PIPE_SLOTS];
}

static struct piece piece_of(const struct pipe *pipe, uint64_t slot)
{
    return (struct piece){.payload = pipe->out + slot % PIPE_SLOTS * PIPE_CHUNK,
                          .offset = (uint32_t)slot,
                          .length = out_size(pipe, slot)};
}

static unsigned backlog(struct stream *stream)
{
    return (unsigned)(pipe_of(stream)->released - pipe_of(stream)->taken);
}

static unsigned take(struct stream *stream, struct piece *pieces, unsigned count)
{
    struct pipe *pipe = pipe_of(stream);

    for (unsigned i = 0; i < count; i++)
        pieces[i] = piece_of(pipe, pipe->taken++);
    return count;
}

static bool retake(struct stream *stream, uint32_t offset, struct piece *piece)
{
    uint64_t slot = expand_32(offset, pipe_of(stream)->taken);

    if (slot < stream->peer_mark)
        return false;
    *piece = piece_of(pipe_of(stream), slot);
    return true;
}

static void receive(struct stream *stream, uint16_t offset, uint16_t code, const struct incoming *run,
                    unsigned count)
{
    struct pipe *pipe = pipe_of(stream);

    (void)code;
    for (unsigned i = 0; i < count; i++) {
        uint64_t slot = expand_16((uint16_t)(offset + i), pipe->read_slot);
        size_t index = slot % PIPE_SLOTS, size = run[i].length - WIRE_HEADER_SIZE;
        bool allowed = slot - pipe->read_slot < PIPE_SLOTS && !pipe->in_sizes[index];

        if (!allowed || size == 0 || size > PIPE_CHUNK) {
            counter_add(&stream->path->config.drops[allowed ? WIRE_DROP_PAYLOAD : WIRE_DROP_WINDOW], 1);
            continue;
        }
        memcpy(pipe->in + index * PIPE_CHUNK, run[i].data + WIRE_HEADER_SIZE, size);
        if (index < PIPE_SPILL)
            memcpy(pipe->in + PIPE_RING + index * PIPE_CHUNK, run[i].data + WIRE_HEADER_SIZE, size);
        pipe->in_sizes[index] = (uint16_t)size;
    }
}

static void heard(struct stream *stream)
{
    pipe_of(stream)->heard(pipe_of(stream));
}

static const struct stream_ops pipe_ops = {
    .backlog = backlog, .take = take, .retake = retake, .receive = receive, .heard = heard};

void pipe_open(struct pipe *pipe, struct path *path, uint32_t stream, void (*on_heard)(struct pipe *pipe))
{
    memset(pipe, 0, offsetof(struct pipe, in));
    pipe->heard = on_heard;
    pipe->stream = (struct stream){.ops = &pipe_ops, .id = stream, .burst = PIPE_SLOTS};
    stream_open(&pipe->stream, path, 0);
}

size_t pipe_peek(const struct pipe *pipe, const uint8_t **bytes)
{
    size_t first = pipe->read_slot % PIPE_SLOTS, size = 0;
    size_t end = min_u64(first + PIPE_SLOTS, PIPE_SLOTS + PIPE_SPILL);

    for (size_t index = first; index < end && size == (index - first) * PIPE_CHUNK; index++)
        size += pipe->in_sizes[index % PIPE_SLOTS];
    *bytes = pipe->in + first * PIPE_CHUNK + pipe->read_offset;
    return size - pipe->read_offset;
}

void pipe_consume(struct pipe *pipe, size_t size)
{
    pipe->read_offset += size;
    for (uint16_t *slot_size;
         *(slot_size = &pipe->in_sizes[pipe->read_slot % PIPE_SLOTS]) && pipe->read_offset >= *slot_size;
         pipe->read_slot++) {
        pipe->read_offset -= *slot_size;
        *slot_size = 0;
    }
    /* The writer is in no hurry to hear of it until half of its ring is spent. */
    uint64_t credit = pipe->read_slot + PIPE_SLOTS;
    stream_tell(&pipe->stream, pipe->read_slot, credit,
                credit - max_u64(pipe->stream.told_credit, PIPE_SLOTS) >= PIPE_SLOTS / 2);
}

uint64_t pipe_seal(struct pipe *pipe)
{
    uint64_t slot = pipe->written / PIPE_CHUNK;
    size_t size = pipe->written % PIPE_CHUNK;

    for (; pipe->sealed < slot; pipe->sealed++)
        pipe->out_sizes[pipe->sealed % PIPE_SLOTS] = PIPE_CHUNK;
    if (size) {
        pipe->out_sizes[pipe->sealed++ % PIPE_SLOTS] = (uint16_t)size;
        pipe->written = pipe->sealed * PIPE_CHUNK;
        pipe->write_offset = pipe->written % PIPE_RING;
    }
    return pipe->sealed;
}

void pipe_release(struct pipe *pipe, uint64_t slot)
{
    if (slot > pipe->released) {
        pipe->released = slot;
        stream_wake(&pipe->stream);
    }
}

void pipe_revise(struct pipe *pipe, void (*revise)(void *context, uint8_t code, uint8_t *outcome),
                 void *context)
{
    for (uint64_t at = pipe->released * PIPE_CHUNK; at < pipe->sealed * PIPE_CHUNK;) {
        if (at % PIPE_CHUNK == out_size(pipe, at / PIPE_CHUNK)) {
            at += PIPE_CHUNK - at % PIPE_CHUNK;
            continue;
        }
        revise(context, pipe->out[(at + 2) % PIPE_RING], &pipe->out[(at + 3) % PIPE_RING]);
        at += record_size(pipe->out[at % PIPE_RING], pipe->out[(at + 1) % PIPE_RING]);
    }
}
