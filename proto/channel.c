#include "proto/channel.h"

#include "proto/agenda.h"

#include <stdlib.h>

#define PING_EVERY_MAX (200 * MILLISECOND)

enum {
    FRAGMENT_SIZE = 1024,
    CODE_MORE = 1, /* the message goes on in the next fragment */
    PINGS_PER_TIMEOUT = 8,
    PINGS_WHEN_WORRIED = 5,
    PINGS_BEFORE_RESET = 2,
    OWED_MAX = 1024, /* fragments that a caller may leave unacknowledged and still be listened to */
};

/* A channel has no marks to tell, so a fragment's offset is also its sequence number. */
struct fragment {
    struct fragment *next;
    uint16_t length, code;
    uint8_t data[];
};

static struct channel *channel_of(struct stream *stream)
{
    return container_of(stream, struct channel, stream);
}

static struct fragment *fragment_create(struct channel *channel, const uint8_t *data, size_t length,
                                        uint16_t code)
{
    struct fragment *fragment = malloc(sizeof *fragment + length);

    if (!fragment) {
        channel->state = CHANNEL_BROKEN;
        return NULL;
    }
    *fragment = (struct fragment){.length = (uint16_t)length, .code = code};
    memcpy(fragment->data, data, length);
    return fragment;
}

static struct piece piece_of(const struct fragment *fragment, uint64_t offset)
{
    return (struct piece){fragment->data, (uint32_t)offset, fragment->length, fragment->code};
}

static unsigned backlog(struct stream *stream)
{
    return (unsigned)(channel_of(stream)->queued - channel_of(stream)->taken);
}

static unsigned take(struct stream *stream, struct piece *pieces, unsigned count)
{
    struct channel *channel = channel_of(stream);

    for (unsigned i = 0; i < count; i++) {
        pieces[i] = piece_of(channel->unsent, channel->taken++);
        channel->unsent = channel->unsent->next;
    }
    return count;
}

static bool retake(struct stream *stream, uint32_t offset, struct piece *piece)
{
    const struct fragment *fragment = channel_of(stream)->oldest;

    for (uint32_t at = (uint32_t)channel_of(stream)->freed; at != offset; at++)
        fragment = fragment->next;
    *piece = piece_of(fragment, offset);
    return true;
}

static void receive(struct stream *stream, uint16_t offset, uint16_t code, const struct incoming *run,
                    unsigned count)
{
    struct channel *channel = channel_of(stream);

    for (unsigned i = 0; i < count; i++) {
        struct fragment **place = &channel->early[(offset + i) % PATH_CONTROL_SPAN];

        if (*place)
            channel->state = CHANNEL_BROKEN;
        else
            *place = fragment_create(channel, run[i].data + WIRE_HEADER_SIZE,
                                     run[i].length - WIRE_HEADER_SIZE, code);
    }
}

static void heard(struct stream *stream)
{
    (void)stream;
}

static const struct stream_ops channel_ops = {backlog, take, retake, receive, heard};

void channel_open(struct channel *channel, const struct path_config *config, uint32_t timeout_ms,
                  uint64_t now)
{
    struct path_config own = *config;

    own.span = PATH_CONTROL_SPAN;
    own.window = PATH_CONTROL_SPAN / 4;
    memset(channel, 0, sizeof *channel);
    channel->heard_at = now;
    channel->ping_every = min_u64(timeout_ms * MILLISECOND / PINGS_PER_TIMEOUT, PING_EVERY_MAX);
    channel->tail = &channel->oldest;
    channel->stream = (struct stream){.ops = &channel_ops, .burst = own.window};
    path_init(&channel->path, &own, channel->flights);
    stream_open(&channel->stream, &channel->path, 0);
    /* The first packet with the tag shows the switch that its WELCOME arrived. */
    if (timeout_ms) {
        path_ping(&channel->path);
        channel->pinged_at = now;
    }
}

static void free_below(struct channel *channel, uint64_t end)
{
    for (; channel->oldest && channel->freed < end; channel->freed++) {
        struct fragment *fragment = channel->oldest;

        channel->oldest = fragment->next;
        free(fragment);
    }
    if (!channel->oldest)
        channel->tail = &channel->oldest;
}

void channel_close(struct channel *channel)
{
    agenda_remove(&channel->path);
    free_below(channel, channel->queued);
    for (unsigned i = 0; i < PATH_CONTROL_SPAN; i++)
        free(channel->early[i]);
    free(channel->partial);
    path_end(&channel->path);
}

