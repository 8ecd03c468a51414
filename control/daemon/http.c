/* Every connection carries one request. evhttp bounds neither their number nor their life, so this does. */
#include "control/daemon/http.h"

#include "control/counters/prometheus.h"
#include "control/daemon/http_routes.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    READERS_MAX = 32,
    SCRAPES_MAX = 4, /* each holds a copy of all counters */
    LIFE_S = 30,
    REQUEST_BYTES = 8192,
    SLICE_BYTES = 64 << 10, /* of metrics, in one turn of the loop */
    REST_FACTOR = 4,        /* after an answer, no connection is taken for so many times its cost */
};

struct reader {
    struct evhttp_connection *connection; /* NULL while the slot is free */
    uint64_t arrival;
    struct evhttp_request *request; /* the rest only while metrics are on their way */
    struct sheet *sheet;
    struct prometheus_cursor cursor;
};

struct http {
    struct daemon *daemon;
    struct evhttp *server;
    struct evhttp_bound_socket *bound; /* NULL while it does not listen */
    struct conf_http asked;
    uint16_t port;
    struct event *pacer, *sweeper;
    struct bufferevent *newcomer; /* accepted, but not yet a reader */
    uint64_t resting_until;
    struct reader readers[READERS_MAX];
};

static void on_closed(struct evhttp_connection *connection, void *context)
{
    struct reader *reader = context;

    (void)connection;
    /* evhttp parts an unfinished reply from a connection that has failed, and leaves it to its writer. */
    if (reader->request && !evhttp_request_get_connection(reader->request))
        evhttp_request_free(reader->request);
    sheet_destroy(reader->sheet);
    *reader = (struct reader){0};
}

static void dismiss(struct reader *reader)
{
    if (reader->connection)
        evhttp_connection_free(reader->connection);
}

/* One connection for each turn of the loop, so that a flood of them cannot hold up datagrams. */
static struct bufferevent *on_accepted(struct event_base *base, void *context)
{
    struct http *http = context;

    evconnlistener_disable(evhttp_bound_socket_get_listener(http->bound));
    event_active(http->pacer, EV_TIMEOUT, 0);
    http->newcomer = bufferevent_socket_new(base, -1, 0);
    if (http->newcomer)
        bufferevent_incref(http->newcomer);
    return http->newcomer;
}

/* libevent 2.1 shows a new connection only as the argument of its stream's callbacks. It takes a free slot,
 * else that of the oldest reader: stalled ones cannot lock out the next. */
static void admit_newcomer(struct http *http)
{
    struct reader *oldest = http->readers;
    void *connection = NULL;

    bufferevent_getcb(http->newcomer, NULL, NULL, NULL, &connection);
    if (connection) {
        for (struct reader *reader = http->readers; reader < http->readers + READERS_MAX; reader++)
            if (reader->arrival < oldest->arrival)
                oldest = reader;
        dismiss(oldest);
        *oldest = (struct reader){.connection = connection, .arrival = dataplane_now()};
        evhttp_connection_set_closecb(connection, on_closed, oldest);
        /* evhttp goes on reading while it answers. */
        bufferevent_setwatermark(http->newcomer, EV_READ, 0, (size_t)2 * REQUEST_BYTES);
    }
    bufferevent_decref(http->newcomer);
    http->newcomer = NULL;
}

static void on_pace(evutil_socket_t fd, short what, void *context)
{
    struct http *http = context;
    uint64_t now = dataplane_now();

    (void)fd;
    (void)what;
    if (http->newcomer)
        admit_newcomer(http);
    if (!http->bound)
        return;
    if (now >= http->resting_until) {
        evconnlistener_enable(evhttp_bound_socket_get_listener(http->bound));
        return;
    }
    evconnlistener_disable(evhttp_bound_socket_get_listener(http->bound));
    evtimer_add(http->pacer,
                &(struct timeval){.tv_usec = (long)MIN((http->resting_until - now) / MICROSECOND, 999999)});
}

/* Out of descriptors, most likely. The next sweep tries again. */
static void on_accept_failed(struct evconnlistener *listener, void *context)
{
    (void)context;
    evconnlistener_disable(listener);
}

static void on_sweep(evutil_socket_t fd, short what, void *context)
{
    struct http *http = context;
    uint64_t now = dataplane_now();

    on_pace(fd, what, http);
    for (struct reader *reader = http->readers; reader < http->readers + READERS_MAX; reader++)
        if (now - reader->arrival > LIFE_S * SECOND && reader->arrival <= now)
            dismiss(reader);
}

/* Called again when the socket has taken the slice, so a slow reader costs one slice of memory. */
static void send_slice(struct evhttp_connection *connection, void *context)
{
    struct reader *reader = context;
    struct evhttp_request *request = reader->request;
    struct evbuffer *slice = evbuffer_new();

    (void)connection;
    if (!slice || !prometheus_write(reader->sheet, &reader->cursor, slice, SLICE_BYTES)) {
        dismiss(reader); /* without the last chunk, so that the scraper knows */
    } else if (evbuffer_get_length(slice)) {
        evhttp_send_reply_chunk_with_cb(request, slice, send_slice, reader);
    } else {
        sheet_destroy(reader->sheet);
        reader->sheet = NULL;
        reader->request = NULL;
        evhttp_send_reply_end(request);
    }
    if (slice)
        evbuffer_free(slice);
}

