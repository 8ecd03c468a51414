/* A combiner's life, and its streams. */
#include "proto/combine/combiner.h"

#include <stdlib.h>

static struct combiner_lane *lane_of(struct stream *stream)
{
    return container_of(stream, struct combiner_lane, duct.stream);
}

void combiner_refuse(struct combiner *combiner)
{
    if (!combiner->trouble->fault)
        *combiner->trouble = failure_of(FAULT_MISMATCH, "got records that are not valid");
}

static void receive(struct stream *stream, uint16_t first, uint16_t code, const struct incoming *run,
                    unsigned count)
{
    struct combiner_lane *lane = lane_of(stream);

    for (unsigned i = 0; i < count; i++) {
        size_t length = run[i].length - WIRE_HEADER_SIZE;
        uint64_t offset;

        if (!duct_expects(&lane->duct, first + i, code, length, &offset)) {
            combiner_refuse(lane->combiner);
            return;
        }
        duct_keep(&lane->duct, offset, run[i].data + WIRE_HEADER_SIZE, length);
        lane->combiner->bytes_received += length;
    }
}

static void heard(struct stream *stream)
{
    struct combiner_lane *lane = lane_of(stream);
    struct combiner *combiner = lane->combiner;

    if (!duct_heard(&lane->duct))
        combiner_refuse(combiner);
    if (combiner->arrived && lane->reading < lane->duct.received)
        combiner->arrived(combiner);
    duct_tell(&lane->duct, 0);
    combiner_pump(combiner);
}

static const struct stream_ops ops = {
    .backlog = duct_backlog, .take = duct_take, .retake = duct_retake, .receive = receive, .heard = heard};

static void open_lane(struct combiner *combiner, struct combiner_lane *lane, const struct seal *seal,
                      struct path *path)
{
    struct duct *duct = &lane->duct;

    lane->combiner = combiner;
    duct->stream =
        (struct stream){.ops = &ops, .id = seal->stream, .burst = wire_burst_size(seal->layout.chunk_size)};
    duct->stock = &combiner->stock;
    duct->recipe = &combiner->recipe;
    duct->outward.spelled = combiner->recipe.receivers > 1;
    duct->inward.only = combiner->rank;
    duct->chunk_size = seal->layout.chunk_size;
    duct->allowed = duct_window(duct->chunk_size);
    stream_open(&duct->stream, path, 0);
    duct_tell(duct, combiner->rank < combiner->recipe.receivers ? duct->allowed : 0);
    stream_greet(&duct->stream);
}

void combiner_start(struct combiner *combiner, const struct seal *seal, struct path *const *paths)
{
    size_t lanes = seal->layout.lanes, ways = 1 + (combiner->rank < combiner->recipe.receivers);

    combiner_free(combiner);
    combiner->stock.stride = sheet_size(seal->layout.chunk_size);
    combiner->lanes = calloc(lanes, sizeof *combiner->lanes);
    combiner->sent_to = calloc(combiner->recipe.receivers, sizeof *combiner->sent_to);
    combiner->sheets = malloc(lanes * ways * duct_window(seal->layout.chunk_size) * combiner->stock.stride);
    if (!combiner->lanes || !combiner->sent_to || !combiner->sheets) {
        *combiner->trouble = failure_of(FAULT_SYSTEM, "ran out of memory");
        return;
    }
    list_init(&combiner->stock.spare);
    combiner->stock.fresh = combiner->sheets;
    combiner->lane_count = lanes;
    combiner->running = true;
    for (unsigned i = 0; i < lanes; i++)
        open_lane(combiner, &combiner->lanes[i], seal, paths[i]);
}

void combiner_stop(struct combiner *combiner)
{
    for (unsigned i = 0; i < combiner->lane_count; i++)
        stream_close(&combiner->lanes[i].duct.stream);
    combiner->running = false;
}

bool combiner_begun(const struct combiner *combiner)
{
    for (unsigned i = 0; i < combiner->lane_count; i++) {
        if (combiner->lanes[i].duct.stream.peer_credit)
            return true;
    }
    return false;
}

void combiner_free(struct combiner *combiner)
{
    for (unsigned i = 0; combiner->assemblies && i < combiner->size; i++)
        free(combiner->assemblies[i].bytes);
    free(combiner->assemblies);
    free(combiner->assembled);
    free(combiner->lanes);
    free(combiner->sent_to);
    free(combiner->sheets);
    *combiner = (struct combiner){.recipe = combiner->recipe,
                                  .arrived = combiner->arrived,
                                  .rank = combiner->rank,
                                  .size = combiner->size,
                                  .trouble = combiner->trouble};
}
