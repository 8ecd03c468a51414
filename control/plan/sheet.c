#include "control/plan/sheet.h"

#include "control/plan/base.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    HEADING_ROWS_MAX = 100,
    SPREADSHEET_ROWS = 1 << 20,
    STEP_BYTES = 4096,
};

#define NO_BREAK_SPACE "\u00a0"

struct reading {
    const struct sheet *sheet;
    bool headed, stopped;
    size_t row, heading_row; /* the present one, from 1 */
    size_t places[SHEET_COLUMNS_MAX], width;
    int previous_end;

    /* Of the present row. */
    size_t cell, used;               /* the next cell, and the one after the last that is not empty */
    size_t named[SHEET_COLUMNS_MAX]; /* where it has each column's name, plus one */
    const char *named_twice;
    char *cells[SHEET_COLUMNS_MAX];
};

static char *trim(char *text)
{
    size_t length;

    while (isspace((unsigned char)*text) || strncmp(text, NO_BREAK_SPACE, 2) == 0)
        text += isspace((unsigned char)*text) ? 1 : 2;
    for (length = strlen(text); length;) {
        if (isspace((unsigned char)text[length - 1]))
            length--;
        else if (length >= 2 && memcmp(text + length - 2, NO_BREAK_SPACE, 2) == 0)
            length -= 2;
        else
            break;
    }
    text[length] = '\0';
    return text;
}

static bool is_name(const char *text, const char *name)
{
    while (*name &&
           (tolower((unsigned char)*text) == *name || (*name == '_' && (*text == ' ' || *text == '-'))))
        text++, name++;
    return !*text && !*name;
}

static void on_cell(void *bytes, size_t length, void *context)
{
    struct reading *reading = context;
    const char *text = length && !reading->stopped ? trim(bytes) : "";

    reading->cell++;
    if (*text)
        reading->used = reading->cell;
    for (size_t i = 0; i < reading->sheet->column_count && *text; i++) {
        if (is_name(text, reading->sheet->columns[i])) {
            reading->named_twice = reading->named[i] ? reading->sheet->columns[i] : reading->named_twice;
            reading->named[i] = reading->cell;
        }
        if (reading->places[i] == reading->cell)
            reading->cells[i] = plan_copy(text);
    }
}

static bool is_heading(const struct reading *reading)
{
    for (size_t i = 0; i < reading->sheet->required; i++) {
        if (!reading->named[i])
            return false;
    }
    return true;
}

/* A later heading is that of another file, which was appended. */
static bool take_row(struct reading *reading)
{
    const struct sheet *sheet = reading->sheet;
    const char *cells[SHEET_COLUMNS_MAX];

    if (is_heading(reading)) {
        reading->headed = true;
        reading->heading_row = reading->row;
        reading->width = reading->used;
        memcpy(reading->places, reading->named, sizeof reading->places);
        return !reading->named_twice || complain("%s:%zu: two columns are named \"%s\"; delete one",
                                                 sheet->path, reading->row, reading->named_twice);
    }
    if (!reading->headed)
        return reading->row < HEADING_ROWS_MAX;
    if (reading->used > reading->width)
        return complain(
            "%s:%zu: this row has %zu cells, and the heading in row %zu has %zu; give every column a "
            "name, and write numbers without commas or put them in quotes",
            sheet->path, reading->row, reading->used, reading->heading_row, reading->width);
    for (size_t i = 0; i < sheet->column_count; i++)
        cells[i] = reading->cells[i] ? reading->cells[i] : "";
    return !reading->used || sheet->take(sheet->context, reading->row, cells);
}

static void clear_row(struct reading *reading)
{
    for (size_t i = 0; i < SHEET_COLUMNS_MAX; i++) {
        free(reading->cells[i]);
        reading->cells[i] = NULL;
        reading->named[i] = 0;
    }
    reading->cell = reading->used = 0;
    reading->named_twice = NULL;
}

static void on_row(int end, void *context)
{
    struct reading *reading = context;
    bool second_half = end == '\n' && reading->previous_end == '\r' && !reading->cell;

    reading->previous_end = end;
    if (second_half || reading->stopped)
        return;
    reading->stopped = !take_row(reading);
    reading->row++;
    clear_row(reading);
}

/* libcsv would take a tab between cells for padding. */
static int is_padding(unsigned char c)
{
    return c == ' ';
}

/* Returns whether the quotes were in order. */
static bool parse(struct reading *reading, char delimiter)
{
    const unsigned char options = CSV_REPALL_NL | CSV_APPEND_NULL;
    struct csv_parser parser;
    bool parsed = true;

    csv_init(&parser, options);
    csv_set_delim(&parser, (unsigned char)delimiter);
    csv_set_space_func(&parser, is_padding);
    csv_set_blk_size(&parser, 1 << 20);
    for (const char *text = reading->sheet->text; *text && parsed && !reading->stopped;) {
        size_t step = strnlen(text, STEP_BYTES);

        parsed = csv_parse(&parser, text, step, on_cell, on_row, reading) == step;
        text += step;
    }
    csv_set_opts(&parser, options | CSV_STRICT | CSV_STRICT_FINI); /* only the end is strict */
    parsed = parsed && csv_fini(&parser, on_cell, on_row, reading) == 0;
    csv_free(&parser);
    clear_row(reading);
    return parsed;
}

bool sheet_read(const struct sheet *sheet)
{
    struct phrase required = {""};

    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        struct reading reading = {sheet, .row = 1};
        bool parsed = parse(&reading, *delimiter);

        if (!reading.headed)
            continue;
        if (reading.stopped)
            return false;
        if (!parsed)
            return complain("%s:%zu: a quote opens here and never closes", sheet->path, reading.row);
        return reading.row - 1 != SPREADSHEET_ROWS ||
               complain(
                   "%s has exactly the %d rows that a spreadsheet holds, so its end was probably cut off; "
                   "use the original, or add an empty line if it is whole",
                   sheet->path, SPREADSHEET_ROWS);
    }
    for (size_t i = 0; i < sheet->required; i++)
        phrase_list(&required, sheet->columns[i]);
    return complain(
        "%s has no heading with the columns %s, separated by commas, semicolons or tabs; below that "
        "it needs a row for each pair, not a grid",
        sheet->path, required.text);
}
