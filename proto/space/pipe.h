/* Records in order, both ways, over one stream. They are packed into datagrams of one size, across their
 * ends, so that a backlog leaves as one burst. Each direction is a ring whose slots the reader's mark frees.
 * No heap. One thread owns a pipe. */
#ifndef PROTO_SPACE_PIPE_H
#define PROTO_SPACE_PIPE_H

#include "proto/path.h"
#include "proto/space/record.h"

enum {
    PIPE_CHUNK = 1200, /* fits LIMIT_MTU_MIN, with a trailer */
    PIPE_SLOTS = 32,
    PIPE_RING = PIPE_SLOTS * PIPE_CHUNK,
    PIPE_SPILL = 2, /* slots after a ring that repeat its start, so that no record is cut by its end */
};

struct pipe {
    struct stream stream;
    void (*heard)(struct pipe *pipe); /* there may be more to read, or room to write */

    uint64_t read_slot;
    size_t read_offset;
    uint64_t written;                                     /* a position: slot * PIPE_CHUNK + offset */
    size_t write_offset;                                  /* the same within the ring */
    uint64_t sealed, released, taken;                     /* slots */
    uint16_t in_sizes[PIPE_SLOTS], out_sizes[PIPE_SLOTS]; /* 0 for one that has not arrived */
    uint8_t in[PIPE_RING + PIPE_SPILL * PIPE_CHUNK], out[PIPE_RING + PIPE_SPILL * PIPE_CHUNK];
};

/* Needs no zeroed memory. stream_close() ends it. */
void pipe_open(struct pipe *pipe, struct path *path, uint32_t stream, void (*heard)(struct pipe *pipe));

/* The bytes that can be read in one piece. If a whole record has arrived, they start with it. */
size_t pipe_peek(const struct pipe *pipe, const uint8_t **bytes);
void pipe_consume(struct pipe *pipe, size_t size);

static inline size_t pipe_room(const struct pipe *pipe)
{
    return min_u64(pipe->stream.peer_mark, pipe->taken) * PIPE_CHUNK + PIPE_RING - pipe->written;
}

/* Whether any one record would fit. */
static inline bool pipe_has_room(const struct pipe *pipe)
{
    return pipe_room(pipe) >= RECORD_MAX;
}

static inline void pipe_write(struct pipe *pipe, const struct record *record)
{
    size_t size = record_write(pipe->out + pipe->write_offset, record);

    pipe->written += size;
    pipe->write_offset += size;
    if (pipe->write_offset >= PIPE_RING) {
        pipe->write_offset -= PIPE_RING;
        memcpy(pipe->out, pipe->out + PIPE_RING, pipe->write_offset);
    }
}

/* Ends the datagram being filled, and returns how many have been written. */
uint64_t pipe_seal(struct pipe *pipe);

/* Lets the datagrams before `slot`, a result of pipe_seal(), leave. */
void pipe_release(struct pipe *pipe, uint64_t slot);

/* Shows `revise` the code of every sealed record that has not been released, and lets it change the outcome.
 */
void pipe_revise(struct pipe *pipe, void (*revise)(void *context, uint8_t code, uint8_t *outcome),
                 void *context);

#endif
