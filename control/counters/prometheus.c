#include "control/counters/prometheus.h"

#include "proto/histogram.h"
#include "proto/text.h"

#include <event2/buffer.h>
#include <inttypes.h>
#include <string.h>

enum {
    VALUE_BYTES = 255,                                     /* no name is longer */
    LABELS_SIZE = SUBJECT_LABELS * (32 + 5 * VALUE_BYTES), /* each byte may take five */
};

/* One metric of one record. */
struct series {
    struct evbuffer *out;
    const char *name;
    char labels[LABELS_SIZE]; /* without the braces */
};

/* The format has escapes for only three characters, and must be UTF-8. Control characters and stray bytes
 * become the text \xNN, as in tribctl. A name that holds that text itself gets \x5c for its backslash, so two
 * names never become one series, which would fail the whole scrape. */
static char *escape(char *to, const char *text)
{
    for (const char *end = text + strnlen(text, VALUE_BYTES); text < end;) {
        uint32_t point = (unsigned char)*text;
        size_t length = point < 0x80 ? 1 : text_decode(text, &point);

        if (!length || point < ' ' || (point >= 0x7f && point < 0xa0) || (point == '\\' && text[1] == 'x')) {
            to += snprintf(to, sizeof "\\\\x00", "\\\\x%02x", (unsigned char)*text++);
            continue;
        }
        if (point == '\\' || point == '"')
            *to++ = '\\';
        to = mempcpy(to, text, length);
        text += length;
    }
    return to;
}

static void write_labels(char *to, const struct records *records, size_t index)
{
    const char *value = sheet_labels(records, index);
    const char *const *names = records->subject->labels;

    *to = 0;
    for (size_t i = 0; names[i]; i++, value += strlen(value) + 1) {
        to = stpcpy(stpcpy(stpcpy(to, i ? "," : ""), names[i]), "=\"");
        to = stpcpy(escape(to, value), "\"");
    }
}

static bool write_name(const struct series *series, const char *suffix)
{
    return evbuffer_add_printf(series->out, *series->labels ? "%s%s{%s} " : "%s%s%s ", series->name, suffix,
                               series->labels) >= 0;
}

static bool write_seconds(struct evbuffer *out, uint64_t ns)
{
    return evbuffer_add_printf(out, "%" PRIu64 ".%09" PRIu64 "\n", ns / SECOND, ns % SECOND) >= 0;
}

static bool write_histogram(const struct series *series, const struct durations *durations)
{
    uint64_t count = 0;
    bool good = true;

    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++) {
        char bound[32] = "+Inf";

        if (i < HISTOGRAM_BUCKETS - 1)
            snprintf(bound, sizeof bound, "%.9g", (double)histogram_bound(i) / SECOND);
        count += durations->counts[i];
        good &= evbuffer_add_printf(series->out, "%s_bucket{%s%sle=\"%s\"} %" PRIu64 "\n", series->name,
                                    series->labels, *series->labels ? "," : "", bound, count) >= 0;
    }
    return good && write_name(series, "_sum") && write_seconds(series->out, durations->sum_ns) &&
           write_name(series, "_count") && evbuffer_add_printf(series->out, "%" PRIu64 "\n", count) >= 0;
}

static bool write_series(struct series *series, const struct records *records, size_t index,
                         const struct metric *metric)
{
    write_labels(series->labels, records, index);
    if (metric->kind == METRIC_HISTOGRAM)
        return write_histogram(series, sheet_field(records, index, metric));

    uint64_t number = sheet_number(records, index, metric);
    if (!write_name(series, ""))
        return false;
    if (metric->unit == UNIT_SECONDS)
        return write_seconds(series->out, number);
    if (metric->unit == UNIT_RATIO)
        return evbuffer_add_printf(series->out, "%.6f\n", (double)number / 1e6) >= 0;
    return evbuffer_add_printf(series->out, "%" PRIu64 "\n", number) >= 0;
}

bool prometheus_write(const struct sheet *sheet, struct prometheus_cursor *cursor, struct evbuffer *out,
                      size_t enough)
{
    while (subjects[cursor->subject].name && evbuffer_get_length(out) < enough) {
        const struct records *records = &sheet->of[cursor->subject];
        const struct metric *metric = &records->subject->metrics[cursor->metric];

        if (!metric->name || !records->count) {
            *cursor = (struct prometheus_cursor){.subject = cursor->subject + 1};
            continue;
        }
        struct phrase name = metric_full_name(records->subject, metric);
        struct series series = {.out = out, .name = name.text};
        if (!cursor->record &&
            evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name.text, metric->description,
                                name.text, metric_kind_names[metric->kind]) < 0)
            return false;
        do {
            if (!write_series(&series, records, cursor->record++, metric))
                return false;
        } while (cursor->record < records->count && evbuffer_get_length(out) < enough);
        if (cursor->record == records->count)
            *cursor = (struct prometheus_cursor){.subject = cursor->subject, .metric = cursor->metric + 1};
    }
    return true;
}
