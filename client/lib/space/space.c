/* trib.h: spaces. */
#include "client/lib/space/space.h"

#include "client/lib/error.h"
#include "client/lib/sized.h"
#include "proto/text.h"

#include <stdlib.h>

trib_status space_enter(trib_space *space)
{
    return space ? client_enter(space->client) : error_set(TRIB_ERR_ARGUMENT, "the space is NULL");
}

static trib_status configure(struct space *space, const trib_space_options *given)
{
    trib_space_options options = TRIB_SPACE_OPTIONS_INIT;
    trib_status status = sized_take("trib_space_options", given, &options, sizeof options);
    const char *name = options.name ? options.name : DEFAULT_SPACE;
    size_t size = strlen(name);

    if (status != TRIB_OK)
        return status;
    if (size < 1 || size > LIMIT_SPACE_NAME || text_valid_prefix(name, size) != size)
        return error_set(TRIB_ERR_ARGUMENT, "space \"%.80s\": a space's name is 1 to %d bytes of UTF-8", name,
                         LIMIT_SPACE_NAME);
    if (options.lease_ms && options.lease_ms < SPACE_LEASE_MIN_MS)
        return error_set(TRIB_ERR_ARGUMENT, "a lease of %u ms is too short; the least is %d ms",
                         options.lease_ms, SPACE_LEASE_MIN_MS);
    memcpy(space->name, name, size + 1);
    space->wanted_lease_ms = options.lease_ms;
    space->accepted_generation = options.generation;
    return TRIB_OK;
}

static bool is_answered(const void *subject)
{
    const struct space *space = subject;

    return space->opened.generation || space->trouble.fault;
}

trib_status trib_space_open(trib_client *client, const trib_space_options *options, trib_space **result)
{
    if (result)
        *result = NULL;
    if (!client || !result)
        return error_set(TRIB_ERR_ARGUMENT, "trib_space_open: the client or the place for the space is NULL");
    trib_space *space = calloc(1, sizeof *space);
    if (!space)
        return error_set(TRIB_ERR_SYSTEM, "out of memory");
    trib_status status = configure(&space->space, options);
    if (status == TRIB_OK)
        status = client_enter(client);
    if (status != TRIB_OK) {
        free(space);
        return status;
    }

    space->client = client;
    list_init(&space->node);
    list_init(&space->requests);
    list_init(&space->subscriptions);
    list_append(&client->spaces, &space->node);
    space_open(&space->space, &client->homes);
    if (progress_wait(client, is_answered, &space->space, NEVER) == WAIT_INTERRUPTED)
        space->space.trouble = failure_of(FAULT_CANCELLED, INTERRUPTED);
    if (space->space.opened.generation) {
        *result = space;
    } else {
        status = error_set((trib_status)space->space.trouble.fault, "space \"%s\": %s", space->space.name,
                           space->space.trouble.text);
        space_free(space);
    }
    client_exit(client);
    return status;
}

static bool is_quiet(const void *space)
{
    return ((const trib_space *)space)->pending == 0;
}

trib_status space_free(trib_space *space)
{
    trib_status status = TRIB_OK;

    if (space->pending)
        progress_wait(space->client, is_quiet, space, NEVER);
    space_drop_subscriptions(space);
    space_close(&space->space);
    list_each (trib_request, request, &space->requests, node) {
        if (status == TRIB_OK && !request->cancel)
            status = request_result(request);
        request_free(request);
    }
    progress_hand_over(space->client);
    list_remove(&space->node);
    free(space);
    return status;
}

trib_status trib_space_close(trib_space *space)
{
    trib_status status = space ? space_enter(space) : TRIB_OK;

    if (!space || status != TRIB_OK)
        return status;
    trib_client *client = space->client;
    status = space_free(space);
    client_exit(client);
    return status;
}

trib_status trib_space_accept_loss(trib_space *space)
{
    trib_status status = space_enter(space);

    if (!space || status != TRIB_OK)
        return status;
    space->space.accepted_generation = space->space.opened.generation;
    client_exit(space->client);
    return TRIB_OK;
}

trib_status trib_space_get_info(trib_space *space, trib_space_info *info)
{
    trib_status status =
        info ? space_enter(space) : error_set(TRIB_ERR_ARGUMENT, "the place for the info is NULL");

    if (!space || !info || status != TRIB_OK)
        return status;
    const struct opened *opened = &space->space.opened;
    const struct dialer *dialer = &space->space.session->dialer;
    trib_space_info own = {.durable = opened->durable,
                           .emptied = opened->emptied,
                           .generation = opened->generation,
                           .lease_ms = opened->lease_ms,
                           .shards = opened->shards};
    memcpy(own.home_name, dialer->reply.name, sizeof own.home_name);
    text_address(own.home_address, dialer->peer.ip, dialer->peer.udp_port);
    client_exit(space->client);
    return sized_give(info, &own, sizeof own);
}
