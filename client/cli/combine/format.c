#include "client/cli/combine/format.h"

#include "client/cli/message.h"
#include "client/cli/numbers/number.h"
#include "proto/text.h"

#include <limits.h>
#include <string.h>

enum {
    SHOWN_BYTES = 60
};

static const struct op {
    const char *name;
    trib_field integers, doubles; /* 0 if it does not take them */
} ops[] = {
    {"sum", TRIB_FIELD_SUM, TRIB_FIELD_SUM_F64},
    {"count", TRIB_FIELD_COUNT, TRIB_FIELD_COUNT},
    {"min", TRIB_FIELD_MIN, TRIB_FIELD_MIN_F64},
    {"max", TRIB_FIELD_MAX, TRIB_FIELD_MAX_F64},
    {"and", TRIB_FIELD_AND, 0},
    {"or", TRIB_FIELD_OR, 0},
    {"xor", TRIB_FIELD_XOR, 0},
};

/* Whether a list with commas starts with this word. */
static bool starts_with(const char *list, const char *word)
{
    return strcspn(list, ",") == strlen(word) && strncasecmp(list, word, strlen(word)) == 0;
}

static const char *rest_of(const char *list)
{
    return strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
}

static int append(struct format *format, trib_field field, struct row input, struct row output)
{
    if (format->count == TRIB_COMBINE_FIELDS_MAX)
        return message(EXIT_USAGE, "--op takes %d operators at most", TRIB_COMBINE_FIELDS_MAX);
    format->inputs[format->count] = input;
    format->outputs[format->count] = output;
    format->fields[format->count++] = field;
    format->all += input.count;
    format->needed += field == TRIB_FIELD_COUNT ? 0 : input.count;
    return EXIT_DONE;
}

static struct row row_of(trib_type type, size_t bytes)
{
    return (struct row){type, trib_type_size(type), bytes / trib_type_size(type)};
}

/* It has types of its own, whatever --type says. */
static int add_program(struct format *format, const char *op_list)
{
    char source[PATH_MAX];
    trib_op op;

    snprintf(source, sizeof source, "%.*s", (int)strcspn(op_list, ","), op_list);
    if (trib_op_load(source, &op) != TRIB_OK)
        return message(EXIT_USAGE,
                       "--op: \"%s\" must be one of sum, count, min, max, and, or, xor, distinct alone, or a "
                       "program's operator (%s)",
                       source, trib_last_error());
    const trib_op_info *info = trib_op_describe(op);
    return append(format, (trib_field)op, row_of(info->input_type, info->input_size),
                  row_of(info->output_type, info->output_size));
}

/* The values of a record that hold it. */
static size_t width_of(struct row row)
{
    return (row.count * row.size + sizeof(trib_value) - 1) / sizeof(trib_value);
}

static int add_field(struct format *format, const char *op_list, const char *type_list)
{
    bool doubles = starts_with(type_list, "f64");
    const struct op *op = ops;

    while (op < ops + COUNT(ops) && !starts_with(op_list, op->name))
        op++;
    if (op == ops + COUNT(ops))
        return add_program(format, op_list);
    if (!doubles && !starts_with(type_list, "i64"))
        return message(EXIT_USAGE, "--type: \"%.*s\" must be i64 or f64", (int)strcspn(type_list, ","),
                       type_list);
    if (doubles && !op->doubles)
        return message(EXIT_USAGE, "--op %s takes i64, not f64", op->name);
    struct row row = {doubles && op->integers != TRIB_FIELD_COUNT ? TRIB_F64 : TRIB_I64, sizeof(trib_value),
                      1};
    return append(format, doubles ? op->doubles : op->integers, row, row);
}

int format_choose(struct format *format, const char *op_list, const char *type_list)
{
    bool one_type = !type_list || !rest_of(type_list);
    int status = EXIT_DONE;

    *format = (struct format){0};
    op_list = op_list ? op_list : "sum";
    type_list = type_list ? type_list : "i64";
    if (strcasecmp(op_list, "distinct") == 0)
        return EXIT_DONE;
    for (; op_list && type_list && status == EXIT_DONE; op_list = rest_of(op_list)) {
        status = add_field(format, op_list, type_list);
        type_list = one_type ? type_list : rest_of(type_list);
    }
    if (status == EXIT_DONE && !one_type && (op_list || type_list))
        return message(EXIT_USAGE, "--type must name one type, or one for each operator");
    return status;
}

