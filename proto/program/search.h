/* Where programs are found. Any thread. */
#ifndef PROTO_PROGRAM_SEARCH_H
#define PROTO_PROGRAM_SEARCH_H

#include "proto/program/image.h"

/* Gives the absolute path of a `file` as program_image_open() takes it. */
bool program_search(const char *file, char path[PROGRAM_PATH_SIZE], struct failure *why);

#endif
