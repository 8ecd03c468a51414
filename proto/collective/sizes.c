/* Gatherv, scatterv and alltoallv. No rank knows all that the plan depends on, so in a first stage ranks send
 * each other notices. A rank that is told another size than it called with never opens the second. */
#include "proto/collective/plan.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    NOTICE_SIZE = 32
};

/* The words of a root's notice to a rank. */
enum {
    ROOTED_SIZE,
    ROOTED_FIRST,
    ROOTED_CHUNKS,
    ROOTED_PACKED
};

/* The words of one rank's notice to another. */
enum {
    PAIR_SIZE,
    PAIR_PLACE,
    PAIR_THREAD,
    PAIR_SUMMARY /* of all that it sends: the largest block, then the sum, in 32 bits each that saturate */
};

static bool make_table(struct operation *operation, size_t bytes)
{
    operation->table = calloc(1, bytes);
    operation->stage.last = false;
    operation->stage.short_of_memory |= !operation->table;
    return operation->table;
}

static void write_seatings(const struct operation *operation, const struct buffer_view *blocks,
                           uint8_t *notices)
{
    const struct stage *stage = &operation->stage;
    struct seating seating = plan_seating(stage, blocks, operation->call.root);
    uint64_t first = 1;

    for (unsigned rank = 0; rank < stage->terms->size; rank++) {
        uint8_t *notice = notices + rank * NOTICE_SIZE;

        wire_store_word(notice, ROOTED_SIZE, view_block(blocks, rank).size);
        wire_store_word(notice, ROOTED_FIRST, first);
        wire_store_word(notice, ROOTED_CHUNKS, seating.chunks);
        wire_store_word(notice, ROOTED_PACKED, seating.packed);
        if (rank != operation->call.root)
            first += stage_cut(stage, view_block(blocks, rank), 0, true).count;
    }
}

static void send_seatings(struct operation *operation, enum direction root_way)
{
    struct stage *stage = &operation->stage;
    bool is_root = stage->terms->rank == operation->call.root;

    if (!make_table(operation, (size_t)(is_root ? stage->terms->size : 1) * NOTICE_SIZE))
        return;
    if (is_root)
        write_seatings(operation, &operation->views[root_way], operation->table);
    stage->views[WAY_OUT] = (struct buffer_view){operation->table, .size = NOTICE_SIZE, .step = NOTICE_SIZE};
    stage->views[WAY_IN] = (struct buffer_view){operation->table, .size = NOTICE_SIZE};
    plan_rooted(operation, WAY_OUT, (struct seating){.packed = NOTICE_SIZE});
}

static bool is_sound(const struct stage *stage, struct seating seating, uint64_t size, bool is_root)
{
    if (seating.packed)
        return size <= seating.packed && seating.packed <= stage_tile_room(stage);
    return seating.first && seating.first <= seating.chunks && seating.chunks <= PTRDIFF_MAX &&
           (is_root ||
            stage_cut(stage, (struct block){0, size}, 0, true).count <= seating.chunks - seating.first);
}

void sizes_plan_rooted(struct operation *operation, enum direction root_way, struct failure *trouble)
{
    const struct call *call = &operation->call;
    const struct stage *stage = &operation->stage;
    bool is_root = stage->terms->rank == call->root;

    if (stage->number == 0) {
        send_seatings(operation, root_way);
        return;
    }
    const uint8_t *notice = (uint8_t *)operation->table + (is_root ? call->root * NOTICE_SIZE : 0);
    struct seating seating = {wire_load_word(notice, ROOTED_FIRST), wire_load_word(notice, ROOTED_CHUNKS),
                              wire_load_word(notice, ROOTED_PACKED)};
    if (wire_load_word(notice, ROOTED_SIZE) != call->count)
        *trouble = failure_of(FAULT_MISMATCH,
                              "called %s(%" PRIu64 " bytes, root %u), but rank %u called %s with %" PRIu64
                              " bytes for it",
                              collective_name(call->collective), call->count, call->root, call->root,
                              collective_name(call->collective), wire_load_word(notice, ROOTED_SIZE));
    else if (!is_sound(stage, seating, call->count, is_root))
        *trouble = failure_of(FAULT_MISMATCH, "got data from rank %u that is not valid", call->root);
    else
        plan_rooted(operation, root_way, seating);
}

