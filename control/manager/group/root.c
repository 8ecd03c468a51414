/* What only a group's root does: it fixes the layout, describes the tree, and starts the seal down it. */
#include "control/manager/group/capacity.h"
#include "control/manager/group/plan.h"
#include "control/manager/hash.h"
#include "control/manager/state.h"

#include <stdlib.h>

/* Leaves withdraw the offers that a seal has used. Until they have, a new one would meet old ones. */
#define RESEAL_PAUSE (50 * MILLISECOND)

static int by_lowest_rank(const void *left, const void *right)
{
    return (int)ranks_lowest(&(*(const struct offer *const *)left)->ranks) -
           (int)ranks_lowest(&(*(const struct offer *const *)right)->ranks);
}

struct outline {
    json_t *rows;
    size_t bytes;
    const struct offer **leaves;
    const struct plan *plan;
    unsigned count;
};

/* A row is [level, switch, parent, the ranks below it]. Rows that do not fit are left out. */
static void add_row(struct outline *outline, int level, const char *name, const char *parent,
                    const struct ranks *ranks)
{
    char text[RANKS_TEXT_SIZE];
    json_t *row = json_pack("[iss?s]", level, name, parent, ranks_text(text, ranks));

    outline->bytes += json_dumpb(row, NULL, 0, JSON_COMPACT) + 1;
    if (outline->bytes + sizeof "[]" <= SEAL_OUTLINE_SIZE)
        json_array_append(outline->rows, row);
    json_decref(row);
}

static bool is_below(const struct outline *outline, unsigned leaf, uint32_t child)
{
    return outline->plan->via[leaf] ? outline->plan->via[leaf] == child
                                    : outline->leaves[leaf]->id.leaf == child;
}

static void add_child(struct outline *outline, const struct connection *child, const char *root)
{
    struct ranks ranks = {0};

    for (unsigned leaf = 0; leaf < outline->count; leaf++) {
        if (is_below(outline, leaf, child->switch_id))
            ranks_add(&ranks, &outline->leaves[leaf]->ranks);
    }
    add_row(outline, 1, child->name, root, &ranks);
    for (unsigned leaf = 0; leaf < outline->count; leaf++) {
        if (outline->plan->via[leaf] == child->switch_id)
            add_row(outline, 2, outline->leaves[leaf]->leaf_name, child->name, &outline->leaves[leaf]->ranks);
    }
}

static void write_outline(const struct manager *manager, struct outline *outline, const struct ranks *all,
                          char *out)
{
    outline->rows = json_array();
    add_row(outline, 0, manager->config.name, NULL, all);
    for (unsigned leaf = 0; leaf < outline->count; leaf++) {
        uint32_t id = outline->plan->via[leaf] ? outline->plan->via[leaf] : outline->leaves[leaf]->id.leaf;
        const struct connection *child = connection_to_child(manager, id);
        unsigned first = 0;

        while (!is_below(outline, first, id))
            first++;
        if (child && first == leaf)
            add_child(outline, child, manager->config.name);
    }
    json_dumpb(outline->rows, out, SEAL_OUTLINE_SIZE - 1, JSON_COMPACT);
    json_decref(outline->rows);
}

/* Across racks it fits every live parent, not only the chosen one, so that the group can move. */
static struct capacity tree_capacity(const struct offer *total, const struct offer **leaves, unsigned count)
{
    struct capacity capacity = total->capacity;

    for (unsigned i = 0; i < count && count > 1; i++) {
        if (leaves[i]->view.parents.count)
            capacity = capacity_meet(capacity, leaves[i]->view.capacity);
    }
    return capacity;
}

static void add_branch(struct seal *seal, const struct offer *leaf, uint32_t via)
{
    unsigned lowest = ranks_lowest(&leaf->ranks);

    seal->branches[seal->branch_count++] =
        (struct branch){leaf->id, leaf->version, via, lowest, ranks_count(&leaf->ranks)};
    for (unsigned rank = lowest; rank < seal->size; rank++) {
        if (bit_get(leaf->ranks.bits, rank))
            seal->branch_of[rank] = lowest;
    }
}

static uint32_t top_of(const struct branch *branch)
{
    return branch->via ? branch->via : branch->id.leaf;
}

static unsigned widest_child(const struct manager *manager, const struct seal *seal)
{
    unsigned widest = 1;

    for (unsigned i = 0; i < seal->branch_count; i++) {
        uint32_t child = top_of(&seal->branches[i]);
        unsigned count = 0;

        for (unsigned j = i; j < seal->branch_count && child != manager->id; j++)
            count += top_of(&seal->branches[j]) == child ? seal->branches[j].rank_count : 0;
        widest = max_u64(widest, count);
    }
    return widest;
}

void root_try(struct manager *manager, struct formation *formation, const struct offer *total,
              const struct offer **leaves, unsigned count)
{
    uint64_t digest = 0;
    struct plan plan;

    for (unsigned i = 0; i < count; i++)
        digest += hash_pair((uint64_t)leaves[i]->id.leaf << 32 | leaves[i]->id.ticket, leaves[i]->version);
    if (formation->sealed_digest &&
        (digest == formation->sealed_digest || manager->now - formation->sealed_at < RESEAL_PAUSE))
        return;
    qsort((void *)leaves, count, sizeof(const struct offer *), by_lowest_rank);
    if (!plan_tree(leaves, count, total->layout.lanes ? total->layout.shape : 0, &plan) ||
        plan.root != manager->id)
        return;

    struct capacity capacity = tree_capacity(total, leaves, count);
    struct seal seal = {.key = formation->key,
                        .roster = total->nonces | 1,
                        .epoch = total->epoch + 1,
                        .size = total->size,
                        .layout = total->layout,
                        .recipe = total->recipe,
                        .encrypted = access_encrypts(manager, formation->key.tenant)};
    if (!seal.layout.lanes)
        seal.layout = (struct layout){plan.shape, capacity.chunk_size,
                                      max_u64(min_u64(capacity.workers, capacity.shards), 1)};
    if (seal.layout.chunk_size > capacity.chunk_size || seal.layout.lanes > capacity.shards) {
        struct failure failure =
            failure_of(FAULT_REFUSED,
                       "the group was formed with %u lanes of %u-byte chunks, but its tree now carries only "
                       "%u of %u bytes; restore the MTU and workers, or start the job again",
                       seal.layout.lanes, seal.layout.chunk_size, capacity.shards, capacity.chunk_size);

        claim_fail_all(manager, formation, &failure);
        return;
    }
    seal.first_shard = formation->key_hash % seal.layout.lanes;
    memcpy(seal.root, manager->config.name, sizeof seal.root);
    /* The offer of a leaf that crashed before withdrawing it can be older than what is stable by now. */
    for (unsigned lane = 0; lane < seal.layout.lanes; lane++)
        seal.start[lane] = max_u64(total->have[lane], total->stable[lane]);
    for (unsigned i = 0; i < count; i++)
        add_branch(&seal, leaves[i], plan.via[i]);
    seal.widest = widest_child(manager, &seal);
    write_outline(manager, &(struct outline){.leaves = leaves, .plan = &plan, .count = count}, &total->ranks,
                  seal.outline);

    formation->sealed_digest = digest;
    formation->sealed_at = manager->now;
    seal_group(manager, NULL, &seal);
}
