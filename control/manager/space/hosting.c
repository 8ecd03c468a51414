#include "control/manager/state.h"

#include <inttypes.h>
#include <stdlib.h>

/* Only a topic's own table can take memory back from its history, so histories get this part of a quota at
 * most. */
enum {
    HISTORY_SHARE = 4
};

static void add_space(struct hosting *hosting, const struct space_config *space,
                      const struct home_config *fallback)
{
    const struct space_config *known = hosting_find_space(hosting, space->name);
    struct space_config *place = &hosting->spaces[known ? known - hosting->spaces : hosting->space_count++];

    *place = *space;
    if (!space->home.ip)
        place->home = *fallback;
}

void hosting_init(struct manager *manager, const struct manager_config *config, uint64_t now)
{
    static const struct space_config built_in[] = {{.name = DEFAULT_SPACE, .durable = true},
                                                   {.name = VOLATILE_SPACE}};
    struct hosting *hosting = &manager->hosting;

    list_init(&hosting->hosted);
    list_init(&hosting->owed_shelves);
    list_init(&hosting->owed_visits);
    hosting->generation = manager_random(manager) | 1;
    hosting->hash_seed = manager_random(manager);
    hosting->started_at = now;
    for (unsigned i = 0; i < 2 + config->space_count; i++)
        add_space(hosting, i < 2 ? &built_in[i] : &config->spaces[i - 2], &config->home);
}

void hosting_destroy(struct manager *manager)
{
    list_each (struct hosted, hosted, &manager->hosting.hosted, node) {
        list_each (struct cell, cell, &hosted->cells, account)
            manager->env.release(manager->env.context, cell);
        for (unsigned i = 0; i < manager->config.workers; i++)
            free(hosted->shelves[i].survey);
        free(hosted);
    }
}

const struct space_config *hosting_find_space(const struct hosting *hosting, const char *name)
{
    for (unsigned i = 0; i < hosting->space_count; i++) {
        if (strcmp(hosting->spaces[i].name, name) == 0)
            return &hosting->spaces[i];
    }
    return NULL;
}

/* In a fabric, switches that each took themselves for the home would each grant the same lock. */
bool hosting_is_home(const struct manager *manager, const struct space_config *space)
{
    if (!space->home.ip)
        return manager->config.parent_count == 0;
    return space->home.ip == manager->config.ip && space->home.udp_port == manager->config.udp_port;
}

void shelf_post(struct manager *manager, const struct shelf *shelf, struct mail mail)
{
    if (!mail.subject)
        mail.subject = (void *)&shelf->table;
    manager->env.post(manager->env.context, shelf->worker, &mail);
}

static void open_tables(struct manager *manager, struct hosted *hosted)
{
    for (unsigned i = 0; i < manager->config.workers; i++)
        shelf_post(manager, &hosted->shelves[i], (struct mail){.kind = MAIL_TABLE_OPEN});
}

/* A backup does not know of the leases that were granted after it, so the longest possible one must pass. */
static uint64_t restore_grace(const struct manager *manager)
{
    return manager->config.restored ? manager->hosting.started_at + manager->config.max_lease_ms * MILLISECOND
                                    : 0;
}

static void init_shelf(struct manager *manager, struct hosted *hosted, unsigned worker)
{
    struct shelf *shelf = &hosted->shelves[worker];

    shelf->hosted = hosted;
    shelf->worker = worker;
    list_init(&shelf->owed);
    table_init(&shelf->table, &(struct table_config){
                                  .tenant = hosted->tenant->config.name,
                                  .space = hosted->config->name,
                                  .programs = manager->env.programs,
                                  .shard = worker,
                                  .shards = manager->config.workers,
                                  .durable = hosted->config->durable,
                                  .hash_seed = manager->hosting.hash_seed,
                                  .wall_offset = manager->config.wall_offset,
                                  .floor = manager->config.floor,
                                  .history_bytes = manager->config.history_bytes,
                                  .histories_bytes = hosted->tenant->config.quota_bytes / HISTORY_SHARE /
                                                     manager->hosting.space_count / manager->config.workers,
                                  .started_at = manager->hosting.started_at,
                                  .grace_until = restore_grace(manager)});
}

struct hosted *hosting_get(struct manager *manager, const char *tenant, const struct space_config *space)
{
    size_t bytes = sizeof(struct hosted) + manager->config.workers * sizeof(struct shelf);

    list_each (struct hosted, hosted, &manager->hosting.hosted, node) {
        if (hosted->config == space && strcmp(hosted->tenant->config.name, tenant) == 0)
            return hosted;
    }
    struct hosted *hosted = calloc(1, bytes);
    if (!hosted || !(hosted->tenant = pool_enlist(&manager->pool, tenant, bytes))) {
        free(hosted);
        return NULL;
    }
    hosted->config = space;
    hosted->emptied = !space->durable && manager->config.floor; /* a backup may be older than its first key */
    list_init(&hosted->node);
    list_init(&hosted->cells);
    list_append(&manager->hosting.hosted, &hosted->node);
    for (unsigned i = 0; i < manager->config.workers; i++)
        init_shelf(manager, hosted, i);
    if (manager->hosting.running)
        open_tables(manager, hosted);
    return hosted;
}

void *hosted_draw(struct manager *manager, struct hosted *hosted, size_t bytes)
{
    struct cell *cell = pool_draw(&manager->pool, hosted->tenant, bytes);

    if (cell) {
        list_init(&cell->account);
        list_append(&hosted->cells, &cell->account);
        cell->next = NULL;
        hosted->held_bytes += bytes;
    }
    return cell;
}

