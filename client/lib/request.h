/* What every request has, whatever it asks for: a result, and a way to wait for it and collect it. Unless
 * noted, the caller holds the client's lock. */
#ifndef CLIENT_LIB_REQUEST_H
#define CLIENT_LIB_REQUEST_H

#include "client/lib/client.h"

/* For the functions that are called millions of times a second: inlines all that they call. */
#define PIPELINED __attribute__((flatten))

enum {
    REQUEST_SMALL = 192 /* requests up to this size are kept for reuse */
};

/* The first member of each kind of request. */
struct trib_request {
    trib_client *client;
    struct list node; /* on its group's or space's list if non-blocking */
    void (*cancel)(trib_request *request);
    char *error; /* NULL if there was no memory for it */
    trib_status status;
    bool small, unattended;
};

/* For a blocking call, whose request is on its stack. */
static inline void request_init(trib_request *request, trib_client *client)
{
    *request = (trib_request){.client = client, .status = TRIB_PENDING};
    list_init(&request->node);
}

/* For a non-blocking call. Only the trib_request at its start is initialised. NULL if memory is short. */
void *request_create(trib_client *client, size_t size, struct list *owner);
void request_free(trib_request *request);
void request_free_spares(trib_client *client);

/* Has the background thread work for it from now on, instead of only when calls stop coming. */
void request_attend(trib_request *request);

void request_finish(trib_request *request);
void request_fail(trib_request *request, trib_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Serves the connection until it has finished, the deadline has passed or the hook interrupts. */
enum wait_end request_await(trib_request *request, uint64_t deadline);

/* Once it has finished: sets the thread's last error if it failed. */
trib_status request_result(trib_request *request);

/* Needs no lock. Checks and clears the place for a non-blocking call's request. */
trib_status request_place(trib_request **place);

#endif
