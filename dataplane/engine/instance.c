/* An instance's life on its worker, and its share of the pool. */
#include "dataplane/engine/host_state.h"

/* An instance stops asking for what it did not need during a whole tick. */
#define TICK (200 * MILLISECOND)

enum {
    STALLED_TICKS = 5,
    FINE_STEPS_FROM = 64 /* cells */
};

static void report(struct instance *instance)
{
    list_append(&instance->host->outbox, &instance->outbox);
}

void instance_wake(struct instance *instance)
{
    list_append(&instance->host->woken, &instance->woken);
}

void instance_time_opening(struct instance *instance, unsigned child)
{
    pace_open(instance->pace, child, instance->host->now);
    list_append(&instance->host->watched, &instance->watched);
}

void instance_time_data(struct instance *instance)
{
    pace_extend(instance->pace, instance->host->now);
}

void instance_fault(struct instance *instance)
{
    instance->news |= NEWS_FAULT;
    report(instance);
}

void instance_complete(struct instance *instance)
{
    instance->news |= NEWS_COMPLETE;
    report(instance);
}

void instance_doubt(struct instance *instance)
{
    instance->doubt_ticks = STALLED_TICKS;
    list_append(&instance->host->watched, &instance->watched);
}

/* In growing steps, so that a growing demand costs few messages. */
static void ask_for(struct instance *instance, unsigned demand)
{
    const struct appetite *appetite = &instance->appetite;
    unsigned cells = appetite->least;

    while (cells < demand && cells < appetite->most)
        cells += appetite->lasting && cells >= FINE_STEPS_FROM ? cells / 4 : cells;
    if (cells != instance->asked) {
        instance->asked = cells;
        list_append(&instance->host->watched, &instance->watched);
        report(instance);
    }
}

unsigned instance_allowance(struct instance *instance, unsigned demand)
{
    instance->demand = demand;
    instance->peak = max_u64(instance->peak, demand);
    if (demand > instance->asked)
        ask_for(instance, demand);
    return min_u64(instance->held, instance->limit);
}

void instance_promise(struct instance *instance, unsigned promised)
{
    instance->promised = promised;
    for (; instance->held > max_u64(instance->limit, promised); instance->held--) {
        struct cell *cell = instance_take_cell(instance);

        cell->next = instance->surplus;
        instance->surplus = cell;
        instance->surplus_count++;
        report(instance);
    }
}

static void open_instance(struct host *host, struct instance *instance)
{
    instance->host = host;
    if (!instance->appetite.least)
        instance->appetite = APPETITE_OF_A_WINDOW;
    instance->asked = instance->appetite.least;
    list_init(&instance->woken);
    list_init(&instance->watched);
    list_init(&instance->outbox);
    instance->engine->open(instance);
}

static void grant(struct instance *instance, const struct mail *mail)
{
    for (struct cell *cell = mail->cells, *next; cell; cell = next) {
        next = cell->next;
        instance_put_cell(instance, cell);
    }
    instance->held += mail->a;
    instance->limit = mail->b;
    instance->answered = mail->c;
    list_append(&instance->host->watched, &instance->watched);
    instance_wake(instance);
}

static void close_instance(struct instance *instance)
{
    instance->engine->close(instance);
    instance->closed = true;
    list_remove(&instance->woken);
    list_remove(&instance->watched);
    report(instance);
}

void instances_mail(struct host *host, const struct mail *mail)
{
    if (mail->kind == MAIL_OPEN)
        open_instance(host, mail->subject);
    else if (mail->kind == MAIL_GRANT)
        grant(mail->subject, mail);
    else if (mail->kind == MAIL_CLOSE)
        close_instance(mail->subject);
}

/* No chunk says that it is an operation's last. If no other operation follows, idleness does. */
static bool is_timing(struct instance *instance)
{
    if (instance->pace && instance->peak <= instance->appetite.least)
        pace_conclude(instance->pace);
    return instance->pace && counter_get(&instance->pace->running_ns);
}

static void watch(struct instance *instance)
{
    bool in_debt = instance->held > instance->limit, timing = is_timing(instance);

    if (instance->doubt_ticks) {
        if (--instance->doubt_ticks == 0)
            instance_fault(instance);
        return;
    }
    ask_for(instance, instance->peak);
    instance->peak = instance->demand;
    instance->quiet_ticks =
        in_debt && instance->progress == instance->watched_progress ? instance->quiet_ticks + 1 : 0;
    instance->watched_progress = instance->progress;
    if (instance->quiet_ticks == STALLED_TICKS) {
        instance->quiet_ticks = 0;
        instance->news |= NEWS_STALLED;
        report(instance);
    }
    if (!in_debt && !timing && instance->asked == instance->appetite.least)
        list_remove(&instance->watched);
}

/* Once MAIL_CLOSED is posted, the control thread may free the instance at any moment. */
static bool post_report(struct host *host, struct instance *instance)
{
    if (instance->closed)
        return host->config.post(host->config.context,
                                 &(struct mail){.kind = MAIL_CLOSED, .subject = instance});

    struct mail mail = {instance,        instance->surplus, MAIL_REPORT, instance->surplus_count,
                        instance->asked, instance->news};
    if (!host->config.post(host->config.context, &mail))
        return false;
    instance->surplus = NULL;
    instance->surplus_count = instance->news = 0;
    return true;
}

uint64_t instances_flush(struct host *host, uint64_t now)
{
    while (!list_empty(&host->woken)) {
        struct instance *instance = container_of(list_pop(&host->woken), struct instance, woken);

        instance->engine->settle(instance);
    }
    if (now >= host->tick_at) {
        host->tick_at = now + TICK;
        list_each (struct instance, instance, &host->watched, watched)
            watch(instance);
    }
    while (!list_empty(&host->outbox)) {
        struct instance *instance = container_of(list_pop(&host->outbox), struct instance, outbox);

        if (!post_report(host, instance)) {
            report(instance);
            return now + HOST_RETRY_POST;
        }
    }
    return list_empty(&host->watched) ? NEVER : host->tick_at;
}
