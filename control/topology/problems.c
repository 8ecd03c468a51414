/* Where what the switches see disagrees with what they were told, or with each other. */
#include "control/topology/atlas.h"

#include <string.h>

static const char *const names[] = {
#define X(identifier, name) name,
    PROBLEMS(X)
#undef X
};

/* One end of a link. */
struct site {
    const struct atlas *atlas;
    json_t *rows;
    struct report *report;
    struct report_port *port;
    const struct report_neighbour *neighbour;
    struct phrase name; /* the neighbour's */
};

static void flag(const struct site *site, enum problem problem, struct phrase detail)
{
    site->port->problems |= 1U << problem;
    json_array_append_new(site->rows,
                          json_pack("{ss ss ss so}", "problem", names[problem], "switch", site->report->name,
                                    "port", site->port->name, "detail", text_json(detail.text)));
}

/* The port on which LLDP hears this switch, or on which it is configured as a parent. */
static const char *port_with(const struct report *report, uint32_t ip, enum neighbour_fact fact)
{
    report_each_neighbour (neighbour, report)
        if (neighbour->kind == NEIGHBOUR_SWITCH && neighbour->ip == ip && neighbour->facts & fact)
            return report->ports[neighbour->port].name;
    return NULL;
}

static void check_missing_parent(const struct site *site)
{
    const struct report *report = site->report;
    const struct report_neighbour *parent = site->neighbour, *usurper = atlas_usurper(report, parent);
    const char *heard_on = port_with(report, parent->ip, FACT_LLDP);
    const char *refusal = report->refusals[parent - report->neighbours];
    struct phrase address = atlas_ip_text(parent->ip), detail = phrase_of("parent %s", site->name.text);

    if (strcmp(address.text, site->name.text) != 0)
        phrase_add(&detail, " (%s)", address.text);
    if (usurper)
        phrase_add(&detail, " should be here, but the cable leads to %s",
                   atlas_name(site->atlas, report, usurper).text);
    else
        phrase_add(&detail, " is not connected");

    if (heard_on && !(parent->facts & FACT_LLDP))
        phrase_add(&detail, "; the parent is on port %s: move the cable, or change `parents`", heard_on);
    else if (usurper)
        phrase_add(&detail, "; move the cable, or change `parents`");
    else if (strcmp(site->port->state, "forwarding") != 0)
        phrase_add(&detail, ": the port is %s", site->port->state);
    else if (refusal[0])
        phrase_add(&detail, ": %s", refusal);
    else if (parent->facts & FACT_LLDP)
        phrase_add(&detail, ", though LLDP has heard it here; check that it runs, its udp_port and the VLAN");
    else
        phrase_add(&detail, "; check that it runs, its address and the cable");
    flag(site, usurper ? PROBLEM_WRONG_PARENT : PROBLEM_PARENT_UNREACHABLE, detail);
}

/* On an uplink, it is the parent that is missed. */
static void check_stray_switch(const struct site *site)
{
    const char *proper = port_with(site->report, site->neighbour->ip, FACT_PARENT);

    if (site->port->outside || atlas_is_uplink(site->report, site->neighbour->port) ||
        site->neighbour->ip == site->report->ip)
        return;
    flag(site, PROBLEM_UNEXPECTED_SWITCH,
         proper
             ? phrase_of("the cable leads to parent %s, whose uplink is port %s", site->name.text, proper)
             : phrase_of("the cable leads to switch %s, which is not connected here as a child; check that "
                         "it runs, and its `parents`",
                         site->name.text));
}

static void compare_ends(const struct site *site, const struct far_end *far)
{
    const struct report_port *near = site->port;
    unsigned crosses = site->neighbour->mtu;

    if (near->mtu != far->port->mtu)
        flag(site, PROBLEM_MTU,
             phrase_of("MTU %u here, but %u on port %s of %s; large frames are lost", near->mtu,
                       far->port->mtu, far->port->name, far->report->name));
    else if (crosses && crosses < near->mtu)
        flag(site, PROBLEM_MTU,
             phrase_of("MTU %u at both ends, but the connection to %s found that only %u crosses", near->mtu,
                       far->report->name, crosses));
    if (near->vlan != far->port->vlan)
        flag(site, PROBLEM_VLAN,
             phrase_of("untagged frames are VLAN %u here, but VLAN %u on port %s of %s (0 drops them)",
                       near->vlan, far->port->vlan, far->port->name, far->report->name));
}

static void check_switch(const struct site *site)
{
    const struct report_neighbour *neighbour = site->neighbour;
    struct far_end far = atlas_far_end(site->atlas, site->report, neighbour);

    if (!(neighbour->facts & FACT_CONNECTED) && neighbour->facts & FACT_PARENT)
        check_missing_parent(site);
    else if (!(neighbour->facts & FACT_CONNECTED))
        check_stray_switch(site);
    else if (!far.report)
        flag(site, PROBLEM_NO_REPORT,
             phrase_of("%s is connected but has not reported; it may have just stopped, or be overloaded",
                       site->name.text));
    if (far.port && neighbour->facts & FACT_PARENT && !site->port->socket)
        compare_ends(site, &far);
}

static void check_host(const struct site *site)
{
    unsigned mtu = site->neighbour->mtu;

    if (mtu && mtu < site->port->mtu && !site->port->socket)
        flag(site, PROBLEM_MTU,
             phrase_of("MTU %u here, but host %s connects with %u; all ranks of its groups keep to that",
                       site->port->mtu, site->name.text, mtu));
}

static void check_report(struct site *site)
{
    struct report *report = site->report;

    for (site->port = report->ports; site->port < report->ports + report->port_count; site->port++) {
        site->port->problems = 0;
        if (strcmp(site->port->state, "blocked") == 0)
            flag(site, PROBLEM_LOOP,
                 phrase_of("blocked, as it closes a loop; `tribctl link show` says with what"));
    }
    report_each_neighbour (neighbour, report) {
        site->port = &report->ports[neighbour->port];
        site->neighbour = neighbour;
        site->name = atlas_name(site->atlas, report, neighbour);
        if (neighbour->kind == NEIGHBOUR_SWITCH)
            check_switch(site);
        else if (neighbour->kind == NEIGHBOUR_HOST)
            check_host(site);
    }
}

json_t *problems_find(const struct atlas *atlas)
{
    struct site site = {.atlas = atlas, .rows = json_array()};

    for (unsigned i = 0; i < atlas->count; i++) {
        site.report = atlas->reports[i];
        check_report(&site);
    }
    return site.rows;
}

json_t *problems_names(unsigned bits)
{
    json_t *list = json_array();

    for (unsigned i = 0; i < PROBLEM_COUNT; i++)
        if (bits >> i & 1)
            json_array_append_new(list, json_string(names[i]));
    return list;
}
