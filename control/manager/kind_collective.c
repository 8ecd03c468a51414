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
    struct aggregate_link children[LIMIT_CHILDREN];
    struct aggregate_config config = {.first_lane = place->lane == 0,
                                      .chunk_size = place->chunk_size,
                                      .start = place->start,
                                      .parent = {place->parent.path, place->parent.stream},
                                      .children = children,
                                      .child_count = place->child_count};
    void *memory = calloc(1, aggregate_size(place->child_count));

    (void)manager;
    (void)seal;
    for (unsigned i = 0; i < place->child_count; i++)
        children[i] = (struct aggregate_link){place->children[i].path, place->children[i].stream};
    return memory ? aggregate_init(memory, &config) : NULL;
}

static struct failure explain(const struct group *group, const struct instance *instance)
{
    const struct dispute *dispute = aggregate_dispute(instance);
    char first[FAILURE_TEXT_SIZE], second[FAILURE_TEXT_SIZE];

    if (!dispute->calls_differ) {
        const struct seat *seat =
            dispute->child[0] < group->child_count ? &group->children[dispute->child[0]] : &group->parent;

        return failure_of(FAULT_MISMATCH, "%s sent data that is not valid", group_seat_text(first, seat));
    }
    unsigned low = dispute->child[0] > dispute->child[1], high = !low;
    if (memcmp(dispute->descriptor[0], dispute->descriptor[1], CALL_DESCRIPTOR_SIZE) == 0)
        return failure_of(FAULT_MISMATCH,
                          "%s and %s sent data of different lengths or operators within one call",
                          group_seat_text(first, &group->children[dispute->child[low]]),
                          group_seat_text(second, &group->children[dispute->child[high]]));
    return failure_of(
        FAULT_MISMATCH, "rank %u called %s, but rank %u called %s",
        group->children[dispute->child[low]].lowest_rank, call_text(first, dispute->descriptor[low]),
        group->children[dispute->child[high]].lowest_rank, call_text(second, dispute->descriptor[high]));
}

const struct group_kind collective_kind = {.cell_size = cell_size, .create = create, .explain = explain};
