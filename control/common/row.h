/* The rows of an answer to tribctl, which are JSON objects: how tribd fills them and how they are read.
 * Every function takes a NULL row, so running out of memory needs no check of its own. Any thread. */
#ifndef CONTROL_COMMON_ROW_H
#define CONTROL_COMMON_ROW_H

#include "control/common/text.h"

#include <string.h>

static inline json_t *add_row(json_t *rows)
{
    json_t *row = json_object();

    return json_array_append_new(rows, row) == 0 ? row : NULL;
}

static inline void put_number(json_t *row, const char *key, uint64_t number)
{
    json_object_set_new(row, key, json_integer((json_int_t)number));
}

/* All rows of an answer have the same keys, so what is not known is null. */
static inline void put_number_if(json_t *row, const char *key, bool known, uint64_t number)
{
    json_object_set_new(row, key, known ? json_integer((json_int_t)number) : json_null());
}

/* Null for NULL or empty text. */
static inline void put_text(json_t *row, const char *key, const char *text)
{
    json_object_set_new(row, key, text_json(text));
}

static inline void put_flag(json_t *row, const char *key, bool flag)
{
    json_object_set_new(row, key, json_boolean(flag));
}

/* A value that is missing, null or of another type reads as empty, 0 or false. */
static inline const char *text_in(const json_t *row, const char *key)
{
    const char *text = json_string_value(json_object_get(row, key));

    return text ? text : "";
}

static inline json_int_t integer_in(const json_t *row, const char *key)
{
    return json_integer_value(json_object_get(row, key));
}

static inline double number_in(const json_t *row, const char *key)
{
    return json_number_value(json_object_get(row, key));
}

static inline bool flag_in(const json_t *row, const char *key)
{
    return json_is_true(json_object_get(row, key));
}

static inline bool row_says(const json_t *row, const char *key, const char *text)
{
    return strcmp(text_in(row, key), text) == 0;
}

#endif
