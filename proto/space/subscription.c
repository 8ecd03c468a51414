#include "proto/space/subscription.h"

#include <stdlib.h>

static void ask(struct subscription *subscription, enum request_code code)
{
    struct record *request = &subscription->exchange.request;

    if (code == REQUEST_SUBSCRIBE) {
        subscription->allowance = SUBSCRIPTION_WINDOW - subscription->queued;
        subscription->taken = 0;
    }
    subscription->told = subscription->taken;
    request->code = code;
    request->words[0] = subscription->id;
    request->words[1] = subscription->allowance + subscription->taken;
    request->words[2] = subscription->next;
    space_submit(subscription->space, &subscription->exchange);
}

static void destroy(struct subscription *subscription)
{
    list_each (struct delivery, delivery, &subscription->deliveries, node)
        free(delivery);
    id_give_back(&subscription->space->subscription_ids, subscription->id);
    list_remove(&subscription->node);
    free(subscription);
}

/* Sends the request that the home lacks, if any. It frees a subscription that has ended at both ends. */
static void reconcile(struct subscription *subscription)
{
    if (!list_empty(&subscription->exchange.queue))
        return;
    if (!subscription->known && !subscription->notify)
        destroy(subscription);
    else if (subscription->space->state != SPACE_OPEN)
        return;
    else if (!subscription->known)
        ask(subscription, REQUEST_SUBSCRIBE);
    else if (subscription->stale || !subscription->notify)
        ask(subscription, REQUEST_UNSUBSCRIBE);
    else if (subscription->taken - subscription->told >= SUBSCRIPTION_WINDOW / 2)
        ask(subscription, REQUEST_CREDIT);
}

static void answered(struct exchange *exchange, const struct record *answer, const struct failure *failure)
{
    struct subscription *subscription = container_of(exchange, struct subscription, exchange);

    if (exchange->request.code == REQUEST_UNSUBSCRIBE)
        subscription->known = subscription->stale = false;
    if (exchange->request.code == REQUEST_SUBSCRIBE && !failure) {
        subscription->known = true;
        subscription->next = answer->words[0];
    }
    if (exchange->request.code == REQUEST_SUBSCRIBE && subscription->notify) {
        subscription->notify(subscription, failure);
        /* A refusal is not repeated until the owner next looks for a delivery. */
        if (failure)
            return;
    }
    reconcile(subscription);
}

struct subscription *subscription_start(struct space *space, const char *topic, uint64_t from,
                                        subscription_notify *notify, void *owner)
{
    size_t size = strlen(topic);
    struct subscription *subscription = malloc(sizeof *subscription + size + 1);

    if (!subscription)
        return NULL;
    *subscription = (struct subscription){
        .space = space,
        .notify = notify,
        .owner = owner,
        .next = from,
        .exchange = {.finish = answered,
                     .request = {.name = (const uint8_t *)subscription->topic, .name_size = (uint8_t)size}}};
    if (!id_take(&space->subscription_ids, subscription, &subscription->id)) {
        free(subscription);
        return NULL;
    }
    memcpy(subscription->topic, topic, size + 1);
    list_init(&subscription->node);
    list_init(&subscription->deliveries);
    list_init(&subscription->exchange.queue);
    list_append(&space->subscriptions, &subscription->node);
    if (space->state == SPACE_OPEN)
        ask(subscription, REQUEST_SUBSCRIBE);
    return subscription;
}

struct delivery *subscription_take(struct subscription *subscription)
{
    struct delivery *delivery = NULL;

    if (!list_empty(&subscription->deliveries)) {
        delivery = container_of(list_pop(&subscription->deliveries), struct delivery, node);
        subscription->queued--;
        subscription->taken++;
    }
    reconcile(subscription);
    return delivery;
}

void subscription_end(struct subscription *subscription)
{
    subscription->notify = NULL;
    reconcile(subscription);
}

void subscriptions_news(struct space *space, const struct record *news)
{
    struct subscription *subscription = id_find(&space->subscription_ids, news->words[0]);
    bool gap = news->code == REPLY_GAP;

    if (!subscription || !subscription->notify || subscription->stale)
        return;
    struct delivery *delivery = malloc(sizeof *delivery + news->data_size);
    if (!delivery) {
        subscription->stale = true;
        reconcile(subscription);
        return;
    }
    *delivery = (struct delivery){.stamp = news->words[1],
                                  .missed = gap ? news->words[2] : 0,
                                  .restarted = gap && news->words[3],
                                  .size = news->data_size};
    memcpy(delivery->data, news->data, news->data_size);
    list_init(&delivery->node);
    list_append(&subscription->deliveries, &delivery->node);
    subscription->queued++;
    subscription->next = delivery->stamp + (gap ? delivery->missed : 1);
    subscription->notify(subscription, NULL);
}

void subscriptions_interrupt(struct space *space)
{
    list_each (struct subscription, subscription, &space->subscriptions, node) {
        subscription->known = subscription->stale = false;
        reconcile(subscription);
    }
}

void subscriptions_resume(struct space *space)
{
    list_each (struct subscription, subscription, &space->subscriptions, node)
        reconcile(subscription);
}

void subscriptions_fail(struct space *space, const struct failure *failure)
{
    list_each (struct subscription, subscription, &space->subscriptions, node)
        subscription->notify(subscription, failure);
}

void subscriptions_free(struct space *space)
{
    list_each (struct subscription, subscription, &space->subscriptions, node)
        destroy(subscription);
    free(space->subscription_ids.slots);
}
