/* What all parts of `tribctl plan` share: its limits, memory and files. Main thread only. */
#ifndef CONTROL_PLAN_BASE_H
#define CONTROL_PLAN_BASE_H

#include "control/common/text.h"

enum {
    PLAN_RANKS_MAX = 65536,
    PLAN_HOSTS_MAX = 8192,
    PLAN_SWITCHES_MAX = 4096,
    PLAN_FILE_BYTES_MAX = 1 << 30,
};

/* Zeroed memory, and a longer array. Both end the program if there is none. */
void *plan_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *plan_resize(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
char *plan_copy(const char *text) __attribute__((returns_nonnull));

/* A file, or stdin for "-", as UTF-8 without a byte-order mark. NULL after a complaint. */
char *plan_read(const char *path);

/* Names, numbered in the order in which they were first seen. All zero is an empty list. */
struct names {
    char **names;
    int count;
    json_t *numbers;
};

/* -1 if it is not there. Letter case is ignored, as in host names. */
int names_find(const struct names *names, const char *name);
int names_add(struct names *names, const char *name);
void names_free(struct names *names);

#endif
