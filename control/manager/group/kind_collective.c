/* What the manager knows of the aggregation engine. */
#include "control/manager/state.h"
#include "dataplane/engine/aggregate/aggregate.h"

#include <stdlib.h>

static size_t cell_size(const struct seal *seal, unsigned child_count)
{
    return aggregate_cell_size(child_count, seal->layout.chunk_size);
}

static struct instance *create(struct manager *manager, const struct seal *seal,
                               const struct lane_place *place)
{
    void *memory = calloc(1, aggregate_size(place));
    struct recipe recipe = operators_bind(manager, seal);

    if (!memory)
        return NULL;
    struct instance *instance = aggregate_init(memory, place);
    aggregate_bind(instance, &recipe.operators);
    return instance;
}

static const struct seat *seat_at(const struct group *group, unsigned link)
{
    return link < group->child_count ? &group->children[link] : &group->parent;
}

static struct failure explain(const struct group *group, const struct instance *instance)
{
    const struct dispute *dispute = aggregate_dispute(instance);
    const struct operator_set *operators = &group->summary.recipe.operators;
    char first[FAILURE_TEXT_SIZE], second[FAILURE_TEXT_SIZE];

    if (!dispute->calls_differ)
        return failure_of(FAULT_MISMATCH, "%s sent data that is not valid",
                          group_seat_text(first, seat_at(group, dispute->child[0])));
    unsigned low = dispute->child[0] > dispute->child[1], high = !low;
    const struct seat *one = seat_at(group, dispute->child[low]),
                      *other = seat_at(group, dispute->child[high]);
    /* Only an operation's first chunk says what was called. */
    if (!dispute->descriptor[0][0] || !dispute->descriptor[1][0] ||
        memcmp(dispute->descriptor[0], dispute->descriptor[1], CALL_DESCRIPTOR_SIZE) == 0)
        return failure_of(FAULT_MISMATCH,
                          "%s and %s sent data of different lengths or operators within one call",
                          group_seat_text(first, one), group_seat_text(second, other));
    return failure_of(FAULT_MISMATCH, "rank %u called %s, but rank %u called %s", one->lowest_rank,
                      call_text(first, dispute->descriptor[low], operators), other->lowest_rank,
                      call_text(second, dispute->descriptor[high], operators));
}

const struct group_kind collective_kind = {.cell_size = cell_size, .create = create, .explain = explain};
