/* One end of a combine's stream between a child and its parent: items go out packed into chunks, and chunks
 * come in to be read in order. Both ways work alike: the mark says what has arrived, which frees the
 * sender's copy, and the credit says what there is memory for. Hosts and switches share it; it belongs to the
 * thread of its path.
 *
 * Outwards freed <= taken <= sealed. Inwards consumed <= received <= credit. */
#ifndef PROTO_COMBINE_DUCT_H
#define PROTO_COMBINE_DUCT_H

#include "proto/combine/item.h"
#include "proto/path.h"

enum {
    DUCT_WINDOW_MAX = 256
};

/* The memory for one chunk. */
struct sheet {
    struct list spare;    /* while it is not in use */
    struct sheet **place; /* while it is: the one pointer to it, so that it can be moved */
    uint64_t length;
    uint8_t bytes[];
};

/* The sheets that some ducts share. Their owner sees to it that these never run out. */
struct stock {
    struct list spare;
    uint8_t *fresh; /* where to cut more, so that a host touches no more memory than it needs */
    size_t stride;
};

struct duct {
    struct stream stream;
    struct stock *stock;
    const struct recipe *recipe;
    struct addressing outward, inward;
    unsigned chunk_size;
    unsigned room;    /* bytes left in the chunk that is being filled; 0 if there is none */
    unsigned allowed; /* chunks that it may hold on their way out */
    uint64_t freed, taken, sealed, bytes_sealed;
    uint64_t consumed, received, credit;
    uint64_t wanted; /* how far the peer had sealed when it last sent */
    struct sheet *out[DUCT_WINDOW_MAX], *in[DUCT_WINDOW_MAX];
};

/* Chunks, each way. */
static inline unsigned duct_window(unsigned chunk_size)
{
    return chunk_size > 4096 ? DUCT_WINDOW_MAX / 2 : DUCT_WINDOW_MAX;
}

static inline size_t sheet_size(unsigned chunk_size)
{
    return sizeof(struct sheet) + chunk_size + ITEM_SLACK;
}

/* Three of its stream's operations. */
unsigned duct_backlog(struct stream *stream);
unsigned duct_take(struct stream *stream, struct piece *pieces, unsigned count);
bool duct_retake(struct stream *stream, uint32_t offset, struct piece *piece);

/* Frees what the peer has. False if it claims more than was sent. */
bool duct_heard(struct duct *duct);

/* Whether the peer had the right to send this chunk, whose whole offset it gives. */
bool duct_expects(struct duct *duct, uint16_t low_offset, uint16_t code, size_t length, uint64_t *offset);

/* Copies a chunk that was expected. */
void duct_keep(struct duct *duct, uint64_t offset, const uint8_t *bytes, size_t length);

/* Lets go of the first chunk, whether that was kept or read where it arrived. */
void duct_consume(struct duct *duct);

/* Tells the peer what has arrived, and raises its credit. */
void duct_tell(struct duct *duct, uint64_t credit);

/* Writes an item that ends what there is to say for now, and sends its chunk however short that is. */
bool duct_put_last(struct duct *duct, enum item_head head);

bool duct_put_tally(struct duct *duct, unsigned receiver, uint64_t sent, uint64_t merged);
bool duct_put_across(struct duct *duct, const struct item *item);

/* Chunks on their way out, with the one that is being filled. */
static inline unsigned duct_held(const struct duct *duct)
{
    return (unsigned)(duct->sealed - duct->freed) + (duct->room > 0);
}

/* False if there is no room until the peer has taken more. */
static inline bool duct_put(struct duct *duct, const struct item *item)
{
    if (item_size_bound(item, duct->recipe) >= duct->room)
        return duct_put_across(duct, item);
    uint8_t *at = duct->out[duct->sealed % DUCT_WINDOW_MAX]->bytes + duct->chunk_size - duct->room;
    duct->room -= item_write(at, item, duct->recipe, duct->outward) - at;
    return true;
}

#endif
