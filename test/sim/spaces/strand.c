/* What one strand asks for, and the lines of history that come of it. */
#include "test/sim/spaces/crowd.h"

#include <inttypes.h>
#include <stdio.h>

/* After a connection ends, the switch may still carry out what it had been sent for this long. */
#define AFTER_RESET (100 * MILLISECOND)
#define AFTER_SILENCE (60 * SECOND)

static struct world *world_of(const struct strand *strand)
{
    return strand->person->crowd->world;
}

static void rest(struct strand *strand)
{
    struct world *world = world_of(strand);

    strand->busy = false;
    strand->resume_at =
        world->now +
        (world_chance(world, 0.5) ? world_scale(world, 0, strand->person->crowd->longest_think) : 0);
}

/* Each run of a volatile space has keys of its own. */
static void record(struct strand *strand, uint64_t end, const char *result)
{
    const struct space *space = strand->space;
    struct crowd *crowd = strand->person->crowd;
    bool passing = !space->opened.durable && strand->name[0] == 'k';

    history_add(crowd->history, "%" PRIu64 " %" PRIu64 " c%td %s %s.%" PRIx64 ".%s %s = %s",
                strand->started_at, end, strand->person - crowd->people, strand->verb, space->name,
                passing ? space->opened.generation : 0, strand->name, strand->call, result);
}

/* A value is a digit, or a run of one letter that the history knows by its length. */
static size_t make_value(struct strand *strand, uint8_t *bytes, char word[24])
{
    struct world *world = world_of(strand);
    unsigned number = world_between(world, 0, 3);

    if (world_chance(world, 0.7)) {
        sprintf(word, "%u", number);
        *bytes = (uint8_t)*word;
        return 1;
    }
    size_t size = number ? 20 + 334 * number : 8;
    sprintf(word, "w%zu", size);
    memset(bytes, 'a' + (int)number, size);
    return size;
}

static const char *word_of(const struct strand *strand, const struct record *answer, char word[24])
{
    if (!(answer->outcome & OUTCOME_FOUND))
        return "nil";
    if (answer->data[0] < 'a') {
        snprintf(word, 24, "%.*s", answer->data_size, (const char *)answer->data);
        return word;
    }
    world_require(world_of(strand), memcmp(answer->data, answer->data + 1, answer->data_size - 1) == 0,
                  "a value came back changed");
    sprintf(word, "w%u", answer->data_size);
    return word;
}

static void describe(struct strand *strand, const struct record *answer, char result[64])
{
    const struct record *request = &strand->exchange.request;
    const char *applied = answer->outcome & OUTCOME_APPLIED ? "yes" : "no";
    char word[24];

    if (request->code == REQUEST_READ)
        sprintf(result, "%s", word_of(strand, answer, word));
    else if (request->code == REQUEST_WRITE || request->code == REQUEST_ADVANCE)
        sprintf(result, "ok");
    else if (request->code == REQUEST_DELETE)
        sprintf(result, "%s", applied);
    else if (request->code == REQUEST_CAS && answer->outcome & OUTCOME_APPLIED)
        sprintf(result, "yes %.*s", (int)strcspn(strand->call, " "), strand->call);
    else if (request->code == REQUEST_CAS)
        sprintf(result, "no %s", word_of(strand, answer, word));
    else if (request->code == REQUEST_CAADD || request->code == REQUEST_CASUB)
        sprintf(result, "%s %" PRId64, applied, (int64_t)answer->words[0]);
    else
        sprintf(result, "%" PRId64, (int64_t)answer->words[0]);
}

