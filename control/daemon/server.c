#include "control/daemon/server.h"

#include "control/common/channel.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    CLIENTS_MAX = 64,
    IDLE_TIMEOUT_S = 30,
};

struct client {
    struct server *server;
    struct bufferevent *stream; /* NULL while the slot is free */
    uint64_t arrival;
};

struct server {
    struct event *listener;
    server_handler *handler;
    void *context;
    uint64_t arrivals;
    struct client clients[CLIENTS_MAX];
};

static void dismiss(struct client *client)
{
    if (client->stream)
        bufferevent_free(client->stream);
    *client = (struct client){0};
}

static void on_written(struct bufferevent *stream, void *client)
{
    (void)stream;
    dismiss(client);
}

static void on_trouble(struct bufferevent *stream, short what, void *client)
{
    (void)stream;
    (void)what;
    dismiss(client);
}

static json_t *answer(const struct server *server, const char *line, size_t length)
{
    json_t *request = line ? json_loadb(line, length, 0, NULL) : NULL;
    const char *noun = json_string_value(json_object_get(request, "noun"));
    const char *verb = json_string_value(json_object_get(request, "verb"));
    const char *error = "a request is one short line of JSON with a noun and a verb";
    json_t *result = NULL;

    if (noun && verb) {
        result = server->handler(server->context, noun, verb);
        error = "tribd " TRIB_BUILD_VERSION " does not know this request; use the tribctl that came with it";
    }
    json_decref(request);
    if (json_is_string(result))
        return json_pack("{so}", "error", result);
    return result ? json_pack("{so}", "result", result) : json_pack("{ss}", "error", error);
}

static int append(const char *text, size_t length, void *buffer)
{
    return evbuffer_add(buffer, text, length);
}

static void on_readable(struct bufferevent *stream, void *context)
{
    struct client *client = context;
    struct evbuffer *input = bufferevent_get_input(stream);
    struct evbuffer *output = bufferevent_get_output(stream);
    size_t length = 0;
    char *line = evbuffer_readln(input, &length, EVBUFFER_EOL_LF);

    if (!line && evbuffer_get_length(input) < CHANNEL_REQUEST_MAX)
        return;
    json_t *reply = answer(client->server, line, length);
    free(line);
    bufferevent_disable(stream, EV_READ);
    bufferevent_setcb(stream, NULL, on_written, on_trouble, client);
    if (json_dump_callback(reply, append, output, JSON_COMPACT) != 0 || evbuffer_add(output, "\n", 1) != 0)
        dismiss(client);
    json_decref(reply);
}

/* A free slot, else that of the oldest client: stalled readers cannot lock out the next tribctl. */
static struct client *make_room(struct server *server)
{
    struct client *oldest = server->clients;

    for (struct client *client = server->clients; client < server->clients + CLIENTS_MAX; client++)
        if (client->arrival < oldest->arrival)
            oldest = client;
    dismiss(oldest);
    return oldest;
}

static void dismiss_all(struct server *server)
{
    for (unsigned i = 0; i < CLIENTS_MAX; i++)
        dismiss(&server->clients[i]);
}

/* One client for each turn of the loop, so that a flood of them cannot hold up datagrams. */
static void on_connection(evutil_socket_t listener, short what, void *context)
{
    static const struct timeval idle = {.tv_sec = IDLE_TIMEOUT_S};
    struct server *server = context;
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    (void)what;
    if (fd < 0) {
        if (errno == EMFILE || errno == ENFILE)
            dismiss_all(server);
        return;
    }
    struct bufferevent *stream =
        bufferevent_socket_new(event_get_base(server->listener), fd, BEV_OPT_CLOSE_ON_FREE);
    if (!stream) {
        evutil_closesocket(fd);
        return;
    }
    struct client *client = make_room(server);
    *client = (struct client){.server = server, .stream = stream, .arrival = ++server->arrivals};
    bufferevent_setcb(stream, on_readable, NULL, on_trouble, client);
    bufferevent_setwatermark(stream, EV_READ, 0, CHANNEL_REQUEST_MAX);
    bufferevent_set_timeouts(stream, &idle, &idle);
    bufferevent_enable(stream, EV_READ);
}

struct server *server_create(struct event_base *base, int fd, server_handler *handler, void *context)
{
    struct server *server = calloc(1, sizeof *server);

    if (!server)
        return NULL;
    server->handler = handler;
    server->context = context;
    server->listener = event_new(base, fd, EV_READ | EV_PERSIST, on_connection, server);
    if (server->listener && event_add(server->listener, NULL) == 0)
        return server;
    server_destroy(server);
    return NULL;
}

void server_destroy(struct server *server)
{
    dismiss_all(server);
    if (server->listener)
        event_free(server->listener);
    free(server);
}