static void start_scrape(struct http *http, struct evhttp_request *request, struct sheet *sheet)
{
    struct reader *own = NULL, *oldest = NULL;
    unsigned scrapes = 0;

    for (struct reader *reader = http->readers; reader < http->readers + READERS_MAX; reader++) {
        if (reader->connection == evhttp_request_get_connection(request))
            own = reader;
        else if (reader->sheet && (!scrapes++ || reader->arrival < oldest->arrival))
            oldest = reader;
    }
    if (scrapes >= SCRAPES_MAX)
        dismiss(oldest);
    if (!own) {
        sheet_destroy(sheet);
        evhttp_send_error(request, STATUS_UNAVAILABLE, NULL);
        return;
    }
    own->request = request;
    own->sheet = sheet;
    evhttp_send_reply_start(request, STATUS_OK, NULL);
    send_slice(own->connection, own);
}

static void add_headers(struct evhttp_request *request, const struct http_reply *reply)
{
    static const char *const fixed[][2] = {
        {"Connection", "close"},
        {"Allow", "GET"},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy",
         "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},
    };
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

    /* evhttp would grant an HTTP/1.0 client its keep-alive in spite of the header below. */
    while (evhttp_remove_header(evhttp_request_get_input_headers(request), "Connection") == 0)
        continue;
    for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++)
        evhttp_add_header(headers, fixed[i][0], fixed[i][1]);
    evhttp_add_header(headers, "Content-Type", reply->type);
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct http *http = context;
    struct http_reply reply = {.body = evhttp_request_get_output_buffer(request)};
    uint64_t start = dataplane_now();

    http_route(http->daemon, request, &reply);
    add_headers(request, &reply);
    if (reply.sheet)
        start_scrape(http, request, reply.sheet);
    else
        evhttp_send_reply(request, (int)reply.status, NULL, NULL);

    uint64_t now = dataplane_now();
    http->resting_until = MAX(http->resting_until, now) + MIN((now - start) * REST_FACTOR, SECOND);
    event_active(http->pacer, EV_TIMEOUT, 0);
}

static void stop_listening(struct http *http)
{
    if (!http->bound)
        return;
    evhttp_del_accept_socket(http->server, http->bound);
    http->bound = NULL;
    event_del(http->sweeper);
    on_pace(-1, 0, http);
    for (unsigned i = 0; i < READERS_MAX; i++)
        dismiss(&http->readers[i]);
}

static bool cannot_listen(struct conf *conf, int cause)
{
    const char *way_out = cause == EADDRNOTAVAIL ? "set http_address to an address of this machine"
                          : conf->path           ? "choose another http_port"
                                                 : "choose another port for --http";

    return conf_fail(conf, conf_setting(conf, "http_port"), "cannot listen for HTTP on %s:%u: %s; %s",
                     text_ip(conf->http.ip).text, conf->http.port, strerror(cause), way_out);
}

bool http_listen(struct http *http, struct conf *conf)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)conf->http.port),
                                  .sin_addr.s_addr = htonl(conf->http.ip)};
    socklen_t length = sizeof address;

    if (http->bound && http->asked.ip == conf->http.ip && http->asked.port == conf->http.port)
        return true;
    stop_listening(http);
    if (!conf->http.port && !conf->http.any_port)
        return true;

    struct evconnlistener *listener =
        evconnlistener_new_bind(event_get_base(http->pacer), NULL, NULL,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, -1,
                                (struct sockaddr *)&address, sizeof address);
    if (!listener)
        return cannot_listen(conf, errno);
    http->bound = evhttp_bind_listener(http->server, listener);
    if (!http->bound) {
        evconnlistener_free(listener);
        return cannot_listen(conf, ENOMEM);
    }
    /* Connections inherit it. The kernel would hold megabytes for each reader that has stalled. */
    setsockopt(evconnlistener_get_fd(listener), SOL_SOCKET, SO_SNDBUF, &(int){4 * SLICE_BYTES}, sizeof(int));
    evconnlistener_set_error_cb(listener, on_accept_failed);
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&address, &length);
    http->port = ntohs(address.sin_port);
    http->asked = conf->http;
    event_add(http->sweeper, &(struct timeval){.tv_sec = 1});
    return true;
}

struct phrase http_url(const struct http *http)
{
    return http->bound ? phrase_of("http://%s:%u/", text_ip(http->asked.ip).text, http->port)
                       : (struct phrase){""};
}

struct http *http_create(struct event_base *base, struct daemon *daemon)
{
    struct http *http = calloc(1, sizeof *http);

    if (!http)
        return NULL;
    http->daemon = daemon;
    http->server = evhttp_new(base);
    http->pacer = evtimer_new(base, on_pace, http);
    http->sweeper = event_new(base, -1, EV_PERSIST, on_sweep, http);
    if (!http->server || !http->pacer || !http->sweeper) {
        http_destroy(http);
        return NULL;
    }
    evhttp_set_allowed_methods(http->server, UINT16_MAX); /* so that the refusal is ours, and says why */
    evhttp_set_max_headers_size(http->server, REQUEST_BYTES);
    evhttp_set_max_body_size(http->server, REQUEST_BYTES);
    evhttp_set_bevcb(http->server, on_accepted, http);
    evhttp_set_gencb(http->server, on_request, http);
    return http;
}

void http_destroy(struct http *http)
{
    stop_listening(http);
    if (http->server)
        evhttp_free(http->server);
    if (http->pacer)
        event_free(http->pacer);
    if (http->sweeper)
        event_free(http->sweeper);
    free(http);
}
