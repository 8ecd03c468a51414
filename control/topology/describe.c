/* Joins the reports into lists of switches, hosts and links. */
#include "control/common/row.h"
#include "control/topology/atlas.h"

#include <string.h>

enum {
    TIERS_MAX = 16 /* ends the count where parents form a circle */
};

struct picture {
    const struct atlas *atlas;
    json_t *switches, *hosts, *links;
    json_t *by_name;   /* the switches again */
    json_t *kin;       /* pairs of them: a child and its parent */
    json_t *sightings; /* by a host's addresses, how long it has been silent where it was heard last */
    json_t *far_ends;  /* of the links between switches that are listed */
};

static json_t *find_switch(struct picture *picture, const char *name, uint32_t ip,
                           const struct report *report)
{
    if (!json_object_get(picture->by_name, name)) {
        json_t *row =
            json_pack("{ss so si sb sI}", "name", name, "address", text_json(atlas_ip_text(ip).text), "tier",
                      0, "answered", report != NULL, "left_out", (json_int_t)(report ? report->left_out : 0));

        json_array_append(picture->switches, row);
        json_object_set_new(picture->by_name, name, row);
    }
    return json_object_get(picture->by_name, name);
}

static void set_health(json_t *link, const struct report_port *port)
{
    put_text(link, "condition", port->condition);
    json_object_set_new(link, "loss_percent",
                        port->condition[0] ? json_real(port->loss / 100.0) : json_null());
}

static json_t *add_link(struct picture *picture, const struct report *report, unsigned index)
{
    const struct report_port *port = &report->ports[index];
    json_t *link = json_pack("{ss ss sn sn sn ss sb sn si sI sI}", "switch", report->name, "port", port->name,
                             "peer_kind", "peer", "peer_port", "state", port->state, "uplink",
                             atlas_is_uplink(report, index), "connected", "mtu", port->mtu, "tx_bps",
                             (json_int_t)port->tx_bps, "rx_bps", (json_int_t)port->rx_bps);

    set_health(link, port);
    json_object_set_new(link, "problems", problems_names(port->problems));
    return json_array_append_new(picture->links, link) == 0 ? link : NULL;
}

static void set_peer(json_t *link, const char *kind, const char *name, const char *port)
{
    put_text(link, "peer_kind", kind);
    put_text(link, "peer", name);
    put_text(link, "peer_port", port);
}

static struct phrase end_key(const char *name, const char *port, const char *peer)
{
    return phrase_of("%zu %zu %s%s%s", strlen(name), strlen(port), name, port, peer);
}

static void add_switch_link(struct picture *picture, const struct report *report,
                            const struct report_neighbour *neighbour)
{
    const struct report_port *port = &report->ports[neighbour->port];
    struct far_end far = atlas_far_end(picture->atlas, report, neighbour);
    struct phrase name = atlas_name(picture->atlas, report, neighbour);
    bool parent = neighbour->facts & FACT_PARENT, connected = neighbour->facts & FACT_CONNECTED;
    bool usurped = atlas_usurper(report, neighbour) != NULL;

    if (usurped && !far.report)
        return;

    json_t *self = json_object_get(picture->by_name, report->name);
    json_t *other = find_switch(picture, name.text, neighbour->ip, NULL);
    if (parent || connected)
        json_array_append_new(picture->kin, json_pack("[OO]", parent ? self : other, parent ? other : self));
    if (usurped || json_object_get(picture->far_ends, end_key(report->name, port->name, name.text).text))
        return;

    json_t *link = add_link(picture, report, neighbour->port);
    set_peer(link, "switch", name.text, far.port ? far.port->name : neighbour->far_port);
    put_flag(link, "connected", connected);
    if (!far.port)
        return;
    json_object_set_new(picture->far_ends, end_key(name.text, far.port->name, report->name).text,
                        json_null());
    json_object_set_new(link, "problems", problems_names(port->problems | far.port->problems));
    if (!far.port->socket) {
        struct report_port worse = *port;

        report_port_worsen(&worse, far.port->condition, far.port->loss);
        set_health(link, &worse);
    }
    if (strcmp(port->state, "forwarding") == 0)
        put_text(link, "state", far.port->state);
}

