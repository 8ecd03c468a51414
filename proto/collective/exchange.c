/* All-to-all. Small blocks share tiles. Of larger ones, the two of a pair of ranks share their chunks, so an
 * exchange in place overwrites only what it has just sent. The threads of pairs take turns in rounds, which
 * keeps every link busy and leaves no chunk unused, however uneven the sizes. */
#include "proto/collective/plan.h"

#include <stdlib.h>

enum {
    ROUNDS_IN_WINDOW = 3,
    TURN_MIN = 4,
    ROUNDS_IN_STAGE = 128, /* bounds the memory for runs */
};

bool exchange_owns(unsigned rank, unsigned peer, unsigned size)
{
    unsigned distance = (peer + size - rank) % size;

    return distance && (2 * distance < size || (2 * distance == size && rank < peer));
}

static uint64_t pair_length(const struct stage *stage, const struct buffer_view views[DIRECTIONS],
                            unsigned peer)
{
    return max_u64(stage_cut(stage, view_block(&views[WAY_OUT], peer), 0, true).count,
                   stage_cut(stage, view_block(&views[WAY_IN], peer), 0, true).count);
}

void exchange_own_thread(const struct stage *stage, const struct buffer_view views[DIRECTIONS],
                         struct pairing *pairings)
{
    unsigned rank = stage->terms->rank, size = stage->terms->size;
    uint64_t length = 0;

    for (unsigned peer = (rank + 1) % size; exchange_owns(rank, peer, size); peer = (peer + 1) % size) {
        pairings[peer].place = length;
        length += pair_length(stage, views, peer);
    }
    pairings[rank].thread = length;
}

void exchange_equal_threads(const struct stage *stage, struct pairing *pairings)
{
    unsigned rank = stage->terms->rank, size = stage->terms->size;
    uint64_t length = pair_length(stage, stage->views, rank);

    for (unsigned peer = 0; peer < size; peer++) {
        unsigned distance = (peer + size - rank) % size;

        pairings[peer].place = (min_u64(distance, size - distance) - 1) * length;
        pairings[peer].thread = ((size - 1) / 2 + (size % 2 == 0 && peer < size / 2)) * length;
    }
}

/* A thread's chunks from `begin` to `end`, which are the next of the stage. */
struct turn {
    uint64_t begin, end;
};

/* Adds the part of the pair that falls within the turn. Returns whether the pair goes on beyond it. */
static bool add_pair(struct stage *stage, unsigned peer, uint64_t place, struct turn turn)
{
    uint64_t begin = max_u64(place, turn.begin), length = 0;

    if (place >= turn.end)
        return true;
    for (enum direction way = 0; way < DIRECTIONS; way++) {
        struct run whole = stage_cut(stage, view_block(&stage->views[way], peer),
                                     CODE_TO_ONE | (way == WAY_OUT ? peer : stage->terms->rank), true);

        stage_add_part(stage, way, &whole, begin - place, turn.end - place,
                       stage->chunks + begin - turn.begin);
        length = max_u64(length, whole.count);
    }
    return place + length > turn.end;
}

void exchange_plan(struct stage *stage, const struct pairing *pairings, unsigned part)
{
    const struct terms *terms = stage->terms;
    unsigned rank = terms->rank, size = terms->size, partner = (rank + 1) % size;
    uint64_t share = LIMIT_WINDOW_MAX * terms->lanes / (ROUNDS_IN_WINDOW * size), longest = 0;
    uint64_t step = min_u64(max_u64(share, TURN_MIN), terms->burst), span = step * ROUNDS_IN_STAGE;

    for (unsigned owner = 0; owner < size; owner++)
        longest = max_u64(longest, pairings[owner].thread);
    stage->last = longest <= (part + 1) * span;
    stage_open(stage);
    for (uint64_t begin = part * span; begin < min_u64((part + 1) * span, longest); begin += step) {
        for (unsigned owner = 0; owner < size; owner++) {
            struct turn turn = {begin, min_u64(begin + step, pairings[owner].thread)};

            if (turn.end <= begin)
                continue;
            if (exchange_owns(owner, rank, size))
                add_pair(stage, owner, pairings[owner].place, turn);
            while (owner == rank && exchange_owns(rank, partner, size) &&
                   !add_pair(stage, partner, pairings[partner].place, turn))
                partner = (partner + 1) % size;
            stage->chunks += turn.end - begin;
        }
    }
}

/* A tile that arrives may overwrite blocks of any other. */
static void set_input_aside(struct stage *stage, unsigned block)
{
    struct buffer_view *input = &stage->views[WAY_OUT];

    stage->scratch = calloc(stage->terms->size, block);
    stage->short_of_memory |= !stage->scratch;
    for (unsigned rank = 0; stage->scratch && rank < stage->terms->size; rank++) {
        struct block own = view_block(input, rank);

        if (own.size && rank != stage->terms->rank)
            memcpy(stage->scratch + rank * block, input->base + own.offset, own.size);
    }
    *input = (struct buffer_view){stage->scratch, .size = block, .step = block};
}

void exchange_plan_packed(struct stage *stage, unsigned block)
{
    const struct terms *terms = stage->terms;
    struct band all = {0, terms->size};

    if (!block) {
        stage_open(stage);
        return;
    }
    /* A link's datagram has a block from each of the tile's sources behind it to each of its targets. */
    unsigned fit = stage_tile_room(stage) / block, width = fit / terms->widest;
    while (width < terms->widest && (width + 1) * (width + 1) <= fit)
        width++;
    if (stage->views[WAY_OUT].base == stage->views[WAY_IN].base)
        set_input_aside(stage, block);
    stage_tile(stage, (struct tile){all, all, .block = block}, width, width, 0);
}
