/* Linearizability of one key: a depth-first search for an order of its operations that respects real time and
 * explains every result. A position, which is the set of operations placed and the value that they leave, is
 * explored only once. */
#include "test/history/operation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    SPARE_POSITIONS = 8 << 20, /* beyond one for each operation; then the search gives up */
};

/* The ways to go on from a position, in the order in which they are tried. */
enum move {
    MOVE_OBSERVE, /* place an operation that changes nothing. If one fits, no other move can do better */
    MOVE_DROP,    /* decide that the unknown operation which ends first never happened */
    MOVE_KNOWN,
    MOVE_UNKNOWN,
    MOVE_NONE,
};

struct position {
    struct value value;
    uint64_t placed; /* a hash of the set */
    size_t known_left;
    bool guessed; /* nothing has yet seen the effect of the last unknown operation */
    size_t due;   /* the waiting operation that ends first: whatever starts later cannot come next */
    enum move move;
    size_t tried; /* the last operation that `move` was tried on */
};

struct search {
    struct operations all;
    size_t head; /* of the ring of waiting operations, which is by start time */
    size_t *next, *previous;
    uint64_t *seen; /* hashes of positions, by open addressing */
    size_t seen_count, seen_room;
};

static bool same(struct value a, struct value b)
{
    return a.kind == b.kind && a.bits == b.bits;
}

static bool condition_holds(const struct operation *operation, int64_t old)
{
    int64_t bound = (int64_t)operation->expected.bits;

    if (operation->comparison == COMPARE_EQ)
        return old == bound;
    return operation->comparison == COMPARE_GE ? old >= bound : old <= bound;
}

static uint64_t compute(enum verb verb, uint64_t old, uint64_t operand)
{
    switch (verb) {
    case VERB_FAA:
    case VERB_CAADD:
        return old + operand;
    case VERB_FAOR:
        return old | operand;
    case VERB_FAAND:
        return old & operand;
    case VERB_FANAND:
        return ~(old & operand);
    case VERB_FAXOR:
        return old ^ operand;
    default:
        return old - operand;
    }
}

/* The model. Returns whether the operation's result is the one that it gives. */
static bool apply(const struct operation *operation, struct value *value)
{
    struct value old = *value;

    switch (operation->verb) {
    case VERB_READ:
        return same(old, operation->result);
    case VERB_WRITE:
        *value = operation->operand;
        return true;
    case VERB_DELETE:
        *value = (struct value){VALUE_NIL, 0};
        return operation->yes == (old.kind != VALUE_NIL);
    case VERB_CAS:
        if (same(old, operation->expected))
            *value = operation->operand;
        return operation->yes == same(old, operation->expected) && same(old, operation->result);
    default:
        break;
    }
    if (old.kind == VALUE_WORD)
        return operation->wrong_type;

    bool conditional = operation->verb >= VERB_CAADD;
    bool applies = !conditional || condition_holds(operation, (int64_t)old.bits);
    if (applies)
        *value = (struct value){VALUE_INTEGER, compute(operation->verb, old.bits, operation->operand.bits)};
    return !operation->wrong_type && operation->result.bits == old.bits &&
           (!conditional || operation->yes == applies);
}

static bool only_observes(const struct operation *operation)
{
    enum verb verb = operation->verb;
    bool may_decline = verb == VERB_DELETE || verb == VERB_CAS || verb >= VERB_CAADD;

    return verb == VERB_READ || operation->wrong_type || (may_decline && !operation->yes);
}

static uint64_t *slot_for(const struct search *search, uint64_t hash)
{
    size_t at = hash & (search->seen_room - 1);

    while (search->seen[at] && search->seen[at] != hash)
        at = (at + 1) & (search->seen_room - 1);
    return &search->seen[at];
}

static bool first_visit(struct search *search, const struct position *position)
{
    uint64_t parts[] = {position->placed, position->value.kind, position->value.bits, position->guessed};
    uint64_t hash = XXH3_64bits(parts, sizeof(parts)) | 1ULL << 63;

    if (2 * search->seen_count >= search->seen_room) {
        uint64_t *old = search->seen;
        size_t old_room = search->seen_room;

        search->seen_room = old_room ? 4 * old_room : 256;
        search->seen = history_allocate(search->seen_room, sizeof(*old));
        for (size_t i = 0; i < old_room; i++)
            *slot_for(search, old[i]) = old[i];
        free(old);
    }

    uint64_t *slot = slot_for(search, hash);
    if (*slot)
        return false;
    *slot = hash;
    search->seen_count++;
    return true;
}

