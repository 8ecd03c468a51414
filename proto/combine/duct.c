#include "proto/combine/duct.h"

static struct duct *duct_of(struct stream *stream)
{
    return container_of(stream, struct duct, stream);
}

/* The newest spare is the likeliest to be in the cache. */
static struct sheet *draw(struct stock *stock, struct sheet **place)
{
    if (list_empty(&stock->spare)) {
        *place = (struct sheet *)stock->fresh;
        stock->fresh += stock->stride;
    } else {
        *place = container_of(stock->spare.previous, struct sheet, spare);
        list_remove(&(*place)->spare);
    }
    (*place)->place = place;
    return *place;
}

static void put_back(struct stock *stock, struct sheet **place)
{
    list_push(&stock->spare, &(*place)->spare);
    (*place)->place = NULL;
    *place = NULL;
}

static void seal(struct duct *duct, unsigned length)
{
    duct->out[duct->sealed++ % DUCT_WINDOW_MAX]->length = length;
    duct->bytes_sealed += length;
    duct->room = 0;
    stream_wake(&duct->stream);
}

/* Chunks are padded to one length so that a burst of them is one send. */
bool duct_put_across(struct duct *duct, const struct item *item)
{
    uint8_t bytes[ITEM_SIZE_MAX + ITEM_SLACK];
    unsigned size = item_write(bytes, item, duct->recipe, duct->outward) - bytes;

    if (duct->room && size > duct->room) {
        memset(duct->out[duct->sealed % DUCT_WINDOW_MAX]->bytes + duct->chunk_size - duct->room, ITEM_PAD,
               duct->room);
        seal(duct, duct->chunk_size);
    }
    if (!duct->room) {
        if (duct_held(duct) >= duct->allowed)
            return false;
        draw(duct->stock, &duct->out[duct->sealed % DUCT_WINDOW_MAX]);
        duct->room = duct->chunk_size;
    }
    memcpy(duct->out[duct->sealed % DUCT_WINDOW_MAX]->bytes + duct->chunk_size - duct->room, bytes, size);
    duct->room -= size;
    if (!duct->room)
        seal(duct, duct->chunk_size);
    return true;
}

bool duct_put_last(struct duct *duct, enum item_head head)
{
    if (!duct_put(duct, &(struct item){.head = head, .values = (uint64_t[ITEM_NUMBERS]){0}}))
        return false;
    if (duct->room)
        seal(duct, duct->chunk_size - duct->room);
    return true;
}

bool duct_put_tally(struct duct *duct, unsigned receiver, uint64_t sent, uint64_t merged)
{
    return (!sent && !merged) || duct_put(duct, &(struct item){.head = ITEM_TALLY,
                                                               .receiver = receiver,
                                                               .values = (uint64_t[]){sent, merged}});
}

unsigned duct_backlog(struct stream *stream)
{
    const struct duct *duct = duct_of(stream);

    return (unsigned)(min_u64(duct->sealed, stream->peer_credit) - duct->taken);
}

static struct piece piece_at(const struct duct *duct, uint64_t offset)
{
    const struct sheet *sheet = duct->out[offset % DUCT_WINDOW_MAX];

    return (struct piece){sheet->bytes, (uint32_t)offset, (uint16_t)sheet->length, (uint16_t)duct->sealed};
}

unsigned duct_take(struct stream *stream, struct piece *pieces, unsigned count)
{
    struct duct *duct = duct_of(stream);

    for (unsigned i = 0; i < count; i++)
        pieces[i] = piece_at(duct, duct->taken++);
    return count;
}

bool duct_retake(struct stream *stream, uint32_t offset, struct piece *piece)
{
    const struct duct *duct = duct_of(stream);
    uint64_t whole = expand_32(offset, duct->taken);

    if (whole >= duct->freed)
        *piece = piece_at(duct, whole);
    return whole >= duct->freed;
}

bool duct_heard(struct duct *duct)
{
    if (duct->stream.peer_mark > duct->taken)
        return false;
    while (duct->freed < duct->stream.peer_mark)
        put_back(duct->stock, &duct->out[duct->freed++ % DUCT_WINDOW_MAX]);
    if (duct_backlog(&duct->stream))
        stream_wake(&duct->stream);
    return true;
}

bool duct_expects(struct duct *duct, uint16_t low_offset, uint16_t code, size_t length, uint64_t *offset)
{
    uint64_t wanted = expand_16(code, duct->received);

    if ((int64_t)(wanted - duct->wanted) > 0)
        duct->wanted = wanted;
    *offset = expand_16(low_offset, duct->received);
    return *offset >= duct->received && *offset < duct->credit && !duct->in[*offset % DUCT_WINDOW_MAX] &&
           length > 0 && length <= duct->chunk_size;
}

static void count_arrivals(struct duct *duct)
{
    while (duct->received < duct->credit && duct->in[duct->received % DUCT_WINDOW_MAX])
        duct->received++;
}

void duct_keep(struct duct *duct, uint64_t offset, const uint8_t *bytes, size_t length)
{
    struct sheet *sheet = draw(duct->stock, &duct->in[offset % DUCT_WINDOW_MAX]);

    sheet->length = length;
    memcpy(sheet->bytes, bytes, length);
    count_arrivals(duct);
}

void duct_consume(struct duct *duct)
{
    struct sheet **place = &duct->in[duct->consumed++ % DUCT_WINDOW_MAX];

    if (*place) {
        put_back(duct->stock, place);
    } else {
        duct->received++;
        count_arrivals(duct);
    }
}

void duct_tell(struct duct *duct, uint64_t credit)
{
    duct->credit = max_u64(duct->credit, credit);
    stream_tell(&duct->stream, duct->received, duct->credit, true);
}
