/* Signed 64-bit integers as the decimal text that keys hold. Any thread. */
#ifndef DATAPLANE_ENGINE_ATOMICS_DECIMAL_H
#define DATAPLANE_ENGINE_ATOMICS_DECIMAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DECIMAL_MAX = 20
};

/* Takes only what decimal_write() would write, so that equal numbers are equal to CAS. */
static inline bool decimal_read(const uint8_t *text, size_t size, int64_t *value)
{
    bool negative = size && text[0] == '-';
    size_t digits = size - negative;
    uint64_t magnitude = 0;

    if (digits < 1 || digits >= DECIMAL_MAX || (text[negative] == '0' && size > 1))
        return false;
    for (size_t i = negative; i < size; i++) {
        if (text[i] < '0' || text[i] > '9')
            return false;
        magnitude = 10 * magnitude + (text[i] - '0');
    }
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + negative;
}

/* Fills `buffer` from its end, and returns where the text starts. */
static inline uint8_t *decimal_write(uint8_t buffer[DECIMAL_MAX], int64_t value)
{
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    uint8_t *start = buffer + DECIMAL_MAX;

    do {
        *--start = (uint8_t)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude);
    if (value < 0)
        *--start = '-';
    return start;
}

#endif
