/* The calls engine: runs programs' request handlers, and keeps the state that each has for a key of the
 * table. It holds on to no program between requests, so it never stands in the way of an unload. Worker only.
 */
#ifndef DATAPLANE_ENGINE_CALLS_CALLS_H
#define DATAPLANE_ENGINE_CALLS_CALLS_H

#include "dataplane/engine/program.h"
#include "dataplane/engine/space/sweep.h"

struct link;
struct request;

/* What one load of a program has in the table. */
struct call_account {
    uint64_t serial; /* 0: none */
    size_t bytes;
};

struct calls {
    struct index states;
    struct sweep sweep;
    uint64_t review_at;                         /* when to look for programs that have been unloaded */
    struct call_account accounts[PROGRAMS_MAX]; /* by the program's slot */
};

void calls_init(struct table *table);
bool calls_serve(struct link *link, const struct request *request);
void calls_tick(struct table *table);

static inline uint64_t calls_deadline(const struct calls *calls)
{
    return calls->states.count ? min_u64(calls->review_at, sweep_deadline(&calls->sweep)) : NEVER;
}

#endif
