/* Which tree a group gets, given what its leaves can reach. */
#include "control/manager/group/plan.h"
#include "test/unit/unit.h"

#include <stdio.h>

enum {
    LEAVES = 4,
    SPINE = 100, /* and those that follow */
    TOP = 200,
    GROUPS = 200,
};

static struct offer offers[LEAVES];
static const struct offer *const leaves[] = {&offers[0], &offers[1], &offers[2], &offers[3]};
static struct plan plan;

/* Leaf i has id i + 1 and two ranks. */
static void set_up(void)
{
    for (unsigned i = 0; i < LEAVES; i++)
        offers[i] = (struct offer){.id.leaf = i + 1, .ranks.bits = {3U << 2 * i}};
}

static void add_parent(unsigned leaf, uint32_t parent, uint32_t grandparent)
{
    struct view *view = &offers[leaf].view;

    view->grandparents[view->parents.count] = (struct switch_ids){grandparent != 0, {grandparent}};
    view->parents.ids[view->parents.count++] = parent;
}

static void add_spine(uint32_t spine)
{
    for (unsigned leaf = 0; leaf < LEAVES; leaf++)
        add_parent(leaf, spine, TOP);
}

/* Two pods of two leaves and two spines. */
static void add_pods(void)
{
    for (unsigned leaf = 0; leaf < LEAVES; leaf++) {
        offers[leaf].view.pod = leaf / 2;
        for (unsigned i = 0; i < 2; i++)
            add_parent(leaf, SPINE + leaf / 2 * 2 + i, TOP);
    }
}

static void name_group(unsigned number)
{
    snprintf(offers[0].key.name, sizeof offers[0].key.name, "g%u", number);
}

START_TEST(one_rack_is_its_own_root)
{
    ck_assert(plan_tree(leaves, 1, 0, &plan));
    uint64_t shape = plan.shape;
    add_spine(SPINE);
    ck_assert(plan_tree(leaves, 1, shape, &plan));
    ck_assert_uint_eq(plan.root, 1);
}
END_TEST

START_TEST(groups_spread_over_the_spines)
{
    unsigned on_first = 0;

    add_spine(SPINE);
    add_spine(SPINE + 1);
    for (unsigned group = 0; group < GROUPS; group++) {
        name_group(group);
        ck_assert(plan_tree(leaves, LEAVES, 0, &plan));
        ck_assert(plan.root == SPINE || plan.root == SPINE + 1);
        on_first += plan.root == SPINE;
    }
    ck_assert(on_first > GROUPS / 3 && on_first < 2 * GROUPS / 3);
}
END_TEST

START_TEST(only_the_groups_of_a_lost_spine_move)
{
    for (unsigned group = 0; group < GROUPS; group++) {
        struct plan before;

        set_up();
        name_group(group);
        for (unsigned i = 0; i < 3; i++)
            add_spine(SPINE + i);
        ck_assert(plan_tree(leaves, LEAVES, 0, &before));
        offers[group % LEAVES].view.parents.count--;
        ck_assert(plan_tree(leaves, LEAVES, before.shape, &plan));
        ck_assert(before.root == SPINE + 2 ? plan.root < SPINE + 2 : plan.root == before.root);
    }
}
END_TEST

START_TEST(leaves_with_nothing_in_common_have_no_tree)
{
    add_parent(0, SPINE, 0);
    add_parent(1, SPINE + 1, 0);
    ck_assert(!plan_tree(leaves, 2, 0, &plan));
}
END_TEST

START_TEST(each_pod_reduces_in_one_of_its_spines)
{
    add_pods();
    ck_assert(plan_tree(leaves, LEAVES, 0, &plan));
    ck_assert_uint_eq(plan.root, TOP);
    for (unsigned leaf = 0; leaf < LEAVES; leaf++) {
        ck_assert_uint_eq((plan.via[leaf] - SPINE) / 2, leaf / 2);
        ck_assert_uint_eq(plan.via[leaf], plan.via[leaf ^ 1]);
    }
}
END_TEST

START_TEST(a_pod_is_never_split)
{
    add_pods();
    offers[0].view.parents = (struct switch_ids){1, {SPINE}};
    offers[1].view.parents = (struct switch_ids){1, {SPINE + 1}};
    ck_assert(!plan_tree(leaves, LEAVES, 0, &plan));
}
END_TEST

START_TEST(a_group_keeps_its_nesting_although_a_lower_tree_appears)
{
    struct plan deep;

    add_pods();
    ck_assert(plan_tree(leaves, LEAVES, 0, &deep));
    for (unsigned leaf = 0; leaf < LEAVES; leaf++)
        add_parent(leaf, SPINE + 9, 0);
    ck_assert(plan_tree(leaves, LEAVES, 0, &plan));
    ck_assert(plan.root == SPINE + 9 && plan.shape != deep.shape);
    ck_assert(plan_tree(leaves, LEAVES, deep.shape, &plan));
    ck_assert_uint_eq(plan.root, TOP);
}
END_TEST

START_TEST(ranks_on_other_leaves_are_another_shape)
{
    add_spine(SPINE);
    ck_assert(plan_tree(leaves, 2, 0, &plan));
    offers[0].ranks.bits[0] = 0x5;
    offers[1].ranks.bits[0] = 0xA;
    ck_assert(!plan_tree(leaves, 2, plan.shape, &plan));
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("plan");
    TCase *tests = tcase_create("trees");

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, one_rack_is_its_own_root);
    tcase_add_test(tests, groups_spread_over_the_spines);
    tcase_add_test(tests, only_the_groups_of_a_lost_spine_move);
    tcase_add_test(tests, leaves_with_nothing_in_common_have_no_tree);
    tcase_add_test(tests, each_pod_reduces_in_one_of_its_spines);
    tcase_add_test(tests, a_pod_is_never_split);
    tcase_add_test(tests, a_group_keeps_its_nesting_although_a_lower_tree_appears);
    tcase_add_test(tests, ranks_on_other_leaves_are_another_shape);
    suite_add_tcase(suite, tests);
    return suite;
}
