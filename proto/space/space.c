#include "proto/space/space.h"

#include "proto/space/lock.h"
#include "proto/space/subscription.h"

#include <inttypes.h>
#include <stdlib.h>

#define RETRY_AFTER_REFUSAL (250 * MILLISECOND)

static const char *home_name(const struct space *space)
{
    return space->session->dialer.reply.name;
}

static void fail_all(struct list *exchanges, const struct failure *failure)
{
    while (!list_empty(exchanges)) {
        struct exchange *exchange = container_of(list_pop(exchanges), struct exchange, queue);

        exchange->finish(exchange, NULL, failure);
    }
}

/* Locks and subscriptions are rebuilt from their own state instead of from old requests. */
static bool is_rebuilt(const struct exchange *exchange)
{
    return exchange->request.code >= REQUEST_SUBSCRIBE && exchange->request.code <= REQUEST_RENEW;
}

static void drop_rebuilt(struct list *exchanges)
{
    list_each (struct exchange, exchange, exchanges, queue) {
        if (is_rebuilt(exchange))
            list_remove(&exchange->queue);
    }
}

/* What has not been sent can wait for the next connection. What has is never sent again. */
static void interrupt(struct rider *rider, const char *why)
{
    struct space *space = container_of(rider, struct space, rider);
    struct failure failure =
        failure_of(FAULT_UNKNOWN_OUTCOME, "the request may or may not have taken effect: %s", why);
    struct space_lane *lanes = space->lanes;

    space->state = SPACE_CLOSED;
    if (!lanes)
        return;
    for (struct space_lane *lane = lanes; lane < lanes + space->opened.shards; lane++) {
        stream_close(&lane->pipe.stream);
        drop_rebuilt(&lane->sent);
        drop_rebuilt(&lane->unsent);
        fail_all(&lane->sent, &failure);
        while (!list_empty(&lane->unsent))
            list_append(&space->unrouted, list_pop(&lane->unsent));
    }
    locks_interrupt(space);
    subscriptions_interrupt(space);
    space->lanes = NULL;
    free(lanes);
}

static struct failure refusal_of(const struct space *space, const struct record *reply)
{
    const char *home = home_name(space);

    switch (reply->outcome & OUTCOME_MASK) {
    case OUTCOME_NOT_INTEGER:
        return failure_of(FAULT_NOT_AN_INTEGER,
                          "its value is not a 64-bit integer in decimal; write one, or delete the key");
    case OUTCOME_NO_MEMORY:
        return failure_of(FAULT_FULL,
                          "switch %s has no memory left for tenant \"%s\"; delete keys, or raise its `pool` "
                          "or the tenant's `quota`",
                          home, space->session->dialer.call.name);
    case OUTCOME_NO_DISK:
        return failure_of(FAULT_FULL,
                          "the state directory of switch %s is full; delete keys, make room on its disk or "
                          "raise `state_limit`",
                          home);
    case OUTCOME_DISK_FAILED:
        return failure_of(FAULT_UNKNOWN_OUTCOME,
                          "the request may or may not have taken effect: switch %s could not write to its "
                          "state directory; see `tribctl state show`",
                          home);
    case OUTCOME_EXHAUSTED:
        return failure_of(FAULT_FULL, "it has too few of its 2^64 - 1 numbers left; use another name");
    case OUTCOME_NO_PROGRAM:
        return failure_of(
            FAULT_NOT_FOUND,
            "it is not loaded on switch %s, the home of space \"%s\"; see `tribctl program show` "
            "there",
            home, space->name);
    case OUTCOME_NO_HANDLER:
        return failure_of(
            FAULT_NOT_FOUND,
            "it has no request handler; `tribctl program show` on switch %s says what it offers", home);
    case OUTCOME_PROGRAM_FULL:
        return failure_of(FAULT_FULL,
                          "tenant \"%s\" has no room for this key in its part of the program's `quota` on "
                          "the key's worker of switch %s; raise that, or use fewer keys at a time",
                          space->session->dialer.call.name, home);
    case OUTCOME_REJECTED:
        return reply->data_size
                   ? failure_of(FAULT_REFUSED, "%.*s", reply->data_size, (const char *)reply->data)
                   : failure_of(FAULT_REFUSED, "it rejects the request, and gives no reason");
    case OUTCOME_REPLY_TOO_LONG:
        return failure_of(FAULT_REFUSED,
                          "its reply has %" PRIu64 " bytes, and the most is %d; fix the program",
                          reply->words[0], SPACE_CALL_MAX);
    default:
        return failure_of(FAULT_REFUSED,
                          "switch %s does not understand the request; use the libtrib that came with it",
                          home);
    }
}

