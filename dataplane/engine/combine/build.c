/* Makes a combine's instance from its place in the tree. Control thread only. */
#include "dataplane/engine/combine/junction.h"

static size_t receivers_at(const struct lane_place *place)
{
    return sizeof(struct junction) + (place->child_count + 1) * sizeof(struct arm);
}

size_t combine_size(const struct lane_place *place, const struct recipe *recipe)
{
    return receivers_at(place) + recipe->receivers * sizeof(struct receiver);
}

static void init_arm(struct junction *junction, struct arm *arm, const struct lane_link *link)
{
    arm->junction = junction;
    arm->path = link->path;
    arm->duct.stream = (struct stream){
        .ops = &junction_ops, .id = link->stream, .burst = wire_burst_size(junction->chunk_size)};
    arm->duct.stock = &junction->stock;
    arm->duct.recipe = &junction->recipe;
    arm->duct.chunk_size = junction->chunk_size;
}

/* Items name their receiver only where there is a choice: upwards in the whole combine, and downwards below
 * the link. Both of its ends know that. */
static void route(struct junction *junction, const struct lane_place *place)
{
    struct addressing upward = {.spelled = junction->recipe.receivers > 1}, downward = {0};
    unsigned below = 0;

    for (unsigned rank = 0; rank < junction->recipe.receivers; rank++) {
        struct arm *arm = &junction->arms[place->child_of[rank]];
        bool up = place->child_of[rank] == place->child_count;

        junction->receivers[rank] =
            (struct receiver){.arm = arm, .way = &junction->ways[up ? WAY_UP : WAY_DOWN]};
        arm->duct.outward = (struct addressing){++arm->receivers > 1, rank};
        if (!up)
            downward = (struct addressing){++below > 1, rank};
    }
    for (unsigned i = 0; i < place->child_count; i++) {
        junction->arms[i].duct.inward = upward;
        junction->children_undone += junction->arms[i].receivers > 0;
    }
    junction->done_sent = place->lane > 0 || !below;
    if (junction->parent) {
        junction->parent->duct.outward = upward;
        junction->parent->duct.inward = downward;
        junction->parent->end_read = !below;
    }
}

struct instance *combine_init(void *memory, const struct lane_place *place, const struct recipe *recipe,
                              uint64_t seed)
{
    struct junction *junction = memory;

    junction->instance.engine = &combine_engine;
    junction->instance.appetite = combine_appetite(place->child_count, place->chunk_size);
    junction->recipe = *recipe;
    junction->seed = junction->chance = seed;
    junction->chunk_size = place->chunk_size;
    junction->child_count = junction->arm_count = place->child_count;
    junction->receivers = (struct receiver *)((uint8_t *)memory + receivers_at(place));
    junction->stock.stride = sheet_size(place->chunk_size);
    list_init(&junction->stock.spare);
    for (unsigned way = 0; way < WAYS; way++)
        junction->ways[way].records.recipe = &junction->recipe;
    for (unsigned i = 0; i < place->child_count; i++)
        init_arm(junction, &junction->arms[i], &place->children[i]);
    if (place->parent.path) {
        junction->parent = &junction->arms[junction->arm_count++];
        init_arm(junction, junction->parent, &place->parent);
    }
    route(junction, place);
    return &junction->instance;
}

unsigned combine_culprit(const struct instance *instance)
{
    return container_of(instance, const struct junction, instance)->culprit;
}
