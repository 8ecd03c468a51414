/* A session's connection. membership.c has its groups. */
#include "proto/session.h"

#include "proto/text.h"

#include <stdlib.h>

/* So that a switch that is simply gone is reported as that. */
#define STUCK_MARGIN SECOND

struct session_path {
    struct path path;
    struct flight flights[PATH_DATA_SPAN];
};

void session_init(struct session *session, const struct session_config *config, uint64_t now)
{
    struct handshake call = {.nonce = config->nonce,
                             .role = ROLE_HOST,
                             .timeout_ms = config->timeout_ms,
                             .receive_buffer = config->receive_buffer};

    memset(session, 0, sizeof *session);
    session->clock.real = now;
    session->send_buffer = config->send_buffer;
    list_init(&session->memberships);
    list_init(&session->riders);
    strncpy(call.name, config->tenant, LIMIT_NAME);
    dialer_init(&session->dialer, config->outlet, &config->address, &call, &config->terms);
    session->dialer.exact = config->exact;
}

struct path *session_path(struct session *session, unsigned shard, unsigned lanes)
{
    if (!session->paths[shard]) {
        struct path_config config = channel_shard_config(&session->channel, shard);

        session->paths[shard] = malloc(sizeof *session->paths[shard]);
        if (!session->paths[shard])
            return NULL;
        path_init(&session->paths[shard]->path, &config, session->paths[shard]->flights);
    }
    struct path *path = &session->paths[shard]->path;
    path->config.window =
        min_u64(path->config.window, path_window(session->send_buffer, path->config.peer.mtu, lanes));
    return path;
}

static void add_totals(struct session_totals *totals, const struct path *path)
{
    totals->sent += counter_get(&path->sent);
    totals->received += counter_get(&path->received);
    totals->resent += counter_get(&path->resent);
}

struct session_totals session_totals(const struct session *session)
{
    struct session_totals totals = session->past;

    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
        if (session->paths[shard])
            add_totals(&totals, &session->paths[shard]->path);
    }
    return totals;
}

static void connect_channel(struct session *session, uint64_t now)
{
    struct dialer *dialer = &session->dialer;
    struct path_config config = {.outlet = dialer->outlet,
                                 .peer = dialer->peer,
                                 .tag = dialer->reply.tag,
                                 .peer_slot = dialer->reply.slot,
                                 .peer_delay = PATH_DELAY,
                                 .drops = session->drops,
                                 .secrets = dialer_secrets(dialer)};

    channel_open(&session->channel, &config, dialer->call.timeout_ms, now);
    dialer_forget(dialer);
    /* An application that has seen encryption must not lose it to a restart, or at a space's home. */
    dialer->terms.protection = dialer->reply.protection;
    session->past.connections++;
    list_each (struct membership, membership, &session->memberships, node)
        membership_offer(session, membership);
}

/* Without a `failure`, the switch has forgotten the connection. */
static void disconnect(struct session *session, const struct failure *failure)
{
    struct end cause = {.failure = failure_of(FAULT_NONE, "switch %s restarted", session->dialer.reply.name)};

    if (session->channel.state != CHANNEL_RESET)
        path_part(&session->channel.path);
    list_each (struct membership, membership, &session->memberships, node)
        membership_interrupt(membership, &cause);
    list_each (struct rider, rider, &session->riders, node)
        rider->interrupt(rider, failure ? failure->text : cause.failure.text);
    session->past = session_totals(session);
    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
        if (session->paths[shard])
            path_end(&session->paths[shard]->path);
        free(session->paths[shard]);
        session->paths[shard] = NULL;
    }
    channel_close(&session->channel);
    dialer_restart(&session->dialer);
}

void session_close(struct session *session)
{
    if (session_connected(session))
        disconnect(session, NULL);
    dialer_forget(&session->dialer);
    explicit_bzero(&session->dialer.terms.key, sizeof session->dialer.terms.key);
}

static void receive_control(struct session *session, const struct incoming *datagram, uint64_t now)
{
    struct message message;

    channel_receive(&session->channel, datagram, now);
    while (channel_next(&session->channel, &message)) {
        membership_dispatch(session, &message);
        list_each (struct rider, rider, &session->riders, node)
            rider->message(rider, &message);
    }
    if (session->channel.state != CHANNEL_OPEN) {
        session->channel.heard_at = now;
        disconnect(session, NULL);
    }
}

