/* What a path does with arrivals: it suppresses duplicates, and learns what has arrived or was lost. */
#include "proto/path.h"

enum {
    /* Sequence numbers travel as 16 bits. In a packet at most this far behind the newest they can be
     * off by no more than this and two spans, so they expand rightly. */
    STALE_PACKETS = 8192,
    REORDER_PACKETS = 3,
    REPORT_FIXED = WIRE_HEADER_SIZE + 8,
};

struct progress {
    unsigned count;
    const struct flight *newest; /* of those sent only once */
};

static unsigned drop(struct path *path, enum wire_drop reason)
{
    counter_add(&path->config.drops[reason], 1);
    return 1;
}

static void note_arrival(struct path *path, struct flight *flight, struct progress *progress)
{
    if (flight->state == FLIGHT_ARRIVED)
        return;
    if (flight->state == FLIGHT_LOST)
        path->lost--;
    else
        path->in_flight--;
    if (flight->state == FLIGHT_SENT)
        progress->newest = flight;
    flight->state = FLIGHT_ARRIVED;
    progress->count++;
}

static uint64_t age(const struct flight *flight, uint64_t now)
{
    return (uint32_t)((uint32_t)(now / MICROSECOND) - flight->sent_us) * MICROSECOND;
}

/* A report is a whole picture of the receiver, so what it lacks was lost unless it was overtaken. */
static void read_report(struct path *path, const struct incoming *in, struct progress *progress, uint64_t now)
{
    const uint8_t *bits = in->data + REPORT_FIXED;
    uint64_t bit_count = (uint64_t)(in->length - REPORT_FIXED) * 8;
    uint64_t saw = min_u64(wire_load_word(in->data, WIRE_HEADER_SIZE / 8), path->next_packet);

    path->peer_saw = max_u64(path->peer_saw, saw);
    for (uint64_t i = 0; i < path->next_sequence - path->unacknowledged; i++) {
        struct flight *flight = path_flight(path, path->unacknowledged + i);
        uint64_t packet = expand_32(flight->packet, path->next_packet);

        if (i < bit_count && bits[i / 8] >> i % 8 & 1) {
            note_arrival(path, flight, progress);
        } else if (flight->state <= FLIGHT_RESENT && packet < saw &&
                   (packet + REORDER_PACKETS < saw || age(flight, now) >= path->congestion.round_trip)) {
            flight->state = FLIGHT_LOST;
            path->in_flight--;
            path->lost++;
            congestion_loss(&path->congestion, packet, path->next_packet);
        }
        if (flight->state != FLIGHT_SENT)
            path->disturbed_end = path->unacknowledged + i + 1;
    }
}

static void read_acknowledgement(struct path *path, const struct wire_header *header,
                                 const struct incoming *in, uint64_t now)
{
    uint64_t ack = expand_16(header->ack, path->unacknowledged);
    struct progress progress = {0};

    if (ack < path->unacknowledged || ack > path->next_sequence)
        return;
    if (ack > path->unacknowledged) {
        path->stuck = 0;
        path->probes = 0;
    }
    /* Where no report has singled any out, they are all simply in flight. */
    if (path->unacknowledged < ack && path->unacknowledged >= path->disturbed_end) {
        progress = (struct progress){ack - path->unacknowledged, path_flight(path, ack - 1)};
        path->in_flight -= progress.count;
        path->unacknowledged = ack;
    }
    while (path->unacknowledged < ack)
        note_arrival(path, path_flight(path, path->unacknowledged++), &progress);
    if (header->kind == WIRE_ACK)
        read_report(path, in, &progress, now);

    if (progress.newest) {
        path->peer_saw = max_u64(path->peer_saw, expand_32(progress.newest->packet, path->next_packet) + 1);
        if (!(header->flags & WIRE_LATE_ACK)) {
            congestion_sample(&path->congestion, age(progress.newest, now));
            histogram_add(&path->meter.round_trips, age(progress.newest, now), progress.count);
        }
    }
    counter_add(&path->meter.tx_arrived, progress.count);
    if (header->flags & WIRE_ECN_ECHO && path->peer_saw > 0)
        congestion_mark(&path->congestion, path->peer_saw - 1, path->next_packet);
    else if (progress.count && path->window_used && path->congestion.window < path->config.window)
        congestion_grow(&path->congestion, progress.count);
    if (progress.count)
        path->probe_at = NEVER; /* path_send() starts it afresh */
}

