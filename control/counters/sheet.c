#include "control/counters/sheet.h"

#include <stdlib.h>
#include <string.h>

/* Comes before each record. */
typedef uint64_t label_offset;

static bool grow(struct growing *growing, const void *bytes, size_t length)
{
    if (!growing->bytes || growing->length + length > growing->room) {
        size_t room = 2 * (growing->length + length);
        char *larger = realloc(growing->bytes, room);

        if (!larger)
            return false;
        growing->bytes = larger;
        growing->room = room;
    }
    memcpy(growing->bytes + growing->length, bytes, length);
    growing->length += length;
    return true;
}

void sheet_add(struct records *records, const char *const *labels, const void *record)
{
    label_offset offset = records->labels.length;
    bool good = !records->incomplete && grow(&records->numbers, &offset, sizeof offset) &&
                grow(&records->numbers, record, records->subject->record_size);

    for (size_t i = 0; good && records->subject->labels[i]; i++) {
        const char *label = labels[i] ? labels[i] : "";

        good = grow(&records->labels, label, strlen(label) + 1);
    }
    records->count += good;
    records->incomplete = !good;
}

static const char *entry_of(const struct records *records, size_t index)
{
    return records->numbers.bytes + index * (sizeof(label_offset) + records->subject->record_size);
}

const char *sheet_labels(const struct records *records, size_t index)
{
    label_offset offset;

    memcpy(&offset, entry_of(records, index), sizeof offset);
    return records->labels.bytes ? records->labels.bytes + offset : "";
}

const void *sheet_field(const struct records *records, size_t index, const struct metric *metric)
{
    return entry_of(records, index) + sizeof(label_offset) + metric->offset;
}

uint64_t sheet_number(const struct records *records, size_t index, const struct metric *metric)
{
    const void *field = sheet_field(records, index, metric);

    switch (metric->type) {
    case TYPE_BOOL:
        return *(const bool *)field;
    case TYPE_U32:
        return *(const unsigned *)field;
    case TYPE_DOUBLE:
        return (uint64_t)(*(const double *)field * 2e6 + 1) / 2;
    default:
        return *(const uint64_t *)field;
    }
}

static struct sheet *sheet_create(void)
{
    struct sheet *sheet = calloc(1, sizeof *sheet);

    for (size_t i = 0; sheet && subjects[i].name; i++)
        sheet->of[i].subject = &subjects[i];
    return sheet;
}

struct sheet *sheet_take(const struct daemon *daemon, const struct subject *only)
{
    struct sheet *sheet = sheet_create();

    for (size_t i = 0; sheet && subjects[i].name; i++) {
        if (!only || only == &subjects[i])
            subjects[i].collect(daemon, &sheet->of[i]);
        if (sheet->of[i].incomplete) {
            sheet_destroy(sheet);
            return NULL;
        }
    }
    return sheet;
}

void sheet_destroy(struct sheet *sheet)
{
    for (size_t i = 0; sheet && i < SUBJECTS_MAX; i++) {
        free(sheet->of[i].numbers.bytes);
        free(sheet->of[i].labels.bytes);
    }
    free(sheet);
}
