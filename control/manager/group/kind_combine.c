/* What the manager knows of the combine engine. */
#include "control/manager/state.h"
#include "dataplane/engine/combine/combine.h"

#include <stdlib.h>

static size_t cell_size(const struct seal *seal, unsigned child_count)
{
    (void)seal;
    (void)child_count;
    return combine_cell_size();
}

static struct appetite appetite(const struct seal *seal, unsigned child_count)
{
    return combine_appetite(child_count, seal->layout.chunk_size);
}

static struct instance *create(struct manager *manager, const struct seal *seal,
                               const struct lane_place *place)
{
    struct recipe recipe = operators_bind(manager, seal);
    void *memory = calloc(1, combine_size(place, &recipe));

    return memory ? combine_init(memory, place, &recipe, manager_random(manager)) : NULL;
}

static struct failure explain(const struct group *group, const struct instance *instance)
{
    unsigned culprit = combine_culprit(instance);
    char who[FAILURE_TEXT_SIZE];

    return failure_of(
        FAULT_MISMATCH, "%s sent records that are not valid",
        group_seat_text(who, culprit < group->child_count ? &group->children[culprit] : &group->parent));
}

const struct group_kind combine_kind = {
    .cell_size = cell_size, .appetite = appetite, .create = create, .explain = explain};
