/* The sequencer engine: a table's sequences, and its topics, which are sequences with a history and
 * subscribers. No number leaves the switch until a ceiling above it is on disk. Worker only. */
#ifndef DATAPLANE_ENGINE_SEQUENCER_SEQUENCER_H
#define DATAPLANE_ENGINE_SEQUENCER_SEQUENCER_H

#include "dataplane/engine/space/index.h"
#include "dataplane/engine/space/journal.h"
#include "dataplane/engine/space/survey.h"

struct link;
struct request;

struct sequencer {
    struct index sequences, topics;
    struct list remembering; /* topics that have a history */
    size_t history_bytes;
};

/* A link's subscribers. */
struct listener {
    struct list subscribers;
    struct list due; /* those that have something to be sent, and the credit for it */
};

/* safe <= ceiling, and last <= ceiling. */
struct sequence {
    struct entry entry;
    uint64_t last;
    uint64_t safe, ceiling; /* on disk; in the journal */
    uint64_t sure;          /* `last`, if the ceiling's commit fails */
    uint32_t raised_in;     /* a batch */
    uint8_t doublings;      /* of the distance by which the ceiling is raised */
    bool stored;
};

bool sequence_serve(struct link *link, const struct request *request);
bool topic_publish(struct link *link, const struct request *request);
bool topic_subscribe(struct link *link, const struct request *request);
bool topic_adjust(struct link *link, const struct request *request);

/* Forgets some of the oldest messages, to make room for anything else. False if there are none. */
bool topics_shed(struct table *table);

void listener_init(struct listener *listener);
void listener_tell(struct link *link);
void listener_leave(struct link *link);

bool sequencer_load(struct table *table, const struct stored *stored);
void sequencer_settle(struct table *table, struct change *change, bool committed);
bool sequence_describe(const struct table *table, const struct entry *entry, struct survey_row *row);
bool topic_describe(const struct table *table, const struct entry *entry, struct survey_row *row);

/* Between sequence.c and topic.c. */
void sequence_start(struct sequence *sequence, uint64_t last);
struct sequence *topic_create(struct table *table, const struct name *name, uint64_t last);

/* Raises the ceiling if `number` is above or near it. False if it is above and must stay so for now, because
 * another raise is under way or the journal has no room. */
bool sequence_cover(struct table *table, struct sequence *sequence, enum stored_kind kind, uint64_t number);

/* What to do with a request after that. */
bool sequence_wait(struct link *link, const struct sequence *sequence);

#endif