static void refuse(struct space *space, struct exchange *exchange, const struct record *reply)
{
    struct failure failure = refusal_of(space, reply);

    exchange->finish(exchange, NULL, &failure);
}

static void take_reply(struct space_lane *lane, const struct record *reply)
{
    struct space *space = lane->space;

    if (reply->code == REPLY_GRANT || reply->code == REPLY_LAPSE) {
        locks_news(lane, reply);
    } else if (reply->code == REPLY_MESSAGE || reply->code == REPLY_GAP) {
        subscriptions_news(space, reply);
    } else if ((reply->code == REPLY_ANSWER || reply->code & REPLY_GATED) && !list_empty(&lane->sent)) {
        struct exchange *exchange = container_of(list_pop(&lane->sent), struct exchange, queue);

        __builtin_prefetch(lane->sent.next->next);
        if ((reply->outcome & OUTCOME_MASK) <= OUTCOME_BUSY)
            exchange->finish(exchange, reply, NULL);
        else
            refuse(space, exchange, reply);
    }
}

static void heard(struct pipe *pipe)
{
    struct space_lane *lane = container_of(pipe, struct space_lane, pipe);
    struct record reply;
    const uint8_t *bytes;

    /* An answer that renews the lease must not hide that it had run out. */
    locks_expire(lane->space, lane->space->session->clock.real);
    for (size_t used = 1; used;) {
        size_t available = pipe_peek(pipe, &bytes), size;

        for (used = 0; (size = record_read(&reply, bytes + used, available - used, false)); used += size)
            take_reply(lane, &reply);
        if (used)
            pipe_consume(pipe, used);
    }
}

static void tell(struct space *space, enum message_kind kind)
{
    struct message message = {.kind = kind,
                              .opening = {.ticket = space->ticket, .lease_ms = space->wanted_lease_ms}};

    memcpy(message.opening.space, space->name, sizeof space->name);
    channel_send(&space->session->channel, &message);
}

static void give_up(struct space *space, const struct failure *failure)
{
    space->trouble = *failure;
    fail_all(&space->unrouted, failure);
    locks_fail(space, failure);
    subscriptions_fail(space, failure);
}

static bool open_lanes(struct space *space, const struct opened *opened)
{
    struct path *paths[LIMIT_SHARDS];

    for (unsigned shard = 0; shard < opened->shards; shard++) {
        if (!(paths[shard] = session_path(space->session, shard, opened->shards)))
            return false;
    }
    space->lanes = reallocarray(NULL, max_u64(opened->shards, 1), sizeof *space->lanes);
    for (unsigned shard = 0; space->lanes && shard < opened->shards; shard++) {
        struct space_lane *lane = &space->lanes[shard];

        memset(lane, 0, offsetof(struct space_lane, pipe));
        lane->space = space;
        list_init(&lane->unsent);
        list_init(&lane->sent);
        list_init(&lane->renewal.queue);
        pipe_open(&lane->pipe, paths[shard], opened->stream, heard);
    }
    return space->lanes;
}

static void resume(struct space *space, const struct opened *opened)
{
    space->state = SPACE_OPEN;
    space->opened = *opened;
    space->trouble.fault = FAULT_NONE;
    if (!space->accepted_generation)
        space->accepted_generation = opened->generation;
    locks_resume(space);
    subscriptions_resume(space);
    while (!list_empty(&space->unrouted))
        space_submit(space, container_of(list_pop(&space->unrouted), struct exchange, queue));
}

static void ride(struct space *space, struct session *session)
{
    list_remove(&space->rider.node);
    list_append(&session->riders, &space->rider.node);
    space->session = session;
}

/* Only the leaf may send it elsewhere, so that switches which disagree are noticed instead of followed. */
static struct failure follow(struct space *space, const struct opened *opened)
{
    if (space->session != space->homes->leaf)
        return failure_of(FAULT_REFUSED,
                          "switch %s is named as the home of space \"%s\" but names another itself; give "
                          "every switch the same `home` and `spaces`",
                          home_name(space), space->name);
    struct session *session = homes_session(space->homes, opened->home_ip, opened->home_udp_port);
    if (!session)
        return failure_of(FAULT_SYSTEM, "out of memory");
    if (session == space->session)
        return failure_of(FAULT_REFUSED,
                          "switch %s does not know that it is the home of space \"%s\"; make its `home` the "
                          "same as its `address`",
                          home_name(space), space->name);
    ride(space, session);
    return (struct failure){0};
}