void hosted_release(struct manager *manager, struct hosted *hosted, struct cell *cell, size_t bytes)
{
    list_remove(&cell->account);
    hosted->held_bytes -= bytes;
    pool_put(&manager->pool, hosted->tenant, cell, bytes);
}

static bool load_into(struct manager *manager, struct shelf *shelf, const struct stored *stored)
{
    struct hosted *hosted = shelf->hosted;

    while (!table_load(&shelf->table, stored)) {
        bool reserved = pool_reserve(&manager->pool, hosted->tenant, sizeof(struct page), true);
        struct cell *page = reserved ? hosted_draw(manager, hosted, sizeof(struct page)) : NULL;

        if (!page)
            return false;
        heap_supply(&shelf->table.heap, page);
    }
    return true;
}

static bool load_record(struct manager *manager, struct hosted *hosted, const struct stored *stored)
{
    unsigned workers = manager->config.workers;

    hosted->emptied |= stored->kind == STORED_VOLATILE;
    if (stored->kind != STORED_LOCKS && stored->kind != STORED_VOLATILE)
        return load_into(manager, &hosted->shelves[record_shard(stored->name, stored->name_size, workers)],
                         stored);
    for (unsigned i = 0; i < workers; i++)
        table_load(&hosted->shelves[i].table, stored);
    return true;
}

bool manager_load(struct manager *manager, const char *tenant, const char *space_name,
                  const struct stored *stored, struct failure *why)
{
    const struct space_config *space = hosting_find_space(&manager->hosting, space_name);
    struct failure refusal;

    if (!space || !hosting_is_home(manager, space) || !pool_knows(&manager->pool, tenant, &refusal)) {
        manager->hosting.strays++;
        return true;
    }
    /* Otherwise old keys would come back, or lost ones be taken for missing. */
    if (stored->kind == (space->durable ? STORED_VOLATILE : STORED_KEY)) {
        *why = failure_of(
            FAULT_REFUSED,
            "has had space \"%s\" with durable = %s; set that again, or give the new space another name",
            space->name, space->durable ? "false" : "true");
        return false;
    }
    struct hosted *hosted = hosting_get(manager, tenant, space);
    if (hosted && load_record(manager, hosted, stored))
        return true;
    *why = failure_of(
        FAULT_FULL, "holds more for tenant \"%s\" than fits in memory; raise the pool or the tenant's quota",
        tenant);
    return false;
}

static struct shelf *shelf_of(void *table)
{
    return container_of(table, struct shelf, table);
}

void manager_committed(struct manager *manager, struct batch *batch)
{
    shelf_post(manager, shelf_of(batch->table),
               (struct mail){.kind = MAIL_COMMITTED, .a = batch->outcome, .b = batch->tight});
}

/* Groups give back what they had borrowed as their windows drain, so pages that are owed do come. */
static void pay_pages(struct manager *manager, struct shelf *shelf)
{
    struct hosted *hosted = shelf->hosted;
    struct mail mail = {.kind = MAIL_PAGES};

    if (shelf->pages_owed && pool_owes(&manager->pool, hosted->tenant, sizeof(struct page)))
        return;
    for (struct cell *page;
         mail.a < shelf->pages_owed && (page = hosted_draw(manager, hosted, sizeof(struct page))); mail.a++) {
        page->next = mail.cells;
        mail.cells = page;
    }
    pool_unreserve(&manager->pool, hosted->tenant, (shelf->pages_owed - mail.a) * sizeof(struct page));
    shelf->pages_owed = 0;
    list_remove(&shelf->owed);
    shelf_post(manager, shelf, mail);
}

static void restock(struct manager *manager, struct shelf *shelf, const struct mail *mail)
{
    for (struct cell *page = mail->cells, *next; page; page = next) {
        next = page->next;
        hosted_release(manager, shelf->hosted, page, sizeof(struct page));
    }
    if (!mail->a)
        return;
    while (shelf->pages_owed < mail->a && pool_reserve(&manager->pool, shelf->hosted->tenant,
                                                       sizeof(struct page), shelf->pages_owed < mail->b))
        shelf->pages_owed++;
    list_append(&manager->hosting.owed_shelves, &shelf->owed);
}

void hosting_mail(struct manager *manager, const struct mail *mail)
{
    struct shelf *shelf = shelf_of(mail->subject);

    if (mail->kind == MAIL_LINK_CLOSED)
        hosted_release(manager, shelf->hosted, mail->cells, sizeof(struct link));
    else if (mail->kind == MAIL_STOCK)
        restock(manager, shelf, mail);
    else if (mail->kind == MAIL_COMMIT)
        manager->env.commit(manager->env.context, mail->cells);
    else if (mail->kind == MAIL_SURVEYED)
        shelf->surveying = false;
}

static void start(struct manager *manager)
{
    struct hosting *hosting = &manager->hosting;

    hosting->running = true;
    list_each (struct hosted, hosted, &hosting->hosted, node)
        open_tables(manager, hosted);
    if (hosting->strays)
        manager_log(
            manager,
            "%" PRIu64
            " stored records are of spaces or tenants that this switch no longer serves; they stay on disk",
            hosting->strays);
}

void hosting_flush(struct manager *manager)
{
    if (!manager->hosting.running)
        start(manager);
    list_each (struct shelf, shelf, &manager->hosting.owed_shelves, owed)
        pay_pages(manager, shelf);
    visit_flush(manager);
}
