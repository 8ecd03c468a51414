#include "control/topology/inspect.h"

#include "control/manager/connection/rollcall.h"
#include "control/manager/show/figures.h"
#include "dataplane/admin/addresses.h"
#include "dataplane/bridge/lldp.h"
#include "dataplane/port/headers.h"
#include "proto/text.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/param.h>

#define HEALTH_LIFE (60 * SECOND) /* a link is judged only under traffic, and may have been mended since */

struct inspection {
    const struct daemon *daemon;
    struct report *report;
    uint64_t no_hosts; /* a bit for each port whose hosts are another switch's, or nobody's, to tell */
};

static const struct port_rate *rate_of(const struct rates *rates, const char *port)
{
    for (unsigned i = 0; i < DATAPLANE_PORTS; i++)
        if (strcmp(rates->ports[i].name, port) == 0)
            return &rates->ports[i];
    return NULL;
}

/* A counter falls when a reload has replaced its port. */
static uint64_t bits_per_s(uint64_t bytes, uint64_t before, uint64_t elapsed)
{
    return bytes < before || !elapsed ? 0
                                      : (uint64_t)((double)(bytes - before) * 8 * SECOND / (double)elapsed);
}

void rates_sample(struct rates *rates, struct dataplane *dataplane)
{
    struct rates fresh = {.taken_at = dataplane_now()};
    uint64_t elapsed = fresh.taken_at - rates->taken_at;
    struct port_status port;

    for (unsigned i = 0; dataplane_port_status(dataplane, i, &port); i++) {
        const struct port_rate *before = rate_of(rates, port.name);
        struct port_rate *rate = &fresh.ports[i];

        snprintf(rate->name, sizeof rate->name, "%s", port.name);
        rate->rx_bytes = port.rx_bytes;
        rate->tx_bytes = port.tx_bytes;
        rate->rx_bps = before ? bits_per_s(port.rx_bytes, before->rx_bytes, elapsed) : 0;
        rate->tx_bps = before ? bits_per_s(port.tx_bytes, before->tx_bytes, elapsed) : 0;
    }
    *rates = fresh;
}

static void add_ports(struct inspection *inspection, const struct rates *rates)
{
    struct report *report = inspection->report;
    struct port_status status;

    for (unsigned i = 0; dataplane_port_status(inspection->daemon->dataplane, i, &status); i++) {
        const struct conf_port *configured = &inspection->daemon->conf->ports[i];
        const struct port_rate *rate = rate_of(rates, status.name);
        struct report_port *port = &report->ports[report->port_count++];

        *port = (struct report_port){.mtu = (uint16_t)status.mtu,
                                     .vlan = (uint16_t)status.vlan,
                                     .outside = configured->outside,
                                     .socket = configured->config.kind == PORT_UDP,
                                     .rx_bps = rate ? rate->rx_bps : 0,
                                     .tx_bps = rate ? rate->tx_bps : 0};
        text_format(port->name, sizeof port->name, "%s", status.name);
        text_format(port->state, sizeof port->state, "%s", status.state);
        inspection->no_hosts |= (uint64_t)(port->outside && !status.engines) << i;
    }
}

/* NULL if there is no such port, or no room. */
static struct report_neighbour *add(struct inspection *inspection, unsigned port, enum neighbour_kind kind)
{
    struct report *report = inspection->report;

    if (port >= report->port_count)
        return NULL;
    if (kind == NEIGHBOUR_SWITCH && !report->ports[port].socket)
        inspection->no_hosts |= UINT64_C(1) << port;
    if (report->neighbour_count == REPORT_NEIGHBOURS) {
        report->left_out++;
        return NULL;
    }
    report->neighbours[report->neighbour_count] = (struct report_neighbour){.port = port, .kind = kind};
    return &report->neighbours[report->neighbour_count++];
}

static unsigned port_named(const struct inspection *inspection, const char *name)
{
    return conf_find_port(inspection->daemon->conf, name);
}

