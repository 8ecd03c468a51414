/* Gets from the bytes of a file, however an editor saved them, to libconfig's tree (source.c), and keeps
 * from libconfig what it would misread or could not explain (screen.c). Control thread only. */
#ifndef CONTROL_CONFIG_SOURCE_H
#define CONTROL_CONFIG_SOURCE_H

#include "control/config/conf.h"

/* Reads conf->path into conf->tree. */
bool source_parse(struct conf *conf);

/* Copies UTF-8 text with Unix line ends to `out` in a form that libconfig reads as the writer meant it.
 * Every line keeps its number. */
bool source_screen(struct conf *conf, const char *text, FILE *out);

#endif
