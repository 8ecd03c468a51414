/* The read-only HTTP server: the metrics, the commands that are marked `web`, and the page. It never waits
 * for a reader. Control thread only. */
#ifndef CONTROL_DAEMON_HTTP_H
#define CONTROL_DAEMON_HTTP_H

#include "control/daemon/daemon.h"

/* A file that is built into tribd. */
struct http_asset {
    const char *path, *type;
    const void *bytes;
    size_t length;
};

/* Ends with a NULL path. */
extern const struct http_asset page_assets[];

struct event_base;
struct http;

/* It does not listen yet. NULL when memory is short. */
struct http *http_create(struct event_base *base, struct daemon *daemon);
void http_destroy(struct http *http);

/* Listens where `conf` says, or stops. On failure it listens nowhere; see conf->error. */
bool http_listen(struct http *http, struct conf *conf);

/* "http://127.0.0.1:9640/", or empty while it does not listen. */
struct phrase http_url(const struct http *http);

#endif