static unsigned port_to(const struct inspection *inspection, const struct peer *peer)
{
    return port_named(inspection, addresses_port_of(inspection->daemon->dataplane, peer));
}

static void add_connected_switch(void *context, const struct acquaintance *known)
{
    struct inspection *inspection = context;
    struct report *report = inspection->report;
    bool parent = known->kind == ACQUAINTANCE_PARENT;
    struct report_neighbour *added =
        known->kind == ACQUAINTANCE_HOST
            ? NULL
            : add(inspection, port_to(inspection, known->peer), NEIGHBOUR_SWITCH);

    if (!added)
        return;
    added->facts = (parent ? FACT_PARENT : 0) | (known->connected ? FACT_CONNECTED : 0);
    added->ip = known->peer->ip;
    added->mtu = known->connected ? known->peer->mtu : 0;
    snprintf(added->name, sizeof added->name, "%s", known->name);
    if (parent)
        text_format(report->refusals[added - report->neighbours], sizeof *report->refusals, "%s",
                    known->refusal);
}

static void add_health(void *context, const struct peer_figures *peer)
{
    struct inspection *inspection = context;
    unsigned index = port_to(inspection, &(struct peer){.port = (uint16_t)peer->port});

    if (index >= inspection->report->port_count || peer->idle_ns > HEALTH_LIFE)
        return;

    double loss = MIN(MAX(peer->rx_loss, peer->tx_loss), 1);
    report_port_worsen(&inspection->report->ports[index], peer->condition_name,
                       (uint16_t)(loss * REPORT_LOSS_ALL));
}

/* By its IP address, or by its MAC address if that is all there is. */
static struct report_neighbour *find(struct report *report, unsigned port, enum neighbour_kind kind,
                                     uint32_t ip, uint64_t mac)
{
    for (unsigned i = 0; i < report->neighbour_count; i++) {
        struct report_neighbour *known = &report->neighbours[i];

        if (known->port == port && known->kind == kind && (ip ? known->ip == ip : known->mac == mac))
            return known;
    }
    return NULL;
}

static void add_lldp_neighbours(struct inspection *inspection)
{
    struct neighbour_status heard;

    for (unsigned i = 0; dataplane_neighbour_status(inspection->daemon->dataplane, i, &heard); i++) {
        struct in_addr address;
        uint32_t ip = inet_pton(AF_INET, heard.address, &address) == 1 ? ntohl(address.s_addr) : 0;
        unsigned port = port_named(inspection, heard.port);
        bool ours = ip && lldp_is_tributary(heard.system_description);
        struct report_neighbour *known =
            ours ? find(inspection->report, port, NEIGHBOUR_SWITCH, ip, 0) : NULL;

        if (!known)
            known = add(inspection, port, ours ? NEIGHBOUR_SWITCH : NEIGHBOUR_OTHER);
        if (!known)
            continue;
        known->facts |= FACT_LLDP;
        known->ip = ip;
        if (!(known->facts & FACT_CONNECTED))
            text_format(known->name, sizeof known->name, "%s",
                        heard.system_name[0] ? heard.system_name : heard.chassis_id);
        /* A host's port goes by its MAC address, and is described by its name. */
        text_format(known->far_port, sizeof known->far_port, "%s",
                    !ours && heard.port_description[0] ? heard.port_description : heard.port_id);
    }
}

static struct report_neighbour *add_host(struct inspection *inspection, unsigned port, uint32_t ip,
                                         uint64_t mac, uint32_t silent_s)
{
    if (port >= inspection->report->port_count || inspection->no_hosts >> port & 1)
        return NULL;

    struct report_neighbour *host = find(inspection->report, port, NEIGHBOUR_HOST, ip, mac);
    if (!host && (host = add(inspection, port, NEIGHBOUR_HOST))) {
        host->ip = ip;
        host->mac = inspection->report->ports[port].socket ? 0 : mac;
        host->silent_s = silent_s;
    }
    if (host && silent_s < host->silent_s)
        host->silent_s = silent_s;
    return host;
}

