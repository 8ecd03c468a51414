/* What the fuzz programs share. Each has a table of targets, of which --target=NAME picks one. */
#ifndef TEST_FUZZ_FUZZ_H
#define TEST_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct target {
    const char *name;
    void (*run)(const uint8_t *data, size_t size);
};

/* Ends with a NULL name. */
extern const struct target targets[];

void fuzz_require(bool condition, const char *promise);

/* A block of exactly `room` bytes, so that ASan sees a step past it: the data, and then zeros. */
void *fuzz_copy(const void *data, size_t size, size_t room);

/* The path of a file in memory that holds the data until the next call. */
const char *fuzz_file(const uint8_t *data, size_t size);

#endif
