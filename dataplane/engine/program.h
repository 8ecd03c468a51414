/* The programs that a switch has loaded. The control thread makes and starts a program, puts it in the table,
 * and frees it once every worker has finished the turn in which it was taken out. So a worker keeps no
 * pointer to one from turn to turn, except under a hold (control/manager/program/programs.h). */
#ifndef DATAPLANE_ENGINE_PROGRAM_H
#define DATAPLANE_ENGINE_PROGRAM_H

#include "proto/counter.h"
#include "proto/limits.h"
#include "proto/program/image.h"

#include <string.h>

enum {
    PROGRAMS_MAX = 32
};

enum program_tally {
#define X(identifier, name, meaning) TALLY_##identifier,
    PROGRAM_TALLIES(X)
#undef X
    TALLY_COUNT
};

/* How a transparent handler's datagrams leave. */
struct program_wire {
    bool (*emit)(struct program_wire *wire, unsigned match, const void *data, size_t length);
    bool (*reply)(struct program_wire *wire, const void *data, size_t length);
};

/* A program's part on one worker. Any thread may read its counts. */
struct program_seat {
    _Alignas(64) struct trib_context context;
    struct program *program;
    struct program_wire *_Atomic wire; /* NULL but where the dataplane runs the transparent handler */
    struct counter tallies[TALLY_COUNT];
    uint64_t counters[TRIB_PROGRAM_COUNTERS_MAX];
};

struct program {
    char name[PROGRAM_NAME_SIZE];
    uint64_t serial; /* from 1; no two loads have the same */
    struct program_image *image;
    size_t quota_bytes;
    unsigned worker; /* that runs its transparent handler and its timer */
    struct trib_address matches[TRIB_PROGRAM_MATCHES_MAX];
    unsigned match_count;
    bool stranded;                           /* its last flush could not emit everything */
    struct program_seat seats[LIMIT_SHARDS]; /* by worker */
};

struct program_table {
    struct program *_Atomic slots[PROGRAMS_MAX];
    uint64_t serials, epoch; /* the control thread's; the second is as in struct trib_context */
};

/* Any thread. A NULL table holds no programs. */
static inline struct program *program_find(const struct program_table *table, const char *name, size_t length)
{
    for (unsigned i = 0; table && length < PROGRAM_NAME_SIZE && i < PROGRAMS_MAX; i++) {
        struct program *program = atomic_load_explicit(&table->slots[i], memory_order_acquire);

        if (program && strlen(program->name) == length && memcmp(program->name, name, length) == 0)
            return program;
    }
    return NULL;
}

/* On that worker, for a program that has `answer`. */
static inline enum trib_answer program_answer(struct program *program, unsigned worker,
                                              struct trib_question *question, uint64_t now)
{
    struct program_seat *seat = &program->seats[worker];

    seat->context.now_ns = now;
    counter_add(&seat->tallies[TALLY_CALLS], 1);
    return program->image->declared.answer(&seat->context, question);
}

#endif
