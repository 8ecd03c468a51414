/* Renders a reply, an array of objects with the same keys, for a terminal. It knows nothing of the
 * nouns, so text and JSON cannot disagree. Any thread. */
#ifndef CONTROL_CTL_DISPLAY_H
#define CONTROL_CTL_DISPLAY_H

#include <jansson.h>
#include <stdio.h>

/* A heading, then a line for each object. */
void display_table(FILE *stream, const json_t *rows);

/* A line for each key of one object. */
void display_record(FILE *stream, json_t *row);

#endif
