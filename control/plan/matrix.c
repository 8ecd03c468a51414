#include "control/plan/matrix.h"

#include "control/plan/figure.h"
#include "control/plan/sheet.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

enum column {
    SOURCE,
    DESTINATION,
    BYTES,
    SOURCE_HOST,
    DESTINATION_HOST,
    COLUMNS
};

static const char *const columns[COLUMNS] = {"source", "destination", "bytes", "source_host",
                                             "destination_host"};

/* One file has one decimal sign, which only its numbers can show. "65.536" shows it, since bytes are whole.
 */
struct reading {
    struct matrix *matrix;
    const char *path;
    size_t row;
    char decimal;
    size_t settled_row;  /* that has a number which the other sign could not read */
    struct phrase doubt; /* the first number that the other sign would read differently */
};

static bool is_figure(const char *text)
{
    struct in_addr address;
    double value;

    return (figure_read(text, '.', &value) || figure_read(text, ',', &value)) &&
           inet_pton(AF_INET, text, &address) != 1;
}

static bool take_figure(const struct reading *reading, enum column column, const char *text, double *value)
{
    if (figure_read(text, reading->decimal, value))
        return true;
    if (figure_read(text, reading->decimal == '.' ? ',' : '.', value))
        return complain(
            "%s:%zu: %s \"%.40s\" is no whole number if the decimal sign is '%c', as in row %zu; write "
            "whole numbers without separators",
            reading->path, reading->row, columns[column], text, reading->decimal, reading->settled_row);
    return complain("%s:%zu: %s \"%.40s\" is not a whole number from 0 to 2^64; %s", reading->path,
                    reading->row, columns[column], text,
                    *text == '#' ? "the spreadsheet saved an error, or a column that was too narrow"
                                 : "write it without a unit, a fraction or a formula");
}

static bool take_host(struct reading *reading, const char *name, int *host)
{
    *host = names_add(&reading->matrix->hosts, name);
    return *host < PLAN_RANKS_MAX ||
           complain("%s:%zu: more than %d hosts, the limit", reading->path, reading->row, PLAN_RANKS_MAX);
}

static bool take_rank(struct reading *reading, const char *const *cells, enum column column, int *rank)
{
    struct matrix *matrix = reading->matrix;
    const char *name = cells[column == SOURCE ? SOURCE_HOST : DESTINATION_HOST];
    double value;
    int host;

    if (!take_figure(reading, column, cells[column], &value))
        return false;
    if (value >= PLAN_RANKS_MAX)
        return complain(
            "%s:%zu: %s \"%.40s\" is past %d, the last rank that can be placed; if it was an address, "
            "import that column as text",
            reading->path, reading->row, columns[column], cells[column], PLAN_RANKS_MAX - 1);
    *rank = (int)value;
    if (!matrix->host_of)
        matrix->host_of =
            memset(plan_allocate(PLAN_RANKS_MAX, sizeof(int)), -1, PLAN_RANKS_MAX * sizeof(int));
    if (*rank >= matrix->ranks)
        matrix->ranks = *rank + 1;

    const char *known = matrix->host_of[*rank] < 0 ? NULL : matrix->hosts.names[matrix->host_of[*rank]];
    if (!*name || (known && strcasecmp(known, name) == 0))
        return true;
    if (known)
        return complain("%s:%zu: rank %d is on \"%.80s\" here, but on \"%.80s\" in an earlier row; give runs "
                        "of one placement, and sort all columns together",
                        reading->path, reading->row, *rank, name, known);
    if (!take_host(reading, name, &host))
        return false;
    matrix->host_of[*rank] = host;
    return true;
}

static bool take_end(struct reading *reading, const char *const *cells, enum column column, int *end)
{
    struct matrix *matrix = reading->matrix;
    enum matrix_kind kind = is_figure(cells[column]) ? MATRIX_OF_RANKS : MATRIX_OF_HOSTS;

    if (matrix->kind == MATRIX_EMPTY)
        matrix->kind = kind;
    if (kind == MATRIX_OF_HOSTS && matrix->kind != kind)
        return complain(
            "%s:%zu: %s \"%.40s\" is no rank, but those before it are; ranks are whole numbers from 0",
            reading->path, reading->row, columns[column], cells[column]);
    if (matrix->kind != kind)
        return complain(
            "%s:%zu: %s \"%.40s\" is a rank, but the first source, \"%.40s\", is none; correct one of "
            "them, and import addresses as text",
            reading->path, reading->row, columns[column], cells[column], matrix->hosts.names[0]);
    return kind == MATRIX_OF_RANKS ? take_rank(reading, cells, column, end)
                                   : take_host(reading, cells[column], end);
}

