/* `tribctl counter show`: the table itself, or one subject's counters. */
#include "control/common/row.h"
#include "control/counters/sheet.h"
#include "control/daemon/answers.h"
#include "proto/histogram.h"

#include <string.h>

static json_t *list_table(void)
{
    json_t *rows = json_array();

    for (const struct subject *subject = subjects; subject->name; subject++) {
        for (const struct metric *metric = subject->metrics; metric->name; metric++) {
            json_t *row = add_row(rows), *labels = json_array();

            for (const char *const *label = subject->labels; *label; label++)
                json_array_append_new(labels, json_string(*label));
            put_text(row, "subject", subject->name);
            put_text(row, "key", metric_key(metric).text);
            put_text(row, "metric", metric_full_name(subject, metric).text);
            put_text(row, "kind", metric_kind_names[metric->kind]);
            json_object_set_new(row, "labels", labels);
            put_text(row, "description", metric->description);
        }
    }
    return rows;
}

static void put_histogram(json_t *row, const struct metric *metric, const struct durations *durations)
{
    json_t *buckets = json_array();

    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        json_array_append_new(buckets, json_integer((json_int_t)durations->counts[i]));
    put_number(row, metric_key(metric).text, durations->sum_ns);
    json_object_set_new(row, phrase_of("%s_buckets", metric->name).text, buckets);
}

static void put_record(json_t *row, const struct records *records, size_t index)
{
    const char *value = sheet_labels(records, index);

    for (const char *const *label = records->subject->labels; *label; label++, value += strlen(value) + 1)
        put_text(row, *label, value);
    for (const struct metric *metric = records->subject->metrics; metric->name; metric++) {
        if (metric->kind == METRIC_HISTOGRAM)
            put_histogram(row, metric, sheet_field(records, index, metric));
        else
            put_number(row, metric_key(metric).text, sheet_number(records, index, metric));
    }
}

static json_t *no_such_subject(const char *name)
{
    struct suggestion suggestion = {.written = name};

    for (const struct subject *subject = subjects; subject->name; subject++)
        suggestion_offer(&suggestion, subject->name);
    return text_json(
        phrase_of("unknown subject \"%.80s\"; %s", name, suggestion_text(&suggestion).text).text);
}

json_t *show_counter(const struct request *request)
{
    const char *name = argument_text(request->arguments, "subject");
    const struct subject *subject = name ? subject_find(name) : NULL;
    size_t first = (size_t)argument_number(request->arguments, "first", 0);
    size_t end = first + (size_t)argument_number(request->arguments, "count", COUNTER_ROWS_MAX);

    if (!subject)
        return name ? no_such_subject(name) : list_table();

    struct sheet *sheet = sheet_take(request->daemon, subject);
    if (!sheet)
        return json_string("out of memory");
    const struct records *records = &sheet->of[subject - subjects];
    json_t *rows = json_array();
    for (size_t i = first; i < end && i < records->count; i++)
        put_record(add_row(rows), records, i);
    sheet_destroy(sheet);
    return rows;
}
