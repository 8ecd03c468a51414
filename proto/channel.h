/* A connection's control path: whole messages in order, and proof of life. Both ends use it; the end that
 * dialled keeps it alive. It allocates, so it is not for lcores. */
#ifndef PROTO_CHANNEL_H
#define PROTO_CHANNEL_H

#include "proto/message.h"
#include "proto/path.h"

enum channel_state {
    CHANNEL_OPEN,
    CHANNEL_RESET,  /* the peer does not know the connection: it restarted, or gave us up */
    CHANNEL_CLOSED, /* the peer said goodbye */
    CHANNEL_BROKEN, /* it sent a message that cannot be read, or memory ran out */
};

struct fragment;

struct channel {
    enum channel_state state;
    uint64_t heard_at; /* the owner moves this on for packets of other paths */
    uint64_t ping_every, pinged_at;
    struct path path;
    struct stream stream;
    struct flight flights[PATH_CONTROL_SPAN];
    struct fragment *oldest, *unsent, **tail;
    uint64_t queued, taken, freed, read;
    struct fragment *early[PATH_CONTROL_SPAN];
    uint8_t *partial;
    size_t partial_length;
};

/* `config` needs no span or window. With a timeout, it pings often enough to prove life within that. */
void channel_open(struct channel *channel, const struct path_config *config, uint32_t timeout_ms,
                  uint64_t now);
void channel_close(struct channel *channel);

/* The configuration of the same connection's path on a shard. */
struct path_config channel_shard_config(const struct channel *channel, unsigned shard);

void channel_send(struct channel *channel, struct message *message);

/* Takes a datagram of this connection. Call channel_next() until it returns false before the next. */
void channel_receive(struct channel *channel, const struct incoming *datagram, uint64_t now);
bool channel_next(struct channel *channel, struct message *message);

uint64_t channel_flush(struct channel *channel, uint64_t now);

/* Whether the peer has everything that was sent. */
static inline bool channel_drained(const struct channel *channel)
{
    return channel->path.unacknowledged == channel->queued;
}

#endif
