#include "test/bench/engine_ranks.h"

#include "dataplane/engine/aggregate/aggregate.h"
#include "proto/reduce.h"

#include <err.h>
#include <rte_lcore.h>
#include <stdlib.h>

enum {
    STREAM = 1,
    WANTED_AHEAD = 8 * LIMIT_WINDOW_MAX,
};

struct rank {
    struct rig_host host;
    struct stream stream;
    uint64_t next, end, confirmed;
    struct rte_mbuf *frames[INPUT_BURSTS * LIMIT_BURST];
};

static _Thread_local struct {
    struct ranks_shape shape;
    struct rank ranks[RANKS];
    struct rte_mempool *pool;
    unsigned lent; /* frames that have gone to the switch, which frees them to `pool` */
    float *sums[INPUT_BURSTS * LIMIT_BURST];
    void *lane, *cells;
    uint16_t code;
} bench;

static struct rank *rank_of(struct stream *stream)
{
    return container_of(stream, struct rank, stream);
}

static uint8_t *input_of(const struct rank *rank, uint64_t offset)
{
    return frame_data(rank->frames[offset % bench.shape.input_chunks]) + RIG_PAYLOAD_START;
}

const void *ranks_input(unsigned rank, unsigned chunk)
{
    return input_of(&bench.ranks[rank], chunk);
}

void ranks_check(unsigned chunk, const void *sum)
{
    if (memcmp(sum, (const void *)bench.sums[chunk], bench.shape.chunk_bytes) != 0)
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
        bench.sums[rank->next % bench.shape.input_chunks][0] = RANKS * stamp;
        pieces[i] = (struct piece){input_of(rank, rank->next), (uint32_t)rank->next, bench.shape.chunk_bytes,
                                   bench.code};
    }
    return count;
}

