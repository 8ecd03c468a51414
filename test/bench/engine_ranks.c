#include "test/bench/engine_ranks.h"

#include "dataplane/engine/aggregate/aggregate.h"
#include "dataplane/port/envelope.h"
#include "dataplane/port/frame.h"
#include "dataplane/port/ring.h"
#include "proto/reduce.h"

#include <err.h>
#include <stdlib.h>

enum {
    FLOATS = CHUNK_BYTES / sizeof(float),
    PAYLOAD_START = ENVELOPE_SIZE + WIRE_HEADER_SIZE,
    STREAM = 1,
    RANK_UDP_PORT = 5000,
    FIRST_RANK_IP = 0x0A000100,
    WANTED_AHEAD = 8 * LIMIT_WINDOW_MAX,
};

struct rank {
    struct outlet outlet;
    struct path path;
    struct stream stream;
    struct flight flights[PATH_DATA_SPAN];
    unsigned index;
    uint64_t next, end, confirmed;
    struct rte_mbuf *frames[INPUT_CHUNKS];
    struct shard_path switch_side;
};

static struct {
    struct rank ranks[RANKS];
    struct counter drops[WIRE_DROP_COUNT];
    struct rte_mempool *pool;
    struct rte_ring *to_switch, *from_switch;
    unsigned lent; /* frames that have gone to the switch, which frees them to `pool` */
    float sums[INPUT_CHUNKS][FLOATS];
    void *lane, *cells;
} bench;

static void *need(void *memory)
{
    if (!memory)
        errx(EXIT_FAILURE, "out of memory");
    return memory;
}

static struct rank *rank_of(struct stream *stream)
{
    return container_of(stream, struct rank, stream);
}

static uint8_t *input_of(const struct rank *rank, uint64_t offset)
{
    return frame_data(rank->frames[offset % INPUT_CHUNKS]) + PAYLOAD_START;
}

const void *ranks_input(unsigned rank, unsigned chunk)
{
    return input_of(&bench.ranks[rank], chunk);
}

void ranks_check(unsigned chunk, const void *sum)
{
    if (memcmp(sum, (const void *)bench.sums[chunk], CHUNK_BYTES) != 0)
        errx(EXIT_FAILURE, "the sum of chunk %u is wrong", chunk);
}

static unsigned backlog(struct stream *stream)
{
    return (unsigned)(min_u64(rank_of(stream)->end, stream->peer_credit) - rank_of(stream)->next);
}

/* The first number of each chunk changes every time, so that a stale result cannot pass. */
static unsigned take(struct stream *stream, struct piece *pieces, unsigned count)
{
    struct rank *rank = rank_of(stream);

    for (unsigned i = 0; i < count; i++, rank->next++) {
        float stamp = (float)(rank->next % 100003);

        memcpy(input_of(rank, rank->next), &stamp, sizeof stamp);
        bench.sums[rank->next % INPUT_CHUNKS][0] = RANKS * stamp;
        pieces[i] = (struct piece){input_of(rank, rank->next), (uint32_t)rank->next, CHUNK_BYTES,
                                   call_code(&(struct call){.type = REDUCE_F32, .op = REDUCE_SUM})};
    }
    return count;
}

static bool retake(struct stream *stream, uint32_t offset, struct piece *piece)
{
    (void)piece;
    errx(EXIT_FAILURE, "the switch lost chunk %u of rank %u", offset, rank_of(stream)->index);
}

static void receive(struct stream *stream, uint16_t offset, uint16_t code, const struct incoming *run,
                    unsigned count)
{
    (void)code;
    (void)run;
    if (offset != (uint16_t)rank_of(stream)->confirmed)
        errx(EXIT_FAILURE, "a result came out of turn");
    rank_of(stream)->confirmed += count;
}

static void heard(struct stream *stream)
{
    stream_tell(stream, rank_of(stream)->confirmed, rank_of(stream)->confirmed + WANTED_AHEAD, false);
}

static const struct stream_ops rank_ops = {backlog, take, retake, receive, heard};

