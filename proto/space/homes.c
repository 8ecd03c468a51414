/* Shares one host's datagrams among the session with its leaf and those with other homes. */
#include "proto/space/space.h"

#include <stdlib.h>

struct home {
    struct list node;
    struct session session;
};

void homes_init(struct homes *homes, struct session *leaf)
{
    homes->leaf = leaf;
    list_init(&homes->spaces);
    list_init(&homes->sessions);
}

void homes_close(struct homes *homes)
{
    list_each (struct home, home, &homes->sessions, node) {
        session_close(&home->session);
        free(home);
    }
    list_init(&homes->sessions);
}

/* Switches that share an address have ranges of ports that do not overlap, so the nearest below is right. */
static struct session *session_at(struct homes *homes, uint32_t ip, uint16_t udp_port)
{
    struct session *best = homes->leaf;

    list_each (struct home, home, &homes->sessions, node) {
        const struct peer *peer = &home->session.dialer.peer, *rival = &best->dialer.peer;

        if (peer->ip == ip && peer->udp_port <= udp_port &&
            (rival->ip != ip || rival->udp_port > udp_port || rival->udp_port < peer->udp_port))
            best = &home->session;
    }
    return best;
}

struct session *homes_session(struct homes *homes, uint32_t ip, uint16_t udp_port)
{
    struct session *known = session_at(homes, ip, udp_port);
    const struct dialer *dialer = &homes->leaf->dialer;

    if (known->dialer.peer.ip == ip && known->dialer.peer.udp_port == udp_port)
        return known;
    struct home *home = malloc(sizeof *home);
    if (!home)
        return NULL;
    struct session_config config = {.outlet = dialer->outlet,
                                    .address = {.ip = ip, .udp_port = udp_port, .mtu = LIMIT_MTU_MIN},
                                    .exact = true,
                                    .tenant = dialer->call.name,
                                    .terms = dialer->terms,
                                    .timeout_ms = dialer->call.timeout_ms,
                                    .receive_buffer = dialer->call.receive_buffer,
                                    .send_buffer = homes->leaf->send_buffer,
                                    .nonce = dialer->call.nonce ^ (uint64_t)ip << 32};
    session_init(&home->session, &config, homes->leaf->clock.real);
    list_init(&home->node);
    list_append(&homes->sessions, &home->node);
    return &home->session;
}

void homes_receive(struct homes *homes, const struct incoming *datagrams, unsigned count, uint64_t now)
{
    session_receive(session_at(homes, datagrams->ip, datagrams->udp_port), datagrams, count, now);
}

uint64_t homes_flush(struct homes *homes, uint64_t now)
{
    uint64_t deadline = NEVER;

    list_each (struct space, space, &homes->spaces, node)
        deadline = min_u64(deadline, space_flush(space, now));
    list_each (struct home, home, &homes->sessions, node)
        deadline = min_u64(deadline, session_flush(&home->session, now));
    return min_u64(deadline, session_flush(homes->leaf, now));
}

static bool is_drained(const struct session *session)
{
    return !session_connected(session) || channel_drained(&session->channel);
}

bool homes_drained(const struct homes *homes)
{
    list_each (struct home, home, &homes->sessions, node) {
        if (!is_drained(&home->session))
            return false;
    }
    return is_drained(homes->leaf);
}

struct session_totals homes_totals(const struct homes *homes)
{
    struct session_totals totals = session_totals(homes->leaf);

    list_each (struct home, home, &homes->sessions, node) {
        struct session_totals more = session_totals(&home->session);

        totals.sent += more.sent;
        totals.received += more.received;
        totals.resent += more.resent;
    }
    return totals;
}
