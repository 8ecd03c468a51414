/* Builds the rows of a reply to tribctl. Any thread. */
#ifndef CONTROL_DAEMON_ROW_H
#define CONTROL_DAEMON_ROW_H

#include "control/common/text.h"

static inline json_t *add_row(json_t *rows)
{
    json_t *row = json_object();

    return json_array_append_new(rows, row) == 0 ? row : NULL;
}

static inline void put_number(json_t *row, const char *key, uint64_t number)
{
    json_object_set_new(row, key, json_integer((json_int_t)number));
}

static inline void put_text(json_t *row, const char *key, const char *text)
{
    json_object_set_new(row, key, text_json(text));
}

static inline void put_flag(json_t *row, const char *key, bool flag)
{
    json_object_set_new(row, key, json_boolean(flag));
}

#endif