static bool take_row(void *context, size_t row, const char *const *cells)
{
    struct reading *reading = context;
    struct matrix *matrix = reading->matrix;
    struct pair pair;

    reading->row = row;
    for (enum column column = SOURCE; column <= BYTES; column++) {
        if (!*cells[column])
            return complain(
                "%s:%zu: the cell under \"%s\" is empty; fill it in, or delete the row if it is a "
                "total or a note",
                reading->path, row, columns[column]);
    }
    if (!take_end(reading, cells, SOURCE, &pair.from) || !take_end(reading, cells, DESTINATION, &pair.to) ||
        !take_figure(reading, BYTES, cells[BYTES], &pair.bytes))
        return false;
    if (matrix->count == matrix->room) {
        matrix->room = 2 * matrix->room + 1024;
        matrix->pairs = plan_resize(matrix->pairs, matrix->room, sizeof pair);
    }
    matrix->pairs[matrix->count++] = pair;
    return true;
}

/* A file is first only looked at, to learn its decimal sign. */
static bool look_at_row(void *context, size_t row, const char *const *cells)
{
    struct reading *reading = context;

    for (enum column column = SOURCE; column <= BYTES && !reading->settled_row; column++) {
        const char *text = cells[column];
        double with_point, with_comma;

        if (!strpbrk(text, ".,") || (column != BYTES && !is_figure(text)))
            continue;

        bool point = figure_read(text, '.', &with_point), comma = figure_read(text, ',', &with_comma);
        if (point != comma) {
            reading->decimal = point ? '.' : ',';
            reading->settled_row = row;
        } else if (point && with_point != with_comma && !*reading->doubt.text) {
            phrase_add(&reading->doubt, "%zu: %s \"%.40s\" may be %.0f or %.0f", row, columns[column], text,
                       with_point, with_comma);
        }
    }
    return true;
}

static bool read_text(struct matrix *matrix, const char *path, const char *text)
{
    struct reading reading = {matrix, path, .decimal = '.'};
    struct sheet sheet = {path, text, columns, COLUMNS, BYTES + 1, look_at_row, &reading};

    if (!sheet_read(&sheet))
        return false;
    if (!reading.settled_row && *reading.doubt.text)
        return complain("%s:%s; write numbers without separators", path, reading.doubt.text);
    sheet.take = take_row;
    return sheet_read(&sheet);
}

bool matrix_read(struct matrix *matrix, const char *path)
{
    char *text = plan_read(path);
    bool read = false;

    if (text && !text[strspn(text, " \t\r\n")])
        complain("%s is empty; an MPI job writes its matrix only when it reaches MPI_Finalize", path);
    else if (text)
        read = read_text(matrix, path, text);
    free(text);
    return read;
}

static int compare_pairs(const void *a, const void *b)
{
    const struct pair *first = a, *second = b;

    if (first->from != second->from)
        return first->from - second->from;
    return first->to != second->to ? first->to - second->to
                                   : (first->bytes > second->bytes) - (first->bytes < second->bytes);
}

size_t pairs_merge(struct pair *pairs, size_t count, bool sum)
{
    size_t kept = 0;

    if (count)
        qsort(pairs, count, sizeof *pairs, compare_pairs);
    for (size_t i = 0; i < count; i++) {
        if (kept && pairs[kept - 1].from == pairs[i].from && pairs[kept - 1].to == pairs[i].to)
            pairs[kept - 1].bytes = pairs[i].bytes + (sum ? pairs[kept - 1].bytes : 0);
        else
            pairs[kept++] = pairs[i];
    }
    return kept;
}

void matrix_free(struct matrix *matrix)
{
    free(matrix->pairs);
    free(matrix->host_of);
    names_free(&matrix->hosts);
}
