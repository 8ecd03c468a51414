#include "dataplane/engine/space/table.h"

#define REVIEW_EVERY (500 * MILLISECOND)

enum {
    CALL_EFFORT = 8,                  /* a handler may cost much more than a step of a walk */
    INDEX_SHARE = 2 * sizeof(void *), /* bytes of the index for each entry */
    STATE_ALIGN = 16,
};

struct call_state {
    struct entry entry;
    uint64_t serial, keep_until_ns;
    uint16_t charge; /* to the account */
    uint8_t slot;
    uint8_t bytes[]; /* the key, then the program's state */
};

_Static_assert(offsetof(struct call_state, bytes) + SPACE_NAME_MAX + TRIB_PROGRAM_STATE_MAX <= HEAP_BLOCK_MAX,
               "a state must fit a block");
_Static_assert((int)TRIB_PROGRAM_REQUEST_MAX == SPACE_CALL_MAX &&
                   (int)TRIB_PROGRAM_REPLY_MAX == SPACE_CALL_MAX,
               "program.h and the wire must agree");

/* A request and what it found. */
struct handling {
    struct table *table;
    const struct request *request;
    struct program *program;
    unsigned slot;
    struct call_state *state; /* NULL for a program that keeps none */
    bool listed;              /* it is in the index, expired or not */
};

void calls_init(struct table *table)
{
    table->calls.sweep = SWEEP_INIT;
}

static struct program *program_at(const struct table *table, unsigned slot)
{
    const struct program_table *programs = table->config.programs;

    return programs ? atomic_load_explicit(&programs->slots[slot], memory_order_acquire) : NULL;
}

/* The states of the slot's last program then belong to nobody, and the next sweep takes them. */
static void hand_over(struct calls *calls, unsigned slot, const struct program *program)
{
    struct call_account *account = &calls->accounts[slot];
    uint64_t serial = program ? program->serial : 0;

    if (account->serial == serial)
        return;
    if (account->bytes)
        sweep_note(&calls->sweep, 0);
    *account = (struct call_account){.serial = serial};
}

static bool find_program(struct handling *handling, const uint8_t *name, size_t size)
{
    for (handling->slot = 0; size < PROGRAM_NAME_SIZE && handling->slot < PROGRAMS_MAX; handling->slot++) {
        struct program *program = handling->program = program_at(handling->table, handling->slot);

        if (program && strlen(program->name) == size && memcmp(program->name, name, size) == 0)
            return true;
    }
    return false;
}

static struct call_state *find_state(const struct handling *handling)
{
    const struct index *states = &handling->table->calls.states;
    const struct name *key = &handling->request->name;
    struct entry *entry = states->size ? entry_match(*index_chain(states, key->hash), key) : NULL;

    while (entry && container_of(entry, struct call_state, entry)->serial != handling->program->serial)
        entry = entry_match(entry->next, key);
    return (struct call_state *)entry;
}

static void forget(struct table *table, struct call_state *state)
{
    struct call_account *account = &table->calls.accounts[state->slot];

    if (account->serial == state->serial)
        account->bytes -= state->charge;
    index_remove(&table->calls.states, &state->entry);
    heap_free(&table->heap, state);
}

/* A handler cannot be run twice, so the room for a new state is taken before it runs. */
static enum outcome make_room(struct handling *handling)
{
    struct table *table = handling->table;
    const struct name *key = &handling->request->name;
    size_t size =
        offsetof(struct call_state, bytes) + key->size + handling->program->image->declared.state_size;
    size_t charge = heap_class_size(heap_class(size)) + INDEX_SHARE;

    if (!table_owns(table, key))
        return OUTCOME_INVALID;
    if (table->calls.accounts[handling->slot].bytes + charge >
        handling->program->quota_bytes / table->config.shards)
        return OUTCOME_PROGRAM_FULL;
    handling->state =
        index_create(&table->calls.states, &table->heap, key, offsetof(struct call_state, bytes), size);
    if (!handling->state)
        return OUTCOME_NO_MEMORY;
    handling->state->serial = handling->program->serial;
    handling->state->charge = (uint16_t)charge;
    handling->state->slot = (uint8_t)handling->slot;
    return OUTCOME_OK;
}

static uint8_t *contents(struct call_state *state)
{
    return state->bytes + state->entry.name_size;
}

