#include "control/manager/group/plan.h"

#include "control/manager/hash.h"
#include "proto/number.h"

enum {
    UNREACHABLE = 3
};

/* The children of one node, hashed so that their order does not matter. */
struct nest {
    uint64_t sum;
    unsigned count;
};

struct planner {
    const struct offer *const *leaves;
    unsigned count;
    uint64_t group, shape;
    struct nest own[SEAL_BRANCHES_MAX]; /* each leaf's ranks */
    struct plan *best;
    unsigned best_height;
};

static bool has(const struct switch_ids *switches, uint32_t id)
{
    for (unsigned i = 0; i < switches->count; i++) {
        if (switches->ids[i] == id)
            return true;
    }
    return false;
}

static unsigned distance(const struct offer *leaf, uint32_t root)
{
    if (leaf->id.leaf == root)
        return 0;
    if (has(&leaf->view.parents, root))
        return 1;
    for (unsigned i = 0; i < leaf->view.parents.count; i++) {
        if (has(&leaf->view.grandparents[i], root))
            return 2;
    }
    return UNREACHABLE;
}

static bool could_use(const struct planner *planner, const struct plan *plan, unsigned leaf, uint32_t via)
{
    return !plan->via[leaf] && distance(planner->leaves[leaf], plan->root) == 2 &&
           has(&planner->leaves[leaf]->view.parents, via);
}

/* The parent that gathers the most leaves, so that a pod reduces in one place. */
static uint32_t best_via(const struct planner *planner, const struct plan *plan, const struct view *view)
{
    uint64_t best_score = 0;
    uint32_t best = 0;

    for (unsigned i = 0; i < view->parents.count; i++) {
        uint32_t via = view->parents.ids[i];
        uint64_t gathered = 0;

        if (!has(&view->grandparents[i], plan->root))
            continue;
        for (unsigned leaf = 0; leaf < planner->count; leaf++)
            gathered += could_use(planner, plan, leaf, via);
        uint64_t score = gathered << 48 | hash_pair(via, planner->group) >> 16;
        if (score > best_score) {
            best_score = score;
            best = via;
        }
    }
    return best;
}

static void assign_vias(const struct planner *planner, struct plan *plan)
{
    for (unsigned first = 0; first < planner->count; first++) {
        if (plan->via[first] || distance(planner->leaves[first], plan->root) != 2)
            continue;
        uint32_t via = best_via(planner, plan, &planner->leaves[first]->view);
        for (unsigned leaf = first; leaf < planner->count; leaf++) {
            if (could_use(planner, plan, leaf, via))
                plan->via[leaf] = via;
        }
    }
}

/* A tree that splits a pod exists only while links are down. A group sealed on it would round differently
 * from other runs, and could not recover once they were back. */
static bool splits_a_pod(const struct planner *planner, const struct plan *plan)
{
    for (unsigned a = 0; a < planner->count; a++) {
        for (unsigned b = 0; b < a && plan->via[a]; b++) {
            if (plan->via[b] && plan->via[a] != plan->via[b] &&
                planner->leaves[a]->view.pod == planner->leaves[b]->view.pod)
                return true;
        }
    }
    return false;
}

static void nest_merge(struct nest *nest, struct nest other)
{
    nest->sum += other.sum;
    nest->count += other.count;
}

/* The node as its parent's child. One with a single child does no arithmetic, so it is that child. */
static struct nest as_child(struct nest nest)
{
    return (struct nest){nest.count == 1 ? nest.sum : hash_pair(nest.sum, 1), 1};
}

static uint32_t below_root(const struct planner *planner, const struct plan *plan, unsigned leaf)
{
    return plan->via[leaf] ? plan->via[leaf] : planner->leaves[leaf]->id.leaf;
}

static uint64_t shape_of(const struct planner *planner, const struct plan *plan)
{
    bool done[SEAL_BRANCHES_MAX] = {0};
    struct nest root = {0};

    for (unsigned first = 0; first < planner->count; first++) {
        uint32_t id = below_root(planner, plan, first);
        struct nest node = {0};

        if (done[first])
            continue;
        for (unsigned leaf = first; leaf < planner->count; leaf++) {
            if (below_root(planner, plan, leaf) == id) {
                nest_merge(&node, plan->via[leaf] ? as_child(planner->own[leaf]) : planner->own[leaf]);
                done[leaf] = true;
            }
        }
        nest_merge(&root, id == plan->root ? node : as_child(node));
    }
    return as_child(root).sum | 1;
}

static void consider(struct planner *planner, uint32_t root)
{
    unsigned height = 0;

    for (unsigned leaf = 0; leaf < planner->count; leaf++)
        height = max_u64(height, distance(planner->leaves[leaf], root));
    if (height == UNREACHABLE || height > planner->best_height)
        return;
    if (height == planner->best_height &&
        hash_pair(root, planner->group) <= hash_pair(planner->best->root, planner->group))
        return;

    struct plan plan = {.root = root};
    assign_vias(planner, &plan);
    plan.shape = shape_of(planner, &plan);
    if ((!planner->shape || plan.shape == planner->shape) && !splits_a_pod(planner, &plan)) {
        *planner->best = plan;
        planner->best_height = height;
    }
}

bool plan_tree(const struct offer *const *leaves, unsigned count, uint64_t shape, struct plan *plan)
{
    struct planner planner = {.leaves = leaves,
                              .count = count,
                              .group = hash_key(&leaves[0]->key),
                              .shape = shape,
                              .best = plan,
                              .best_height = UNREACHABLE};
    const struct view *view = &leaves[0]->view;

    for (unsigned leaf = 0; leaf < count; leaf++) {
        for (unsigned word = 0; word < RANKS_WORDS; word++) {
            for (uint64_t bits = leaves[leaf]->ranks.bits[word]; bits; bits &= bits - 1)
                nest_merge(&planner.own[leaf],
                           (struct nest){hash_pair(64 * word + __builtin_ctzll(bits), 0), 1});
        }
    }
    /* Any root lies above the first leaf. */
    consider(&planner, leaves[0]->id.leaf);
    for (unsigned i = 0; i < view->parents.count; i++)
        consider(&planner, view->parents.ids[i]);
    for (unsigned i = 0; i < view->parents.count; i++) {
        for (unsigned j = 0; j < view->grandparents[i].count; j++)
            consider(&planner, view->grandparents[i].ids[j]);
    }
    return planner.best_height != UNREACHABLE;
}
