/* The transport: one connection's state on one shard. It delivers each datagram of its streams exactly
 * once, in any order, and carries their marks and credit. It keeps no payload: to repair a loss it asks
 * the stream again. One thread owns a path and its streams.
 *
 * It has three timers. An acknowledgement, and a stream's new marks, wait PATH_DELAY for data to ride on.
 * When acknowledgements stop, a probe asks what has arrived; only the answer causes a retransmission,
 * so a peer that is slow is never sent anything twice. */
#ifndef PROTO_PATH_H
#define PROTO_PATH_H

#include "proto/congestion.h"
#include "proto/drop.h"
#include "proto/histogram.h"
#include "proto/list.h"
#include "proto/number.h"
#include "proto/secure/cipher.h"
#include "proto/wire.h"

#define PATH_DELAY (2 * MILLISECOND)
/* A host that has returned to its application answers from a background thread, later. */
#define PATH_HOST_DELAY (14 * MILLISECOND)

enum {
    PATH_DATA_SPAN = 1024, /* sequence numbers beyond the first unacknowledged one */
    PATH_CONTROL_SPAN = 64,
    PATH_BUCKETS = 64,
};

struct stream;

struct piece {
    const void *payload;
    uint32_t offset;
    uint16_t length, code;
};

/* None of these may close a stream or free a path. */
struct stream_ops {
    /* How many new pieces could be sent now. */
    unsigned (*backlog)(struct stream *stream);
    /* Hands over up to `count` of them. */
    unsigned (*take)(struct stream *stream, struct piece *pieces, unsigned count);
    /* Hands a piece over again, or says that the peer no longer needs it. */
    bool (*retake)(struct stream *stream, uint32_t offset, struct piece *piece);
    /* New datagrams, headers included, with one code, one length and consecutive offsets: LIMIT_BURST at
     * most. */
    void (*receive)(struct stream *stream, uint16_t offset, uint16_t code, const struct incoming *run,
                    unsigned count);
    /* The peer has spoken, and peer_mark and peer_credit may have advanced. */
    void (*heard)(struct stream *stream);
};

struct stream {
    const struct stream_ops *ops;
    struct path *path; /* NULL while closed */
    struct stream *next_in_bucket;
    struct list ready, untold;
    uint32_t id;
    unsigned burst;
    uint64_t mark, credit, told_mark, told_credit;
    uint64_t peer_mark, peer_credit;
    /* If set, it is called once the pieces of a take() have left, and their memory is no longer read. */
    void (*sent)(struct stream *stream);
    struct counter resent, repaired; /* datagrams of data that were sent again: by us, and by the peer */
};

struct path_config {
    struct outlet *outlet;
    struct peer peer;
    uint32_t tag;
    uint16_t peer_slot;
    unsigned span;
    unsigned window;               /* datagrams that the receiver has memory for */
    uint64_t peer_delay;           /* PATH_DELAY or PATH_HOST_DELAY */
    struct counter *drops;         /* by enum wire_drop */
    const struct secrets *secrets; /* NULL: in the clear. The path keeps a copy */
    unsigned port; /* 0 for the control port, 1 + s for shard s. A connection has one path on each, ever */
};

enum flight_state {
    FLIGHT_SENT,
    FLIGHT_RESENT,
    FLIGHT_LOST,
    FLIGHT_ARRIVED
};

/* What one sequence number carried. */
struct flight {
    struct stream *stream; /* NULL once that has closed */
    uint32_t offset, packet, sent_us;
    uint8_t kind, state;
};

/* What a path has learnt of its link. Bytes are those of datagrams of data, each counted once. */
struct path_meter {
    struct counter rx_bytes, tx_bytes;
    struct counter skipped,
        overtaken; /* the peer's packets that a later one passed, and those that still came */
    struct counter tx_arrived, tx_lost;
    struct histogram round_trips; /* each counts as often as its acknowledgement covered datagrams */
};

