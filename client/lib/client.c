/* trib.h: connections. */
#include "client/lib/client.h"

#include "client/lib/combine/combine.h"
#include "client/lib/error.h"
#include "client/lib/sized.h"
#include "client/lib/space/space.h"
#include "proto/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <unistd.h>

/* How long the last messages may take to reach the switch. If they do not, it finds out by silence. */
#define FAREWELL SECOND

#define SAME(fault, status) _Static_assert((int)(fault) == (int)(status), #status)
SAME(FAULT_SYSTEM, TRIB_ERR_SYSTEM);
SAME(FAULT_UNREACHABLE, TRIB_ERR_UNREACHABLE);
SAME(FAULT_REFUSED, TRIB_ERR_REFUSED);
SAME(FAULT_INCOMPLETE, TRIB_ERR_INCOMPLETE);
SAME(FAULT_MISMATCH, TRIB_ERR_MISMATCH);
SAME(FAULT_RANK_DIED, TRIB_ERR_RANK_DIED);
SAME(FAULT_RANK_LEFT, TRIB_ERR_RANK_LEFT);
SAME(FAULT_UNKNOWN_OUTCOME, TRIB_ERR_UNKNOWN_OUTCOME);
SAME(FAULT_LOST, TRIB_ERR_LOST);
SAME(FAULT_TIMEOUT, TRIB_ERR_TIMEOUT);
SAME(FAULT_FULL, TRIB_ERR_FULL);
SAME(FAULT_NOT_AN_INTEGER, TRIB_ERR_NOT_AN_INTEGER);
SAME(FAULT_CANCELLED, TRIB_ERR_CANCELLED);

static unsigned fork_count;

static void count_fork(void)
{
    fork_count++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

trib_status client_enter(trib_client *client)
{
    if (client->fork_count != fork_count)
        return error_set(TRIB_ERR_FORKED,
                         "this handle belongs to the parent process; call trib_connect() in the child");
    pthread_mutex_lock(&client->progress.lock);
    return TRIB_OK;
}

void client_exit(trib_client *client)
{
    pthread_mutex_unlock(&client->progress.lock);
}

trib_status client_random(uint64_t *value)
{
    if (getrandom(value, sizeof *value, 0) == sizeof *value)
        return TRIB_OK;
    return error_set(TRIB_ERR_SYSTEM, "cannot get random bytes: %s", strerror(errno));
}

static trib_status start(trib_client *client, const struct client_settings *settings)
{
    struct session_config config = {.outlet = &client->socket.outlet,
                                    .tenant = settings->tenant,
                                    .terms = settings->terms,
                                    .timeout_ms = settings->timeout_ms};
    trib_status status = client_random(&config.nonce);

    if (status == TRIB_OK)
        status = socket_open(&client->socket, settings);
    if (status != TRIB_OK)
        return status;
    config.address =
        (struct peer){.ip = settings->ip, .udp_port = settings->udp_port, .mtu = client->socket.mtu};
    config.receive_buffer = client->socket.receive_buffer;
    config.send_buffer = client->socket.send_buffer;
    session_init(&client->session, &config, progress_now());
    homes_init(&client->homes, &client->session);
    list_init(&client->groups);
    list_init(&client->spaces);
    list_init(&client->combines);
    client->fork_count = fork_count;
    client->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (client->finished_fd < 0)
        status = error_set(TRIB_ERR_SYSTEM, "cannot open an eventfd: %s", strerror(errno));
    else if ((status = progress_start(client)) != TRIB_OK)
        close(client->finished_fd);
    if (status != TRIB_OK)
        socket_close(&client->socket);
    return status;
}

static void destroy(trib_client *client)
{
    progress_stop(client);
    homes_close(&client->homes);
    session_close(&client->session);
    request_free_spares(client);
    socket_close(&client->socket);
    close(client->finished_fd);
    free(client);
}

static bool is_answered(const void *session)
{
    struct failure failure;

    return session_connected(session) || session_hopeless(session, &failure);
}

trib_status trib_connect(const trib_client_options *options, trib_client **result)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct client_settings settings;
    struct failure failure = {0};

    if (!result)
        return error_set(TRIB_ERR_ARGUMENT, "trib_connect: the place for the client is NULL");
    *result = NULL;
    pthread_once(&once, watch_forks);
    trib_status status = settings_for_client(options, &settings);
    if (status != TRIB_OK)
        return status;
    trib_client *client = calloc(1, sizeof *client);
    status = client ? start(client, &settings) : error_set(TRIB_ERR_SYSTEM, "out of memory");
    if (!client || status != TRIB_OK) {
        free(client);
        return status;
    }

    pthread_mutex_lock(&client->progress.lock);
    progress_until(client, is_answered, &client->session, NEVER);
    session_hopeless(&client->session, &failure);
    client_exit(client);
    if (failure.fault) {
        destroy(client);
        return error_set((trib_status)failure.fault, "%s", failure.text);
    }
    *result = client;
    return TRIB_OK;
}

static bool is_drained(const void *homes)
{
    return homes_drained(homes);
}

trib_status trib_disconnect(trib_client *client)
{
    trib_status status = client ? client_enter(client) : TRIB_OK;

    if (!client || status != TRIB_OK)
        return status;
    client->progress.closing = true;
    status = combines_close(client);
    while (!list_empty(&client->spaces)) {
        trib_status closed = space_free(container_of(list_pop(&client->spaces), trib_space, node));

        status = closed == TRIB_OK ? status : closed;
    }
    /* All begin to leave before any is waited for, so that ranks may hold them in different orders. */
    list_each (trib_group, group, &client->groups, node)
        session_leave(&client->session, &group->membership);
    while (!list_empty(&client->groups)) {
        trib_status closed = group_close(container_of(list_pop(&client->groups), trib_group, node));

        status = closed == TRIB_OK ? status : closed;
    }
    progress_until(client, is_drained, &client->homes, progress_now() + FAREWELL);
    client_exit(client);
    destroy(client);
    return status;
}

trib_status trib_client_get_info(trib_client *client, trib_client_info *info)
{
    if (!client || !info)
        return error_set(TRIB_ERR_ARGUMENT, "trib_client_get_info: an argument is NULL");
    trib_status status = client_enter(client);
    if (status != TRIB_OK)
        return status;

    const struct dialer *dialer = &client->session.dialer;
    const struct udp_socket *udp = &client->socket;
    struct session_totals totals = homes_totals(&client->homes);
    trib_client_info own = {
        .host_mtu = udp->mtu,
        .switch_mtu = dialer->switch_mtu,
        .mtu = dialer->peer.mtu,
        .receive_buffer = udp->receive_buffer,
        .send_buffer = udp->send_buffer,
        .round_trip_us = dialer->round_trip / MICROSECOND,
        .segmentation = udp->segmentation,
        .coalescing = udp->coalescing,
        .datagrams_sent = totals.sent,
        .datagrams_received = totals.received,
        .datagrams_resent = totals.resent,
        .reconnections = totals.connections - 1,
        .authenticated = dialer->reply.protection >= PROTECTION_KEY,
        .encrypted = dialer->reply.protection == PROTECTION_ENCRYPTION,
    };
    memcpy(own.switch_name, dialer->reply.name, sizeof own.switch_name);
    text_address(own.switch_address, dialer->peer.ip, dialer->peer.udp_port);
    text_address(own.local_address, udp->local_ip, udp->local_port);
    client_exit(client);
    return sized_give(info, &own, sizeof own);
}
