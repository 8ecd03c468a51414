/* A temporary file that is written once and then read once. It has no name, so it vanishes with its process.
 * Functions that fail return false with errno set. One thread at a time. */
#ifndef CLIENT_LIB_COMBINE_SPILL_H
#define CLIENT_LIB_COMBINE_SPILL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SPILL_BUFFER = 16384
};

struct spill {
    struct spill *next; /* its owner's */
    unsigned depth;     /* its owner's */
    int fd;
    uint64_t size, read; /* what the buffer holds counts */
    size_t buffered, used;
    uint8_t buffer[SPILL_BUFFER];
};

/* NULL on failure. */
struct spill *spill_create(const char *folder);
void spill_free(struct spill *spill);

bool spill_write(struct spill *spill, const void *bytes, size_t size);
bool spill_rewind(struct spill *spill);
bool spill_read(struct spill *spill, void *bytes, size_t size);

#endif