static bool may_come_next(const struct search *search, const struct position *position, size_t index)
{
    return index != search->head && search->all.at[index].start <= search->all.at[position->due].end;
}

static void enter(const struct search *search, struct position *position)
{
    position->move = MOVE_OBSERVE;
    position->tried = search->head;
    position->due = search->next[search->head];
    for (size_t i = position->due; may_come_next(search, position, i); i = search->next[i]) {
        if (search->all.at[i].end < search->all.at[position->due].end)
            position->due = i;
    }
}

/* Of unknown operations that ask the same, the one that ends first stands for all. */
static bool has_earlier_twin(const struct search *search, const struct position *position, size_t index)
{
    const struct operation *a = &search->all.at[index];

    for (size_t i = search->next[search->head]; may_come_next(search, position, i); i = search->next[i]) {
        const struct operation *b = &search->all.at[i];

        if (b->unknown && a->verb == b->verb && same(a->operand, b->operand) &&
            same(a->expected, b->expected) && a->comparison == b->comparison &&
            (b->end < a->end || (b->end == a->end && i < index)))
            return true;
    }
    return false;
}

/* Makes `from`'s current move with its current operation, if that is possible. */
static bool try_move(const struct search *search, const struct position *from, struct position *to)
{
    const struct operation *operation = &search->all.at[from->tried];

    if (operation->unknown != (from->move == MOVE_DROP || from->move == MOVE_UNKNOWN))
        return false;
    *to = *from;
    to->placed ^= XXH3_64bits(&from->tried, sizeof(from->tried));
    if (from->move == MOVE_DROP)
        return from->tried == from->due;
    if (from->guessed && operation->verb == VERB_WRITE) /* the guess would have been for nothing */
        return false;

    bool fits = apply(operation, &to->value);
    to->guessed = operation->unknown;
    if (operation->unknown)
        return !same(from->value, to->value) && !has_earlier_twin(search, from, from->tried);
    to->known_left--;
    return fits && only_observes(operation) == (from->move == MOVE_OBSERVE);
}

static bool find_move(struct search *search, struct position *from, struct position *to)
{
    if (from->move == MOVE_OBSERVE && from->tried != search->head)
        return false; /* back from the one move that mattered */
    for (; from->move != MOVE_NONE; from->move++, from->tried = search->head) {
        while (may_come_next(search, from, from->tried = search->next[from->tried])) {
            if (!try_move(search, from, to))
                continue;
            if (first_visit(search, to))
                return true;
            if (from->move == MOVE_OBSERVE)
                return false;
        }
    }
    return false;
}

static void set_waiting(struct search *search, size_t index, bool waiting)
{
    size_t next = search->next[index], previous = search->previous[index];

    search->next[previous] = waiting ? index : next;
    search->previous[next] = waiting ? index : previous;
}

static bool explore(struct history *history, struct search *search, struct position *path)
{
    static const char *const kinds[] = {"nil", "the integer", "a word with the hash"};
    size_t depth = 0;

    enter(search, path);

    struct position furthest = *path;
    while (path[depth].known_left) {
        if (search->seen_count > SPARE_POSITIONS + search->all.count)
            return history_fault(history, "undecided: too many orders to try, and none so far explains\n  %s",
                                 search->all.at[furthest.due].line);
        if (find_move(search, &path[depth], &path[depth + 1])) {
            set_waiting(search, path[depth++].tried, false);
            enter(search, &path[depth]);
            if (path[depth].known_left <= furthest.known_left && !path[depth].guessed)
                furthest = path[depth];
        } else if (depth) {
            set_waiting(search, path[--depth].tried, true);
        } else {
            return history_fault(
                history, "not linearizable: the longest order leaves %s (%" PRId64 ") and cannot place\n  %s",
                kinds[furthest.value.kind], (int64_t)furthest.value.bits, search->all.at[furthest.due].line);
        }
    }
    return true;
}

bool check_key(struct history *history, struct operations all)
{
    size_t slots = all.count + 1;
    struct position *path = history_allocate(slots, sizeof(*path));
    struct search search = {
        .all = all,
        .head = all.count,
        .next = history_allocate(slots, sizeof(size_t)),
        .previous = history_allocate(slots, sizeof(size_t)),
    };

    for (size_t i = 0; i < slots; i++) {
        search.next[i] = (i + 1) % slots;
        search.previous[(i + 1) % slots] = i;
        path->known_left += i < all.count && !all.at[i].unknown;
    }

    bool correct = explore(history, &search, path);
    free(search.seen);
    free(search.previous);
    free(search.next);
    free(path);
    return correct;
}
