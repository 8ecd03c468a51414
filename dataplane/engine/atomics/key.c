/* How keys are kept: in memory, in the journal, and until they expire. */
#include "dataplane/engine/atomics/key.h"

#include "dataplane/engine/atomics/decimal.h"

#define MARK_AGAIN SECOND

void atomics_init(struct table *table)
{
    table->atomics.sweep = SWEEP_INIT;
    table->atomics.mark_at = NEVER;
}

/* There is always room for an integer, so that a counter can go on in a full table. */
static size_t key_bytes(size_t name_size, size_t value_size)
{
    return offsetof(struct key, bytes) + name_size + max_u64(value_size, DECIMAL_MAX);
}

bool key_grows(const struct table *table, const struct key *key, size_t size)
{
    return table->config.durable && (!key || size > max_u64(key->size, DECIMAL_MAX));
}

static void note_expiry(struct table *table, const struct key *key)
{
    if (key->expires)
        sweep_note(&table->atomics.sweep,
                   table->now + max_u64(key->expires, wall_time(table)) - wall_time(table));
}

static void fill(struct table *table, struct key *key, const struct value *value)
{
    short_copy(key_value(key), value->bytes, value->size);
    key->size = (uint16_t)value->size;
    key->expires = value->expires;
    note_expiry(table, key);
}

static struct key *create(struct table *table, const struct name *name, size_t value_size)
{
    return index_create(&table->atomics.keys, &table->heap, name, offsetof(struct key, bytes),
                        key_bytes(name->size, value_size));
}

/* Either may be NULL. */
static void exchange(struct table *table, struct key *old, struct key *new)
{
    if (old)
        index_remove(&table->atomics.keys, &old->entry);
    if (new)
        index_insert(&table->atomics.keys, &table->heap, &new->entry);
}

static struct change *log_change(struct table *table, const struct key *key, const struct value *value,
                                 size_t old_size)
{
    struct stored stored = {
        .kind = STORED_KEY, .name = key->bytes, .name_size = key->entry.name_size, .erased = !value};

    if (value) {
        stored.value = value->bytes;
        stored.value_size = (uint16_t)value->size;
        stored.number = value->expires;
    }
    table->atomics.changed_in = (uint32_t)table->journal.open;
    return journal_add(&table->journal, &stored, old_size);
}

/* `new` is about to take the value, and is `old` itself if the value fits there. */
static void log_store(struct table *table, struct key *old, struct key *new, const struct value *value)
{
    struct change *change = log_change(table, new, value, new == old ? old->size : 0);

    change->subject = new;
    change->displaced = old;
    if (new == old) {
        change->old_number = old->expires;
        short_copy(change_old_value(change), key_value(old), old->size);
    }
    new->changed_in = (uint32_t)table->journal.open;
    journal_batch(&table->journal, table->journal.open)->grows |= key_grows(table, old, value->size);
}

bool key_store(struct table *table, struct key *key, const struct name *name, const struct value *value)
{
    bool fits =
        key && heap_class(key_bytes(name->size, key->size)) == heap_class(key_bytes(name->size, value->size));
    bool durable = table->config.durable;

    if (durable &&
        !journal_reserve(&table->journal, &table->heap, 1, name->size + value->size + (fits ? key->size : 0)))
        return false;
    struct key *target = fits ? key : create(table, name, value->size);
    /* A value that shrinks is never refused. */
    if (!target && key && value->size <= key->size) {
        if (durable &&
            !journal_reserve(&table->journal, &table->heap, 1, name->size + value->size + key->size))
            return false;
        target = key;
    }
    if (!target)
        return false;
    if (durable)
        log_store(table, key, target, value);
    fill(table, target, value);
    if (target != key) {
        exchange(table, key, target);
        if (key && !durable)
            heap_free(&table->heap, key);
    }
    return true;
}

bool key_erase(struct table *table, struct key *key)
{
    if (table->config.durable && !journal_reserve(&table->journal, &table->heap, 1, key->entry.name_size))
        return false;
    exchange(table, key, NULL);
    if (table->config.durable) {
        log_change(table, key, NULL, 0)->displaced = key;
        table->atomics.erased_in = (uint32_t)table->journal.open;
    } else {
        heap_free(&table->heap, key);
    }
    return true;
}

void atomics_settle(struct table *table, struct change *change, bool committed)
{
    struct key *new = change->subject, *old = change->displaced;

    if (new == old) {
        if (!committed)
            fill(table, old, &(struct value){change_old_value(change), change->old_size, change->old_number});
        return;
    }
    if (!committed) {
        exchange(table, new, old);
        if (old)
            note_expiry(table, old);
    }
    if (committed ? old : new)
        heap_free(&table->heap, committed ? old : new);
}

bool atomics_load(struct table *table, const struct stored *stored)
{
    struct name name = table_name(table, stored->name, stored->name_size);
    struct key *key = create(table, &name, stored->value_size);

    if (!key)
        return false;
    fill(table, key, &(struct value){stored->value, stored->value_size, stored->number});
    exchange(table, NULL, key);
    return true;
}

bool atomics_load_mark(struct table *table, const struct stored *stored)
{
    (void)stored;
    table->atomics.marked = true;
    return true;
}

bool key_mark_volatile(struct table *table)
{
    struct stored mark = {.kind = STORED_VOLATILE, .name = (const uint8_t *)"v", .name_size = 1};

    if (!table->atomics.marking && journal_reserve(&table->journal, &table->heap, 1, mark.name_size)) {
        journal_add(&table->journal, &mark, 0);
        table->atomics.marking = true;
    }
    return table->atomics.marking;
}

/* A volatile space does not stop because its disk is full. */
void atomics_settle_mark(struct table *table, struct change *change, bool committed)
{
    (void)change;
    table->atomics.marked = true;
    table->atomics.marking = false;
    table->atomics.mark_at = committed ? NEVER : table->now + MARK_AGAIN;
}

bool atomics_need_pages(const struct table *table)
{
    return table->atomics.sweep.running || table->atomics.mark_at != NEVER;
}

uint64_t atomics_deadline(const struct table *table)
{
    return min_u64(sweep_deadline(&table->atomics.sweep), table->atomics.mark_at);
}

static bool sweep_key(struct table *table, struct entry *entry)
{
    struct key *key = container_of(entry, struct key, entry);

    if (!key_is_live(table, key))
        return key_erase(table, key);
    note_expiry(table, key);
    return true;
}

void atomics_tick(struct table *table)
{
    struct atomics *atomics = &table->atomics;

    if (table->now >= atomics->mark_at) {
        atomics->mark_at = table->now + MARK_AGAIN;
        key_mark_volatile(table);
    }
    if (table->now >= sweep_deadline(&atomics->sweep))
        sweep_step(&atomics->sweep, table, &atomics->keys, sweep_key);
}

bool atomics_describe(const struct table *table, const struct entry *entry, struct survey_row *row)
{
    const struct key *key = (const struct key *)entry;

    row->key.size = key->size;
    row->key.ttl_ms = key_ttl_ms(table, key);
    return key_is_live(table, key);
}
