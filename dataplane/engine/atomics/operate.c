/* The operators on one key. */
#include "dataplane/engine/atomics/decimal.h"
#include "dataplane/engine/atomics/key.h"

enum {
    WORD_OPERAND,
    WORD_TTL,
    WORD_BOUND,
    WORD_COMPARISON
};

/* A request and what it found. */
struct visit {
    struct link *link;
    struct table *table;
    const struct request *request;
    struct key *entry; /* in the index, expired or not */
    struct key *key;   /* NULL if missing or expired */
};

/* An answer that changed nothing waits for the commit of what it saw. */
static bool answer_unchanged(const struct visit *visit, struct record *answer)
{
    struct table *table = visit->table;
    uint32_t batch = visit->entry ? visit->entry->changed_in : table->atomics.erased_in;

    answer->outcome |= visit->key ? OUTCOME_FOUND : 0;
    return link_answer(visit->link, answer,
                       table->config.durable ? journal_pending(&table->journal, batch) : 0);
}

static bool answer_changed(const struct visit *visit, uint64_t word)
{
    struct record answer = {.outcome = OUTCOME_APPLIED | (visit->key ? OUTCOME_FOUND : 0), .words = {word}};

    return link_answer(visit->link, &answer, visit->table->config.durable ? visit->table->journal.open : 0);
}

static bool answer_value(const struct visit *visit)
{
    struct record answer = {0};

    if (visit->key) {
        answer.words[0] = key_ttl_ms(visit->table, visit->key);
        answer.data = key_value(visit->key);
        answer.data_size = visit->key->size;
    }
    return answer_unchanged(visit, &answer);
}

static bool store(const struct visit *visit, struct value *value, uint64_t word)
{
    struct table *table = visit->table;
    uint64_t ttl_ms = visit->request->record.words[WORD_TTL];

    if (value->size > SPACE_VALUE_MAX || ttl_ms > SPACE_TTL_MAX_MS ||
        (!visit->entry && !table_owns(table, &visit->request->name)))
        return link_say(visit->link, OUTCOME_INVALID, 0);
    if (!table->config.durable && !table->atomics.marked)
        return key_mark_volatile(table) ? link_await(visit->link, 0) : link_short(visit->link);
    if (table->disk_tight && key_grows(table, visit->entry, value->size))
        return link_probe(visit->link);
    if (ttl_ms)
        value->expires = wall_time(table) + ttl_ms * MILLISECOND;
    return key_store(table, visit->entry, &visit->request->name, value) ? answer_changed(visit, word)
                                                                        : link_short(visit->link);
}

static bool compare_and_swap(const struct visit *visit)
{
    const struct record *record = &visit->request->record;
    uint64_t operand = record->words[WORD_OPERAND], size = operand ? operand - 1 : 0;

    if (size > record->data_size)
        return link_say(visit->link, OUTCOME_INVALID, 0);
    bool equal = visit->key ? operand && visit->key->size == size &&
                                  memcmp(key_value(visit->key), record->data, size) == 0
                            : !operand;
    return equal ? store(visit, &(struct value){record->data + size, record->data_size - size, 0}, 0)
                 : answer_value(visit);
}

static bool erase(const struct visit *visit)
{
    if (!visit->key)
        return answer_unchanged(visit, &(struct record){0});
    return key_erase(visit->table, visit->key) ? answer_changed(visit, 0) : link_short(visit->link);
}

static uint64_t combine(enum request_code code, uint64_t old, uint64_t operand)
{
    switch (code) {
    case REQUEST_CASUB:
    case REQUEST_FASUB:
        return old - operand;
    case REQUEST_FAOR:
        return old | operand;
    case REQUEST_FAAND:
        return old & operand;
    case REQUEST_FANAND:
        return ~(old & operand);
    case REQUEST_FAXOR:
        return old ^ operand;
    default:
        return old + operand;
    }
}

static bool holds(uint64_t comparison, int64_t old, int64_t bound)
{
    return comparison == COMPARE_EQ ? old == bound : comparison == COMPARE_GE ? old >= bound : old <= bound;
}

static bool fetch_and_apply(const struct visit *visit)
{
    const struct record *record = &visit->request->record;
    uint64_t comparison = record->words[WORD_COMPARISON];
    bool conditional = record->code == REQUEST_CAADD || record->code == REQUEST_CASUB;
    uint8_t buffer[DECIMAL_BUFFER];
    int64_t old = 0;

    if (conditional && (comparison < COMPARE_EQ || comparison > COMPARE_LE))
        return link_say(visit->link, OUTCOME_INVALID, 0);
    if (visit->key && !decimal_read(key_value(visit->key), visit->key->size, &old))
        return answer_unchanged(visit, &(struct record){.outcome = OUTCOME_NOT_INTEGER});
    if (conditional && !holds(comparison, old, (int64_t)record->words[WORD_BOUND]))
        return answer_unchanged(visit, &(struct record){.words = {(uint64_t)old}});

    const uint8_t *text =
        decimal_write(buffer, (int64_t)combine(record->code, (uint64_t)old, record->words[WORD_OPERAND]));
    return store(visit,
                 &(struct value){text, buffer + DECIMAL_BUFFER - text, visit->key ? visit->key->expires : 0},
                 (uint64_t)old);
}

bool atomics_serve(struct link *link, const struct request *request)
{
    struct table *table = link->config.table;
    struct key *entry = index_find(&table->atomics.keys, &request->name);
    struct visit visit = {link, table, request, entry, key_is_live(table, entry) ? entry : NULL};

    switch (request->record.code) {
    case REQUEST_READ:
        return answer_value(&visit);
    case REQUEST_WRITE:
        return store(&visit, &(struct value){request->record.data, request->record.data_size, 0}, 0);
    case REQUEST_DELETE:
        return erase(&visit);
    case REQUEST_CAS:
        return compare_and_swap(&visit);
    default:
        return fetch_and_apply(&visit);
    }
}