static bool retake(struct stream *stream, uint32_t offset, struct piece *piece)
{
    (void)piece;
    errx(EXIT_FAILURE, "the switch lost chunk %u of rank %u", offset, rank_of(stream)->host.index);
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

static struct rte_mbuf *frame_for(struct rank *rank, const struct outgoing *datagram)
{
    if (datagram->length == bench.shape.chunk_bytes) {
        bench.lent++;
        return rank
            ->frames[expand_16(wire_decode(datagram->header).offset, rank->next) % bench.shape.input_chunks];
    }
    return rig_frame(&rank->host, datagram);
}

static void send_burst(struct outlet *outlet, const struct peer *to, const struct outgoing *burst,
                       unsigned count)
{
    (void)to;
    for (unsigned i = 0; i < count; i++)
        rig_send(frame_for(container_of(outlet, struct rank, host.outlet), &burst[i]), &burst[i]);
}

void ranks_send(bool reversed)
{
    uint64_t now = dataplane_now();

    for (unsigned i = 0; i < RANKS; i++) {
        struct rank *rank = &bench.ranks[reversed ? RANKS - 1 - i : i];

        rank->end = rank->confirmed + bench.shape.burst_chunks;
        stream_wake(&rank->stream);
        while (path_send(&rank->host.path, now))
            continue;
    }
}

/* A result's payload is a segment of its own, which the transport has no need to read. */
static void deliver(struct rank *rank, const struct rte_mbuf *frame, uint64_t now)
{
    struct incoming datagram = {.data = frame_data(frame) + ENVELOPE_SIZE,
                                .length = (uint16_t)(frame->pkt_len - ENVELOPE_SIZE)};
    uint8_t joined[LIMIT_MTU_MAX];

    if (wire_decode(datagram.data).kind == WIRE_DATA)
        ranks_check(
            rank->confirmed % bench.shape.input_chunks,
            rig_need((void *)rte_pktmbuf_read(frame, RIG_PAYLOAD_START, bench.shape.chunk_bytes, joined)));
    path_receive(&rank->host.path, &datagram, 1, now);
}

uint64_t ranks_receive(void)
{
    uint64_t now = dataplane_now(), results = 0;
    void *frames[RANKS * LIMIT_BURST];
    unsigned index;

    if (bench.lent && rte_mempool_get_bulk(bench.pool, frames, bench.lent) != 0)
        errx(EXIT_FAILURE, "the switch kept frames that it had read");
    bench.lent = 0;
    for (struct rte_mbuf *frame; (frame = rig_receive(&index)); rte_pktmbuf_free(frame))
        deliver(&bench.ranks[index], frame, now);
    for (unsigned i = 0; i < RANKS; i++)
        results += bench.ranks[i].confirmed;
    return results;
}

static void open_rank(struct dataplane *dataplane, unsigned index)
{
    struct rank *rank = &bench.ranks[index];

    rank->host.outlet.send = send_burst;
    rig_attach(dataplane, &rank->host, index);
    rank->stream = (struct stream){.ops = &rank_ops, .id = STREAM, .burst = bench.shape.burst_chunks};
    stream_open(&rank->stream, &rank->host.path, 0);
    heard(&rank->stream);
    stream_greet(&rank->stream);
}

static void open_lane(struct dataplane *dataplane, const struct operator_set *operators)
{
    struct lane_link children[RANKS];
    uint16_t child_of[RANKS];
    struct lane_place place = {.lane = rte_lcore_id(),
                               .chunk_size = bench.shape.chunk_bytes,
                               .children = children,
                               .child_count = RANKS,
                               .size = RANKS,
                               .child_of = child_of};
    size_t cell_size = aggregate_cell_size(RANKS, bench.shape.chunk_bytes);
    struct cell *first = NULL;

    for (unsigned i = 0; i < RANKS; i++) {
        children[i] = (struct lane_link){&bench.ranks[i].host.switch_side.path, STREAM, true};
        child_of[i] = i;
    }
    bench.lane = aggregate_init(rig_need(calloc(1, aggregate_size(&place))), &place);
    aggregate_bind(bench.lane, operators);
    bench.cells = rig_need(aligned_alloc(_Alignof(struct cell), cell_size * LIMIT_WINDOW_MAX));
    for (size_t i = 0; i < LIMIT_WINDOW_MAX; i++) {
        struct cell *cell = (struct cell *)((uint8_t *)bench.cells + i * cell_size);

        cell->next = first;
        first = cell;
    }
    dataplane_post(dataplane, place.lane, &(struct mail){.kind = MAIL_OPEN, .subject = bench.lane});
    dataplane_post(dataplane, place.lane,
                   &(struct mail){bench.lane, first, MAIL_GRANT, LIMIT_WINDOW_MAX, LIMIT_WINDOW_MAX, 0});
}

/* The expected sums are plain arithmetic in rank order. */
static void fill_frame(struct rank *rank, unsigned chunk, unsigned *seed)
{
    rank->frames[chunk] = rig_need(rte_pktmbuf_alloc(bench.pool));
    rig_address(rank->frames[chunk], &rank->host, bench.shape.chunk_bytes);
    for (unsigned i = 0; i < bench.shape.chunk_bytes / sizeof(float); i++) {
        float value = (float)rand_r(seed) / 1000;

        memcpy(input_of(rank, chunk) + i * sizeof value, &value, sizeof value);
        bench.sums[chunk][i] += value;
    }
}

void ranks_choose(const struct call *call)
{
    bench.code = call_code(call);
}

static struct ranks_shape shape_for(unsigned mtu)
{
    unsigned chunk_bytes = wire_chunk_size(mtu);
    unsigned burst_chunks = wire_burst_size(chunk_bytes);

    return (struct ranks_shape){chunk_bytes, burst_chunks, INPUT_BURSTS * burst_chunks};
}

struct ranks_shape ranks_shape(void)
{
    return bench.shape;
}

void ranks_start(struct dataplane *dataplane, unsigned mtu, const struct operator_set *operators)
{
    struct rte_mempool *like = rte_mempool_lookup("frames");
    unsigned seed = 1 + rte_lcore_id();
    char name[RTE_MEMPOOL_NAMESIZE];

    bench.shape = shape_for(mtu);
    for (unsigned chunk = 0; chunk < bench.shape.input_chunks; chunk++)
        bench.sums[chunk] = rig_need(calloc(1, bench.shape.chunk_bytes));
    snprintf(name, sizeof name, "ranks%u", rte_lcore_id());
    bench.pool = rig_need(rte_mempool_create(
        name, RANKS * bench.shape.input_chunks + 2 * like->cache_size, like->elt_size, like->cache_size,
        sizeof(struct rte_pktmbuf_pool_private), rte_pktmbuf_pool_init, rte_mempool_get_priv(like),
        rte_pktmbuf_init, NULL, SOCKET_ID_ANY, RTE_MEMPOOL_F_NO_IOVA_CONTIG));
    for (unsigned i = 0; i < RANKS; i++) {
        open_rank(dataplane, i);
        for (unsigned chunk = 0; chunk < bench.shape.input_chunks; chunk++)
            fill_frame(&bench.ranks[i], chunk, &seed);
    }
    ranks_choose(&(struct call){.type = REDUCE_F32, .op = REDUCE_SUM});
    open_lane(dataplane, operators);
}

struct instance *ranks_lane(void)
{
    return bench.lane;
}

void ranks_stop(void)
{
    rte_mempool_free(bench.pool);
    for (unsigned chunk = 0; chunk < bench.shape.input_chunks; chunk++)
        free(bench.sums[chunk]);
    free(bench.cells);
    free(bench.lane);
}
