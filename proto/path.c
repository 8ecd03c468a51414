/* A path's life and its table of streams. path_send.c and path_receive.c move the datagrams. */
#include "proto/path.h"

enum {
    INITIAL_BURSTS = 3,
    /* Linux charges a socket for the whole allocation behind a datagram: a power of two that also holds
     * this much of its own, and a descriptor. */
    KERNEL_INSIDE = 448,
    KERNEL_DESCRIPTOR = 256,
};

void path_init(struct path *path, const struct path_config *config, struct flight *flights)
{
    *path = (struct path){
        .config = *config, .note_at = NEVER, .probe_at = NEVER, .ack_at = NEVER, .flights = flights};
    list_init(&path->awake);
    list_init(&path->timed);
    list_init(&path->ready);
    list_init(&path->untold);
    congestion_init(&path->congestion, INITIAL_BURSTS * wire_burst_size(wire_chunk_size(config->peer.mtu)));
    if (config->secrets) {
        cipher_init(&path->cipher, config->secrets, config->port);
        path->config.secrets = &path->cipher.secrets;
    }
}

void path_end(struct path *path)
{
    if (path->config.secrets)
        cipher_wipe(&path->cipher);
}

unsigned path_window(uint32_t bytes, unsigned mtu, unsigned shards)
{
    unsigned allocation = 1;

    while (allocation < mtu + KERNEL_INSIDE)
        allocation *= 2;
    /* The sixteenth left over is for acknowledgements and control messages. */
    unsigned datagrams = (bytes - bytes / 16) / (allocation + KERNEL_DESCRIPTOR) / shards;
    return min_u64(max_u64(datagrams, 1), PATH_DATA_SPAN);
}

uint64_t path_deadline(const struct path *path)
{
    /* A note that is overdue waits for room in the span, which only an acknowledgement makes. */
    bool room = path->next_sequence - path->unacknowledged < path->config.span;

    return min_u64(min_u64(path->ack_at, path->probe_at), room ? path->note_at : NEVER);
}

struct stream *path_find(const struct path *path, uint32_t id)
{
    struct stream *stream = path->buckets[id % PATH_BUCKETS];

    while (stream && stream->id != id)
        stream = stream->next_in_bucket;
    return stream;
}

void stream_open(struct stream *stream, struct path *path, uint64_t start)
{
    struct stream **bucket = &path->buckets[stream->id % PATH_BUCKETS];

    stream->path = path;
    stream->next_in_bucket = *bucket;
    *bucket = stream;
    list_init(&stream->ready);
    list_init(&stream->untold);
    stream->mark = stream->credit = stream->told_mark = stream->told_credit = start;
    stream->peer_mark = stream->peer_credit = start;
}

void stream_close(struct stream *stream)
{
    struct path *path = stream->path;

    if (!path)
        return;
    struct stream **link = &path->buckets[stream->id % PATH_BUCKETS];
    while (*link != stream)
        link = &(*link)->next_in_bucket;
    *link = stream->next_in_bucket;

    for (uint64_t sequence = path->unacknowledged; sequence < path->next_sequence; sequence++) {
        if (path_flight(path, sequence)->stream == stream)
            path_flight(path, sequence)->stream = NULL;
    }
    list_remove(&stream->ready);
    list_remove(&stream->untold);
    stream->path = NULL;
}

void stream_tell(struct stream *stream, uint64_t mark, uint64_t credit, bool urgent)
{
    struct path *path = stream->path;

    if (mark != stream->mark || credit != stream->credit) {
        stream->mark = mark;
        stream->credit = credit;
        list_append(&path->untold, &stream->untold);
        path_wake(path);
    }
    if (urgent && !list_empty(&stream->untold))
        stream_greet(stream);
}

void stream_greet(struct stream *stream)
{
    list_append(&stream->path->untold, &stream->untold);
    stream->path->note_at = 0;
    path_wake(stream->path);
}
