#include "control/daemon/show_peers.h"

#include "control/common/row.h"
#include "control/daemon/answers.h"
#include "control/manager/show/figures.h"

#include <sys/param.h>

#define TOGETHER_WITHIN SECOND

struct listing {
    json_t *rows;
    const char *port_names[DATAPLANE_PORTS];
};

static void add_peer(void *context, const struct peer_figures *peer)
{
    const struct listing *listing = context;
    json_t *row = add_row(listing->rows);

    put_text(row, "port", peer->port < DATAPLANE_PORTS ? listing->port_names[peer->port] : NULL);
    put_text(row, "kind", peer->kind);
    put_text(row, "name", peer->name);
    put_text(row, "address", text_ip(peer->ip).text);
    put_number(row, "connections", peer->connections);
    put_number(row, "idle_s", peer->idle_ns / SECOND);
    figures_put_link(row, peer);
    put_number_if(row, "others_round_trip_us", peer->usual_round_trip_ns,
                  peer->usual_round_trip_ns / MICROSECOND);
    put_text(row, "condition", peer->condition_name);
}

json_t *show_peer(const struct request *request)
{
    struct listing listing = {.rows = json_array()};
    struct port_status port;

    for (unsigned i = 0; dataplane_port_status(request->daemon->dataplane, i, &port); i++)
        listing.port_names[port.number] = port.name;
    manager_each_peer(request->daemon->manager, add_peer, &listing);
    return listing.rows;
}

static void find_latest(void *context, const struct peer_figures *peer)
{
    struct peer_figures *sum = context;

    if (peer->port == sum->port)
        sum->idle_ns = MIN(sum->idle_ns, peer->idle_ns);
}

static void add_up(void *context, const struct peer_figures *peer)
{
    struct peer_figures *sum = context;

    if (peer->port != sum->port || peer->idle_ns > sum->idle_ns + TOGETHER_WITHIN)
        return;
    sum->rx_loss = MAX(sum->rx_loss, peer->rx_loss);
    sum->tx_loss = MAX(sum->tx_loss, peer->tx_loss);
    sum->round_trip_ns = MAX(sum->round_trip_ns, peer->round_trip_ns);
    sum->rx_rate += peer->rx_rate;
    sum->tx_rate += peer->tx_rate;
    if (peer->condition >= sum->condition) {
        sum->condition = peer->condition;
        sum->condition_name = peer->condition_name;
    }
}

void put_port_health(json_t *row, const struct daemon *daemon, unsigned port)
{
    struct peer_figures sum = {.port = port, .idle_ns = NEVER};

    manager_each_peer(daemon->manager, find_latest, &sum);
    manager_each_peer(daemon->manager, add_up, &sum);
    figures_put_link(row, sum.condition_name ? &sum : NULL);
    put_text(row, "condition", sum.condition_name);
}
