/* trib.h: subscriptions. */
#include "client/lib/error.h"
#include "client/lib/space/question.h"
#include "proto/space/subscription.h"

#include <stdlib.h>

struct trib_subscription {
    trib_space *space;
    struct subscription *inner;
    struct list node, receivers;
    trib_request *starting;
};

struct receiver {
    trib_request request;
    trib_subscription *subscription;
    struct list queue;
    trib_message *message;
};

static void fail(trib_request *request, const trib_subscription *subscription, const struct failure *failure)
{
    request_fail(request, (trib_status)failure->fault, "topic \"%s\": %s", subscription->inner->topic,
                 failure->text);
}

static void dismiss(struct receiver *receiver, struct failure failure)
{
    list_remove(&receiver->queue);
    fail(&receiver->request, receiver->subscription, &failure);
}

static void hand_out(trib_subscription *subscription)
{
    for (struct delivery *delivery;
         !list_empty(&subscription->receivers) && (delivery = subscription_take(subscription->inner));
         free(delivery)) {
        struct receiver *receiver = container_of(list_pop(&subscription->receivers), struct receiver, queue);
        trib_message *message = receiver->message;

        message->stamp = delivery->stamp;
        message->missed = delivery->missed;
        message->restarted = delivery->restarted;
        message->reserved[0] = message->reserved[1] = 0;
        message->size = delivery->size;
        *(char *)mempcpy(message->data, delivery->data, delivery->size) = '\0';
        request_finish(&receiver->request);
    }
}

static void notify(struct subscription *inner, const struct failure *failure)
{
    trib_subscription *subscription = inner->owner;

    if (subscription->starting && failure)
        fail(subscription->starting, subscription, failure);
    else if (subscription->starting)
        request_finish(subscription->starting);
    subscription->starting = NULL;
    if (!failure) {
        hand_out(subscription);
        return;
    }
    list_each (struct receiver, receiver, &subscription->receivers, queue)
        dismiss(receiver, *failure);
}

static void cancel(trib_request *request)
{
    dismiss((struct receiver *)request, failure_of(FAULT_CANCELLED, "the wait was cancelled"));
}

static void drop(trib_subscription *subscription)
{
    list_each (struct receiver, receiver, &subscription->receivers, queue)
        cancel(&receiver->request);
    subscription_end(subscription->inner);
    list_remove(&subscription->node);
    free(subscription);
}

void space_drop_subscriptions(trib_space *space)
{
    list_each (trib_subscription, subscription, &space->subscriptions, node)
        drop(subscription);
}

static trib_status establish(trib_subscription *subscription)
{
    trib_request request;

    list_init(&subscription->node);
    list_init(&subscription->receivers);
    list_append(&subscription->space->subscriptions, &subscription->node);
    request_init(&request, subscription->space->client);
    subscription->starting = &request;
    if (request_await(&request, NEVER) == WAIT_INTERRUPTED)
        fail(&request, subscription, &(struct failure){FAULT_CANCELLED, INTERRUPTED});
    subscription->starting = NULL;
    return request_result(&request);
}

trib_status trib_subscribe(trib_space *space, const char *topic, uint64_t from, trib_subscription **result)
{
    if (!result)
        return error_set(TRIB_ERR_ARGUMENT, "the place for the subscription is NULL");
    *result = NULL;
    trib_status status = space_text_name(&(struct record){0}, "topic", topic);
    if (status != TRIB_OK || (status = space_enter(space)) != TRIB_OK)
        return status;

    trib_subscription *subscription = calloc(1, sizeof *subscription);
    if (!subscription ||
        !(subscription->inner = subscription_start(&space->space, topic, from, notify, subscription))) {
        free(subscription);
        status = error_set(TRIB_ERR_SYSTEM, "out of memory");
    } else {
        subscription->space = space;
        status = establish(subscription);
        if (status == TRIB_OK)
            *result = subscription;
        else
            drop(subscription);
    }
    client_exit(space->client);
    return status;
}

trib_status trib_unsubscribe(trib_subscription *subscription)
{
    trib_status status = subscription ? space_enter(subscription->space) : TRIB_OK;

    if (!subscription || status != TRIB_OK)
        return status;
    trib_client *client = subscription->space->client;
    drop(subscription);
    progress_hand_over(client);
    client_exit(client);
    return TRIB_OK;
}

static trib_status enter(const trib_subscription *subscription, const trib_message *message)
{
    if (!subscription || !message)
        return error_set(TRIB_ERR_ARGUMENT, "the subscription or the place for the message is NULL");
    return space_enter(subscription->space);
}

/* Taking a message may have earned the switch more credit, which must not wait for the next call. */
static void join_queue(struct receiver *receiver, trib_subscription *subscription, trib_message *message)
{
    const struct list *asking = &subscription->inner->exchange.queue;
    bool quiet = list_empty(asking);

    receiver->request.cancel = cancel;
    receiver->subscription = subscription;
    receiver->message = message;
    list_init(&receiver->queue);
    list_append(&subscription->receivers, &receiver->queue);
    hand_out(subscription);
    if (quiet && !list_empty(asking))
        progress_hand_over(receiver->request.client);
}

trib_status trib_receive(trib_subscription *subscription, trib_message *message, uint32_t timeout_ms)
{
    trib_status status = enter(subscription, message);
    struct receiver receiver;

    if (!subscription || status != TRIB_OK)
        return status;
    request_init(&receiver.request, subscription->space->client);
    join_queue(&receiver, subscription, message);
    enum wait_end end = request_await(&receiver.request, progress_deadline(timeout_ms));
    if (end == WAIT_EXPIRED)
        dismiss(&receiver, failure_of(FAULT_TIMEOUT, "no message came in time"));
    else if (end == WAIT_INTERRUPTED)
        cancel(&receiver.request);
    status = request_result(&receiver.request);
    client_exit(subscription->space->client);
    return status;
}

trib_status trib_ireceive(trib_subscription *subscription, trib_message *message, trib_request **request)
{
    trib_status status = request_place(request);

    if (status != TRIB_OK || (status = enter(subscription, message)) != TRIB_OK)
        return status;
    trib_space *space = subscription->space;
    struct receiver *receiver = request_create(space->client, sizeof *receiver, &space->requests);
    if (receiver) {
        join_queue(receiver, subscription, message);
        *request = &receiver->request;
    }
    client_exit(space->client);
    return receiver ? TRIB_OK : error_set(TRIB_ERR_SYSTEM, "out of memory");
}
