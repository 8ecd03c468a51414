/* One sequence: no number twice, none below one that was already out, and no gap without a cause. */
#include "test/history/operation.h"

#include <stdlib.h>

static uint64_t last_of(const struct operation *range)
{
    return range->result.bits + range->operand.bits - 1;
}

static bool may_fall_between(const struct operation *operation, const struct operation *lower,
                             const struct operation *higher)
{
    return operation->end >= lower->start && operation->start <= higher->end;
}

/* Where the numbers after `lower` would go on, given the advances that may have come before `higher`. */
static uint64_t resumption(const struct operation *lower, const struct operation *higher,
                           struct operations others)
{
    uint64_t next = last_of(lower) + 1;

    for (size_t i = 0; i < others.count; i++) {
        const struct operation *other = &others.at[i];

        if (other->verb == VERB_ADVANCE && may_fall_between(other, lower, higher) &&
            other->operand.bits > next && other->operand.bits <= higher->result.bits)
            next = other->operand.bits;
    }
    return next;
}

/* `spent` counts the numbers of each unknown request that earlier gaps have used. `others` is by end time, so
 * a gap uses first those that later gaps have the least use for. */
static bool gap_has_cause(const struct operation *higher, struct operations others, uint64_t *spent,
                          struct operations crashes)
{
    const struct operation *lower = higher - 1;

    for (size_t i = 0; i < crashes.count; i++) {
        if (may_fall_between(&crashes.at[i], lower, higher))
            return true;
    }

    uint64_t missing = higher->result.bits - resumption(lower, higher, others);
    for (size_t i = 0; i < others.count && missing; i++) {
        if (others.at[i].verb != VERB_NEXT || !may_fall_between(&others.at[i], lower, higher))
            continue;

        uint64_t left = others.at[i].operand.bits - spent[i];
        uint64_t used = left < missing ? left : missing;
        spent[i] += used;
        missing -= used;
    }
    return !missing;
}

static bool check_order(struct history *history, struct operations ranges, struct operations others)
{
    const struct operation *latest = ranges.at; /* the last to start of those with lower numbers */

    for (size_t i = 0; i < ranges.count; i++) {
        const struct operation *range = &ranges.at[i];

        if (i && range->result.bits <= last_of(range - 1))
            return history_fault(history, "issued twice:\n  %s\n  %s", range[-1].line, range->line);
        if (range->end < latest->start)
            return history_fault(history, "went back:\n  %s\n  %s", range->line, latest->line);
        if (range->start > latest->start)
            latest = range;
        for (size_t j = 0; j < others.count && others.at[j].end < range->start; j++) {
            if (!others.at[j].unknown && range->result.bits < others.at[j].operand.bits)
                return history_fault(history, "went back:\n  %s\n  %s", others.at[j].line, range->line);
        }
    }
    return true;
}

static int order_ends(const void *left, const void *right)
{
    const struct operation *a = left, *b = right;

    return ORDER(a->end, b->end);
}

bool check_sequence(struct history *history, struct operations all, struct operations crashes)
{
    struct operations ranges = by_result(all, VERB_NEXT);
    struct operations others = {all.at + ranges.count, all.count - ranges.count};

    qsort(others.at, others.count, sizeof(*others.at), order_ends);

    uint64_t *spent = history_allocate(others.count, sizeof(*spent));
    bool correct = check_order(history, ranges, others);
    for (size_t i = 1; i < ranges.count && correct; i++) {
        const struct operation *range = &ranges.at[i];

        if (range->result.bits != last_of(range - 1) + 1 && !gap_has_cause(range, others, spent, crashes))
            correct = history_fault(history, "gap:\n  %s\n  %s", range[-1].line, range->line);
    }
    free(spent);
    return correct;
}
