/* Answers requests on the control socket without ever waiting for a client. Control thread only. */
#ifndef CONTROL_DAEMON_SERVER_H
#define CONTROL_DAEMON_SERVER_H

#include <event2/event.h>
#include <jansson.h>

struct query {
    const char *noun, *verb;
    json_t *arguments; /* an object, or NULL */
    int descriptor;    /* that came with it, or -1. It is closed after the handler */
};

/* Returns a new array, a string that says why there is none, or NULL for a request that it does not know. */
typedef json_t *server_handler(void *context, const struct query *query);

struct server;

/* `fd` listens, does not block, and stays the caller's. */
struct server *server_create(struct event_base *base, int fd, server_handler *handler, void *context);
void server_destroy(struct server *server);

#endif