/* A link is listed from the end that comes first: an uplink, if it has one. */
static void add_switch_links(struct picture *picture, bool uplinks)
{
    for (unsigned i = 0; i < picture->atlas->count; i++) {
        const struct report *report = picture->atlas->reports[i];

        report_each_neighbour (neighbour, report)
            if (neighbour->kind == NEIGHBOUR_SWITCH && atlas_is_uplink(report, neighbour->port) == uplinks)
                add_switch_link(picture, report, neighbour);
    }
}

static struct phrase host_key(const struct report_neighbour *host)
{
    return phrase_of("%llx %x", (unsigned long long)host->mac, host->ip);
}

static void note_sightings(struct picture *picture, const struct report *report)
{
    report_each_neighbour (host, report) {
        if (host->kind != NEIGHBOUR_HOST || !host->mac)
            continue;

        const json_t *known = json_object_get(picture->sightings, host_key(host).text);
        if (!known || json_integer_value(known) > host->silent_s)
            json_object_set_new(picture->sightings, host_key(host).text, json_integer(host->silent_s));
    }
}

/* A host that has moved is remembered in both places, and is listed in the later. */
static bool add_host(struct picture *picture, const struct report *report,
                     const struct report_neighbour *host)
{
    struct phrase key = host_key(host);
    const json_t *least = json_object_get(picture->sightings, key.text);

    if (host->mac && (!least || json_integer_value(least) != host->silent_s))
        return false;
    json_object_del(picture->sightings, key.text);
    json_array_append_new(picture->hosts, json_pack("{so so so ss ss}", "name", text_json(host->name),
                                                    "address", text_json(atlas_ip_text(host->ip).text), "mac",
                                                    text_json(atlas_mac_text(host->mac).text), "switch",
                                                    report->name, "port", report->ports[host->port].name));
    return true;
}

static void add_edge_link(struct picture *picture, const struct report *report, unsigned port)
{
    const struct report_neighbour *host = NULL, *other = NULL;
    unsigned hosts = 0;
    bool listed = false;

    report_each_neighbour (neighbour, report) {
        if (neighbour->port != port)
            continue;
        if (neighbour->kind == NEIGHBOUR_SWITCH) {
            listed |= !atlas_usurper(report, neighbour);
        } else if (neighbour->kind == NEIGHBOUR_OTHER) {
            other = other ? other : neighbour;
        } else if (add_host(picture, report, neighbour)) {
            host = neighbour;
            hosts++;
        }
    }
    if (listed && !hosts)
        return;

    json_t *link = add_link(picture, report, port);
    const struct report_neighbour *peer = other ? other : hosts == 1 ? host : NULL;
    if (peer)
        set_peer(link, other ? "other" : "host", atlas_name(picture->atlas, report, peer).text,
                 peer->far_port);
    else if (hosts || report->ports[port].outside)
        set_peer(link, hosts ? "host" : "other", NULL, NULL);
}

static void count_tiers(const struct picture *picture)
{
    bool raised = true;

    for (unsigned round = 0; raised && round < TIERS_MAX; round++) {
        size_t index;
        json_t *pair;

        raised = false;
        json_array_foreach (picture->kin, index, pair) {
            json_int_t least = integer_in(json_array_get(pair, 0), "tier") + 1;
            json_t *tier = json_object_get(json_array_get(pair, 1), "tier");

            if (json_integer_value(tier) < least && least < TIERS_MAX)
                raised |= json_integer_set(tier, least) == 0;
        }
    }
}

json_t *atlas_describe(const struct atlas *atlas, const char *asked)
{
    json_t *problems = problems_find(atlas);
    struct picture picture = {atlas,         json_array(), json_array(),  json_array(),
                              json_object(), json_array(), json_object(), json_object()};

    for (unsigned i = 0; i < atlas->count; i++) {
        find_switch(&picture, atlas->reports[i]->name, atlas->reports[i]->ip, atlas->reports[i]);
        note_sightings(&picture, atlas->reports[i]);
    }
    add_switch_links(&picture, true);
    add_switch_links(&picture, false);
    for (unsigned i = 0; i < atlas->count; i++)
        for (unsigned port = 0; port < atlas->reports[i]->port_count; port++)
            add_edge_link(&picture, atlas->reports[i], port);
    count_tiers(&picture);
    json_decref(picture.by_name);
    json_decref(picture.kin);
    json_decref(picture.sightings);
    json_decref(picture.far_ends);
    return json_pack("{ss sb so so so so}", "asked", asked, "complete", atlas_is_complete(atlas), "switches",
                     picture.switches, "hosts", picture.hosts, "links", picture.links, "problems", problems);
}
