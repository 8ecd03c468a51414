/* A table's life on its worker: its mail, its supply of pages, its commits and its timers. */
#include "dataplane/engine/space/table.h"

#include "dataplane/engine/host_state.h"

/* After the pool has refused, requests that need memory fail for this long before it is asked again. */
#define REFUSAL_LASTS (20 * MILLISECOND)
#define GATHER_MAX MILLISECOND

enum {
    GATHER_SHARE = 2, /* of the last commit's duration */
    SPARE_MIN = 4,
    SPARE_MAX = 128,
    SPARE_SHARE = 8, /* of the pages held, so that a growing table asks less and less often */
};

/* What each kind of stored record belongs to. */
static const struct keeper {
    enum stored_kind kind;
    bool (*load)(struct table *table, const struct stored *stored);
    /* A batch's changes are settled in order if it was committed, and backwards if not. */
    void (*settle)(struct table *table, struct change *change, bool committed);
} keepers[] = {
    {STORED_KEY, atomics_load, atomics_settle},
    {STORED_VOLATILE, atomics_load_mark, atomics_settle_mark},
    {STORED_SEQUENCE, sequencer_load, sequencer_settle},
    {STORED_TOPIC, sequencer_load, sequencer_settle},
    {STORED_LOCKS, locks_load, locks_settle},
};

static const struct keeper *keeper_of(uint8_t kind)
{
    const struct keeper *keeper = keepers;

    while (keeper->kind != kind)
        keeper++;
    return keeper;
}

void table_init(struct table *table, const struct table_config *config)
{
    *table =
        (struct table){.config = *config, .now = config->started_at, .journal.open = 1, .disk_tight = true};
    struct list *lists[] = {
        &table->woken,   &table->timed,     &table->links,    &table->ready,
        &table->stalled, &table->postponed, &table->finished, &table->sequencer.remembering};

    for (size_t i = 0; i < sizeof lists / sizeof(struct list *); i++)
        list_init(lists[i]);
    for (unsigned i = 0; i < 2; i++)
        table->journal.batches[i] =
            (struct batch){.tenant = config->tenant, .space = config->space, .table = table};
    heap_init(&table->heap);
    atomics_init(table);
    locks_init(table);
    calls_init(table);
}

bool table_load(struct table *table, const struct stored *stored)
{
    return keeper_of(stored->kind)->load(table, stored);
}

void table_wake(struct table *table)
{
    list_append(&table->host->woken_tables, &table->woken);
}

static void wake_stalled(struct table *table)
{
    while (!list_empty(&table->stalled))
        link_wake(list_first(&table->stalled, struct link, waiting));
}

static void settle_batch(struct table *table, uint64_t number, bool committed)
{
    struct batch *batch = journal_batch(&table->journal, number);

    for (struct change *change = committed ? batch->first : batch->last; change;
         change = committed ? change->next : change->previous)
        if (change->stored.kind != STORED_NOTHING)
            keeper_of(change->stored.kind)->settle(table, change, committed);
    batch_clear(batch, &table->heap);
}

/* Clients that are about to be answered tend to ask again at once. If the next commit left without them, they
 * and the others would take turns for ever, and each would wait for two commits. */
static void plan_gathering(struct table *table)
{
    const struct batch *batches = table->journal.batches;

    table->gather_count = batches[0].count + batches[1].count;
    table->gather_until = table->now + min_u64((table->now - table->committed_at) / GATHER_SHARE, GATHER_MAX);
}

static uint64_t commit_deadline(struct table *table)
{
    struct journal *journal = &table->journal;
    const struct batch *batch = journal_batch(journal, journal->open);

    if (!batch->first || journal->settled + 1 != journal->open)
        return NEVER;
    return batch->count >= table->gather_count || !list_empty(&table->stalled) ? 0 : table->gather_until;
}

/* The open batch was built on the failed one, so it is undone too. */
static void settle(struct table *table, enum outcome outcome, bool tight)
{
    struct journal *journal = &table->journal;
    uint64_t number = ++journal->settled;

    plan_gathering(table);
    table->disk_tight = tight;
    journal->crowded = false;
    if (outcome != OUTCOME_OK) {
        journal->settled = journal->open++;
        settle_batch(table, journal->settled, false);
    }
    settle_batch(table, number, outcome == OUTCOME_OK);
    list_each (struct link, link, &table->links, node)
        link_settle(link, outcome);
    wake_stalled(table);
}

static void take_pages(struct table *table, const struct mail *mail)
{
    heap_supply(&table->heap, mail->cells);
    table->asking = table->heap.hungry = false;
    table->refused_until = mail->a ? 0 : table->now + REFUSAL_LASTS;
    wake_stalled(table);
}

void tables_mail(struct host *host, const struct mail *mail, uint64_t now)
{
    bool for_link = mail->kind == MAIL_LINK_OPEN || mail->kind == MAIL_LINK_CLOSE;
    struct table *table = for_link ? ((struct link *)mail->subject)->config.table : mail->subject;

    table->host = host;
    table->now = now;
    table_wake(table);
    if (mail->kind == MAIL_LINK_OPEN)
        link_open(mail->subject);
    else if (mail->kind == MAIL_LINK_CLOSE)
        link_close(mail->subject, mail->a);
    else if (mail->kind == MAIL_PAGES)
        take_pages(table, mail);
    else if (mail->kind == MAIL_COMMITTED)
        settle(table, mail->a, mail->b);
    else if (mail->kind == MAIL_SURVEY)
        table_survey(table, table->survey = mail->cells);
}

