#include "dataplane/port/steer.h"
#include "test/unit/dataplane/rig.h"

enum {
    ETHDEV = 5
};

static const struct dataplane_config config = {.ip = 0x0A4DFF01, .udp_port = 7640, .workers = 3};

/* A NIC with room for so many rules. */
static struct {
    unsigned room, asked, installed;
    struct rule {
        bool installed;
        unsigned udp_port, queue;
    } rules[2 * LIMIT_SHARDS];
} nic;

static struct rte_flow *create(uint16_t ethdev, const struct rte_flow_attr *attributes,
                               const struct rte_flow_item *pattern, const struct rte_flow_action *actions,
                               struct rte_flow_error *error)
{
    const struct rte_flow_item_ipv4 *ip = pattern[1].spec, *ip_mask = pattern[1].mask;
    const struct rte_flow_item_udp *udp = pattern[2].spec, *udp_mask = pattern[2].mask;

    ck_assert(ethdev == ETHDEV && attributes->ingress && !attributes->egress);
    ck_assert(pattern[0].type == RTE_FLOW_ITEM_TYPE_ETH && pattern[1].type == RTE_FLOW_ITEM_TYPE_IPV4);
    ck_assert(pattern[2].type == RTE_FLOW_ITEM_TYPE_UDP && pattern[3].type == RTE_FLOW_ITEM_TYPE_END);
    ck_assert(actions[0].type == RTE_FLOW_ACTION_TYPE_QUEUE && actions[1].type == RTE_FLOW_ACTION_TYPE_END);
    ck_assert_uint_eq(be32toh(ip->hdr.dst_addr), config.ip);
    ck_assert(ip_mask->hdr.dst_addr == UINT32_MAX && ip_mask->hdr.src_addr == 0);
    ck_assert(udp_mask->hdr.dst_port == UINT16_MAX && udp_mask->hdr.src_port == 0);
    if (nic.installed == nic.room) {
        error->message = "table full";
        return NULL;
    }
    nic.installed++;
    nic.rules[nic.asked] = (struct rule){true, be16toh(udp->hdr.dst_port),
                                         ((const struct rte_flow_action_queue *)actions[0].conf)->index};
    return (struct rte_flow *)&nic.rules[nic.asked++];
}

static int destroy(uint16_t ethdev, struct rte_flow *handle, struct rte_flow_error *error)
{
    struct rule *rule = (struct rule *)handle;

    (void)error;
    ck_assert(ethdev == ETHDEV && rule->installed);
    rule->installed = false;
    nic.installed--;
    return 0;
}

static const struct flow_calls calls = {create, destroy};

START_TEST(each_shard_goes_to_its_owner)
{
    struct steering steering = {.calls = &calls, .ethdev = ETHDEV};
    char reason[100];

    nic.room = LIMIT_SHARDS;
    ck_assert(steering_install(&steering, &config, reason, sizeof reason));
    ck_assert_uint_eq(nic.installed, LIMIT_SHARDS);
    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
        ck_assert_uint_eq(nic.rules[shard].udp_port, 7641 + shard);
        ck_assert_uint_eq(nic.rules[shard].queue, shard % 3);
    }
    steering_remove(&steering);
    ck_assert_uint_eq(nic.installed, 0);
}
END_TEST

START_TEST(a_refusal_leaves_no_rule_behind)
{
    struct steering steering = {.calls = &calls, .ethdev = ETHDEV};
    char reason[100], expected[100];

    nic.room = _i;
    ck_assert(!steering_install(&steering, &config, reason, sizeof reason));
    ck_assert_uint_eq(nic.asked, _i);
    ck_assert_uint_eq(nic.installed, 0);
    snprintf(expected, sizeof expected, "rte_flow refused rule %d of 16: table full", _i + 1);
    ck_assert_str_eq(reason, expected);
    steering_remove(&steering);
}
END_TEST

START_TEST(programs_rules_come_and_go_as_far_as_there_is_room)
{
    const struct steering_target targets[] = {{config.ip, 53, 1}, {config.ip, 8125, 2}, {config.ip, 123, 0}};
    const struct rule *added = &nic.rules[LIMIT_SHARDS];
    struct steering steering = {.calls = &calls, .ethdev = ETHDEV};
    char reason[160];

    nic.room = LIMIT_SHARDS + 2;
    ck_assert(steering_install(&steering, &config, reason, sizeof reason));
    steering_follow(&steering, targets, 3, reason, sizeof reason);
    ck_assert_str_eq(reason, "the port took all 16 rules, and 2 of 3 for programs");
    ck_assert(added[0].udp_port == 53 && added[0].queue == 1 && added[1].udp_port == 8125 &&
              added[1].queue == 2);

    steering_follow(&steering, targets + 1, 1, reason, sizeof reason);
    ck_assert_str_eq(reason, "the port took all 16 rules, and 1 of 1 for programs");
    ck_assert(!added[0].installed && added[1].installed && nic.asked == LIMIT_SHARDS + 2);
    steering_remove(&steering);
    ck_assert_uint_eq(nic.installed, 0);
}
END_TEST

static void setup(void)
{
    memset(&nic, 0, sizeof nic);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("steer");
    TCase *tests = rig_case(suite, setup, NULL);

    tcase_add_test(tests, each_shard_goes_to_its_owner);
    tcase_add_loop_test(tests, a_refusal_leaves_no_rule_behind, 0, LIMIT_SHARDS);
    tcase_add_test(tests, programs_rules_come_and_go_as_far_as_there_is_room);
    return suite;
}