/* An alltoallv's table holds the pairings, the notices to send, and those received. */
static uint8_t *notice_of(const struct operation *operation, enum direction way, unsigned peer)
{
    size_t size = operation->stage.terms->size;

    return (uint8_t *)operation->table + size * sizeof(struct pairing) + (way * size + peer) * NOTICE_SIZE;
}

static uint64_t summary_of(const struct operation *operation)
{
    const struct terms *terms = operation->stage.terms;
    uint64_t largest = 0, total = 0;

    for (unsigned peer = 0; peer < terms->size; peer++) {
        uint64_t size = peer == terms->rank ? 0 : min_u64(operation->input_blocks[peer].size, UINT32_MAX);

        largest = max_u64(largest, size);
        total += size;
    }
    return largest << 32 | min_u64(total, UINT32_MAX);
}

static void send_pairings(struct operation *operation)
{
    struct stage *stage = &operation->stage;
    unsigned rank = stage->terms->rank, size = stage->terms->size;

    if (!make_table(operation, size * (sizeof(struct pairing) + DIRECTIONS * NOTICE_SIZE)))
        return;
    struct pairing *pairings = operation->table;
    uint64_t summary = summary_of(operation);
    exchange_own_thread(stage, operation->views, pairings);
    for (unsigned peer = 0; peer < size; peer++) {
        uint8_t *notice = notice_of(operation, peer == rank ? WAY_IN : WAY_OUT, peer);

        wire_store_word(notice, PAIR_SIZE, operation->input_blocks[peer].size);
        wire_store_word(notice, PAIR_PLACE, pairings[peer].place);
        wire_store_word(notice, PAIR_THREAD, pairings[rank].thread);
        wire_store_word(notice, PAIR_SUMMARY, summary);
    }
    for (enum direction way = 0; way < DIRECTIONS; way++)
        stage->views[way] =
            (struct buffer_view){notice_of(operation, way, 0), .size = NOTICE_SIZE, .step = NOTICE_SIZE};
    exchange_plan_packed(stage, NOTICE_SIZE);
}

void sizes_plan_exchange(struct operation *operation, struct failure *trouble)
{
    struct stage *stage = &operation->stage;
    struct pairing *pairings = operation->table;
    uint64_t largest = 0, total = 0, size = stage->terms->size;

    if (stage->number == 0) {
        send_pairings(operation);
        return;
    }
    for (unsigned peer = 0; peer < size; peer++) {
        const uint8_t *notice = notice_of(operation, WAY_IN, peer);

        if (wire_load_word(notice, PAIR_SIZE) != operation->output_blocks[peer].size) {
            *trouble = failure_of(
                FAULT_MISMATCH,
                "called alltoallv with %zu bytes from rank %u, but rank %u called alltoallv "
                "with %" PRIu64 " bytes for it",
                operation->output_blocks[peer].size, peer, peer, wire_load_word(notice, PAIR_SIZE));
            return;
        }
        if (exchange_owns(peer, stage->terms->rank, size))
            pairings[peer].place = wire_load_word(notice, PAIR_PLACE);
        pairings[peer].thread = wire_load_word(notice, PAIR_THREAD);
        largest = max_u64(largest, wire_load_word(notice, PAIR_SUMMARY) >> 32);
        total += (uint32_t)wire_load_word(notice, PAIR_SUMMARY);
    }
    /* Tiles pad every block to the largest, which must cost one datagram at most, or double the bytes. */
    if (largest <= LIMIT_PACKED &&
        (size * largest <= stage_tile_room(stage) || size * (size - 1) * largest <= 2 * total))
        exchange_plan_packed(stage, largest);
    else
        exchange_plan(stage, pairings, stage->number - 1);
}
