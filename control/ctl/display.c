#include "control/ctl/display.h"

#include "control/common/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
    GAP = 2,
    COLUMNS_MAX = 64,
};

struct column {
    const char *key;
    size_t width;
    bool numeric;
};

static bool counts_bytes(const char *key)
{
    const char *suffix = strrchr(key, '_');

    return suffix && strcmp(suffix, "_bytes") == 0;
}

/* Like text_write(), the write_ functions return columns and only measure when the stream is NULL. */
static size_t write_scalar(FILE *stream, const char *key, const json_t *value)
{
    struct phrase phrase = {""};

    if (json_is_string(value) && json_string_length(value))
        return text_write(stream, json_string_value(value));
    if (json_is_integer(value) && counts_bytes(key) && json_integer_value(value) >= 0)
        phrase = text_size((uint64_t)json_integer_value(value));
    else if (json_is_integer(value))
        phrase_add(&phrase, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        phrase_add(&phrase, "%.10g", json_real_value(value));
    else if (json_is_boolean(value))
        phrase_add(&phrase, "%s", json_is_true(value) ? "yes" : "no");
    else
        phrase_add(&phrase, "-");
    return text_write(stream, phrase.text);
}

static size_t write_value(FILE *stream, const char *key, const json_t *value)
{
    size_t width = 0;

    if (!json_array_size(value))
        return write_scalar(stream, key, value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        width += text_write(stream, i ? "," : "");
        width += write_scalar(stream, key, json_array_get(value, i));
    }
    return width;
}

static size_t write_heading(FILE *stream, const char *key)
{
    struct phrase heading = {""};

    phrase_add(&heading, "%s", key);
    for (char *c = heading.text; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return text_write(stream, heading.text);
}

/* A NULL row is the heading. */
static size_t write_cell(FILE *stream, const char *key, const json_t *row)
{
    return row ? write_value(stream, key, json_object_get(row, key)) : write_heading(stream, key);
}

static void write_line(FILE *stream, const struct column *columns, size_t count, const json_t *row)
{
    size_t owed = 0; /* spaces wait for the next cell, so no line ends in them */

    for (const struct column *column = columns; column < columns + count; column++) {
        size_t slack = column->width - write_cell(NULL, column->key, row);

        fprintf(stream, "%*s", (int)(owed + (column->numeric ? slack : 0)), "");
        write_cell(stream, column->key, row);
        owed = GAP + (column->numeric ? 0 : slack);
    }
    fputc('\n', stream);
}

static struct column measure(const char *key, const json_t *rows)
{
    struct column column = {.key = key, .width = write_heading(NULL, key)};
    bool words = false;

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *value = json_object_get(json_array_get(rows, i), key);
        size_t width = write_value(NULL, key, value);

        column.width = MAX(column.width, width);
        column.numeric |= json_is_number(value);
        words |= json_is_string(value) && isalpha((unsigned char)*json_string_value(value));
    }
    column.numeric &= !words;
    return column;
}

void display_table(FILE *stream, const json_t *rows)
{
    struct column columns[COLUMNS_MAX];
    size_t count = 0;
    json_t *first = json_array_get(rows, 0);
    const char *key;
    json_t *value;

    json_object_foreach (first, key, value)
        if (count < COLUMNS_MAX)
            columns[count++] = measure(key, rows);
    if (!count)
        return;
    write_line(stream, columns, count, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        write_line(stream, columns, count, json_array_get(rows, i));
}

void display_record(FILE *stream, json_t *row)
{
    size_t widest = 0;
    const char *key;
    json_t *value;

    json_object_foreach (row, key, value)
        widest = MAX(widest, text_write(NULL, key));
    json_object_foreach (row, key, value) {
        size_t width = text_write(stream, key);

        fprintf(stream, "%*s", (int)(widest - width + GAP), "");
        write_value(stream, key, value);
        fputc('\n', stream);
    }
}