static void take_message(struct rider *rider, const struct message *message)
{
    struct space *space = container_of(rider, struct space, rider);
    const struct opened *opened = &message->opened;

    if (message->kind != MESSAGE_OPENED || space->state != SPACE_ASKED || opened->ticket != space->ticket)
        return;
    struct failure failure = opened->failure;
    space->state = SPACE_CLOSED;
    if (!failure.fault && opened->home_ip) {
        failure = follow(space, opened);
    } else if (!failure.fault && open_lanes(space, opened)) {
        resume(space, opened);
    } else if (!failure.fault) {
        tell(space, MESSAGE_CLOSE);
        failure = failure_of(FAULT_SYSTEM, "out of memory");
    }
    if (failure.fault) {
        space->retry_at = space->session->clock.real + RETRY_AFTER_REFUSAL;
        give_up(space, &failure);
    }
}

void space_open(struct space *space, struct homes *homes)
{
    struct list *lists[] = {&space->node,  &space->rider.node,  &space->unrouted,
                            &space->locks, &space->timed_locks, &space->subscriptions};

    for (size_t i = 0; i < sizeof lists / sizeof(struct list *); i++)
        list_init(lists[i]);
    space->homes = homes;
    space->rider.interrupt = interrupt;
    space->rider.message = take_message;
    space->timeout_at = space->reclaim_by = NEVER;
    list_append(&homes->spaces, &space->node);
    ride(space, homes->leaf);
}

void space_close(struct space *space)
{
    struct failure cancelled = failure_of(FAULT_CANCELLED, "the space was closed");

    if (space->state != SPACE_CLOSED)
        tell(space, MESSAGE_CLOSE);
    interrupt(&space->rider, cancelled.text);
    give_up(space, &cancelled);
    locks_free(space);
    subscriptions_free(space);
    list_remove(&space->rider.node);
    list_remove(&space->node);
}

static void refuse_as_lost(const struct space *space, struct exchange *exchange)
{
    struct failure failure =
        failure_of(FAULT_LOST, "switch %s has restarted, and the keys of the volatile space \"%s\" are gone",
                   home_name(space), space->name);

    exchange->finish(exchange, NULL, &failure);
}

void space_submit_to(struct space_lane *lane, struct exchange *exchange)
{
    if (exchange->request.code <= REQUEST_LIST && space_lost(lane->space))
        refuse_as_lost(lane->space, exchange);
    else
        list_push(&lane->unsent, &exchange->queue);
}

/* A listing names its shard in a word, because it outlasts no change in their number. */
void space_submit(struct space *space, struct exchange *exchange)
{
    const struct record *request = &exchange->request;

    if (space->state != SPACE_OPEN)
        list_push(&space->unrouted, &exchange->queue);
    else if (request->code == REQUEST_LIST)
        space_submit_to(&space->lanes[request->words[2] % space->opened.shards], exchange);
    else
        space_submit_to(space_lane_of(space, request), exchange);
}

static void send_unsent(struct space_lane *lane, uint64_t now)
{
    while (!list_empty(&lane->unsent) && pipe_has_room(&lane->pipe)) {
        struct exchange *exchange = container_of(list_pop(&lane->unsent), struct exchange, queue);

        exchange->sent_at = now;
        pipe_write(&lane->pipe, &exchange->request);
        list_append(&lane->sent, &exchange->queue);
    }
    pipe_release(&lane->pipe, pipe_seal(&lane->pipe));
}

static void ask(struct space *space, uint64_t now)
{
    struct failure failure;

    if (session_hopeless(space->session, &failure)) {
        give_up(space, &failure);
    } else if (space->state == SPACE_CLOSED && session_connected(space->session) && now >= space->retry_at) {
        space->state = SPACE_ASKED;
        space->ticket = ++space->session->next_ticket;
        tell(space, MESSAGE_OPEN);
    }
}

/* While it is not open, the session's own reviews bring it back here often enough. */
uint64_t space_flush(struct space *space, uint64_t now)
{
    if (space->state != SPACE_OPEN)
        ask(space, now);
    uint64_t deadline = locks_flush(space, now);
    for (unsigned shard = 0; space->lanes && shard < space->opened.shards; shard++)
        send_unsent(&space->lanes[shard], now);
    return deadline;
}
