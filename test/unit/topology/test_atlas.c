/* Fabrics that the lab cannot build, made of reports. */
#include "control/topology/atlas.h"
#include "test/unit/control/cases.h"

#include <stdlib.h>

static struct atlas atlas;
static struct report *report;
static uint8_t bytes[REPORT_SIZE_MAX];

/* Switch n is named sN, and has the address n and two ports. */
static void begin(unsigned number)
{
    free(report);
    report = report_create();
    snprintf(report->name, sizeof report->name, "s%u", number);
    report->ip = number;
    report->port_count = 2;
    report->ports[0] = (struct report_port){"p0", "forwarding", .mtu = 1500, .vlan = 1};
    report->ports[1] = (struct report_port){"p1", "forwarding", .mtu = 1500, .vlan = 1};
}

static struct report_neighbour *meet(unsigned port, enum neighbour_kind kind, unsigned number, unsigned facts)
{
    struct report_neighbour *added = &report->neighbours[report->neighbour_count++];

    *added =
        (struct report_neighbour){.port = port, .kind = kind, .facts = facts, .ip = number, .mac = number};
    if (kind != NEIGHBOUR_HOST)
        snprintf(added->name, sizeof added->name, "s%u", number);
    return added;
}

static bool send_report(void)
{
    return atlas_add(&atlas, bytes, report_write(report, bytes));
}

static void forget(void)
{
    atlas_clear(&atlas);
    free(report);
    report = NULL;
}

/* One key of every row of a list, as JSON. */
static void require(const char *list, const char *key, const char *expected)
{
    json_t *fabric = atlas_describe(&atlas, "s1"), *column = json_array(), *row;
    size_t index;

    json_array_foreach (json_object_get(fabric, list), index, row)
        json_array_append(column, json_object_get(row, key));

    char *text = json_dumps(column, JSON_COMPACT);
    ck_assert_str_eq(text, expected);
    free(text);
    json_decref(column);
    json_decref(fabric);
}

START_TEST(without_lldp_connections_pair_the_ports)
{
    begin(1);
    meet(0, NEIGHBOUR_SWITCH, 2, FACT_PARENT | FACT_CONNECTED);
    report_port_worsen(&report->ports[0], "lossy", 250);
    ck_assert(send_report() && !atlas_is_complete(&atlas));
    ck_assert_msg(!send_report(), "a repeated report is refused");
    require("problems", "problem", "[\"no-report\"]");

    begin(2);
    meet(1, NEIGHBOUR_SWITCH, 1, FACT_CONNECTED);
    report->ports[1] =
        (struct report_port){"p1", "blocked", .mtu = 1500, .vlan = 7, .condition = "throttled"};
    ck_assert(send_report() && atlas_is_complete(&atlas));
    require("links", "peer_port", "[\"p1\",null,null]");
    require("links", "state", "[\"blocked\",\"forwarding\",\"forwarding\"]");
    require("links", "condition", "[\"throttled\",null,null]");
    require("links", "loss_percent", "[2.5,null,null]");
    require("links", "problems", "[[\"vlan-mismatch\",\"loop\"],[],[]]");
}
END_TEST

START_TEST(another_makers_switch_on_an_uplink_is_wrong_only_if_the_parent_is_silent)
{
    begin(1);
    meet(0, NEIGHBOUR_SWITCH, 2, FACT_PARENT | (_i ? FACT_CONNECTED : 0));
    meet(0, NEIGHBOUR_OTHER, 9, FACT_LLDP);
    ck_assert(send_report());
    require("problems", "problem", _i ? "[\"no-report\"]" : "[\"wrong-parent\"]");
    require("links", "peer", _i ? "[\"s2\",null]" : "[\"s9\",null]");
}
END_TEST

START_TEST(a_host_that_moved_is_where_it_spoke_last)
{
    for (unsigned number = 1; number <= 3; number++) {
        begin(number);
        meet(0, NEIGHBOUR_HOST, 77, 0)->silent_s = number == 2 ? 5 : 600;
        ck_assert(send_report());
    }
    require("hosts", "switch", "[\"s2\"]");
}
END_TEST

START_TEST(parents_in_a_circle_end_the_count_of_tiers)
{
    for (unsigned number = 1; number <= 2; number++) {
        begin(number);
        meet(0, NEIGHBOUR_SWITCH, 3 - number, FACT_PARENT | FACT_CONNECTED);
        meet(1, NEIGHBOUR_SWITCH, 3 - number, FACT_CONNECTED);
        ck_assert(send_report());
    }
    require("links", "peer", "[\"s2\",\"s1\"]");
}
END_TEST

START_TEST(a_report_that_is_too_long_loses_its_last_neighbours)
{
    begin(1);
    for (unsigned i = 1; i <= REPORT_NEIGHBOURS; i++)
        memset(meet(0, NEIGHBOUR_HOST, i, 0)->name, 'x', LIMIT_NAME);
    ck_assert(send_report());
    ck_assert_uint_gt(atlas.reports[0]->neighbour_count, DATAPLANE_PORTS);
    ck_assert_uint_gt(atlas.reports[0]->left_out, 0);
    ck_assert_uint_eq(atlas.reports[0]->neighbour_count + atlas.reports[0]->left_out, REPORT_NEIGHBOURS);
}
END_TEST

START_TEST(no_damaged_report_does_harm)
{
    begin(1);
    meet(0, NEIGHBOUR_SWITCH, 2, FACT_PARENT);
    meet(1, NEIGHBOUR_HOST, 3, 0);

    size_t length = report_write(report, bytes);
    for (size_t at = 0; at < length; at++) {
        ck_assert_msg(!atlas_add(&atlas, bytes, at), "%zu bytes were taken", at);
        bytes[at] ^= 0x43;
        atlas_add(&atlas, bytes, length);
        bytes[at] ^= 0x43;

        json_t *fabric = atlas_describe(&atlas, "s1");
        ck_assert_ptr_nonnull(fabric);
        json_decref(fabric);
        atlas_clear(&atlas);
    }
    ck_assert_msg(atlas_add(&atlas, bytes, length + 10), "a later version may add fields");
}
END_TEST

START_TEST(switches_past_the_limit_are_refused)
{
    for (unsigned number = 1; number <= ATLAS_SWITCHES + 1; number++) {
        begin(number);
        ck_assert(send_report() == (number <= ATLAS_SWITCHES));
    }
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tcase = tcase_create("atlas");

    tcase_add_checked_fixture(tcase, NULL, forget);
    tcase_add_test(tcase, without_lldp_connections_pair_the_ports);
    tcase_add_loop_test(tcase, another_makers_switch_on_an_uplink_is_wrong_only_if_the_parent_is_silent, 0,
                        2);
    tcase_add_test(tcase, a_host_that_moved_is_where_it_spoke_last);
    tcase_add_test(tcase, parents_in_a_circle_end_the_count_of_tiers);
    tcase_add_test(tcase, a_report_that_is_too_long_loses_its_last_neighbours);
    tcase_add_test(tcase, no_damaged_report_does_harm);
    tcase_add_test(tcase, switches_past_the_limit_are_refused);
    return suite_of("atlas", tcase);
}
