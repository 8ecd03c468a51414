#include "dataplane/bridge/bridge.h"
#include "test/unit/dataplane/rig.h"

#define HOST(number) (UINT64_C(0x020000000000) + (number))
#define BROADCAST UINT64_C(0xFFFFFFFFFFFF)

enum {
    ACCESS = 0x07,  /* ports 0 to 2 */
    UPLINKS = 0x38, /* ports 3 to 5 */
};

static const struct dataplane_config leaf = {
    .parents = {{.ip = 101, .port = 3}, {.ip = 102, .port = 4}, {.ip = 103, .port = 5}}, .parent_count = 3};
static struct bridge bridge;

static void setup(void)
{
    rig_start_eal();
    ck_assert(fdb_create(&bridge.fdb, readers_create(1)));
    bridge_init(&bridge, &leaf);
}

static void teardown(void)
{
    fdb_destroy(&bridge.fdb);
    rte_free(bridge.fdb.readers);
}

/* In VLAN 0, where a station is just its address. */
static uint64_t route(const struct bridge *from, unsigned arrival, uint64_t source, uint64_t destination)
{
    return bridge_route(from, &(struct transit){ACCESS | UPLINKS, arrival, 0, source, destination}).ports;
}

static unsigned entry_count(void)
{
    struct fdb_entry entry;
    unsigned count = 0;

    for (uint32_t cursor = 0; fdb_next(&bridge.fdb, &cursor, &entry);)
        count++;
    return count;
}

START_TEST(addresses_are_learnt_moved_and_aged)
{
    struct fdb *fdb = &bridge.fdb;

    for (unsigned i = 1; i <= 3; i++)
        fdb_learn(fdb, HOST(i), 1, 10);
    fdb_learn(fdb, HOST(2), 2, 30);
    ck_assert(fdb_refresh(fdb, HOST(1), 1, 30));
    ck_assert(!fdb_refresh(fdb, HOST(3), 2, 30));
    fdb_expire(fdb, 20, 0);
    ck_assert_uint_eq(fdb_find(fdb, HOST(1)), 1);
    ck_assert_uint_eq(fdb_find(fdb, HOST(2)), 2);
    ck_assert_uint_eq(fdb_find(fdb, HOST(3)), FDB_UNKNOWN);

    fdb_learn(fdb, HOST(4), FDB_UPLINKS, 30);
    fdb_expire(fdb, 0, ~UINT64_C(2));
    ck_assert_uint_eq(fdb_find(fdb, HOST(2)), FDB_UNKNOWN);
    ck_assert_uint_eq(entry_count(), 2);
}
END_TEST

START_TEST(a_full_table_has_room_again_once_readers_have_moved_on)
{
    struct fdb *fdb = &bridge.fdb;

    for (unsigned i = 0; i < DATAPLANE_FDB_ENTRIES + 100; i++)
        fdb_learn(fdb, HOST(i), i % 3, 10);
    ck_assert_uint_eq(entry_count(), DATAPLANE_FDB_ENTRIES);
    ck_assert_uint_eq(fdb_find(fdb, HOST(DATAPLANE_FDB_ENTRIES)), FDB_UNKNOWN);

    rte_rcu_qsbr_thread_online(fdb->readers, 0);
    fdb_expire(fdb, 20, 0);
    ck_assert_uint_eq(entry_count(), 0);
    for (unsigned i = 0; i < DATAPLANE_FDB_ENTRIES; i++)
        fdb_learn(fdb, HOST(100000 + i), 1, 30);
    ck_assert_uint_eq(entry_count(), 2 * DATAPLANE_STATIC_MACS); /* the room that had never been used */
    rte_rcu_qsbr_quiescent(fdb->readers, 0);
    for (unsigned i = 0; i < DATAPLANE_FDB_ENTRIES; i++)
        fdb_learn(fdb, HOST(100000 + i), 1, 30);
    ck_assert_uint_eq(entry_count(), DATAPLANE_FDB_ENTRIES);
    rte_rcu_qsbr_thread_offline(fdb->readers, 0);
}
END_TEST

START_TEST(a_flood_climbs_one_uplink_and_never_crosses_to_another)
{
    const uint64_t unknown[] = {BROADCAST, HOST(9)};

    for (size_t i = 0; i < RTE_DIM(unknown); i++) {
        uint64_t ports = route(&bridge, 0, HOST(1), unknown[i]);

        ck_assert_uint_eq(ports & ACCESS, 0x06);
        ck_assert_int_eq(__builtin_popcountll(ports & UPLINKS), 1);
        ck_assert_uint_eq(route(&bridge, 4, HOST(1), unknown[i]), ACCESS);
    }
}
END_TEST