static bool same_source(const struct incoming *first, const struct incoming *next)
{
    return next->length >= WIRE_HEADER_SIZE && next->shard == first->shard && next->ip == first->ip &&
           next->udp_port == first->udp_port;
}

/* How many datagrams from the first on differ only by counting up. */
static unsigned run_length(const struct wire_header *header, const struct incoming *in, unsigned count)
{
    uint64_t connection = wire_load_word(in->data, 0), numbers = wire_load_word(in->data, 1);
    uint64_t place = wire_load_word(in->data, 2), marks = wire_load_word(in->data, 3);
    unsigned before_wrap = UINT16_MAX + 1 - max_u64(header->sequence, header->offset);
    unsigned length = 1;

    count = min_u64(min_u64(count, LIMIT_BURST), before_wrap);
    for (; length < count; length++) {
        const struct incoming *next = &in[length];

        if (!incoming_alike(in, next) || wire_load_word(next->data, 0) != connection ||
            wire_load_word(next->data, 1) != numbers + length * UINT64_C(0x10001) ||
            wire_load_word(next->data, 2) != place + length || wire_load_word(next->data, 3) != marks)
            break;
    }
    return length;
}

static bool is_duplicate(const struct path *path, uint64_t sequence)
{
    return (int64_t)(sequence - path->expected) < 0 ||
           (sequence < path->received_end && bit_get(path->arrived, sequence % PATH_DATA_SPAN));
}

static void record(struct path *path, uint64_t sequence, unsigned count)
{
    if (sequence == path->expected && path->expected == path->received_end) {
        path->expected = path->received_end = sequence + count;
        return;
    }
    for (unsigned i = 0; i < count; i++)
        bit_set(path->arrived, (sequence + i) % PATH_DATA_SPAN);
    path->received_end = max_u64(path->received_end, sequence + count);
    while (bit_get(path->arrived, path->expected % PATH_DATA_SPAN))
        bit_clear(path->arrived, path->expected++ % PATH_DATA_SPAN);
    path->report_due = true;
}

static void deliver(struct stream *stream, const struct wire_header *header, const struct incoming *run,
                    unsigned count)
{
    uint64_t mark = expand_32(header->mark, stream->peer_mark);

    if ((int64_t)(mark - stream->peer_mark) > 0)
        stream->peer_mark = mark;
    if ((int64_t)(mark + header->credit - stream->peer_credit) > 0)
        stream->peer_credit = mark + header->credit;
    if (header->kind == WIRE_DATA)
        stream->ops->receive(stream, header->offset, header->code, run, count);
    stream->ops->heard(stream);
}

/* Nothing marks a repair as one. It fills a hole; or the last datagrams were lost, and it follows a probe and
 * asks for an answer. */
static void meter_data(struct stream *stream, const struct wire_header *header, uint64_t sequence,
                       const struct incoming *run, unsigned count)
{
    struct path *path = stream->path;

    counter_add(&path->meter.rx_bytes, (uint64_t)count * run->length);
    if (!(header->flags & WIRE_ACK_NOW)) {
        path->tail_lost = 0;
    } else if (header->packet + 1 == path->packet_end) {
        unsigned repairs = sequence < path->received_end ? count : min_u64(count, path->tail_lost);

        path->tail_lost -= min_u64(repairs, path->tail_lost);
        counter_add(&stream->repaired, repairs);
    }
}

static unsigned receive_sequenced(struct path *path, const struct wire_header *header,
                                  const struct incoming *in, unsigned count, uint64_t now)
{
    uint64_t sequence = expand_16(header->sequence, path->expected);
    int64_t room = (int64_t)(path->expected + path->config.span - sequence);

    if (is_duplicate(path, sequence)) {
        path->report_due = true;
        return drop(path, WIRE_DROP_DUPLICATE);
    }
    if (room <= 0)
        return drop(path, WIRE_DROP_WINDOW);

    /* Left unacknowledged, it comes again if its stream is about to open, and as a VOID if not. */
    struct stream *stream = path_find(path, header->stream);
    if (!stream && header->kind != WIRE_VOID)
        return drop(path, WIRE_DROP_STREAM);

    bool may_run = header->kind == WIRE_DATA && sequence >= path->received_end;
    unsigned length = may_run ? run_length(header, in, min_u64(count, room)) : 1;

    if (header->kind == WIRE_DATA)
        meter_data(stream, header, sequence, in, length);
    path->packet_end = max_u64(path->packet_end, header->packet + length);
    record(path, sequence, length);
    path->ack_at = min_u64(path->ack_at, now + PATH_DELAY);
    path->ack_asked |= header->flags & WIRE_ACK_NOW || path->congested;
    if (header->kind != WIRE_VOID)
        deliver(stream, header, in, length);
    return length;
}

