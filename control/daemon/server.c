#include "control/daemon/server.h"

#include "control/common/channel.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CLIENTS_MAX = 64,
    IDLE_TIMEOUT_S = 30,
};

struct client {
    struct server *server;
    struct bufferevent *stream; /* NULL while the slot is free */
    struct event *reader;       /* a bufferevent would lose a descriptor that comes along */
    char *line;
    size_t length;
    int descriptor;
    uint64_t arrival;
};

struct server {
    struct event *listener;
    server_handler *handler;
    void *context;
    uint64_t arrivals;
    struct client clients[CLIENTS_MAX];
};

static void stop_reading(struct client *client)
{
    if (client->reader)
        event_free(client->reader);
    if (client->descriptor >= 0)
        close(client->descriptor);
    free(client->line);
    client->reader = NULL;
    client->line = NULL;
    client->descriptor = -1;
}

static void dismiss(struct client *client)
{
    if (client->stream) {
        stop_reading(client);
        bufferevent_free(client->stream);
    }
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

/* `end` is that of the line, or NULL if it has none. */
static json_t *answer(const struct client *client, const char *end)
{
    json_t *request = end ? json_loadb(client->line, (size_t)(end - client->line), 0, NULL) : NULL;
    struct query query = {
        .noun = json_string_value(json_object_get(request, "noun")),
        .verb = json_string_value(json_object_get(request, "verb")),
        .arguments = json_object_get(request, "arguments"),
        .descriptor = client->descriptor,
    };
    const char *error =
        "a request is one short line of JSON with a noun, a verb and perhaps an object of arguments";
    json_t *result = NULL;

    if (query.noun && query.verb && (!query.arguments || json_is_object(query.arguments))) {
        result = client->server->handler(client->server->context, &query);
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

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct client *client = context;
    struct bufferevent *stream = client->stream;
    struct evbuffer *output = bufferevent_get_output(stream);
    char *fresh = client->line + client->length;
    ssize_t length = what & EV_READ
                         ? channel_read(fd, fresh, CHANNEL_REQUEST_MAX - client->length, &client->descriptor)
                         : 0;

    if (length <= 0) {
        if (!length || (errno != EAGAIN && errno != EINTR))
            dismiss(client);
        return;
    }
    const char *end = memchr(fresh, '\n', (size_t)length);
    client->length += (size_t)length;
    if (!end && client->length < CHANNEL_REQUEST_MAX)
        return;
    json_t *reply = answer(client, end);
    stop_reading(client);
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
    *client = (struct client){
        .server = server,
        .stream = stream,
        .reader = event_new(event_get_base(server->listener), fd, EV_READ | EV_PERSIST, on_readable, client),
        .line = malloc(CHANNEL_REQUEST_MAX),
        .descriptor = -1,
        .arrival = ++server->arrivals,
    };
    bufferevent_set_timeouts(stream, NULL, &idle);
    if (!client->reader || !client->line || event_add(client->reader, &idle) != 0)
        dismiss(client);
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
