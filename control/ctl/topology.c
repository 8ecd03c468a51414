#include "control/ctl/topology.h"

#include "control/common/row.h"
#include "control/ctl/display.h"

#include <string.h>
#include <unistd.h>

enum {
    RETRY_US = 50000,
    RETRIES = 30, /* so that they all meet the same roll call */
};

json_t *topology_fetch(const struct invocation *invocation)
{
    for (unsigned tries = 0;; tries++) {
        json_t *fabric = ctl_ask(invocation, &(struct question){.noun = "topology", .verb = "show"}, NULL);

        if (!json_is_false(json_object_get(fabric, "complete")) || tries == RETRIES)
            return fabric;
        json_decref(fabric);
        usleep(RETRY_US);
    }
}

struct phrase topology_rate(const json_t *link, const char *key)
{
    static const char *const units[] = {"", "k", "M", "G", "T", "P", "E"};
    double rate = (double)integer_in(link, key);
    unsigned unit = 0;

    for (; rate >= 999.5; unit++)
        rate /= 1000;
    return phrase_of("%.3g %sbit/s", rate, units[unit]);
}

/* Fewer columns than the JSON has, so that a line fits a terminal. */
static json_t *link_rows(const json_t *links)
{
    static const char *const kept[] = {"switch", "port", "peer_kind", "peer", "peer_port", "state", "mtu"};
    json_t *rows = json_array(), *link;
    size_t index;

    json_array_foreach (links, index, link) {
        json_t *row = json_object();

        for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
            json_object_set(row, kept[i], json_object_get(link, kept[i]));
        put_text(row, "tx", topology_rate(link, "tx_bps").text);
        put_text(row, "rx", topology_rate(link, "rx_bps").text);
        json_object_set(row, "condition", json_object_get(link, "condition"));
        json_object_set(row, "problems", json_object_get(link, "problems"));
        json_array_append_new(rows, row);
    }
    return rows;
}

static void print_section(const char *title, const json_t *rows)
{
    printf("%s: %zu\n", title, json_array_size(rows));
    display_table(stdout, rows);
}

static void print_text(const json_t *fabric)
{
    json_t *links = link_rows(json_object_get(fabric, "links"));

    print_section("Switches", json_object_get(fabric, "switches"));
    print_section("\nHosts", json_object_get(fabric, "hosts"));
    print_section("\nLinks", links);
    print_section("\nProblems", json_object_get(fabric, "problems"));
    json_decref(links);
}

int ctl_topology(const struct invocation *invocation)
{
    bool dot = argument_flag(invocation->arguments, "dot");

    if (dot && invocation->json) {
        complain("--dot and --json are two forms of the output; give one");
        return EXIT_USAGE;
    }

    json_t *fabric = topology_fetch(invocation);
    if (!fabric)
        return EXIT_FAILURE;

    size_t problems = json_array_size(json_object_get(fabric, "problems"));
    if (invocation->json)
        ctl_print(invocation, json_incref(fabric));
    else if (dot)
        topology_write_dot(stdout, fabric);
    else
        print_text(fabric);
    json_decref(fabric);
    if (!problems || !argument_flag(invocation->arguments, "check"))
        return EXIT_SUCCESS;
    complain("the fabric has %zu problem%s", problems, problems == 1 ? "" : "s");
    return EXIT_FAILURE;
}
