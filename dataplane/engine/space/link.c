/* One client's requests to a table, served in order, and the gate that holds answers until their commit. */
#include "dataplane/engine/space/table.h"

enum {
    LOOK_AHEAD = 32,   /* requests read at a time, so that the cache misses of their look-ups overlap */
    EFFORT_MAX = 8192, /* of one link in one round, so that costly requests hold up nobody else for long */
};

struct service {
    bool (*serve)(struct link *link, const struct request *request);
    size_t index; /* the offset in the table of the index that it searches */
    bool nameless;
};

#define IN(field) .index = offsetof(struct table, field)

static bool serve_unknown(struct link *link, const struct request *request)
{
    (void)request;
    return link_say(link, OUTCOME_INVALID, 0);
}

static const struct service services[REQUEST_CODES] = {
    [REQUEST_NONE] = {serve_unknown, IN(atomics.keys)},
#define X(identifier, name) [REQUEST_##identifier] = {atomics_serve, IN(atomics.keys)},
    ATOMIC_OPS(X)
#undef X
        [REQUEST_LIST] = {atomics_list, IN(atomics.keys), .nameless = true},
    [REQUEST_NEXT] = {sequence_serve, IN(sequencer.sequences)},
    [REQUEST_ADVANCE] = {sequence_serve, IN(sequencer.sequences)},
    [REQUEST_PUBLISH] = {topic_publish, IN(sequencer.topics)},
    [REQUEST_SUBSCRIBE] = {topic_subscribe, IN(sequencer.topics)},
    [REQUEST_CREDIT] = {topic_adjust, IN(sequencer.topics)},
    [REQUEST_UNSUBSCRIBE] = {topic_adjust, IN(sequencer.topics)},
    [REQUEST_ACQUIRE] = {locks_acquire, IN(locks.index)},
    [REQUEST_RECLAIM] = {locks_reclaim, IN(locks.index)},
    [REQUEST_RELEASE] = {locks_release, IN(locks.index)},
    [REQUEST_RENEW] = {locks_renew, IN(locks.index), .nameless = true},
    [REQUEST_CALL] = {calls_serve, IN(calls.states), .nameless = true},
};

void link_init(struct link *link, const struct link_config *config)
{
    memset(&link->config, 0, offsetof(struct link, pipe) - offsetof(struct link, config));
    link->config = *config;
    list_init(&link->node);
    list_init(&link->waiting);
    holder_init(&link->holder);
    listener_init(&link->listener);
}

void link_wake(struct link *link)
{
    if (link->closed)
        return;
    list_remove(&link->waiting);
    list_append(&link->config.table->ready, &link->waiting);
    table_wake(link->config.table);
}

static void heard(struct pipe *pipe)
{
    link_wake(container_of(pipe, struct link, pipe));
}

void link_open(struct link *link)
{
    link->ip = link->config.path->config.peer.ip;
    link->udp_port = link->config.path->config.peer.udp_port;
    list_append(&link->config.table->links, &link->node);
    pipe_open(&link->pipe, link->config.path, link->config.stream, heard);
}

void link_close(struct link *link, bool release)
{
    link->closed = true;
    stream_close(&link->pipe.stream);
    list_remove(&link->waiting);
    listener_leave(link);
    holder_leave(link, release);
}

static bool set_aside(struct link *link, struct list *list)
{
    list_remove(&link->waiting);
    list_append(list, &link->waiting);
    return false;
}

static bool stall(struct link *link)
{
    return set_aside(link, &link->config.table->stalled);
}

bool link_short(struct link *link)
{
    struct table *table = link->config.table;
    bool commit_helps = table->journal.crowded && !journal_idle(&table->journal);

    if (table->now >= table->refused_until || commit_helps)
        return stall(link);
    if (!topics_shed(table))
        return link_say(link, OUTCOME_NO_MEMORY, 0);
    link_wake(link);
    return false;
}

bool link_await(struct link *link, uint64_t number)
{
    link->awaited = number;
    return stall(link);
}

bool link_probe(struct link *link)
{
    struct table *table = link->config.table;

    if (!journal_reserve(&table->journal, &table->heap, 1, 0))
        return link_short(link);
    journal_add(&table->journal, &(struct stored){.kind = STORED_NOTHING, .erased = true}, 0);
    link->probing = true;
    return link_await(link, table->journal.open);
}

