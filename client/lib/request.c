/* trib.h: waiting for requests. */
#include "client/lib/request.h"

#include "client/lib/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

void *request_create(trib_client *client, size_t size, struct list *owner)
{
    bool small = size <= REQUEST_SMALL;
    trib_request *request;

    if (small && client->spare_count) {
        request = client->spares[--client->spare_count];
    } else if (!(request = malloc(small ? REQUEST_SMALL : size))) {
        return NULL;
    }
    request_init(request, client);
    request->small = small;
    list_push(owner, &request->node);
    if (client->polled)
        request_attend(request);
    return request;
}

void request_attend(trib_request *request)
{
    request->client->progress.unattended += !request->unattended;
    request->unattended = true;
}

void request_free(trib_request *request)
{
    trib_client *client = request->client;

    if (--client->finished == 0 && client->polled)
        eventfd_read(client->finished_fd, &(eventfd_t){0});
    list_remove(&request->node);
    if (request->error)
        free(request->error);
    if (request->small && client->spare_count < CLIENT_SPARES)
        client->spares[client->spare_count++] = request;
    else
        free(request);
}

void request_free_spares(trib_client *client)
{
    while (client->spare_count)
        free(client->spares[--client->spare_count]);
}

static void conclude(trib_request *request, trib_status status)
{
    trib_client *client = request->client;

    request->status = status;
    if (request->unattended)
        client->progress.unattended--;
    if (!list_empty(&request->node) && client->finished++ == 0 && client->polled)
        eventfd_write(client->finished_fd, 1);
}

void request_finish(trib_request *request)
{
    conclude(request, TRIB_OK);
}

void request_fail(trib_request *request, trib_status status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (vasprintf(&request->error, format, arguments) < 0)
        request->error = NULL;
    va_end(arguments);
    conclude(request, status);
}

static bool is_done(const void *request)
{
    return ((const trib_request *)request)->status != TRIB_PENDING;
}

enum wait_end request_await(trib_request *request, uint64_t deadline)
{
    return is_done(request) ? WAIT_DONE : progress_wait(request->client, is_done, request, deadline);
}

trib_status request_result(trib_request *request)
{
    if (request->status == TRIB_OK)
        return TRIB_OK;
    error_set(request->status, "%s", request->error ? request->error : trib_status_name(request->status));
    free(request->error);
    request->error = NULL;
    return request->status;
}

trib_status request_place(trib_request **place)
{
    if (!place)
        return error_set(TRIB_ERR_ARGUMENT, "the place for the request is NULL");
    *place = NULL;
    return TRIB_OK;
}

static trib_status enter(const trib_request *request)
{
    return request ? client_enter(request->client) : error_set(TRIB_ERR_ARGUMENT, "the request is NULL");
}

static trib_status collect(trib_request *request, uint64_t deadline)
{
    trib_status status = enter(request);

    if (!request || status != TRIB_OK)
        return status;
    trib_client *client = request->client;
    status = request_await(request, deadline) == WAIT_DONE ? request_result(request) : TRIB_PENDING;
    if (status != TRIB_PENDING)
        request_free(request);
    client_exit(client);
    return status;
}

trib_status trib_test(trib_request *request)
{
    return collect(request, 0);
}

trib_status trib_wait(trib_request *request)
{
    return collect(request, NEVER);
}

trib_status trib_wait_for(trib_request *request, uint32_t timeout_ms)
{
    return collect(request, progress_deadline(timeout_ms));
}

/* The last is likely to finish last, so that is usually the only wait. */
static bool await_all(trib_request *const *requests, size_t count)
{
    bool done = request_await(requests[count - 1], NEVER) == WAIT_DONE;

    for (size_t i = 0; done && i < count; i++)
        done = request_await(requests[i], NEVER) == WAIT_DONE;
    return done;
}

PIPELINED trib_status trib_wait_all(trib_request *const *requests, size_t count, trib_status *statuses)
{
    for (size_t i = 0; i < count; i++) {
        if (!requests || !requests[i] || requests[i]->client != requests[0]->client)
            return error_set(TRIB_ERR_ARGUMENT, "trib_wait_all: request %zu is NULL or another client's", i);
    }
    trib_status first = count ? enter(requests[0]) : TRIB_OK;
    if (!count || first != TRIB_OK)
        return first;

    trib_client *client = requests[0]->client;
    if (!await_all(requests, count)) {
        client_exit(client);
        return TRIB_PENDING;
    }
    for (size_t i = 0; i < count; i++) {
        if (statuses)
            statuses[i] = requests[i]->status;
        if (first == TRIB_OK)
            first = request_result(requests[i]);
        request_free(requests[i]);
    }
    client_exit(client);
    return first;
}

trib_status trib_cancel(trib_request *request)
{
    trib_status status = enter(request);

    if (!request || status != TRIB_OK)
        return status;
    if (!request->cancel) {
        status =
            error_set(TRIB_ERR_ARGUMENT, "trib_cancel: only a wait for a lock or a message can be cancelled");
    } else if (!is_done(request)) {
        request->cancel(request);
        progress_hand_over(request->client);
    }
    client_exit(request->client);
    return status;
}

trib_status trib_flush(trib_client *client)
{
    trib_status status = client ? client_enter(client) : error_set(TRIB_ERR_ARGUMENT, "the client is NULL");

    if (!client || status != TRIB_OK)
        return status;
    progress_hand_over(client);
    client_exit(client);
    return TRIB_OK;
}

/* Keeping the descriptor true costs system calls, so that starts only when somebody wants it. */
int trib_client_fd(trib_client *client)
{
    if (!client || client_enter(client) != TRIB_OK)
        return -1;
    if (!client->polled && client->finished)
        eventfd_write(client->finished_fd, 1);
    client->polled = true;
    client_exit(client);
    return client->finished_fd;
}
