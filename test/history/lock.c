/* One lock. Taken in the order of their tokens, each grant must come after every earlier request, and each
 * holder must begin after every earlier holder that it excludes has stopped believing in its own grant. */
#include "test/history/operation.h"

static bool conflict(struct history *history, const struct operation *lower, const struct operation *higher)
{
    const char *kind = higher->until <= lower->end ? "token order" : "mutual exclusion";

    return history_fault(history, "%s:\n  %s\n  %s", kind, lower->line, higher->line);
}

bool check_lock(struct history *history, struct operations all)
{
    struct operations grants = by_result(all, VERB_LOCK);
    const struct operation *last_asker = grants.at, *last_holder = NULL, *last_exclusive = NULL;

    for (size_t i = 0; i < grants.count; i++) {
        const struct operation *grant = &grants.at[i];
        const struct operation *rival = grant->exclusive ? last_holder : last_exclusive;

        if (i && grant->result.bits == grant[-1].result.bits)
            return history_fault(history, "issued twice:\n  %s\n  %s", grant[-1].line, grant->line);
        if (grant->end < last_asker->start)
            return history_fault(history, "token order:\n  %s\n  %s", grant->line, last_asker->line);
        if (grant->start > last_asker->start)
            last_asker = grant;
        if (grant->until < grant->end) /* its lease was over when the grant arrived */
            continue;
        if (rival && grant->end < rival->until)
            return conflict(history, rival, grant);
        if (!last_holder || grant->until > last_holder->until)
            last_holder = grant;
        if (grant->exclusive)
            last_exclusive = grant;
    }
    return true;
}