struct path_config channel_shard_config(const struct channel *channel, unsigned shard)
{
    struct path_config config = channel->path.config;

    config.span = config.window = PATH_DATA_SPAN;
    config.port = 1 + shard;
    config.peer.udp_port += 1 + shard;
    config.peer.local_udp_port += 1 + shard;
    return config;
}

void channel_send(struct channel *channel, struct message *message)
{
    uint8_t bytes[MESSAGE_SIZE_MAX];
    size_t length = message_write(message, bytes);

    for (size_t at = 0; at < length && channel->state == CHANNEL_OPEN; at += FRAGMENT_SIZE) {
        size_t part = min_u64(length - at, FRAGMENT_SIZE);
        struct fragment *fragment =
            fragment_create(channel, bytes + at, part, at + part < length ? CODE_MORE : 0);

        if (!fragment)
            break;
        *channel->tail = fragment;
        channel->tail = &fragment->next;
        if (!channel->unsent)
            channel->unsent = fragment;
        channel->queued++;
    }
    stream_wake(&channel->stream);
}

/* A switch that has restarted has no key to send its RESET with. So on an encrypted connection only the
 * calling end heeds one, and only when its pings have gone unanswered too. */
static bool believes_reset(const struct channel *channel, uint64_t now)
{
    return !channel->path.config.secrets ||
           (channel->ping_every && now >= channel->heard_at + PINGS_BEFORE_RESET * channel->ping_every);
}

void channel_receive(struct channel *channel, const struct incoming *datagram, uint64_t now)
{
    uint8_t kind = wire_decode(datagram->data).kind;

    if (kind == WIRE_RESET || kind == WIRE_BYE) {
        if (kind == WIRE_RESET ? believes_reset(channel, now) : path_believes_bye(&channel->path, datagram))
            channel->state = kind == WIRE_RESET ? CHANNEL_RESET : CHANNEL_CLOSED;
        else
            counter_add(&channel->path.config.drops[WIRE_DROP_FORGED], 1);
        return;
    }
    /* Answers must not pile up for a caller that takes none. The calling end always listens, so the two
     * cannot wait for each other. */
    if (kind == WIRE_DATA && !channel->ping_every && channel->queued - channel->freed > OWED_MAX) {
        counter_add(&channel->path.config.drops[WIRE_DROP_WINDOW], 1);
        return;
    }
    path_receive(&channel->path, datagram, 1, now);
    channel->heard_at = max_u64(channel->heard_at, channel->path.heard_at);
    free_below(channel, channel->path.unacknowledged);
}

static bool append(struct channel *channel, const struct fragment *fragment)
{
    size_t length = channel->partial_length + fragment->length;
    uint8_t *grown = length > 0 && length <= MESSAGE_SIZE_MAX ? realloc(channel->partial, length) : NULL;

    if (!grown)
        return false;
    memcpy(grown + channel->partial_length, fragment->data, fragment->length);
    channel->partial = grown;
    channel->partial_length = length;
    return true;
}

bool channel_next(struct channel *channel, struct message *message)
{
    while (channel->state == CHANNEL_OPEN && channel->early[channel->read % PATH_CONTROL_SPAN]) {
        struct fragment **place = &channel->early[channel->read++ % PATH_CONTROL_SPAN];
        bool whole = !((*place)->code & CODE_MORE);
        bool good = append(channel, *place) &&
                    (!whole || message_read(message, channel->partial, channel->partial_length));

        free(*place);
        *place = NULL;
        if (!good) {
            counter_add(&channel->path.config.drops[WIRE_DROP_PAYLOAD], 1);
            channel->state = CHANNEL_BROKEN;
        } else if (whole) {
            channel->partial_length = 0;
            return true;
        }
    }
    return false;
}

/* Pings quicken when one goes unanswered, because the answer may be a restarted switch's RESET. */
static uint64_t ping_at(const struct channel *channel)
{
    bool answered = channel->heard_at >= channel->pinged_at;

    return channel->pinged_at + channel->ping_every / (answered ? 1 : PINGS_WHEN_WORRIED);
}

uint64_t channel_flush(struct channel *channel, uint64_t now)
{
    while (path_send(&channel->path, now))
        continue;
    if (!channel->ping_every)
        return path_deadline(&channel->path);
    if (ping_at(channel) <= now) {
        path_ping(&channel->path);
        channel->pinged_at = now;
    }
    return min_u64(path_deadline(&channel->path), ping_at(channel));
}