START_TEST(a_known_address_gets_one_port_or_none)
{
    fdb_learn(&bridge.fdb, HOST(2), 2, 1);
    fdb_learn(&bridge.fdb, HOST(3), FDB_UPLINKS, 1);
    ck_assert_uint_eq(route(&bridge, 0, HOST(1), HOST(2)), 1 << 2);
    ck_assert_uint_eq(route(&bridge, 2, HOST(1), HOST(2)), 0);
    ck_assert_uint_eq(route(&bridge, 3, HOST(1), HOST(3)), 0);

    bridge.usable_parents = 1;
    ck_assert_uint_eq(route(&bridge, 0, HOST(1), UINT64_C(0x025400000000) + 102), 1 << 4);
    ck_assert_uint_eq(route(&bridge, 3, HOST(1), UINT64_C(0x025400000000) + 102), 0);
}
END_TEST

START_TEST(a_far_switch_is_sought_everywhere_until_its_uplink_is_known)
{
    const uint64_t top = UINT64_C(0x025400000000) + 201;

    ck_assert_uint_eq(route(&bridge, 0, HOST(1), top), UPLINKS | 0x06);
    fdb_learn(&bridge.fdb, top, bridge_logical_port(&bridge, 4, top), 1);
    ck_assert_uint_eq(route(&bridge, 0, HOST(1), top), 1 << 4);
    bridge.usable_parents = 0x5;
    ck_assert_uint_eq(route(&bridge, 0, HOST(1), top), UPLINKS | 0x06);
    ck_assert_uint_eq(route(&bridge, 3, HOST(1), top), ACCESS);
}
END_TEST

/* Of the parent that a conversation climbs to. */
static uint32_t parent_for(const struct bridge *from, uint64_t source, uint64_t destination)
{
    uint64_t uplink = route(from, 0, source, destination) & UPLINKS;

    for (unsigned i = 0; i < from->config->parent_count; i++)
        if (uplink == UINT64_C(1) << from->config->parents[i].port)
            return from->config->parents[i].ip;
    return 0;
}

START_TEST(both_ends_of_a_conversation_choose_the_same_parent)
{
    static const struct dataplane_config reordered = {
        .parents = {{.ip = 103, .port = 4}, {.ip = 101, .port = 5}, {.ip = 102, .port = 3}},
        .parent_count = 3};
    struct bridge far = {.fdb = bridge.fdb};
    unsigned shares[3] = {0};

    bridge_init(&far, &reordered);
    for (unsigned i = 0; i < 900; i++) {
        uint32_t parent = parent_for(&bridge, HOST(i), HOST(5000 + 7 * i));

        ck_assert_uint_eq(parent_for(&far, HOST(5000 + 7 * i), HOST(i)), parent);
        shares[parent - 101]++;
    }
    for (size_t i = 0; i < RTE_DIM(shares); i++)
        ck_assert_uint_gt(shares[i], 240);
}
END_TEST

START_TEST(only_the_conversations_of_a_lost_parent_move)
{
    for (unsigned i = 0; i < 100; i++) {
        bridge_init(&bridge, &leaf);
        uint32_t before = parent_for(&bridge, HOST(0), HOST(i));

        bridge.usable_parents = 0x5;
        uint32_t after = parent_for(&bridge, HOST(0), HOST(i));
        ck_assert(before == 102 ? after == 101 || after == 103 : after == before);
        bridge.usable_parents = 0;
        ck_assert_uint_eq(parent_for(&bridge, HOST(0), HOST(i)), before);
        bridge.links_up = ~UINT64_C(0x10);
        ck_assert_uint_eq(parent_for(&bridge, HOST(0), HOST(i)), after);
    }
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("bridge");
    TCase *tests = rig_case(suite, setup, teardown);

    tcase_add_test(tests, addresses_are_learnt_moved_and_aged);
    tcase_add_test(tests, a_full_table_has_room_again_once_readers_have_moved_on);
    tcase_add_test(tests, a_flood_climbs_one_uplink_and_never_crosses_to_another);
    tcase_add_test(tests, a_known_address_gets_one_port_or_none);
    tcase_add_test(tests, a_far_switch_is_sought_everywhere_until_its_uplink_is_known);
    tcase_add_test(tests, both_ends_of_a_conversation_choose_the_same_parent);
    tcase_add_test(tests, only_the_conversations_of_a_lost_parent_move);
    return suite;
}