static void trim_end(char *text, const char *blanks)
{
    for (size_t length = strlen(text); length && strchr(blanks, text[length - 1]);)
        text[--length] = '\0';
}

static int read_value(const struct lines *lines, char *text, trib_type type, bool chosen, void *value)
{
    static const char *const causes[] = {
        [NUMBER_UNREADABLE] = "is not a number",
        [NUMBER_COMMA] = "is ambiguous: write decimals with a point, and leave out thousands separators",
        [NUMBER_FRACTION] = "is not a whole number; use --type f64",
        [NUMBER_RANGE] = "does not fit 64 bits",
    };

    text += strspn(text, " ");
    trim_end(text, " ");
    if (*text == '"')
        return lines_refuse(
            lines, "has a value in quotes; save the file without quoting, since keys would keep theirs");
    text = number_with_hyphen(text);
    enum number_fault fault = number_parse(type, text, value);
    if (fault == NUMBER_OK)
        return EXIT_DONE;
    size_t shown = text_valid_prefix(text, SHOWN_BYTES);
    if (!chosen && fault >= NUMBER_FRACTION)
        return lines_refuse(lines, "\"%.*s%s\" is no %s, which its operator takes", (int)shown, text,
                            text[shown] ? "..." : "", trib_type_name(type));
    return lines_refuse(lines, "\"%.*s%s\" %s", (int)shown, text, text[shown] ? "..." : "", causes[fault]);
}

/* A count needs no column, but may have one. All lines must agree, so a missing value is never misread. */
static int check_columns(struct format *format, const struct lines *lines, const char *line)
{
    size_t columns = 0;

    for (const char *tab = strchr(line, '\t'); tab; tab = strchr(tab + 1, '\t'))
        columns++;
    if (!format->first_line && (columns == format->needed || columns == format->all)) {
        format->first_line = lines->number;
        format->columns = columns;
    }
    if (format->first_line && columns == format->columns)
        return EXIT_DONE;
    if (!columns && format->needed)
        return lines_refuse(lines, "has no value; write the key, a tab and the value, or use --op count");
    if (format->first_line)
        return lines_refuse(lines, "has %zu value%s after the key, but line %zu has %zu", columns,
                            columns == 1 ? "" : "s", format->first_line, format->columns);
    return lines_refuse(lines, "has %zu value%s after the key, but --op takes %zu; give an operator for each",
                        columns, columns == 1 ? "" : "s", format->needed);
}

int format_read(struct format *format, const struct lines *lines, char *line, trib_record *record,
                trib_value *values)
{
    int status = EXIT_DONE;
    char *rest = line;

    if (format->count) {
        trim_end(line, strchr(line, '\t') ? " \t" : "");
        status = check_columns(format, lines, line);
        strsep(&rest, "\t");
    }
    *record = (trib_record){line, strlen(line), values};
    if (status == EXIT_DONE && record->key_size > TRIB_COMBINE_KEY_MAX)
        return lines_refuse(lines, "has a key of %zu bytes; the limit is %d", record->key_size,
                            TRIB_COMBINE_KEY_MAX);
    for (size_t i = 0; i < format->count && status == EXIT_DONE; i++) {
        struct row row = format->inputs[i];
        bool counts = format->fields[i] == TRIB_FIELD_COUNT;

        values->i64 = 0;
        for (size_t at = 0; !counts && at < row.count && status == EXIT_DONE; at++)
            status =
                read_value(lines, strsep(&rest, "\t"), row.type,
                           (int)format->fields[i] < TRIB_OP_FIRST_LOADED, (char *)values + at * row.size);
        if (counts && format->columns == format->all)
            strsep(&rest, "\t");
        values += width_of(row);
    }
    return status;
}

void format_print(const struct format *format, const trib_record *record)
{
    const trib_value *values = record->values;
    char text[NUMBER_TEXT_BYTES];

    fwrite_unlocked(record->key, 1, record->key_size, stdout);
    for (const struct row *row = format->outputs; row < format->outputs + format->count; row++) {
        for (size_t at = 0; at < row->count; at++) {
            number_format(row->type, (const char *)values + at * row->size, text);
            putchar_unlocked('\t');
            fputs_unlocked(text, stdout);
        }
        values += width_of(*row);
    }
    putchar_unlocked('\n');
}
