/* memcpy() for keys, names and integers, which are so short that a call would cost more than the copy.
 * Any thread. */
#ifndef PROTO_SHORT_COPY_H
#define PROTO_SHORT_COPY_H

#include <stdint.h>
#include <string.h>

/* Returns the end of the copy. */
static inline uint8_t *short_copy(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size > 16) {
        memcpy(to, from, size);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
    return to + size;
}

#endif
