#include "dataplane/engine/space/table.h"

typedef bool describer(const struct table *table, const struct entry *entry, struct survey_row *row);

static void add_rows(const struct table *table, struct survey *survey, const struct index *index,
                     describer *describe)
{
    for (uint32_t bucket = 0; bucket < index->size && survey->count < survey->room; bucket++) {
        for (const struct entry *entry = *index_bucket(index, bucket); entry && survey->count < survey->room;
             entry = entry->next) {
            struct survey_row *row = &survey->rows[survey->count];

            *row = (struct survey_row){.name_size = entry->name_size};
            memcpy(row->name, entry_name(entry), entry->name_size);
            survey->count += describe(table, entry, row);
        }
    }
}

void table_survey(struct table *table, struct survey *survey)
{
    survey->totals = (struct survey_totals){
        .keys = table->atomics.keys.count,
        .locks = table->locks.index.count,
        .waiters = table->locks.waiters,
        .sequences = table->sequencer.sequences.count,
        .topics = table->sequencer.topics.count,
        .call_states = table->calls.states.count,
        .requests = table->requests,
        .grace_ms = (max_u64(table->locks.grace_until, table->now) - table->now) / MILLISECOND,
    };
    if (survey->kind == SURVEY_KEYS)
        add_rows(table, survey, &table->atomics.keys, atomics_describe);
    else if (survey->kind == SURVEY_LOCKS)
        add_rows(table, survey, &table->locks.index, locks_describe);
    else if (survey->kind == SURVEY_SEQUENCES)
        add_rows(table, survey, &table->sequencer.sequences, sequence_describe);
    else if (survey->kind == SURVEY_TOPICS)
        add_rows(table, survey, &table->sequencer.topics, topic_describe);
}
