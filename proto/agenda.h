/* Serves many paths from one thread: it knows which have something to send and when timers fall due. */
#ifndef PROTO_AGENDA_H
#define PROTO_AGENDA_H

#include "proto/path.h"

struct agenda {
    struct list awake; /* paths, by their `awake` */
    struct list timed; /* paths with a deadline, by their `timed` */
    uint64_t timer_at;
};

void agenda_init(struct agenda *agenda);
void agenda_add(struct agenda *agenda, struct path *path);
void agenda_remove(struct path *path);

/* Sends all that is due, and returns when to call again. */
uint64_t agenda_flush(struct agenda *agenda, uint64_t now);

#endif
