/* The records of `trib combine` as text: what --op and --type ask for, and a line in both directions.
 * Functions that return an int return an exit status, and have said why if it is not 0. Main thread only. */
#ifndef CLIENT_CLI_COMBINE_FORMAT_H
#define CLIENT_CLI_COMBINE_FORMAT_H

#include "client/cli/combine/lines.h"
#include "trib.h"

enum {
    FORMAT_ELEMENT_MAX = 1024, /* bytes in a program's input */
    FORMAT_VALUES_MAX = TRIB_COMBINE_FIELDS_MAX * (FORMAT_ELEMENT_MAX / sizeof(trib_value))
};

/* A field's numbers, each in a column. Only a program's has more than one. */
struct row {
    trib_type type;
    size_t size, count;
};

struct format {
    trib_field fields[TRIB_COMBINE_FIELDS_MAX];
    struct row inputs[TRIB_COMBINE_FIELDS_MAX], outputs[TRIB_COMBINE_FIELDS_MAX];
    size_t count;
    size_t all, needed; /* columns of input, and those of them that are no counts */
    size_t columns;     /* after the key, as on the first line */
    size_t first_line;
};

/* Either list may be NULL. */
int format_choose(struct format *format, const char *op_list, const char *type_list);

/* The record's key lies in `line`, and its values in `values`. */
int format_read(struct format *format, const struct lines *lines, char *line, trib_record *record,
                trib_value *values);
void format_print(const struct format *format, const trib_record *record);

#endif
