/* What the HTTP server answers, as opposed to how it keeps its connections (http.c). Control thread only. */
#ifndef CONTROL_DAEMON_HTTP_ROUTES_H
#define CONTROL_DAEMON_HTTP_ROUTES_H

#include "control/daemon/daemon.h"

#include <event2/http.h>

enum http_status {
    STATUS_OK = 200,
    STATUS_BAD_REQUEST = 400,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_METHOD = 405,
    STATUS_UNAVAILABLE = 503,
};

struct http_reply {
    enum http_status status;
    const char *type;
    struct evbuffer *body; /* the caller's */
    struct sheet *sheet;   /* if not NULL, the body is these counters, and they are the caller's too */
};

void http_route(struct daemon *daemon, struct evhttp_request *request, struct http_reply *reply);

#endif