/* `changed` is NULL if the request is to have no effect. */
static void keep(const struct handling *handling, const void *changed, uint64_t until)
{
    struct table *table = handling->table;
    struct call_state *state = handling->state;

    if (!changed || until <= table->now) {
        if (!handling->listed)
            heap_free(&table->heap, state);
        else if (changed)
            forget(table, state);
        return;
    }
    short_copy(contents(state), changed, handling->program->image->declared.state_size);
    state->keep_until_ns = until;
    sweep_note(&table->calls.sweep, until);
    if (!handling->listed) {
        index_insert(&table->calls.states, &table->heap, &state->entry);
        table->calls.accounts[handling->slot].bytes += state->charge;
    }
}

static struct record answer_of(enum trib_answer said, const void *reply, size_t size, bool found)
{
    struct record answer = {.outcome = OUTCOME_REJECTED, .data = reply, .data_size = (uint16_t)size};

    if (size > SPACE_CALL_MAX)
        return (struct record){.outcome = OUTCOME_REPLY_TOO_LONG, .words = {size}};
    if (said == TRIB_ANSWER_YES || said == TRIB_ANSWER_NO)
        answer.outcome = (said == TRIB_ANSWER_YES ? OUTCOME_APPLIED : 0) | (found ? OUTCOME_FOUND : 0);
    return answer;
}

/* The handler works on a copy, so that a request which fails has changed nothing. */
static bool handle(struct link *link, const struct handling *handling)
{
    _Alignas(STATE_ALIGN) uint8_t copy[TRIB_PROGRAM_STATE_MAX];
    _Alignas(STATE_ALIGN) uint8_t reply[SPACE_CALL_MAX];
    struct table *table = handling->table;
    const struct record *record = &handling->request->record;
    size_t state_size = handling->program->image->declared.state_size;
    bool found = handling->listed && handling->state->keep_until_ns > table->now;
    struct trib_question question = {.tenant = table->config.tenant,
                                     .key = record->name,
                                     .key_size = record->name_size,
                                     .request = record->data + record->words[0],
                                     .request_size = record->data_size - record->words[0],
                                     .state = copy,
                                     .fresh = !found,
                                     .keep_until_ns =
                                         found ? handling->state->keep_until_ns : TRIB_KEEP_FOREVER,
                                     .reply = reply};

    if (found)
        short_copy(copy, contents(handling->state), state_size);
    else
        memset(copy, 0, state_size);
    table->effort += CALL_EFFORT;

    enum trib_answer said = program_answer(handling->program, table->config.shard, &question, table->now);
    struct record answer = answer_of(said, reply, question.reply_size, found);
    if (handling->state)
        keep(handling, answer.outcome & OUTCOME_MASK ? NULL : copy, question.keep_until_ns);
    return link_answer(link, &answer, 0);
}

bool calls_serve(struct link *link, const struct request *request)
{
    const struct record *record = &request->record;
    struct handling handling = {.table = link->config.table, .request = request};

    if (record->words[0] > record->data_size || record->data_size - record->words[0] > SPACE_CALL_MAX)
        return link_say(link, OUTCOME_INVALID, 0);
    if (!find_program(&handling, record->data, record->words[0]))
        return link_say(link, OUTCOME_NO_PROGRAM, 0);
    if (!handling.program->image->declared.answer)
        return link_say(link, OUTCOME_NO_HANDLER, 0);
    if (!handling.program->image->declared.state_size)
        return handle(link, &handling);

    hand_over(&handling.table->calls, handling.slot, handling.program);
    handling.state = find_state(&handling);
    handling.listed = handling.state != NULL;

    enum outcome room = handling.listed ? OUTCOME_OK : make_room(&handling);
    if (room == OUTCOME_OK)
        return handle(link, &handling);
    return room == OUTCOME_NO_MEMORY ? link_short(link) : link_say(link, room, 0);
}

static bool sweep_state(struct table *table, struct entry *entry)
{
    struct call_state *state = container_of(entry, struct call_state, entry);

    if (state->keep_until_ns <= table->now || table->calls.accounts[state->slot].serial != state->serial)
        forget(table, state);
    else
        sweep_note(&table->calls.sweep, state->keep_until_ns);
    return true;
}

void calls_tick(struct table *table)
{
    struct calls *calls = &table->calls;

    if (table->now >= calls->review_at) {
        calls->review_at = table->now + REVIEW_EVERY;
        for (unsigned slot = 0; slot < PROGRAMS_MAX; slot++)
            hand_over(calls, slot, program_at(table, slot));
    }
    if (table->now >= sweep_deadline(&calls->sweep))
        sweep_step(&calls->sweep, table, &calls->states, sweep_state);
}
