/* The atomics engine: a table's keys, their operators, their expiry and their listing. Worker only. */
#ifndef DATAPLANE_ENGINE_ATOMICS_ATOMICS_H
#define DATAPLANE_ENGINE_ATOMICS_ATOMICS_H

#include "dataplane/engine/space/journal.h"
#include "dataplane/engine/space/survey.h"
#include "dataplane/engine/space/sweep.h"

struct link;
struct request;

struct atomics {
    struct index keys;
    uint32_t erased_in;  /* the batch with the latest deletion, which is what a missing key may rest on */
    uint32_t changed_in; /* with the latest change of any kind */
    bool marked;         /* the disk has been asked to say that this volatile space has held keys */
    bool marking;
    uint64_t mark_at; /* when to ask again, because that failed */
    struct sweep sweep;
};

void atomics_init(struct table *table);
bool atomics_serve(struct link *link, const struct request *request);
bool atomics_list(struct link *link, const struct request *request);

void atomics_tick(struct table *table);
uint64_t atomics_deadline(const struct table *table);
bool atomics_need_pages(const struct table *table);

bool atomics_load(struct table *table, const struct stored *stored);
void atomics_settle(struct table *table, struct change *change, bool committed);
bool atomics_load_mark(struct table *table, const struct stored *stored);
void atomics_settle_mark(struct table *table, struct change *change, bool committed);
bool atomics_describe(const struct table *table, const struct entry *entry, struct survey_row *row);

#endif