static struct entry **chain_of(const struct table *table, const struct request *request)
{
    const struct index *index =
        (const struct index *)((const char *)table + services[request->record.code].index);

    return index->size ? index_chain(index, request->name.hash) : NULL;
}

/* Returns how many it read. `sizes` gets their sizes. */
static unsigned read_ahead(struct link *link, struct request *requests, uint16_t *sizes)
{
    const struct table *table = link->config.table;
    struct entry **chains[LOOK_AHEAD];
    const uint8_t *bytes;
    size_t available = pipe_peek(&link->pipe, &bytes);
    unsigned count = 0;

    for (;
         count < LOOK_AHEAD && (sizes[count] = record_read(&requests[count].record, bytes, available, true));
         count++) {
        struct record *record = &requests[count].record;

        bytes += sizes[count];
        available -= sizes[count];
        if (record->code >= REQUEST_CODES || (!record->name_size && !services[record->code].nameless))
            record->code = REQUEST_NONE;
        requests[count].name = table_name(table, record->name, record->name_size);
        chains[count] = chain_of(table, &requests[count]);
        __builtin_prefetch(chains[count]);
    }
    for (unsigned i = 0; i < count; i++) {
        if (chains[i] && *chains[i]) {
            __builtin_prefetch(*chains[i]);
            __builtin_prefetch((const char *)*chains[i] + 48);
        }
    }
    return count;
}

static bool serve_one(struct link *link, const struct request *request)
{
    enum outcome refusal = link->refusal;

    if (!pipe_has_room(&link->pipe))
        return false;
    if (link->config.table->effort > EFFORT_MAX)
        return set_aside(link, &link->config.table->postponed);
    link->awaited = 0;
    link->probing = false;
    link->refusal = OUTCOME_OK;
    return refusal ? link_say(link, refusal, 0) : services[request->record.code].serve(link, request);
}

static void serve_requests(struct link *link)
{
    struct request requests[LOOK_AHEAD];
    uint16_t sizes[LOOK_AHEAD];

    for (unsigned count = 1, served = 1; count && served == count;) {
        size_t used = 0;

        count = read_ahead(link, requests, sizes);
        for (served = 0; served < count && serve_one(link, &requests[served]); served++)
            used += sizes[served];
        link->config.table->requests += served;
        if (used)
            pipe_consume(&link->pipe, used);
    }
}

static void open_gate(struct link *link)
{
    uint64_t slot = link->pipe.released;

    while (slot < link->pipe.sealed && link->gates[slot % PIPE_SLOTS] <= link->config.table->journal.settled)
        slot++;
    pipe_release(&link->pipe, slot);
}

/* News of a lapsed lease goes first, so that no answer can seem to belong to the lease before. */
void link_serve(struct link *link)
{
    link->config.table->effort = 0;
    holder_tell(link);
    serve_requests(link);
    holder_tell(link);
    listener_tell(link);
    for (uint64_t slot = link->pipe.sealed, end = pipe_seal(&link->pipe); slot < end; slot++)
        link->gates[slot % PIPE_SLOTS] = link->gate;
    open_gate(link);
}

struct failed_commit {
    uint64_t last; /* it and the one before have been undone */
    enum outcome outcome;
};

static void revise(void *context, uint8_t code, uint8_t *outcome)
{
    const struct failed_commit *failed = context;

    if (code == (REPLY_GATED | (uint8_t)failed->last) || code == (REPLY_GATED | (uint8_t)(failed->last - 1)))
        *outcome = failed->outcome;
}

void link_settle(struct link *link, enum outcome outcome)
{
    uint64_t settled = link->config.table->journal.settled;

    if (link->closed)
        return;
    if (outcome != OUTCOME_OK) {
        pipe_revise(&link->pipe, revise, &(struct failed_commit){settled, outcome});
        if (link->awaited + 1 >= settled)
            link->refusal = outcome;
    } else if (link->probing && link->awaited == settled && link->config.table->disk_tight) {
        link->refusal = OUTCOME_NO_DISK;
    }
    open_gate(link);
}