static void address_frame(struct rte_mbuf *frame, const struct rank *rank, unsigned length)
{
    frame_set_length(frame, PAYLOAD_START + length);
    envelope_write(frame_data(frame), FIRST_RANK_IP + rank->index, &rank->path.config.peer,
                   WIRE_HEADER_SIZE + length);
    frame->ol_flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
}

static struct rte_mbuf *frame_for(struct rank *rank, const struct outgoing *datagram)
{
    if (datagram->length == CHUNK_BYTES) {
        bench.lent++;
        return rank->frames[expand_16(wire_decode(datagram->header).offset, rank->next) % INPUT_CHUNKS];
    }

    struct rte_mbuf *frame = need(rte_pktmbuf_alloc(rte_mempool_lookup("frames")));
    address_frame(frame, rank, datagram->length);
    if (datagram->length)
        memcpy(frame_data(frame) + PAYLOAD_START, datagram->payload, datagram->length);
    return frame;
}

static void send_burst(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                       unsigned count)
{
    (void)to;
    for (unsigned i = 0; i < count; i++) {
        struct rte_mbuf *frame = frame_for(container_of(outlet, struct rank, outlet), &burst[i]);

        memcpy(frame_data(frame) + ENVELOPE_SIZE, burst[i].header, WIRE_HEADER_SIZE);
        if (rte_ring_enqueue(bench.to_switch, frame) != 0)
            errx(EXIT_FAILURE, "the switch does not read its port");
    }
}

void ranks_send(bool reversed)
{
    uint64_t now = dataplane_now();

    for (unsigned i = 0; i < RANKS; i++) {
        struct rank *rank = &bench.ranks[reversed ? RANKS - 1 - i : i];

        rank->end = rank->confirmed + BURST_CHUNKS;
        stream_wake(&rank->stream);
        while (path_send(&rank->path, now))
            continue;
    }
}

/* A result's payload is a segment of its own, which the transport has no need to read. */
static void deliver(const struct rte_mbuf *frame, uint64_t now)
{
    struct rank *rank =
        &bench.ranks[(load32(frame_data(frame) + ETH_SIZE + IP4_DESTINATION) - FIRST_RANK_IP) % RANKS];
    struct incoming datagram = {.data = frame_data(frame) + ENVELOPE_SIZE,
                                .length = (uint16_t)(frame->pkt_len - ENVELOPE_SIZE)};
    uint8_t joined[CHUNK_BYTES];

    if (wire_decode(datagram.data).kind == WIRE_DATA)
        ranks_check(rank->confirmed % INPUT_CHUNKS,
                    need((void *)rte_pktmbuf_read(frame, PAYLOAD_START, CHUNK_BYTES, joined)));
    path_receive(&rank->path, &datagram, 1, now);
}

uint64_t ranks_receive(void)
{
    uint64_t now = dataplane_now(), results = 0;
    void *frames[RANKS * BURST_CHUNKS];

    if (bench.lent && rte_mempool_get_bulk(bench.pool, frames, bench.lent) != 0)
        errx(EXIT_FAILURE, "the switch kept frames that it had read");
    bench.lent = 0;
    while (rte_ring_dequeue(bench.from_switch, frames) == 0) {
        deliver(frames[0], now);
        rte_pktmbuf_free(frames[0]);
    }
    for (unsigned i = 0; i < RANKS; i++)
        results += bench.ranks[i].confirmed;
    return results;
}