static bool post(struct table *table, struct mail mail)
{
    return table->host->config.post(table->host->config.context, &mail);
}

/* This and the next two return false if the ring was full. */
static bool commit(struct table *table)
{
    struct journal *journal = &table->journal;
    struct batch *batch = journal_batch(journal, journal->open);

    if (table->now < commit_deadline(table))
        return true;
    if (!post(table, (struct mail){.kind = MAIL_COMMIT, .subject = table, .cells = batch}))
        return false;
    journal->open++;
    table->committed_at = table->now;
    return true;
}

static void trim(struct table *table)
{
    struct index *indexes[] = {&table->atomics.keys, &table->sequencer.sequences, &table->sequencer.topics,
                               &table->locks.index, &table->calls.states};

    batch_clear(journal_batch(&table->journal, table->journal.open), &table->heap);
    for (size_t i = 0; i < sizeof indexes / sizeof(struct index *); i++)
        index_trim(indexes[i], &table->heap);
}

/* It asks before it runs out, so that requests seldom wait for the control thread. */
static bool restock(struct table *table, bool served)
{
    struct heap *heap = &table->heap;
    bool unused = list_empty(&table->links) && journal_idle(&table->journal) && !atomics_need_pages(table) &&
                  !table->locks.stored_lease_ms;
    unsigned stock = unused ? 0 : min_u64(max_u64(heap->held / SPARE_SHARE, SPARE_MIN), SPARE_MAX);
    unsigned full = unused ? 0 : HEAP_RESERVE + stock;

    if (unused)
        trim(table);
    if (heap->spare_count > full + stock)
        table->surplus = heap_shed(heap, full, table->surplus);

    bool low =
        heap->spare_count < full && (heap->hungry || (served && heap->spare_count <= full - stock / 2));
    bool ask = low && !table->asking && table->now >= table->refused_until;
    unsigned at_hand = heap->spare_count + heap->lent;
    if (!ask && !table->surplus)
        return true;
    if (!post(table, (struct mail){.kind = MAIL_STOCK,
                                   .subject = table,
                                   .cells = table->surplus,
                                   .a = ask ? full - heap->spare_count : 0,
                                   .b = ask && at_hand < HEAP_RESERVE ? HEAP_RESERVE - at_hand : 0}))
        return false;
    table->surplus = NULL;
    table->asking |= ask;
    return true;
}

/* Once a link has been posted, the control thread may free it at any moment. */
static bool give_back(struct table *table)
{
    while (!list_empty(&table->finished)) {
        struct link *link = container_of(list_pop(&table->finished), struct link, node);

        if (!post(table, (struct mail){.kind = MAIL_LINK_CLOSED, .subject = table, .cells = link})) {
            list_append(&table->finished, &link->node);
            return false;
        }
    }
    if (table->survey &&
        post(table, (struct mail){.kind = MAIL_SURVEYED, .subject = table, .cells = table->survey}))
        table->survey = NULL;
    return !table->survey;
}

static uint64_t engines_deadline(const struct table *table)
{
    return min_u64(min_u64(locks_deadline(table), atomics_deadline(table)), calls_deadline(&table->calls));
}

/* Leases are looked at before requests are served, so that nothing is granted under one that has ended. */
static void run(struct table *table)
{
    list_splice(&table->ready, &table->postponed);
    bool served = !list_empty(&table->ready);
    locks_tick(table);
    atomics_tick(table);
    if (table->now >= calls_deadline(&table->calls))
        calls_tick(table);
    while (!list_empty(&table->ready))
        link_serve(container_of(list_pop(&table->ready), struct link, waiting));

    bool posted = commit(table) && give_back(table) && restock(table, served);
    table->timer_at = list_empty(&table->postponed) ? engines_deadline(table) : table->now + 1;
    table->timer_at =
        min_u64(table->timer_at, posted ? commit_deadline(table) : table->now + HOST_RETRY_POST);
}

static void run_timers(struct host *host, uint64_t now)
{
    host->tables_at = NEVER;
    list_each (struct table, table, &host->timed_tables, timed) {
        if (table->timer_at == NEVER)
            list_remove(&table->timed);
        else if (table->timer_at <= now)
            table_wake(table);
        else
            host->tables_at = min_u64(host->tables_at, table->timer_at);
    }
}

uint64_t tables_flush(struct host *host, uint64_t now)
{
    if (now >= host->tables_at)
        run_timers(host, now);
    while (!list_empty(&host->woken_tables)) {
        struct table *table = list_first(&host->woken_tables, struct table, woken);

        table->now = now;
        run(table);
        list_remove(&table->woken);
        if (table->timer_at != NEVER) {
            list_append(&host->timed_tables, &table->timed);
            host->tables_at = min_u64(host->tables_at, table->timer_at);
        }
    }
    return host->tables_at;
}