static unsigned receive_some(struct session *session, const struct incoming *datagrams, unsigned count,
                             uint64_t now)
{
    const struct dialer *dialer = &session->dialer;

    if (datagrams->length < WIRE_HEADER_SIZE || datagrams->data[0] != WIRE_VERSION)
        return 1;
    if (!session_connected(session)) {
        struct handshake answer;

        if (handshake_read(&answer, datagrams->data, datagrams->length) &&
            dialer_receive(&session->dialer, &answer, datagrams->ip, datagrams->length, now))
            connect_channel(session, now);
        return 1;
    }
    struct wire_header header = wire_decode(datagrams->data);
    if (header.kind < WIRE_RESET || header.tag != dialer->reply.tag || datagrams->ip != dialer->peer.ip)
        return 1;
    if (datagrams->udp_port == dialer->peer.udp_port) {
        receive_control(session, datagrams, now);
        return 1;
    }
    uint16_t shard = datagrams->udp_port - dialer->peer.udp_port - 1;
    if (shard >= LIMIT_SHARDS || !session->paths[shard])
        return 1;
    struct path *path = &session->paths[shard]->path;
    unsigned taken = path_receive(path, datagrams, count, now);
    session->channel.heard_at = max_u64(session->channel.heard_at, path->heard_at);
    return taken;
}

void session_receive(struct session *session, const struct incoming *datagrams, unsigned count, uint64_t now)
{
    now = clock_advance(&session->clock, now);
    for (unsigned i = 0; i < count;)
        i += receive_some(session, datagrams + i, count - i, now);
}

static uint64_t timeout(const struct session *session)
{
    return session->dialer.call.timeout_ms * MILLISECOND;
}

bool session_hopeless(const struct session *session, struct failure *failure)
{
    const struct dialer *dialer = &session->dialer;
    double seconds = dialer->call.timeout_ms / 1000.0;
    char address[TEXT_ADDRESS_SIZE];

    if (dialer->refusal.fault) {
        *failure = dialer->refusal;
        return true;
    }
    if (session->clock.awake - session->channel.heard_at < timeout(session))
        return false;
    text_address(address, dialer->peer.ip, dialer->peer.udp_port);
    if (dialer->unproven)
        *failure = failure_of(FAULT_REFUSED,
                              "whatever answers at %s has not proved the key of tenant \"%s\"; check the "
                              "address, and who else has it",
                              address, dialer->call.name);
    else if (dialer->settled)
        *failure = failure_of(FAULT_UNREACHABLE, "switch %s (%s) has not answered for %g s",
                              dialer->reply.name, address, seconds);
    else
        *failure =
            failure_of(FAULT_UNREACHABLE,
                       "no switch answered at %s within %g s; check the address, and that tribd is running",
                       address, seconds);
    return true;
}

static bool is_stuck(const struct session *session, struct failure *failure)
{
    char address[TEXT_ADDRESS_SIZE];

    for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
        const struct path *path = session->paths[shard] ? &session->paths[shard]->path : NULL;

        if (path && path->stuck > timeout(session) + STUCK_MARGIN) {
            *failure = failure_of(FAULT_UNREACHABLE,
                                  "switch %s answers, but data does not reach it at %s; check firewalls, and "
                                  "that the way carries MTU %u",
                                  session->dialer.reply.name,
                                  text_address(address, path->config.peer.ip, path->config.peer.udp_port),
                                  path->config.peer.mtu);
            return true;
        }
    }
    return false;
}

static void review(struct session *session, uint64_t now)
{
    struct failure failure;
    bool silent = session_hopeless(session, &failure), stuck = !silent && is_stuck(session, &failure);

    list_each (struct membership, membership, &session->memberships, node) {
        /* A group joined during a silence gets a whole timeout of its own. */
        if (stuck || (silent && (membership->epoch || now - membership->joined_at >= timeout(session))))
            membership_quit(session, membership, &failure);
        else
            member_trim(&membership->member);
    }
    if (stuck)
        channel_flush(&session->channel, now);
    if (session_connected(session) && (silent || stuck || session->channel.state != CHANNEL_OPEN))
        disconnect(session, silent || stuck ? &failure : NULL);
    uint64_t expiry = session->channel.heard_at + timeout(session);
    session->review_at = min_u64(now + CLOCK_TICK, expiry > now ? expiry : NEVER);
}

static void review_members(struct session *session)
{
    session->someone_leaving = false;
    list_each (struct membership, membership, &session->memberships, node)
        membership_review(session, membership);
}

static uint64_t flush_paths(struct session *session, uint64_t now)
{
    uint64_t deadline = NEVER;

    for (bool more = true; more;) {
        more = false;
        deadline = NEVER;
        for (unsigned shard = 0; shard < LIMIT_SHARDS; shard++) {
            if (session->paths[shard]) {
                more |= path_send(&session->paths[shard]->path, now);
                deadline = min_u64(deadline, path_deadline(&session->paths[shard]->path));
            }
        }
    }
    return deadline;
}

uint64_t session_flush(struct session *session, uint64_t now)
{
    now = clock_advance(&session->clock, now);
    bool reviewed = now >= session->review_at;
    if (reviewed)
        review(session, now);

    uint64_t deadline = min_u64(flush_paths(session, now), session->review_at);
    if (session->someone_leaving || reviewed)
        review_members(session);
    if (session_connected(session))
        deadline = min_u64(deadline, channel_flush(&session->channel, now));
    else
        deadline = min_u64(deadline, dialer_flush(&session->dialer, now));
    return clock_next_look(&session->clock, deadline);
}