static void finish(struct exchange *exchange, const struct record *answer, const struct failure *failure)
{
    struct strand *strand = container_of(exchange, struct strand, exchange);
    struct crowd *crowd = strand->person->crowd;
    struct world *world = crowd->world;
    char result[64];

    rest(strand);
    if (!failure) {
        describe(strand, answer, result);
        record(strand, world->now, result);
        if (exchange->request.code == REQUEST_PUBLISH)
            crowd_witness(crowd, answer->words[0], strand->data, exchange->request.data_size);
        return;
    }
    world_trace(world, "%s %s: %s", strand->verb, strand->name, failure->text);
    world_require(world, failure->fault == FAULT_NOT_AN_INTEGER || !(crowd->calm || crowd->reading),
                  "%s %s failed: %s", strand->verb, strand->name, failure->text);
    if (failure->fault == FAULT_NOT_AN_INTEGER)
        record(strand, world->now, "type");
    else if (failure->fault == FAULT_UNKNOWN_OUTCOME && exchange->request.code != REQUEST_READ)
        record(strand, world->now + (strstr(failure->text, "restarted") ? AFTER_RESET : AFTER_SILENCE), "?");
    else if (failure->fault == FAULT_LOST)
        strand->space->accepted_generation = strand->space->opened.generation;
}

static void pose_integer(struct strand *strand, struct record *request)
{
    static const char *const comparisons[] = {NULL, "eq", "ge", "le"};
    struct world *world = world_of(strand);
    int64_t operand = (int64_t)(world_chance(world, 0.9) ? world_between(world, 0, 9) : world_random(world));

    request->words[0] = (uint64_t)operand;
    int length = sprintf(strand->call, "%" PRId64, operand);
    if (request->code == REQUEST_CAADD || request->code == REQUEST_CASUB) {
        request->words[2] = world_between(world, 0, 8) - 2;
        request->words[3] = world_between(world, COMPARE_EQ, COMPARE_LE);
        sprintf(strand->call + length, " %s %" PRId64, comparisons[request->words[3]],
                (int64_t)request->words[2]);
    }
}

static void pose_atomic(struct strand *strand, struct record *request)
{
#define X(identifier, name) [REQUEST_##identifier] = (name),
    static const char *const verbs[] = {ATOMIC_OPS(X)};
#undef X
    struct world *world = world_of(strand);
    bool reading = strand->person->crowd->reading;
    char expected[24] = "nil", value[24];

    request->code =
        reading ? REQUEST_READ
                : world_between(world, REQUEST_READ, world_chance(world, 0.5) ? REQUEST_CAS : REQUEST_FAXOR);
    strand->verb = verbs[request->code];
    sprintf(strand->name, "k%u", reading ? strand->left : (unsigned)world_between(world, 0, CROWD_KEYS - 1));
    if (request->code == REQUEST_CAS && world_chance(world, 0.8)) {
        request->data_size = make_value(strand, strand->data, expected);
        request->words[0] = 1 + request->data_size;
    }
    if (request->code == REQUEST_WRITE || request->code == REQUEST_CAS) {
        request->data_size += make_value(strand, strand->data + request->data_size, value);
        sprintf(strand->call, "%s %s", request->code == REQUEST_CAS ? expected : "", value);
    } else if (request->code > REQUEST_CAS) {
        pose_integer(strand, request);
    }
}

static void pose_sequence(struct strand *strand, struct record *request)
{
    struct world *world = world_of(strand);
    bool advance = world_chance(world, 0.1);

    request->code = advance ? REQUEST_ADVANCE : REQUEST_NEXT;
    request->words[0] = world_scale(world, 1, advance ? 100000 : 3000);
    strand->verb = advance ? "advance" : "next";
    sprintf(strand->name, "s%u", (unsigned)world_between(world, 0, CROWD_NAMES - 1));
    sprintf(strand->call, "%" PRIu64, request->words[0] + advance);
}

static void pose_message(struct strand *strand, struct record *request)
{
    struct crowd *crowd = strand->person->crowd;

    strand->space = &strand->person->user.spaces[DURABLE];
    strand->verb = "next";
    strcpy(strand->name, "topic");
    strcpy(strand->call, "1");
    request->code = REQUEST_PUBLISH;
    request->data_size = world_scale(crowd->world, 0, SPACE_MESSAGE_MAX);
    for (size_t i = 0; i < request->data_size; i++)
        strand->data[i] = (uint8_t)mix(++crowd->serial);
}