static void open_paths(struct dataplane *dataplane, struct rank *rank)
{
    struct path_config config = {
        .outlet = &rank->outlet,
        .peer = {.ip = BENCH_SWITCH_IP,
                 .udp_port = DEFAULT_UDP_PORT + 1,
                 .mtu = 1500,
                 .local_udp_port = RANK_UDP_PORT},
        .tag = 1,
        .peer_slot = (uint16_t)rank->index,
        .span = PATH_DATA_SPAN,
        .window = PATH_DATA_SPAN,
        .peer_delay = PATH_HOST_DELAY,
        .drops = bench.drops,
    };

    store_mac(config.peer.mac, mac_of_switch(BENCH_SWITCH_IP));
    rank->outlet.send = send_burst;
    path_init(&rank->path, &config, rank->flights);
    rank->stream = (struct stream){.ops = &rank_ops, .id = STREAM, .burst = BURST_CHUNKS};
    stream_open(&rank->stream, &rank->path, 0);
    heard(&rank->stream);
    stream_greet(&rank->stream);

    config.peer = (struct peer){.ip = FIRST_RANK_IP + rank->index,
                                .udp_port = RANK_UDP_PORT,
                                .mtu = 1500,
                                .local_udp_port = DEFAULT_UDP_PORT + 1};
    store_mac(config.peer.mac, mac_of_switch(config.peer.ip));
    path_init(&rank->switch_side.path, &config, rank->switch_side.flights);
    rank->switch_side.slot = (uint16_t)rank->index;
    rank->switch_side.patience = NEVER;
    dataplane_post(dataplane, 0, &(struct mail){.kind = MAIL_ATTACH, .subject = &rank->switch_side});
}

static void open_lane(struct dataplane *dataplane)
{
    struct lane_link children[RANKS];
    uint16_t child_of[RANKS];
    struct lane_place place = {.chunk_size = CHUNK_BYTES,
                               .children = children,
                               .child_count = RANKS,
                               .size = RANKS,
                               .child_of = child_of};
    size_t cell_size = aggregate_cell_size(RANKS, CHUNK_BYTES);
    struct cell *first = NULL;

    for (unsigned i = 0; i < RANKS; i++) {
        children[i] = (struct lane_link){&bench.ranks[i].switch_side.path, STREAM, true};
        child_of[i] = i;
    }
    bench.lane = aggregate_init(need(calloc(1, aggregate_size(&place))), &place);
    bench.cells = need(aligned_alloc(_Alignof(struct cell), cell_size * LIMIT_WINDOW_MAX));
    for (size_t i = 0; i < LIMIT_WINDOW_MAX; i++) {
        struct cell *cell = (struct cell *)((uint8_t *)bench.cells + i * cell_size);

        cell->next = first;
        first = cell;
    }
    dataplane_post(dataplane, 0, &(struct mail){.kind = MAIL_OPEN, .subject = bench.lane});
    dataplane_post(dataplane, 0,
                   &(struct mail){bench.lane, first, MAIL_GRANT, LIMIT_WINDOW_MAX, LIMIT_WINDOW_MAX, 0});
}

/* The expected sums are plain arithmetic in rank order. */
static void fill_frame(struct rank *rank, unsigned chunk, unsigned *seed)
{
    rank->frames[chunk] = need(rte_pktmbuf_alloc(bench.pool));
    address_frame(rank->frames[chunk], rank, CHUNK_BYTES);
    for (unsigned i = 0; i < FLOATS; i++) {
        float value = (float)rand_r(seed) / 1000;

        memcpy(input_of(rank, chunk) + i * sizeof value, &value, sizeof value);
        bench.sums[chunk][i] += value;
    }
}

void ranks_start(struct dataplane *dataplane)
{
    struct rte_mempool *like = rte_mempool_lookup("frames");
    unsigned seed = 1;

    bench.pool = need(rte_mempool_create("ranks", RANKS * INPUT_CHUNKS + 2 * like->cache_size, like->elt_size,
                                         like->cache_size, sizeof(struct rte_pktmbuf_pool_private),
                                         rte_pktmbuf_pool_init, rte_mempool_get_priv(like), rte_pktmbuf_init,
                                         NULL, SOCKET_ID_ANY, RTE_MEMPOOL_F_NO_IOVA_CONTIG));
    bench.to_switch = ring_port_find(0, 0, RING_TO_SWITCH);
    bench.from_switch = ring_port_find(0, 0, RING_FROM_SWITCH);
    for (unsigned i = 0; i < RANKS; i++) {
        bench.ranks[i].index = i;
        open_paths(dataplane, &bench.ranks[i]);
        for (unsigned chunk = 0; chunk < INPUT_CHUNKS; chunk++)
            fill_frame(&bench.ranks[i], chunk, &seed);
    }
    open_lane(dataplane);
}

void ranks_stop(void)
{
    rte_mempool_free(bench.pool);
    free(bench.cells);
    free(bench.lane);
}
