#include "proto/agenda.h"

/* Timers that fall due together share one pass over the timed paths. */
#define TIMER_GRAIN (250 * MICROSECOND)

void agenda_init(struct agenda *agenda)
{
    list_init(&agenda->awake);
    list_init(&agenda->timed);
    agenda->timer_at = NEVER;
}

void agenda_add(struct agenda *agenda, struct path *path)
{
    path->agenda = &agenda->awake;
}

void agenda_remove(struct path *path)
{
    list_remove(&path->awake);
    list_remove(&path->timed);
}

static void run_timers(struct agenda *agenda, uint64_t now)
{
    agenda->timer_at = NEVER;
    list_each (struct path, path, &agenda->timed, timed) {
        uint64_t deadline = path_deadline(path);

        if (deadline == NEVER)
            list_remove(&path->timed);
        else if (deadline <= now)
            path_wake(path);
        else
            agenda->timer_at = min_u64(agenda->timer_at, max_u64(deadline, now + TIMER_GRAIN));
    }
}

/* Paths take turns, a burst each, so a result reaches every child before the next is sent to any. */
uint64_t agenda_flush(struct agenda *agenda, uint64_t now)
{
    if (now >= agenda->timer_at)
        run_timers(agenda, now);
    while (!list_empty(&agenda->awake)) {
        struct path *path = container_of(list_pop(&agenda->awake), struct path, awake);

        if (path_send(path, now)) {
            path_wake(path);
        } else if (path_deadline(path) != NEVER) {
            list_append(&agenda->timed, &path->timed);
            agenda->timer_at = min_u64(agenda->timer_at, path_deadline(path));
        }
    }
    return agenda->timer_at;
}
