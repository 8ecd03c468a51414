/* Named sequences. No number leaves before a ceiling above it is on disk, so none is issued twice. */
#include "dataplane/engine/space/table.h"

/* A ceiling starts near, so that a restart leaves a small gap, and moves off as a sequence proves busy. */
enum {
    LEAD_MIN = 1024,
    LEAD_DOUBLINGS = 14
};

void sequence_start(struct sequence *sequence, uint64_t last)
{
    sequence->last = sequence->safe = sequence->ceiling = sequence->sure = last;
}

static struct sequence *sequence_create(struct table *table, const struct name *name, uint64_t last)
{
    struct sequence *sequence = index_create(&table->sequencer.sequences, &table->heap, name,
                                             sizeof *sequence, sizeof *sequence + name->size);

    if (sequence) {
        sequence_start(sequence, last);
        index_insert(&table->sequencer.sequences, &table->heap, &sequence->entry);
    }
    return sequence;
}

bool sequence_cover(struct table *table, struct sequence *sequence, enum stored_kind kind, uint64_t number)
{
    uint64_t lead = (uint64_t)LEAD_MIN << sequence->doublings,
             ceiling = number + min_u64(lead, UINT64_MAX - number);
    bool covered = number <= sequence->ceiling;

    if (covered && (sequence->ceiling - number >= lead / 4 || ceiling == sequence->ceiling))
        return true;
    if (sequence->ceiling != sequence->safe ||
        !journal_reserve(&table->journal, &table->heap, 1, sequence->entry.name_size))
        return covered;

    struct stored stored = {.kind = kind,
                            .name = entry_name(&sequence->entry),
                            .name_size = sequence->entry.name_size,
                            .number = ceiling};
    journal_add(&table->journal, &stored, 0)->subject = sequence;
    journal_batch(&table->journal, table->journal.open)->grows |= !sequence->stored;
    sequence->ceiling = ceiling;
    sequence->raised_in = (uint32_t)table->journal.open;
    return true;
}

bool sequence_wait(struct link *link, const struct sequence *sequence)
{
    if (sequence->ceiling == sequence->safe)
        return link_short(link);
    return link_await(link, journal_pending(&link->config.table->journal, sequence->raised_in));
}

void sequencer_settle(struct table *table, struct change *change, bool committed)
{
    struct sequence *sequence = change->subject;

    (void)table;
    if (committed) {
        sequence->safe = sequence->ceiling;
        sequence->sure = sequence->last;
        sequence->stored = true;
        sequence->doublings += sequence->doublings < LEAD_DOUBLINGS;
    } else {
        sequence->ceiling = sequence->safe;
        sequence->last = sequence->sure;
    }
}

bool sequence_serve(struct link *link, const struct request *request)
{
    struct table *table = link->config.table;
    struct sequence *sequence = index_find(&table->sequencer.sequences, &request->name);
    uint64_t word = request->record.words[0], last = sequence ? sequence->last : table->config.floor;
    bool takes = request->record.code == REQUEST_NEXT;

    if ((takes && (word < 1 || word > SPACE_RANGE_MAX)) || (!sequence && !table_owns(table, &request->name)))
        return link_say(link, OUTCOME_INVALID, 0);

    struct record answer = {.outcome = takes && word > UINT64_MAX - last ? OUTCOME_EXHAUSTED : OUTCOME_OK};
    uint64_t target = answer.outcome ? last : takes ? last + word : max_u64(last, word);
    answer.words[0] = takes ? last + 1 : target;
    if (target != last) {
        if (table->disk_tight && !(sequence && sequence->stored))
            return link_probe(link);
        if (!sequence && !(sequence = sequence_create(table, &request->name, last)))
            return link_short(link);
        if (!sequence_cover(table, sequence, STORED_SEQUENCE, target))
            return sequence_wait(link, sequence);
        sequence->last = target;
    }
    if (sequence && target > sequence->safe)
        return link_answer(link, &answer, journal_pending(&table->journal, sequence->raised_in));
    if (sequence)
        sequence->sure = target;
    return link_answer(link, &answer, 0);
}

bool sequencer_load(struct table *table, const struct stored *stored)
{
    struct name name = table_name(table, stored->name, stored->name_size);
    struct sequence *sequence =
        (stored->kind == STORED_TOPIC ? topic_create : sequence_create)(table, &name, stored->number);

    if (sequence)
        sequence->stored = true;
    return sequence;
}

bool sequence_describe(const struct table *table, const struct entry *entry, struct survey_row *row)
{
    const struct sequence *sequence = (const struct sequence *)entry;

    (void)table;
    row->sequence.last = sequence->sure;
    row->sequence.ceiling = sequence->safe;
    return true;
}