static void add_connected_host(void *context, const struct acquaintance *known)
{
    const struct peer *peer = known->peer;
    struct report_neighbour *host =
        known->kind == ACQUAINTANCE_HOST
            ? add_host(context, port_to(context, peer), peer->ip, load_mac(peer->mac), 0)
            : NULL;

    if (host && peer->mtu > host->mtu)
        host->mtu = peer->mtu;
}

static void add_hosts(struct inspection *inspection)
{
    const struct daemon *daemon = inspection->daemon;
    uint64_t now = dataplane_now();
    struct address_status heard;
    struct fdb_status entry;

    /* A child that has stopped takes its LLDP along, while the bridge still knows its hosts. */
    for (uint32_t cursor = 0; dataplane_fdb_status(daemon->dataplane, &cursor, &entry);)
        if (mac_is_switch(load_mac(entry.mac)) && port_named(inspection, entry.port) < DATAPLANE_PORTS)
            inspection->no_hosts |= UINT64_C(1) << port_named(inspection, entry.port);
    rollcall_each_acquaintance(daemon->manager, add_connected_host, inspection);
    for (unsigned i = 0; i < inspection->report->port_count; i++)
        inspection->no_hosts |= (uint64_t)inspection->report->ports[i].outside << i;
    for (unsigned cursor = 0; addresses_next(daemon->dataplane, &cursor, &heard);)
        add_host(inspection, port_named(inspection, heard.port), heard.address.ip, heard.address.mac,
                 (uint32_t)((now - heard.address.heard) / SECOND));
    for (uint32_t cursor = 0; dataplane_fdb_status(daemon->dataplane, &cursor, &entry);)
        if (!entry.is_static)
            add_host(inspection, port_named(inspection, entry.port), 0, load_mac(entry.mac), entry.age_s);
}

/* One speaker of LLDP and one station on a port are taken for the same machine. */
static void name_hosts(struct report *report, unsigned port)
{
    struct report_neighbour *speaker = NULL, *host = NULL,
                            *end = report->neighbours + report->neighbour_count;

    for (struct report_neighbour *each = report->neighbours; each < end; each++) {
        if (each->port != port)
            continue;
        if (each->kind == NEIGHBOUR_HOST ? host && host->mac != each->mac : speaker != NULL)
            return;
        *(each->kind == NEIGHBOUR_HOST ? &host : &speaker) = each;
    }
    if (!speaker || !host || speaker->kind != NEIGHBOUR_OTHER)
        return;
    for (host = report->neighbours; host < end; host++) {
        if (host->port == port && host != speaker) {
            memcpy(host->name, speaker->name, sizeof host->name);
            memcpy(host->far_port, speaker->far_port, sizeof host->far_port);
        }
    }
    memmove(speaker, speaker + 1, (size_t)(end - speaker - 1) * sizeof *speaker);
    report->neighbour_count--;
}

size_t inspect_switch(const struct daemon *daemon, const struct rates *rates, uint8_t out[REPORT_SIZE_MAX])
{
    struct report *report = report_create();
    struct inspection inspection = {daemon, report, 0};

    if (!report)
        return 0;
    memcpy(report->name, daemon->conf->name, sizeof report->name);
    report->ip = daemon->conf->ip;
    add_ports(&inspection, rates);
    rollcall_each_acquaintance(daemon->manager, add_connected_switch, &inspection);
    manager_each_peer(daemon->manager, add_health, &inspection);
    add_lldp_neighbours(&inspection);
    add_hosts(&inspection);
    for (unsigned port = 0; port < report->port_count; port++)
        name_hosts(report, port);

    size_t length = report_write(report, out);
    free(report);
    return length;
}