struct path {
    struct path_config config;
    struct list *agenda; /* if set, `awake` goes on this list whenever path_send() may have work */
    struct list awake, timed;

    uint64_t next_packet, next_sequence, unacknowledged;
    uint64_t disturbed_end; /* every flight from here on is FLIGHT_SENT */
    uint64_t peer_saw;      /* one past the newest of our packets known to have arrived */
    unsigned in_flight, lost;
    bool window_used;
    struct congestion congestion;
    struct list ready, untold;
    uint64_t note_at, probe_at;
    unsigned probes;
    uint64_t stuck, looked_at;

    uint64_t packet_end, expected, received_end; /* one past the newest packet; first gap; last arrival */
    uint64_t arrived[PATH_DATA_SPAN / 64];
    uint64_t heard_at; /* when the newest packet came; late copies prove no life */
    uint64_t ack_at;
    bool report_due, ack_asked, congested;
    unsigned tail_lost; /* packets that went missing before the peer's latest ACKs */

    struct counter sent, received, resent;
    struct path_meter meter;
    struct stream *buckets[PATH_BUCKETS];
    struct flight *flights;
    struct cipher cipher; /* only with config.secrets */
};

/* `flights` has config->span entries. */
void path_init(struct path *path, const struct path_config *config, struct flight *flights);

/* Wipes its keys. Call it before the memory is freed. */
void path_end(struct path *path);

/* The window that a socket buffer of `bytes`, as the kernel reports it, backs on each of `shards` paths. */
unsigned path_window(uint32_t bytes, unsigned mtu, unsigned shards);

/* Takes the first datagram, which the caller has matched to this path, and those after it that continue
 * its burst. Returns how many. */
unsigned path_receive(struct path *path, const struct incoming *datagrams, unsigned count, uint64_t now);

/* Sends one burst, or else what acknowledgements and marks are due. Call it until it returns false, and
 * again by path_deadline(). */
bool path_send(struct path *path, uint64_t now);
uint64_t path_deadline(const struct path *path);

/* Asks the peer to answer at once. */
void path_ping(struct path *path);

/* Says BYE, once. */
void path_part(struct path *path);

/* Whether a BYE is the peer's, as far as the path can tell. */
bool path_believes_bye(struct path *path, const struct incoming *bye);

static inline void path_wake(struct path *path)
{
    if (path->agenda)
        list_append(path->agenda, &path->awake);
}

static inline struct flight *path_flight(const struct path *path, uint64_t sequence)
{
    return &path->flights[sequence & (path->config.span - 1)];
}

struct stream *path_find(const struct path *path, uint32_t id);

/* The caller has set ops, id and burst. All marks and credit begin at `start`. */
void stream_open(struct stream *stream, struct path *path, uint64_t start);
void stream_close(struct stream *stream);

/* Says that its backlog may have grown. */
static inline void stream_wake(struct stream *stream)
{
    list_append(&stream->path->ready, &stream->ready);
    path_wake(stream->path);
}

/* Likewise, and puts its path behind all others that are awake. */
static inline void stream_wake_last(struct stream *stream)
{
    list_remove(&stream->path->awake);
    stream_wake(stream);
}

/* Sets what the peer is to be told: with the next data, else at once if `urgent`, else after PATH_DELAY.
 * Neither number may fall, and credit is at most mark + UINT16_MAX. */
void stream_tell(struct stream *stream, uint64_t mark, uint64_t credit, bool urgent);

/* Tells the peer at once, changed or not. The lower end of a stream speaks first. */
void stream_greet(struct stream *stream);

/* Whether a mark or credit has risen enough to be worth a datagram of its own: by an eighth of the window, or
 * to the bound at which it will stop. */
static inline bool stream_news(uint64_t value, uint64_t told, uint64_t window, uint64_t bound)
{
    return value > told && (value - told >= window / 8 || value >= bound);
}

#endif
