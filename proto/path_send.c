/* What a path sends, in order of precedence: repairs, new data, marks, acknowledgements. */
#include "proto/path.h"

#define PROBE_WAIT_MAX (250 * MILLISECOND)

enum {
    PROBE_DOUBLINGS_MAX = 8
};

/* Gathers datagrams, so that they can leave in few sends. */
struct batch {
    struct path *path;
    unsigned count;
    struct outgoing datagrams[LIMIT_BURST];
};

/* Everything that a path sends leaves here. */
static void transmit(struct path *path, const struct outgoing *burst, unsigned count)
{
    const struct path_config *config = &path->config;

    if (config->secrets)
        cipher_send(&path->cipher, config->outlet, &config->peer, burst, count);
    else
        config->outlet->send(config->outlet, &config->peer, burst, count);
}

/* How many from the first on make one burst. */
static unsigned burst_length(const struct path *path, const struct outgoing *datagrams, unsigned count)
{
    unsigned full = datagrams->length, length = 1;
    unsigned trailer = path->config.secrets ? WIRE_TRAILER_SIZE : 0;

    count = min_u64(count, LIMIT_BURST_BYTES / (WIRE_HEADER_SIZE + full + trailer));
    while (length < count && datagrams[length].length == full)
        length++;
    return length + (length < count && datagrams[length].length < full);
}

static void batch_send(struct batch *batch)
{
    for (unsigned sent = 0, length; sent < batch->count; sent += length) {
        length = burst_length(batch->path, &batch->datagrams[sent], batch->count - sent);
        transmit(batch->path, &batch->datagrams[sent], length);
    }
    counter_add(&batch->path->sent, batch->count);
    batch->count = 0;
}

/* The part of a header that acknowledges. The caller sends it, so nothing is owed afterwards. */
static struct wire_header begin(struct path *path, uint8_t kind, uint8_t flags, uint64_t now)
{
    /* One that only repeats the last is news just when that was lost, and is then as late as a timer's. */
    if (path->ack_at <= now || path->ack_at == NEVER)
        flags |= WIRE_LATE_ACK;
    if (path->congested)
        flags |= WIRE_ECN_ECHO;
    path->ack_at = NEVER;
    path->ack_asked = path->congested = false;
    return (struct wire_header){.kind = kind,
                                .flags = flags,
                                .slot = path->config.peer_slot,
                                .tag = path->config.tag,
                                .ack = (uint16_t)path->expected};
}

static void add_marks(struct wire_header *header, const struct stream *stream)
{
    header->stream = stream->id;
    header->mark = (uint32_t)stream->mark;
    header->credit = (uint16_t)(stream->credit - stream->mark);
}

/* Only under a new sequence number. A repair may prove a duplicate, whose marks the peer never reads. */
static void tell_marks(struct wire_header *header, struct stream *stream)
{
    add_marks(header, stream);
    stream->told_mark = stream->mark;
    stream->told_credit = stream->credit;
    list_remove(&stream->untold);
}

/* Gives the pieces consecutive sequence numbers, and returns their bytes. It works on copies of the path's
 * fields, which the compiler would otherwise read again after every store to a header. */
static inline unsigned launch(struct batch *batch, struct wire_header header, uint64_t sequence,
                              const struct piece *pieces, unsigned count, struct flight flight)
{
    struct path *path = batch->path;
    struct flight *flights = path->flights;
    uint64_t packet = path->next_packet, mask = path->config.span - 1;
    unsigned bytes = count * WIRE_HEADER_SIZE;

    if (batch->count + count > LIMIT_BURST)
        batch_send(batch);
    struct outgoing *out = &batch->datagrams[batch->count];
    flight.kind = header.kind;
    for (unsigned i = 0; i < count; i++) {
        struct piece piece = pieces[i];

        header.packet = packet + i;
        header.sequence = (uint16_t)(sequence + i);
        header.code = piece.code;
        header.offset = (uint16_t)piece.offset;
        wire_encode(out[i].header, &header);
        out[i].payload = piece.payload;
        out[i].length = piece.length;
        bytes += piece.length;
        flight.offset = piece.offset;
        flight.packet = (uint32_t)header.packet;
        flights[(sequence + i) & mask] = flight;
    }
    batch->count += count;
    path->next_packet += count;
    path->in_flight += count;
    return bytes;
}

static struct flight flight_of(struct stream *stream, enum flight_state state, uint64_t now)
{
    return (struct flight){.stream = stream, .sent_us = (uint32_t)(now / MICROSECOND), .state = state};
}

static unsigned window(const struct path *path)
{
    return min_u64(path->congestion.window, path->config.window);
}

static unsigned window_room(const struct path *path)
{
    return window(path) > path->in_flight ? window(path) - path->in_flight : 0;
}

static unsigned span_room(const struct path *path)
{
    return path->config.span - (unsigned)(path->next_sequence - path->unacknowledged);
}

static void send_repairs(struct batch *batch, uint64_t now)
{
    struct path *path = batch->path;

    for (uint64_t sequence = path->unacknowledged; path->lost; sequence++) {
        const struct flight *flight = path_flight(path, sequence);
        struct stream *stream = flight->stream;
        struct piece piece = {0};

        if (flight->state != FLIGHT_LOST)
            continue;
        /* The oldest holds everything up, so it does not wait for a window that has just shrunk. */
        if (!window_room(path) && sequence != path->unacknowledged)
            break;
        uint8_t kind = stream ? WIRE_NOTE : WIRE_VOID;
        if (stream && flight->kind == WIRE_DATA && stream->ops->retake(stream, flight->offset, &piece))
            kind = WIRE_DATA;
        struct wire_header header = begin(path, kind, WIRE_ACK_NOW, now);
        if (stream)
            add_marks(&header, stream);
        path->lost--;
        launch(batch, header, sequence, &piece, 1, flight_of(stream, FLIGHT_RESENT, now));
        counter_add(&path->resent, 1);
        if (kind == WIRE_DATA) {
            counter_add(&stream->resent, 1);
            counter_add(&path->meter.tx_lost, 1);
        }
    }
}