static void end_belief(struct strand *strand, uint64_t until)
{
    char result[64];

    if (!strand->granted_at)
        return;
    sprintf(result, "%" PRIu64 " %" PRIu64, strand->lock->token, until);
    record(strand, strand->granted_at, result);
    strand->granted_at = 0;
}

static void notify(struct space_lock *lock, enum lock_news news, const struct failure *failure)
{
    struct strand *strand = lock->owner;
    struct world *world = world_of(strand);

    if (!strand)
        return;
    if (news == LOCK_GRANTED) {
        strand->granted_at = world->now;
        strand->believed_until = lock_valid_until(lock);
        strand->resume_at = world->now + world_scale(world, 0, strand->person->crowd->longest_think);
        if (!strand->person->crowd->calm && world_chance(world, 0.2))
            strand->resume_at += world_between(world, 0, 2 * lock->space->opened.lease_ms * MILLISECOND);
    } else if (news == LOCK_LOST) {
        world_require(world, !strand->person->crowd->calm, "lock %s was lost", strand->name);
        end_belief(strand, min_u64(world->now, strand->believed_until));
    } else {
        world_trace(world, "lock %s: %s", strand->name, failure ? failure->text : "released");
        lock->owner = strand->lock = NULL;
        rest(strand);
    }
}

static void acquire(struct strand *strand)
{
    struct world *world = world_of(strand);
    uint64_t deadlines[] = {0, world->now + world_scale(world, 1, SECOND), NEVER, NEVER};
    struct lock_wish wish = {strand->name, world_chance(world, 0.4), deadlines[world_between(world, 0, 3)],
                             notify, strand};

    strand->verb = "lock";
    sprintf(strand->name, "l%u", (unsigned)world_between(world, 0, CROWD_NAMES - 1));
    sprintf(strand->call, "%s", wish.shared ? "shared" : "exclusive");
    strand->resume_at = world_chance(world, 0.1) ? world->now + world_scale(world, 0, SECOND) : NEVER;
    strand->lock = lock_acquire(strand->space, &wish);
}

static void begin(struct strand *strand)
{
    struct world *world = world_of(strand);
    bool reading = strand->person->crowd->reading;
    unsigned choice = reading ? 0 : world_between(world, 0, 9);
    struct record *request = &strand->exchange.request;

    strand->left--;
    strand->busy = true;
    strand->started_at = world->now;
    strand->space = &strand->person->user.spaces[!reading && world_chance(world, 0.3) ? VOLATILE : DURABLE];
    strand->call[0] = '\0';
    strand->resume_at = NEVER;
    if (choice > 6) {
        acquire(strand);
        return;
    }
    strand->exchange = (struct exchange){
        .finish = finish, .request = {.name = (const uint8_t *)strand->name, .data = strand->data}};
    (choice < 4 ? pose_atomic : choice < 6 ? pose_sequence : pose_message)(strand, request);
    request->name_size = (uint8_t)strlen(strand->name);
    space_submit(strand->space, &strand->exchange);
}

static void let_go(struct strand *strand)
{
    strand->resume_at = NEVER;
    if (strand->lock->phase == PHASE_WAITING) {
        lock_cancel(strand->lock);
        return;
    }
    end_belief(strand, min_u64(world_of(strand)->now, strand->believed_until));
    lock_release(strand->lock);
}

uint64_t strand_act(struct strand *strand)
{
    uint64_t now = world_of(strand)->now;

    if (strand->granted_at)
        strand->believed_until = lock_valid_until(strand->lock);
    if (now >= strand->resume_at && strand->lock)
        let_go(strand);
    if (now >= strand->resume_at && !strand->busy && strand->left)
        begin(strand);
    /* A flush may finish what it waits for, and nothing else would bring it back. */
    return !strand->busy && !strand->left ? NEVER : min_u64(strand->resume_at, now + CLOCK_TICK);
}

/* Nobody can tell a dead holder from a slow one, so its claim lasts as long as it would have. */
void strand_abandon(struct strand *strand)
{
    end_belief(strand, strand->believed_until);
    strand->left = 0;
}