/* The first packets may have come before the path was there to take them. */
static void meter_order(struct path *path, const struct wire_header *header)
{
    if (header->packet < path->packet_end) {
        counter_add(&path->meter.overtaken, 1);
    } else if (path->packet_end) {
        unsigned gap = min_u64(header->packet - path->packet_end, STALE_PACKETS);

        counter_add(&path->meter.skipped, gap);
        path->tail_lost += header->kind == WIRE_ACK ? gap : 0;
    }
}

static unsigned receive_clear(struct path *path, const struct incoming *datagrams, unsigned count,
                              uint64_t now)
{
    struct wire_header header = wire_decode(datagrams->data);

    if (header.kind < WIRE_ACK || header.kind > WIRE_VOID || header.flags & WIRE_TRAILER)
        return drop(path, WIRE_DROP_KIND);
    if (header.kind == WIRE_ACK && datagrams->length < REPORT_FIXED)
        return drop(path, WIRE_DROP_SHORT);
    if (header.packet + STALE_PACKETS < path->packet_end)
        return drop(path, WIRE_DROP_STALE);

    path_wake(path);
    if (header.packet != path->packet_end)
        meter_order(path, &header);
    /* Only the newest packet's acknowledgement is sure to lie within our span. */
    if (header.packet >= path->packet_end) {
        path->packet_end = header.packet + 1;
        path->heard_at = now;
        read_acknowledgement(path, &header, datagrams, now);
    }

    unsigned taken = 1;
    if (header.kind == WIRE_ACK) {
        path->report_due |= (header.flags & WIRE_ACK_NOW) != 0;
    } else {
        path->congested |= datagrams->congested;
        taken = receive_sequenced(path, &header, datagrams, count, now);
    }
    counter_add(&path->received, taken);
    return taken;
}

/* Decrypts those that begin alike, and so belong to this path. Not inlined, for the sake of its stack. */
__attribute__((noinline)) static unsigned
receive_encrypted(struct path *path, const struct incoming *datagrams, unsigned count, uint64_t now)
{
    _Alignas(64) uint8_t bytes[UINT16_MAX];
    struct incoming clear[LIMIT_BURST];
    unsigned taken = 0, good = 0;

    for (size_t used = 0; taken < min_u64(count, LIMIT_BURST); taken++) {
        const struct incoming *next = &datagrams[taken];
        enum wire_drop why;

        if (taken && (!same_source(datagrams, next) || used + next->length > sizeof bytes ||
                      wire_load_word(next->data, 0) != wire_load_word(datagrams->data, 0)))
            break;
        if (!cipher_open(&path->cipher, next, bytes + used, &why)) {
            drop(path, why);
            continue;
        }
        clear[good] = *next;
        clear[good].data = bytes + used;
        clear[good].length -= WIRE_TRAILER_SIZE;
        used += clear[good++].length;
    }
    for (unsigned i = 0; i < good;)
        i += receive_clear(path, &clear[i], good - i, now);
    return taken;
}

unsigned path_receive(struct path *path, const struct incoming *datagrams, unsigned count, uint64_t now)
{
    return path->config.secrets ? receive_encrypted(path, datagrams, count, now)
                                : receive_clear(path, datagrams, count, now);
}

bool path_believes_bye(struct path *path, const struct incoming *bye)
{
    uint8_t header[WIRE_HEADER_SIZE];
    enum wire_drop why;

    return !path->config.secrets || (bye->length == WIRE_HEADER_SIZE + WIRE_TRAILER_SIZE &&
                                     cipher_open(&path->cipher, bye, header, &why));
}