/* Trailers would push the last of a burst of small datagrams into a send of its own. */
static unsigned burst_of(const struct stream *stream)
{
    return stream->burst - (stream->path->config.secrets && stream->burst > LIMIT_BURST / 2);
}

/* Streams take turns, a burst each. */
static bool send_burst(struct batch *batch, uint64_t now)
{
    struct path *path = batch->path;
    struct stream *stream = NULL;
    unsigned count = 0;

    while (!count && !list_empty(&path->ready)) {
        stream = list_first(&path->ready, struct stream, ready);
        count = min_u64(stream->ops->backlog(stream), burst_of(stream));
        if (!count)
            list_remove(&stream->ready);
    }
    if (!count)
        return false;

    /* A send costs the kernel about the same whatever it holds, so wait until a good part fits. */
    unsigned room = min_u64(window_room(path), span_room(path));
    if (room < min_u64(count, (window(path) + 1) / 2) || path->lost)
        return false;

    struct piece pieces[LIMIT_BURST];
    list_remove(&stream->ready);
    count = stream->ops->take(stream, pieces, min_u64(count, room));
    if (!count)
        return !list_empty(&path->ready);
    list_append(&path->ready, &stream->ready);

    path->window_used = 2 * (path->in_flight + count) >= window(path);
    bool pressed = path->window_used || span_room(path) - count < path->config.span / 4;
    struct wire_header header = begin(path, WIRE_DATA, pressed ? WIRE_ACK_NOW : 0, now);
    tell_marks(&header, stream);
    counter_add(&path->meter.tx_bytes, launch(batch, header, path->next_sequence, pieces, count,
                                              flight_of(stream, FLIGHT_SENT, now)));
    path->next_sequence += count;
    if (stream->sent) {
        batch_send(batch);
        stream->sent(stream);
    }
    return true;
}

/* Notes are tiny and free the peer to go on, so they do not wait for the window. */
static void send_notes(struct batch *batch, uint64_t now)
{
    struct path *path = batch->path;

    while (!list_empty(&path->untold) && path->note_at <= now && span_room(path)) {
        struct stream *stream = list_first(&path->untold, struct stream, untold);
        struct wire_header header = begin(path, WIRE_NOTE, 0, now);

        tell_marks(&header, stream);
        launch(batch, header, path->next_sequence++, &(struct piece){0}, 1,
               flight_of(stream, FLIGHT_SENT, now));
    }
    path->note_at = list_empty(&path->untold) ? NEVER : min_u64(path->note_at, now + PATH_DELAY);
}

static void send_report(struct path *path, uint8_t flags, uint64_t now)
{
    uint8_t report[8 + PATH_DATA_SPAN / 8] = {0};
    uint64_t bit_count = path->received_end - path->expected;
    struct wire_header header = begin(path, WIRE_ACK, flags, now);
    struct outgoing out = {.payload = report, .length = (uint16_t)(8 + (bit_count + 7) / 8)};

    wire_store_word(report, 0, path->packet_end);
    for (uint64_t i = 0; i < bit_count; i++)
        report[8 + i / 8] |= bit_get(path->arrived, (path->expected + i) % PATH_DATA_SPAN) << i % 8;
    header.packet = path->next_packet++;
    wire_encode(out.header, &header);
    path->report_due = false;
    transmit(path, &out, 1);
    counter_add(&path->sent, 1);
}

void path_ping(struct path *path)
{
    send_report(path, WIRE_ACK_NOW, NEVER);
}

void path_part(struct path *path)
{
    struct outgoing out = {0};

    wire_encode(out.header, &(struct wire_header){.kind = WIRE_BYE,
                                                  .slot = path->config.peer_slot,
                                                  .tag = path->config.tag,
                                                  .packet = path->next_packet++});
    transmit(path, &out, 1);
}

static void watch_flight(struct path *path, uint64_t now)
{
    const struct congestion *congestion = &path->congestion;

    if (path->unacknowledged == path->next_sequence) {
        path->probe_at = NEVER;
        return;
    }
    if (path->probe_at != NEVER) {
        /* Time for which this thread did not run is not the peer's fault. */
        path->stuck += min_u64(now - path->looked_at, 2 * PROBE_WAIT_MAX);
        if (path->probe_at <= now) {
            path_ping(path);
            path->probes = min_u64(path->probes + 1, PROBE_DOUBLINGS_MAX);
            path->probe_at = NEVER;
        }
    }
    if (path->probe_at == NEVER) {
        uint64_t wait =
            congestion->round_trip + 4 * congestion->variation + path->config.peer_delay + MILLISECOND;
        path->probe_at = now + min_u64(wait << path->probes, PROBE_WAIT_MAX);
    }
    path->looked_at = now;
}

bool path_send(struct path *path, uint64_t now)
{
    struct batch batch;

    batch.path = path;
    batch.count = 0;
    if (path->report_due)
        send_report(path, 0, now);
    if (path->lost) {
        send_repairs(&batch, now);
        batch_send(&batch);
    }
    bool more = send_burst(&batch, now);
    if (!more)
        send_notes(&batch, now);
    batch_send(&batch);
    if (more)
        return true;

    if (path->ack_asked || path->ack_at <= now)
        send_report(path, 0, now);
    watch_flight(path, now);
    return false;
}
